"""Fourier transforms and their windows."""

import numpy as np

from ..onnx_cases import generator, int64, type_code


@generator("DFT", weight=3)
def dft(d):
    inverse, onesided = d.flag(), d.flag()
    parts = d.integer(1, 2) if not onesided else 2 if inverse else 1
    x = d.array([d.batch(), *d.integers(d.integer(1, 2), 2, 9), parts], d.dtype(), -1, 1)
    axis = d.maybe(d.choice(1, -2, x.ndim - 2), 0.7)
    length, settings = d.maybe(int64(d.integer(1, 12))), {"inverse": inverse, "onesided": onesided}
    if d.opset < 20:
        return d.node(x, length, axis=axis, **settings)
    return d.node(x, length, int64(axis), **settings)


@generator("STFT", weight=2)
def stft(d):
    onesided, frame = d.flag(), d.integer(1, 9)
    parts = d.integer(1, 2) if onesided == 0 else 1
    x = d.array([d.integer(1, 2), frame + d.integer(0, 12), parts], d.dtype(), -1, 1)
    window = d.maybe(d.array([frame], x.dtype, 0, 1))
    length = int64(frame) if window is None or d.chance() else None
    return d.node(x, int64(d.integer(1, 4)), window, length, onesided=onesided)


@generator("HannWindow", "HammingWindow", "BlackmanWindow")
def window(d):
    size, dtype = np.array(d.integer(2, 20), d.dtype()), type_code(d.choice("f4", "f8"))
    return d.node(size, periodic=d.flag(), output_datatype=d.maybe(dtype))


@generator("MelWeightMatrix")
def mel_weight_matrix(d):
    counts = np.array([d.integer(1, 10), d.choice(16, 33, 64, 400), 16000], d.dtype())
    edges = np.float32([d.choice(0, 20, 300), d.choice(3500, 7600)])
    return d.node(*counts, *edges, output_datatype=d.maybe(type_code(d.choice("f4", "f8"))))

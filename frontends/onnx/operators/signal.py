"""Fourier transforms, as products with a matrix of sines and cosines."""

import math

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.limits import checked_folding
from ...converting import from_front, positive, with_rank
from ..node import Node, converts

LONGEST_DIRECT = 2048
"""Longer transforms are split in two, since the matrix grows with the square of the length."""

Complex = tuple[Tensor, Tensor | None]


def _twiddles(like: Tensor, rows: int, columns: int, period: int) -> tuple[Tensor, Tensor]:
    """exp(-2πi · row · column / period), with exact zeros and ones."""
    b, angles = like.builder, np.arange(checked_folding(period)) * math.tau / period
    turns = (b.iota([rows, columns], 0) * b.iota([rows, columns], 1)).combine(graph.RemOp, period)
    cos, sin = (b.constant(t.round(15), like.dtype) for t in (np.cos(angles), -np.sin(angles)))
    return cos.gather(turns), sin.gather(turns)


def _transform(x: Complex, bins: int) -> tuple[Tensor, Tensor]:
    """The first `bins` frequencies of the last axis."""
    (real, imaginary), (*batch, length) = x, x[0].shape
    root = math.isqrt(checked_folding(positive(length, "the length of a transform")))
    factor = max(n for n in range(1, root + 1) if length % n == 0)
    if length <= LONGEST_DIRECT or factor == 1:
        cos, sin = _twiddles(real, length, bins, length)
        if imaginary is None:
            return real @ cos, real @ sin
        return real @ cos - imaginary @ sin, real @ sin + imaginary @ cos

    def columns(part: Tensor) -> Tensor:
        return part.reshape([*batch, -1, factor]).move_axis(-1, -2)

    real, imaginary = _transform(
        (columns(real), imaginary and columns(imaginary)), length // factor
    )
    cos, sin = _twiddles(real, factor, length // factor, length)
    turned = real * cos - imaginary * sin, real * sin + imaginary * cos
    parts = _transform((turned[0].move_axis(-1, -2), turned[1].move_axis(-1, -2)), factor)
    real, imaginary = (p.move_axis(-1, -2).reshape([*batch, length]) for p in parts)
    return real.narrow(len(batch), 0, bins), imaginary.narrow(len(batch), 0, bins)


def _parts(x: Tensor) -> Complex:
    return x.take(-1, 0), x.take(-1, 1) if x.shape[-1] == 2 else None


@converts("DFT")
def dft(node: Node) -> Tensor:
    x, inverse, onesided = node[0].widened(), node.flag("inverse"), node.flag("onesided")
    axis = node.scalar(2) if node.optional(2) else -2 if node.opset >= 20 else node.axis(1)
    x = x.move_axis(axis := from_front(axis, x.rank), -2)
    given = x.shape[-2]
    usual = 2 * given - 2 if inverse and onesided else given
    length = (node.integers("dft_length", 1) or [usual])[0]
    if inverse and onesided:  # the frequencies that are left out mirror the others
        bins = np.arange(checked_folding(given))
        x *= np.select([(bins == 0) | (2 * bins == length), 2 * bins < length], [1, 2])[:, None]
    real, imaginary = _parts(x.pad([*[(0, 0)] * (x.rank - 2), (0, length - given), (0, 0)]))
    if inverse:
        real, imaginary = _transform((real, imaginary and -imaginary), length)
        parts = [real / length] if onesided else [real / length, -imaginary / length]
    else:
        parts = _transform((real, imaginary), length // 2 + 1 if onesided else length)
    return node.builder.stack(parts, -1).move_axis(-2, axis).cast(node[0].dtype)


@converts("STFT")
def stft(node: Node) -> Tensor:
    b, x, window = node.builder, node[0].widened(), node.optional(2)
    x = x.unsqueeze([2]) if x.rank == 2 else with_rank(x, 3, "the signal")
    step, window = positive(node.scalar(1), "the step"), window and with_rank(window, 1, "a window")
    length = window.shape[0] if window else (node.integers("frame_length", 3) or [x.shape[1]])[0]
    shape = [(x.shape[1] - length) // step + 1, length]
    frames = x.gather(b.iota(shape, 0) * step + b.iota(shape, 1), axis=1)
    frames = frames * window.widened().unsqueeze([1]) if window else frames
    bins = length // 2 + 1 if node.flag("onesided", True) else length
    return b.stack(_transform(_parts(frames), bins), -1).cast(node[0].dtype)


@converts("MelWeightMatrix")
def mel_weight_matrix(node: Node) -> Tensor:
    b, bands, length = node.builder, node.scalar(0), node.scalar(1)
    rate, low, high = (node[position].cast(DType.FLOAT64) for position in (2, 3, 4))
    low, high = ((hertz / 700).apply(graph.Log1pOp) for hertz in (low, high))
    mels = b.iota([bands + 2], 0, DType.FLOAT64) * ((high - low) / (bands + 2)) + low
    edges = (mels.apply(graph.Expm1Op) * 700 * (length + 1) / rate).apply(graph.FloorOp)
    left, centre, right = (edges.cast(DType.FLOAT32).narrow(0, start, bands) for start in range(3))
    bins = b.iota([length // 2 + 1, 1], 0, DType.FLOAT32)
    rising, falling = (
        (bins - left) / (centre - left).maximum(1),
        (right - bins) / (right - centre).maximum(1),
    )
    weights = bins.compare("eq", centre).select(1, rising.minimum(falling).maximum(0))
    return weights.cast(node.dtype("output_datatype", DType.FLOAT32))

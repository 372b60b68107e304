"""Normalisations."""

import numpy as np

from ..onnx_cases import FLOATS, generator


def epsilon(d):
    return d.option(1e-3, 0.5)


def image(d, least=3, most=5):
    return d.array([d.batch(), d.integer(1, 4), *d.shape(least - 2, most - 2, empty=0)], d.dtype())


@generator("BatchNormalization", weight=3)
def batch_normalization(d):
    x, spatial = image(d, 2), d.option(0, 0, 1) if d.opset < 9 else None
    if d.opset >= 9 and d.chance(0.1):
        x = x.ravel()  # of one channel
    shape = x.shape[1:] if spatial == 0 else x.shape[1:2] or [1]
    scale, bias, mean = (d.array(shape, x.dtype) for _ in range(3))
    settings = {"epsilon": epsilon(d), "momentum": d.option(0.5), "spatial": spatial}
    if d.opset >= 14 and d.chance(0.3):
        settings |= {"training_mode": 1, "outputs": 3, "epsilon": 0.5}  # a few samples vary little
    return d.node(x, scale, bias, mean, d.array(shape, x.dtype, 0.5, 2), **settings)


@generator("InstanceNormalization")
def instance_normalization(d):
    x = image(d)
    return d.node(x, *(d.array(x.shape[1:2], x.dtype) for _ in range(2)), epsilon=epsilon(d))


@generator("GroupNormalization")
def group_normalization(d):
    groups = d.integer(1, 3)
    x = image(d, 3, 4)
    x = d.array([len(x), groups * x.shape[1], *x.shape[2:], 3], x.dtype)
    scale, bias = (d.array(x.shape[1:2], x.dtype) for _ in range(2))
    return d.node(x, scale, bias, num_groups=groups, epsilon=epsilon(d))


@generator("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", weight=2)
def layer_normalization(d):
    """onnxruntime also has the first two in opsets that lack them."""
    x = d.array(d.shape(1), d.dtype())
    axis = d.maybe(d.axis(x.ndim))
    row = x.shape[-1 if axis is None else axis :]
    shapes = (d.choice(row, row, d.broadcastable(x.shape)) for _ in range(2))
    is_mixed = d.schema.inputs[1].typeStr != d.schema.inputs[0].typeStr and d.chance(0.2)
    dtype = np.dtype(d.choice(*FLOATS)) if is_mixed else x.dtype
    scale, bias = (d.array(shape, dtype) for shape in shapes)
    bias = d.maybe(bias) if d.operator == "LayerNormalization" else None
    outputs = [True, *(d.chance() for _ in d.schema.outputs[1:])]
    settings = {"axis": axis, "epsilon": epsilon(d), "stash_type": d.option(1)}
    return d.node(x, scale, bias, outputs=outputs, **settings)


@generator("LpNormalization")
def lp_normalization(d):
    x = d.choice(d.array, d.tied)(d.shape(1), d.dtype())
    return d.node(x, axis=d.maybe(d.axis(x.ndim)), p=d.option(1, 2))


@generator("LRN")
def local_response_normalization(d):
    settings = {"alpha": d.option(0.5), "beta": d.option(0.5, 1.0), "bias": d.option(2.0)}
    return d.node(image(d, 4, 4), size=d.choice(1, 3, 5, 7, 2), **settings)


@generator("MeanVarianceNormalization", weight=3)
def mean_variance_normalization(d):
    x = d.array([*d.integers(2, 1, 3), *d.integers(2, 2, 5)], d.dtype())
    if d.opset < 9:
        return d.node(x, across_channels=d.flag(), normalize_variance=d.option(0, 1))
    return d.node(x, axes=d.maybe(d.axes(4), 0.8))

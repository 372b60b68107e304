"""Convolutions and pools."""

import math

import numpy as np

from ..onnx_cases import generator, int64


class Window:
    """A kernel, an image that it fits, and the attributes that move it."""

    def __init__(self, d, rank=None):
        rank = rank or d.choice(1, 2, 2, 2, 3)
        has_dilations = "dilations" in d.schema.attributes
        self.kernel = d.integers(rank, 1, 3)
        dilations = d.maybe(d.integers(rank, 1, 2), 0.3 * has_dilations)
        strides = d.maybe(d.integers(rank, 1, 3))
        self.strides, self.dilations = strides or [1] * rank, dilations or [1] * rank
        self.reach = [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilations)]
        self.image = [reach + d.integer(0, 5) for reach in self.reach]
        pads = d.maybe([d.integer(0, size - 1) for size in self.kernel * 2], 0.7)
        self.pads = pads or [0] * 2 * rank
        self.settings = {"strides": strides, "dilations": dilations, "pads": pads}
        if "auto_pad" in d.schema.attributes:
            auto_pad = d.choice(None, None, "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
            self.settings["auto_pad"] = auto_pad
            if auto_pad not in (None, "NOTSET", "") and "Pool" not in d.operator:
                self.settings["pads"] = None  # onnxruntime takes both only in a pool

    @property
    def outputs(self):
        """With the explicit padding."""
        padded = np.add(self.image, np.reshape(self.pads, [2, -1]).sum(0))
        return ((padded - self.reach) // self.strides + 1).tolist()


@generator("Conv", weight=4)
def conv(d):
    w, dtype = Window(d), d.dtype()
    groups, depth, filters = d.integers(3, 1, 3)
    x = d.array([d.batch(), groups * depth, *w.image], dtype, -1, 1)
    weights = d.array([groups * filters, depth, *w.kernel], dtype, -1, 1)
    bias = d.maybe(d.array([groups * filters], dtype))
    return d.node(x, weights, bias, group=groups, kernel_shape=d.maybe(w.kernel), **w.settings)


@generator("ConvTranspose", weight=5)
def conv_transpose(d):
    w, dtype = Window(d), d.dtype()
    groups, depth, filters = d.integers(3, 1, 2)
    x = d.array([d.batch(), groups * depth, *w.image], dtype, -1, 1)
    weights = d.array([groups * depth, filters, *w.kernel], dtype, -1, 1)
    whole = [(size - 1) * s + reach for size, s, reach in zip(w.image, w.strides, w.reach)]
    return d.node(
        *(x, weights, d.maybe(d.array([groups * filters], dtype))),
        group=groups,
        kernel_shape=d.maybe(w.kernel),
        output_padding=d.maybe([d.integer(0, stride - 1) for stride in w.strides]),
        output_shape=d.maybe(
            [max(n + d.integer(-3, s - 1), 1) for n, s in zip(whole, w.strides)], 0.3
        ),
        **w.settings,
    )


@generator("DeformConv", weight=2)
def deform_conv(d):
    w, dtype = Window(d, 2), d.dtype()
    batch, groups, offset_groups, filters = d.integers(4, 1, 2)
    taps = offset_groups * math.prod(w.kernel)
    return d.node(
        d.array([batch, groups * offset_groups, *w.image], dtype, -1, 1),
        d.array([groups * filters, offset_groups, *w.kernel], dtype, -1, 1),
        d.array([batch, 2 * taps, *w.outputs], dtype),
        d.maybe(d.array([groups * filters], dtype)),
        d.maybe(d.array([batch, taps, *w.outputs], dtype, 0, 1)),
        group=groups,
        offset_group=offset_groups,
        kernel_shape=d.maybe(w.kernel),
        **w.settings,
    )


@generator("CausalConvWithState")
def causal_conv(d):
    (batch, channels, length, taps), dtype = d.integers(4, 1, 4), d.dtype()
    x, weights = d.array([batch, channels, length], dtype), d.array([channels, 1, taps], dtype)
    bias, past = d.array([channels], dtype), d.array([batch, channels, taps - 1], dtype)
    activation = d.option("none", "silu", "swish")
    return d.node(x, weights, d.maybe(bias), d.maybe(past), activation=activation, outputs=2)


@generator("MaxPool", "AveragePool", "LpPool", weight=6)
def pool(d):
    w = Window(d)
    x = d.choice(d.array, d.tied)([d.batch(), d.integer(1, 2), *w.image], d.dtype())
    settings = {
        "MaxPool": {"storage_order": d.flag(), "outputs": d.integer(1, len(d.schema.outputs))},
        "AveragePool": {"count_include_pad": d.flag()},
        "LpPool": {"p": d.option(1, 2, 3)},
    }
    return d.node(
        x, kernel_shape=w.kernel, ceil_mode=d.flag(), **w.settings, **settings[d.operator]
    )


@generator("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(d):
    x = d.array(d.shape(3, 5, empty=0), d.dtype())
    return d.node(x, **({"p": d.option(1, 3)} if d.operator == "GlobalLpPool" else {}))


@generator("MaxUnpool", weight=2)
def max_unpool(d):
    w, batch = Window(d), d.integers(2, 1, 2)
    x = d.array([*batch, *w.outputs], d.dtype())
    spans = np.subtract(w.outputs, 1) * w.strides + w.kernel - np.reshape(w.pads, [2, -1]).sum(0)
    size = math.prod([*batch, *spans])
    places = np.resize(d.shuffled(range(size)), x.shape).astype(np.int64)
    shape = d.maybe(int64([*batch, *(span + d.integer(0, 1) for span in spans)]))
    x = x.ravel()[np.arange(x.size) % size].reshape(x.shape)  # equal wherever a place repeats
    return d.node(x, places, shape, kernel_shape=w.kernel, **w.settings)


@generator("Col2Im", weight=2)
def col2im(d):
    w = Window(d)
    shape = [d.batch(), d.integer(1, 2) * math.prod(w.kernel), math.prod(w.outputs)]
    return d.node(d.array(shape, d.dtype()), int64(w.image), int64(w.kernel), **w.settings)

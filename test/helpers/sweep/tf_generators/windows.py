"""Convolutions, pools, and blocks of pixels."""

import numpy as np

from ..tf_cases import generator, raw_op
from .layers import terms
from .layouts import in_either_layout


class Window:
    """An image, and how a window moves over it. Now and then the window just fails to fit."""

    def __init__(self, d, may_dilate=False, may_list_padding=False):
        rank = 3 if "3D" in d.operator else 2
        self.batch, self.shape = d.choice(0, *[1, 2] * 9), d.integers(rank, 1, 3)
        self.strides = d.integers(rank, 1, d.choice(1, 3))
        if d.operator == "DepthwiseConv2dNative":
            self.strides = self.strides[:1] * 2
        self.dilations = d.integers(rank, 1, 3 if may_dilate and d.chance(0.3) else 1)
        if rank == 3:  # TensorFlow's shape inference mixes these two up
            self.dilations[2] = self.dilations[1]
        self.reach = [(n - 1) * gap + 1 for n, gap in zip(self.shape, self.dilations)]
        self.padding = d.choice("SAME", "VALID", *["EXPLICIT"] * may_list_padding)
        most = [(n - 1 if "Pool" in d.operator else 3) for n in self.shape]
        self.widths = [d.integers(2, 0, n * (self.padding == "EXPLICIT")) for n in most]
        least = -1 if rank == 2 else 0  # an empty image crashes Conv3DBackpropInputV2
        self.image = [
            d.integer(1, 8)
            if self.padding == "SAME"
            else max(reach - sum(width) + d.choice(least, *[0, 1, 2, 5] * 6), 1)
            for reach, width in zip(self.reach, self.widths)
        ]

    @property
    def outputs(self):
        if self.padding == "SAME":
            return [-(-size // stride) for size, stride in zip(self.image, self.strides)]
        axes = zip(self.image, self.widths, self.reach, self.strides)
        return [(size + sum(width) - reach) // stride + 1 for size, width, reach, stride in axes]

    def node(self, d, *inputs, **attributes):
        case = in_either_layout(d, *inputs, **self.attributes, **attributes)
        axes = zip(self.outputs, self.strides, self.reach, self.image)
        case.least_padding = min((n - 1) * stride + reach - size for n, stride, reach, size in axes)
        return case

    @property
    def attributes(self):
        attributes = {"strides": [1, *self.strides, 1], "padding": self.padding}
        if self.padding == "EXPLICIT":
            attributes["explicit_paddings"] = np.ravel([[0, 0], *self.widths, [0, 0]]).tolist()
        return attributes


def convolution(d, window, inputs, image):
    """Few CPU kernels dilate, so the judge gets the weights with zeros between them."""
    weights = inputs[1]
    spread = np.zeros([*window.reach, *weights.shape[-2:]], weights.dtype)
    spread[tuple(slice(None, None, gap) for gap in window.dilations)] = weights

    def undilated(first, _, *rest):
        return [raw_op(d.operator, first, spread, *rest, **window.attributes)]

    attributes = {"dilations": [1, *window.dilations, 1]}
    if "2D" in d.operator:
        attributes["use_cudnn_on_gpu"] = d.switch()
    return window.node(d, *inputs, image=image, judged_as=undilated, **attributes)


@generator("Conv2D", "Conv3D", "DepthwiseConv2dNative", weight=3)
def conv(d):
    window, dtype = Window(d, True, d.operator != "Conv3D"), d.dtype()
    groups = d.choice(1, 1, 2, 3) if d.operator == "Conv2D" else 1
    channels, outputs = d.integers(2, 1, 3)
    x = terms(d, [window.batch, *window.image, channels * groups], dtype)
    weights = terms(d, [*window.shape, channels, outputs * groups], dtype)
    return convolution(d, window, [x, weights], image=0)


@generator("Conv2DBackpropInput", "Conv3DBackpropInputV2", weight=3)
def conv_transpose(d):
    is_flat, dtype = d.operator == "Conv2DBackpropInput", d.dtype()
    window, (channels, outputs) = Window(d, True, is_flat), d.integers(2, 1, 3)
    sizes = window.image if is_flat and d.chance(0.4) else [window.batch, *window.image, channels]
    weights = terms(d, [*window.shape, channels, outputs], dtype)
    x = terms(d, [window.batch, *window.outputs, outputs], dtype)
    return convolution(d, window, [np.int32(sizes), weights, x], image=2)


@generator("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D", weight=2)
def pool(d):
    window, dtype = Window(d, may_list_padding=d.operator == "MaxPool"), d.dtype()
    x = terms(d, [window.batch, *window.image, d.integer(1, 3)], dtype)
    if d.operator == "MaxPool" and d.chance(0.15):
        across = [1, 1, 1, d.integer(2, 3)]
        x = d.array([*x.shape[:3], x.shape[3] * across[3]], dtype)
        return in_either_layout(
            d, x, ksize=across, strides=across, padding=d.choice("SAME", "VALID")
        )
    return window.node(d, x, ksize=[1, *window.shape, 1])


@generator("DepthToSpace", "SpaceToDepth")
def move_blocks(d):
    block, shape = d.integer(2, 3), [min(size, 4) for size in d.shape(4, 4)]
    factors = [1, 1, 1, block**2] if d.operator == "DepthToSpace" else [1, block, block, 1]
    return in_either_layout(d, d.array(np.multiply(shape, factors), d.dtype()), block_size=block)

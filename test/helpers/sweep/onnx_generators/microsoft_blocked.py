"""The domain com.microsoft.nchwc. Sixteen channels are whole blocks on any processor."""

import numpy as np
from onnx import helper

from ..onnx_cases import generator
from .microsoft_layers import CONV_ACTIVATIONS
from .quantized import window

DOMAIN = "com.microsoft.nchwc"


def blocked(*op_types):
    return generator(*(f"{DOMAIN}.{op_type}" for op_type in op_types))


def _node(d, *inputs, **attributes):
    case = d.node(*inputs, **attributes)
    case.model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    return case


def _image(d, image=None):
    return d.array([d.integer(1, 2), d.choice(16, 32), *(image or d.integers(2, 1, 4))])


@blocked("ReorderInput")
def reorder_input(d):
    are_last, channels, image = d.flag(), d.choice(4, 16, 20), d.integers(2, 1, 3)
    shape = [2, *image, channels] if are_last else [2, channels, *image]
    return _node(d, d.array(shape), channels_last=are_last)


@blocked("ReorderOutput")
def reorder_output(d):
    x = _image(d)
    return _node(d, x, channels=x.shape[1] - d.integer(0, 7), channels_last=d.flag())


@blocked("Conv")
def conv(d):
    groups, inputs, outputs = d.choice(
        (1, 3, 16), (1, 16, 32), (1, 32, 16), (2, 16, 32), (32, 1, 32)
    )
    (image, attributes), name = window(d, 2), d.choice(*CONV_ACTIVATIONS)
    weights = d.array([outputs, inputs, *attributes["kernel_shape"]], np.float32, -0.2, 0.2)
    operands = d.array([1, groups * inputs, *image]), weights, d.maybe(d.array([outputs]))
    attributes |= {"group": groups, "activation": name, "activation_params": CONV_ACTIVATIONS[name]}
    skip = d.maybe(d.array(_node(d, *operands, **attributes).expected()[0].shape))
    return _node(d, *operands, skip, **attributes)


@blocked("MaxPool", "AveragePool")
def pool(d):
    image, attributes = window(d, 2, d.op_type == "MaxPool")
    if d.op_type == "AveragePool":
        attributes["count_include_pad"] = d.flag()
    return _node(
        d, _image(d, image), ceil_mode=None if attributes["auto_pad"] else d.flag(), **attributes
    )


@blocked("GlobalMaxPool", "GlobalAveragePool")
def global_pool(d):
    return _node(d, _image(d))


@blocked("Upsample")
def upsample(d):
    attributes = {"scales": [1, 1, *d.integers(2, 1, 3)]}
    if d.chance():
        positions = d.choice("asymmetric", "half_pixel", "align_corners")
        attributes |= {"mode": "linear", "coordinate_transformation_mode": positions}
    return _node(d, _image(d), **attributes)

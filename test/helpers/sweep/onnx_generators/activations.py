"""Activation functions."""

from ..onnx_cases import generator
from .arithmetic import values


@generator(
    *("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish", "Mish"),
    *("LeakyRelu", "Elu", "Selu", "Celu", "ThresholdedRelu", "HardSigmoid"),
)
def activation(d):
    settings = {name: d.option(0.25, 1.0, 2.5, -0.5) for name in sorted(d.schema.attributes)}
    return d.node(values(d, d.shape(), d.dtype()), **settings)


@generator("Gelu")
def gelu(d):
    return d.node(d.array(d.shape(), d.dtype(), -8, 8), approximate=d.option("none", "tanh"))


@generator("PRelu")
def parametric_relu(d):
    x = d.array(d.shape(), d.dtype())
    return d.node(x, d.array(d.broadcastable(x.shape), x.dtype))


@generator("Shrink", weight=2)
def shrink(d):
    """The bias never passes the threshold by enough to leave the type's range."""
    x = d.array(d.shape(), d.dtype())
    return d.node(x, lambd=d.option(1.0, 1.5, 2.5), bias=d.option(0.5, 1.0, 1.5, -1.5))


@generator("Swish")
def swish(d):
    d.opset = 24  # in later ones, onnxruntime finds no definition
    return activation(d)


@generator("Softmax", "LogSoftmax", "Hardmax", weight=2)
def over_rows(d):
    shape, dtype = d.shape(1), d.dtype()
    x = d.tied(shape, dtype) if d.chance(0.3) else d.array(shape, dtype) * d.choice(1, 40)
    axis = d.axis(len(shape), negative=d.opset >= 11)
    return d.node(x, axis=d.maybe(axis, 0.7) if len(shape) > 1 else axis)

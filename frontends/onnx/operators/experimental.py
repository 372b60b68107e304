"""The operators that ONNX marked as experimental, and dropped in opset 10."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ...layers import functions
from ..node import Node, converts
from .activations import activation


@activation("Affine")
def affine(node: Node, x: Tensor) -> Tensor:
    return x * node.attribute("alpha", 1.0) + node.attribute("beta", 0.0)


@activation("Scale")
def scale(node: Node, x: Tensor) -> Tensor:
    return x * node.attribute("scale", 1.0)


@activation("ImageScaler")
def image_scaler(node: Node, x: Tensor) -> Tensor:
    bias = node.builder.constant(node.attribute("bias", [0.0] * x.shape[1]), x.dtype)
    return scale(node, x) + bias.broadcast(x.shape, [1])


@activation("ParametricSoftplus")
def parametric_softplus(node: Node, x: Tensor) -> Tensor:
    return functions.softplus(x * node.required("beta")) * node.required("alpha")


@activation("ScaledTanh")
def scaled_tanh(node: Node, x: Tensor) -> Tensor:
    return (x * node.required("beta")).apply(graph.TanhOp) * node.required("alpha")


@converts("Crop")
def crop(node: Node) -> Tensor:
    x, (left, top, right, bottom) = node[0], node.required("border")
    height, width = node.attribute("scale", [x.shape[2] - top - bottom, x.shape[3] - left - right])
    return x.narrow(2, top, height).narrow(3, left, width)

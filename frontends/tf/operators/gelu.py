"""Erfc and Mul, from which TensorFlow makes its GELU: `0.5 * x * erfc(-x / √2)`."""

import math

from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.graph import Tensor
from ...layers import functions
from ..node import Node, converts


@converts("Erfc")
def erfc(node: Node) -> Tensor:
    result = functions.erfc(node[0].widened()).cast(node[0].dtype)
    node.scope.erfc_inputs[result.value] = node[0].value
    return result


@converts("Mul")
def multiply(node: Node) -> Tensor:
    """A GELU is spelled with erf, which is cheaper, and is the form that the passes know."""
    for linear, gate in (node[0], node[1]), (node[1], node[0]):
        if (argument := node.scope.erfc_inputs.get(gate.value)) and _is_gelu(linear, argument):
            opposite = -node.builder.tensor(argument).widened()
            return linear * (opposite.apply(graph.ErfOp) + 1).cast(linear.dtype)
    return node[0] * node[1]


def _is_gelu(linear: Tensor, argument: SSAValue) -> bool:
    (x, half), (same_x, slope) = _unscaled(linear.value), _unscaled(argument)
    precision = max(linear.dtype.limits.epsilon, 1e-6)
    return x is same_x and math.isclose(slope, -math.sqrt(2) * half, rel_tol=precision)


def _unscaled(value: SSAValue) -> tuple[SSAValue, float]:
    """What it is a constant multiple of, and the factor."""
    factor = 1.0
    while True:
        match value.owner:
            case graph.NegOp(input=operand):
                value, factor = operand, -factor
            case graph.MulOp(lhs=operand, rhs=other) if constant := graph.splat_of(other):
                value, factor = operand, factor * constant
            case graph.MulOp(lhs=other, rhs=operand) if constant := graph.splat_of(other):
                value, factor = operand, factor * constant
            case _:
                return value, factor

"""Matrix products."""

import math

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...converting import with_least_rank
from ...layers.einsum import einsum
from ..node import Node, converts


@converts("MatMul")
def matmul(node: Node) -> Tensor:
    return node[0] @ node[1]


@converts("Gemm")
def gemm(node: Node) -> Tensor:
    x, is_vector = node[0], node[0].rank == 1
    flags = node.flag("transA") and not is_vector, node.flag("transB")
    product = (x.unsqueeze([0]) if is_vector else x).apply(graph.DotOp, node[1].value, *flags)
    product = product.take(0, 0) if is_vector else product
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    is_exact = x.dtype.is_float or (alpha.is_integer() and beta.is_integer())
    dtype = x.dtype if is_exact else DType.FLOAT64
    result = _scaled(product.cast(dtype), alpha)
    if beta and (bias := node.optional(2)) is not None:
        result = result + _scaled(bias.cast(dtype), beta).broadcast_to(result.shape)
    return result.cast(x.dtype)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


@converts("Einsum")
def einstein_sum(node: Node) -> Tensor:
    return einsum(node.required("equation"), node.inputs)


@converts("Det")
def determinant(node: Node) -> Tensor:
    """Gaussian elimination with row pivoting."""
    *batch, size, _ = with_least_rank(node[0], 2).shape
    b, count = node.builder, math.prod(batch)
    rows, matrices = b.iota([count, size], 1), b.iota([count, size], 0)

    def eliminate(step: Tensor, state: list[Tensor]) -> tuple[bool, list[Tensor], list[Tensor]]:
        x, product = state
        sizes = (rows >= step).select(abs(x.gather(step, axis=2)), -1)
        best = sizes.apply(graph.ArgReduceOp, "max", 1).unsqueeze([1])
        swapped = rows.compare("eq", step).select(best, rows.compare("eq", best).select(step, rows))
        x = x.gather(matrices, swapped)
        row = x.gather(step, axis=1)
        pivot = row.gather(step, axis=1).unsqueeze([1])
        factors = ((rows > step) & pivot.compare("ne", 0)).select(x.gather(step, axis=2) / pivot, 0)
        x = x - factors.unsqueeze([2]) * row.unsqueeze([1])
        return True, [x, product * best.compare("eq", step).select(pivot, -pivot)], []

    x = node[0].widened().reshape([count, size, size])
    _, (_, product), _ = graph.loop(b, eliminate, [x, b.full([count, 1], 1, x.dtype)], size)
    return product.reshape(batch).cast(node[0].dtype)

"""Arithmetic that takes several ops."""

from ...dialects import graph
from ...dialects.graph import Tensor
from ...support.limits import checked_pieces


def floor_remainder(x: Tensor, divisor: Tensor) -> Tensor:
    """The remainder that has the divisor's sign."""
    remainder = x.combine(graph.RemOp, divisor)
    if divisor.dtype.is_unsigned:
        return remainder
    signs_differ = (remainder < 0).compare("ne", divisor < 0) & remainder.compare("ne", 0)
    return signs_differ.select(remainder + divisor, remainder)


def softplus(x: Tensor) -> Tensor:
    return x.maximum(0) + (-abs(x)).apply(graph.ExpOp).apply(graph.Log1pOp)


def elu(x: Tensor, alpha: float = 1) -> Tensor:
    return (x < 0).select(x.apply(graph.Expm1Op) * alpha, x)


def selu(x: Tensor, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Tensor:
    return elu(x, alpha) * gamma


def log_softmax(x: Tensor, axis: int) -> Tensor:
    """The largest term, 1, stays out of the sum, where it would swallow the small ones."""
    shifted = x - x.reduce("max", [axis], keep_axes=True)
    is_peak = shifted.compare("eq", 0)
    others = is_peak.select(0, shifted.apply(graph.ExpOp)).reduce("add", [axis], keep_axes=True)
    peaks = is_peak.cast(x.dtype).reduce("add", [axis], keep_axes=True)
    return shifted - (others + (peaks - 1)).apply(graph.Log1pOp)


def local_response_norm(
    x: Tensor, axis: int, size: int, scale: float, bias: float, power: float
) -> Tensor:
    widths = [((size - 1) // 2, size // 2) if other == axis else (0, 0) for other in range(x.rank)]
    padded = x.pad(widths)
    first, *others = (
        padded.narrow(axis, start, x.shape[axis]) for start in range(checked_pieces(size))
    )
    squares = first * first
    for neighbour in others:
        squares += neighbour * neighbour
    return x / (squares * scale + bias) ** power

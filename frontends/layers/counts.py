"""Operands that an import of fixed sizes has to know, and one with open sizes need not."""

from contextlib import suppress

from ...dialects import graph
from ...dialects.graph import Tensor
from ...dialects.graph.size_folding import element_sources
from ...support.dtypes import Array, DType
from ...support.sizes import Dim, OpenSizeError, Size
from ..converting import with_length
from ..model_builder import ModelBuilder, UndecidedError, VariesError


def counts_of(b: ModelBuilder, x: Tensor, length: int) -> list[Size]:
    """So many numbers that are not negative. They may follow from shapes, or from data."""
    if b.assumptions is not None:
        x = x.reshape([length]).cast(x.dtype if x.dtype.is_integer else DType.INT64)
    return b.sizes_of(x)


def count_of(b: ModelBuilder, x: Tensor) -> Size:
    return with_length(counts_of(b, x, 1), 1, "a count")[0]


def value_if_fixed(b: ModelBuilder, x: Tensor) -> Array | None:
    """None if sizes are open and the value may change from run to run."""
    if b.assumptions is None:
        return b.value_of(x)
    with suppress(UndecidedError, VariesError, OpenSizeError):
        return b.value_of(x)
    return None


def elements_of(b: ModelBuilder, x: Tensor, length: int) -> list[Array | Tensor]:
    """Of a vector: the value of each that is fixed, even where others are not."""
    if (values := value_if_fixed(b, x)) is not None:
        return list(values.ravel())
    x = x.reshape([length])

    def element(position: int) -> Array | Tensor:
        value = x.value
        while isinstance(op := value.owner, graph.GraphOp) and (sources := element_sources(op)):
            value, position = sources[position]
        source = b.tensor(value)
        known = value_if_fixed(b, source)
        return source.reshape([-1]).take(0, position) if known is None else known.flat[position]

    return list(map(element, range(length)))


def as_real(size: Size, like: Tensor) -> Tensor | int:
    """For arithmetic with fractions, which an open size has only as a tensor."""
    return like.builder.constant(size, like.dtype) if isinstance(size, Dim) else size

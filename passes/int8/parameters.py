"""Scales and zero points, without the broadcasts that give them a tensor's shape."""

from collections.abc import Collection, Sequence

from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.graph.arrays import compact
from ...dialects.graph.folding import viewed_constant
from ...support.sizes import highest
from ..matching import producer


def varying_along(parameter: graph.Tensor, axes: Collection[int]) -> graph.Tensor | None:
    """With size 1 on every other axis, or None if it varies along one of those too."""
    b, shape = parameter.builder, parameter.shape
    if (array := viewed_constant(parameter.value)) is not None:
        kept = compact(array)
        first = kept[tuple(slice(None if axis in axes else 1) for axis in range(len(shape)))]
        return b.constant(first) if (first == kept).all() else None
    spread = producer(parameter.value, graph.BroadcastOp)
    source, own = (spread.input, spread.axes) if spread else (parameter.value, range(len(shape)))
    if any(highest(shape[axis]) > 1 and axis not in axes for axis in own):
        return None
    return b.tensor(source).reshape([n if axis in own else 1 for axis, n in enumerate(shape)])


def all_varying_along(
    b: graph.GraphBuilder, parameters: Sequence[SSAValue], axes: Collection[int]
) -> list[graph.Tensor] | None:
    found = [varying_along(b.tensor(parameter), axes) for parameter in parameters]
    return None if None in found else [each for each in found if each is not None]

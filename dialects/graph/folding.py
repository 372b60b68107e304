"""Computing ops on constants at compile time."""

from collections import Counter
from functools import partial
from typing import TypeVar, cast

import numpy as np
from xdsl.ir import Block, SSAValue

from ...support.dtypes import Array, Shape
from ...support.errors import InputError
from ...support.sizes import Dim, is_open, is_strict
from .arrays import compact
from .base import GraphOp
from .deferred import DeferredArray, Elements, array_of, derived
from .elementwise import ElementwiseOp
from .movement import BroadcastOp, ReshapeOp, TransposeOp, ViewOp
from .quantized import DequantizeOp
from .sources import ConstantOp, IotaOp
from .symbols import open_sizes_of

SMALL_CONSTANT_BYTES = 4096
"""A result of this size is always worth computing at compile time."""

OpT = TypeVar("OpT", bound=GraphOp)


def constant_of(value: SSAValue) -> Array | None:
    """The array that `value` holds, if it is a constant or the broadcast of one.

    An axis of open size only repeats, and has size 1 in the array. To code that was written for
    fixed sizes, and so runs under `strict`, such a value is not a constant.
    """
    op = value.owner
    if isinstance(op, BroadcastOp) and isinstance(source := op.input.owner, ConstantOp):
        return None if is_strict() and is_open(op.shape) else op.compute(source.array)
    return op.array if isinstance(op, ConstantOp) else None


def elements_of(value: SSAValue) -> Elements | None:
    """Like `constant_of`, but it reads no deferred weights."""
    op = value.owner
    if isinstance(op, ConstantOp) and isinstance(deferred := op.value.data, DeferredArray):
        return deferred
    return constant_of(value)


def splat_of(value: SSAValue) -> float | None:
    """The number in every element of `value`, if it is such a constant."""
    op = value.owner
    while isinstance(op, BroadcastOp):
        op = op.input.owner
    if isinstance(op, ConstantOp) and op.is_splat:
        return op.array.item(0)
    return None


def stored_bytes(value: SSAValue) -> int:
    """The memory that a constant, or the broadcast of one, takes."""
    source = value.owner.input if isinstance(value.owner, BroadcastOp) else value
    return op.value.data.stored_bytes if isinstance(op := source.owner, ConstantOp) else 0


def fold(op: GraphOp, budget: int) -> Elements | None:
    """The result of `op`, if its operands are constant and it takes at most `budget` bytes.

    Broadcasts are never expanded: repeated axes stay repeated, as zero strides. Open ones have
    size 1, as in `constant_of`.
    """
    if isinstance(op, ConstantOp) or not all(map(is_constant, op.operands)):
        return None
    if not isinstance(op, ElementwiseOp) and any(True for _ in open_sizes_of(op)):
        return None
    if isinstance(op, DequantizeOp) and op.spec.rank > 1:  # a layer may want the codes
        return None
    if isinstance(op, BroadcastOp) and isinstance(source := op.input.owner, ConstantOp):
        return op.compute(source.array) if source.is_splat else None
    sources = [x for x in map(elements_of, op.operands) if x is not None]
    is_deferred = any(isinstance(source, DeferredArray) for source in sources)
    if is_deferred and op.spec.nbytes > budget:
        return None
    arrays = list(map(array_of, sources))
    spec = op.spec.with_shape(arrays[0].shape) if op.spec.is_open else op.spec
    stored = spec.size
    if isinstance(op, ElementwiseOp):
        stored = np.broadcast_arrays(*map(compact, arrays))[0].size
    elif isinstance(op, IotaOp):
        stored = spec.shape[op.axis]
    elif isinstance(op, ViewOp):
        distinct = compact(arrays[0]).size
        if distinct == 1 or not isinstance(op, ReshapeOp) or _only_changes_unit_axes(op, arrays[0]):
            stored = min(stored, distinct)
        elif distinct < spec.size:
            return None
    if stored * spec.dtype.itemsize > budget:
        return None
    try:
        result = _evaluated(op, spec.shape, *arrays)
    except InputError:
        return None  # reported when the program runs
    if not is_deferred:
        return result
    return derived(partial(_evaluated, detached(op), spec.shape), *sources, known=result)


def evaluated_without_inputs(value: SSAValue, most_elements: int) -> Array | None:
    """Computes a value that depends only on constants, however many ops lie between."""
    needed, pending = dict[GraphOp, None](), [value]
    while pending:
        op = pending.pop().owner
        if not isinstance(op, GraphOp) or any(True for _ in open_sizes_of(op)):
            return None
        if op.spec.size > most_elements and not isinstance(op, BroadcastOp):
            return None
        if op not in needed:
            needed[op] = None
            pending += op.operands
    arrays: dict[SSAValue, Array] = {}
    unread = Counter(operand for op in needed for operand in op.operands)
    for op in filter(needed.__contains__, cast(Block, next(iter(needed)).parent).ops):
        op = cast(GraphOp, op)
        try:
            arrays[op.result] = _evaluated(op, op.spec.shape, *map(arrays.__getitem__, op.operands))
        except InputError:
            return None  # reported when the program runs
        unread.subtract(op.operands)
        arrays = {x: array for x, array in arrays.items() if unread[x] or x is value}
    return arrays[value]


def detached(op: OpT) -> OpT:
    """A copy that can be evaluated, and that keeps no other IR alive."""
    operands = Block(arg_types=op.operand_types).args
    return op.clone(dict(zip(op.operands, operands)))


def _evaluated(op: GraphOp, shape: Shape, *arrays: Array) -> Array:
    if isinstance(op, ElementwiseOp):
        arrays = np.broadcast_arrays(*map(compact, arrays))
    return np.broadcast_to(op.evaluate(*arrays), shape)


def viewed_constant(value: SSAValue) -> Array | None:
    """Like `constant_of`, through any views."""
    views: list[ViewOp] = []
    while isinstance(view := value.owner, ViewOp):
        views.append(view)
        value = view.input
    array = constant_of(value)
    while array is not None and views:
        array = _viewed(views.pop(), array)
    return array


def viewed_elements(value: SSAValue) -> Elements | None:
    """Like `viewed_constant`, but deferred weights that have no view stay deferred."""
    return viewed_constant(value) if isinstance(value.owner, ViewOp) else elements_of(value)


def _viewed(view: ViewOp, array: Array) -> Array | None:
    if not any(True for _ in open_sizes_of(view)):
        return np.asarray(view.evaluate(array))
    if isinstance(view, TransposeOp | BroadcastOp):
        return view.compute(array)
    shape = [1 if isinstance(size, Dim) else size for size in view.spec.shape]
    return np.broadcast_to(compact(array).reshape(()), shape) if compact(array).size == 1 else None


def is_constant(value: SSAValue) -> bool:
    """Whether `constant_of` would give an array. This reads no weights."""
    op = value.owner
    if isinstance(op, BroadcastOp):
        return isinstance(op.input.owner, ConstantOp) and not (is_strict() and is_open(op.shape))
    return isinstance(op, ConstantOp)


def _only_changes_unit_axes(op: ReshapeOp, array: Array) -> bool:
    return [n for n in op.shape if n != 1] == [n for n in array.shape if n != 1]

"""Emits the body of a kernel, and never the same pure op twice."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import kernel
from ...dialects.types import ELEMENT_TYPES
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ...support.sizes import Dim, Size, highest, is_at_most, is_open, maximum
from ..kernel_limits import MOST_OPS, require_at_most
from .coordinates import Coordinates, Mask, unflatten
from .index import Atom, Index, Minimum, Quotient, Variable
from .values import Value

OpT = TypeVar("OpT", bound=Operation)


class KernelBuilder:
    def __init__(self, device: DeviceDescription | None = None) -> None:
        self.device, self.body = device or DeviceDescription(), Block()
        self.groups = 1
        self.group_size = 1
        self.shuffle_scratch: dict[int, SSAValue] = {}
        self.functions: Mapping[str, Callable[[Value], Value]] = {}
        """To emit on float32 instead of the ops of those names."""
        self.is_strided = False
        """Whether any vector's lanes lie apart in memory."""
        self.extents: list[Size] = []
        """Open sizes that it relies on being below 2³¹, beside those of its tensors."""
        self._block, self._count = self.body, 0
        self._sizes: dict[Size, Value] = {}
        self._known: ChainMap[Hashable, Value] = ChainMap()
        self._variables: dict[Variable, Value] = {}
        self._scopes = [(self._block, self._known)]
        self._depths: dict[Variable, int] = {}

    def insert(self, op: OpT) -> OpT:
        self._count += 1
        require_at_most(MOST_OPS, self._count, "ops or more")
        self._block.add_op(op)
        return op

    def value(self, op: kernel.ValueOp) -> Value:
        """Inserts `op`, and wraps its result."""
        lanes = kernel.lanes_of(self.insert(op).result)
        return Value(self, op.result, lanes.dtype, lanes.width)

    def once(self, key: Hashable, emit: Callable[[], Value]) -> Value:
        """Calls `emit`, unless a value for `key` is already in scope."""
        if (value := self._known.get(key)) is None:
            value = self._known[key] = emit()
        return value

    def pure(self, op: Callable[..., kernel.PureOp], *fields: Any) -> Value:
        return self.once((op, fields), lambda: self.value(op(*fields)))

    def constant(self, number: float, dtype: DType) -> Value:
        """A number, or an open size."""
        if isinstance(number, Dim):
            wide = dtype if dtype is DType.INT32 else DType.INT64
            return self.once((number, wide), lambda: self._polynomial(number, wide)).cast(dtype)
        number = float(number) if dtype.is_float else int(number)
        key = repr(number), dtype.widened  # by spelling, since 0.0 == -0.0
        return self.once(key, lambda: self.value(kernel.ConstantOp(number, dtype.widened)))

    def join(self, parts: Sequence[Value]) -> Value:
        """A vector of all their lanes."""
        return self.pure(kernel.JoinOp, tuple(x.ssa for x in parts)) if parts[1:] else parts[0]

    def grid(self, groups: Sequence[int], group_size: int = 1) -> tuple[Coordinates, Index]:
        """Sizes the launch. Gives this work-group's coordinates, and this item's place in it."""
        self.groups, self.group_size = math.prod(groups), group_size
        group = self._id("group", self.groups)
        return unflatten(group, groups), self._id("item", group_size)

    def as_index(self, value: Value, size: int, name: str = "index") -> Index:
        """Lets a scalar that is known to be in `range(size)` take part in index algebra."""
        variable = Variable(name, 0, size - 1)
        self._variables[variable], self._depths[variable] = value, len(self._scopes) - 1
        return Index.of(variable)

    def below(self, index: Index, size: int) -> Index:
        """The same index, for one that is known to be in `range(size)`, with that range."""
        return index if Mask.below(index, size).always else self.as_index(self.index(index), size)

    def index(self, index: Index | int) -> Value:
        """Computes an index: in 32 bits if its range allows, and as a vector if it has lanes."""
        index = Index.of(index)
        dtype = DType.INT32 if _fixed_reach(index) < 2**31 else DType.INT64
        result = None
        for atom, coefficient in index.terms:
            is_negative = highest(coefficient) <= 0
            term, scale = self._atom(atom).cast(dtype), -coefficient if is_negative else coefficient
            term = term if scale == 1 else term * scale
            if result is None:
                result = -term if is_negative else term
            else:
                result = result - term if is_negative else result + term
        if result is None:
            return self.constant(index.constant, dtype)
        return result if index.constant == 0 else result + index.constant

    def condition(self, mask: Mask) -> Value:
        def holds(margin: Index) -> Value:
            terms = margin - margin.constant
            if all(highest(coefficient) <= 0 for _, coefficient in terms.terms):
                return self.index(-terms).compare("le", margin.constant)
            return self.index(terms).compare("ge", -margin.constant)

        if mask.always or mask.never:
            return self.constant(mask.always, DType.BOOL)
        return reduce(Value.__and__, map(holds, mask.margins))

    @contextmanager
    def loop(self, count: Index | int, name: str = "i", unroll: bool = False) -> Generator[Index]:
        """`with k.loop(n) as i:` emits its body once, as a loop over `range(n)`."""
        count = Index.of(count)
        if count.low == count.high == 1:
            yield Index()
            return
        bound = self.index(count)
        with self._nested(Block(arg_types=[ELEMENT_TYPES[bound.dtype]])) as body:
            body.args[0].name_hint = name
            yield self.as_index(Value(self, body.args[0], bound.dtype, 1), count.high, name)
        self.insert(kernel.ForOp(bound.ssa, body, unroll))

    @contextmanager
    def loop_over(self, first: Index, count: int, end: Size, name: str) -> Generator[Index]:
        """Loops over `count` positions from `first` on, as far as they lie below `end`."""
        with self.loop((end - first).at_most(count), name) as step:
            position = first + step
            is_known = is_at_most(position.high + 1, end)
            yield position if is_known else self.as_index(self.index(position), end, name)

    @contextmanager
    def loops(self, shape: Sequence[int], unroll: bool = False) -> Generator[Coordinates]:
        """Nested loops over all positions in `shape`."""
        if not shape:
            yield ()
            return
        with self.loop(shape[0], unroll=unroll) as first, self.loops(shape[1:], unroll) as rest:
            yield first, *rest

    @contextmanager
    def when(self, condition: Mask | Value) -> Generator[None]:
        """Emits its body under a scalar condition."""
        if isinstance(condition, Mask):
            if condition.always:
                yield
                return
            condition = self.condition(condition)
        with self._nested(Block()) as body:
            yield
        self.insert(kernel.IfOp(condition.ssa, body))

    def unless(self, mask: Mask) -> AbstractContextManager[None]:
        return self.when(Mask() if mask.never else ~self.condition(mask))

    def at_top(self) -> AbstractContextManager[None]:
        """Emits its body before the loops and branches that are open, outside them all."""
        return self._within(self._scopes[:1])

    def barrier(self) -> None:
        self.insert(kernel.BarrierOp())

    def tile(self, name: str, initial: Value, *shape: int) -> Tile:
        """Registers of the given shape, or a single variable."""
        op = self.insert(kernel.TileOp(initial.ssa, math.prod(shape)))
        op.result.name_hint = name
        return Tile(self, op.result, shape, initial.width)

    @contextmanager
    def _nested(self, block: Block) -> Generator[Block]:
        with self._within([*self._scopes, (block, self._known.new_child())]):
            yield block

    @contextmanager
    def _within(self, scopes: list[tuple[Block, ChainMap[Hashable, Value]]]) -> Generator[None]:
        """Emits into the last of these. A loop is inserted after its body, so what goes into an
        outer scope meanwhile comes before the loop."""
        outer, self._scopes = self._scopes, scopes
        self._block, self._known = scopes[-1]
        yield
        self._scopes, (self._block, self._known) = outer, outer[-1]

    def _polynomial(self, size: Dim, dtype: DType) -> Value:
        terms: list[Value] = []
        for monomial, coefficient in size.terms.items():
            factors = [self._read_size(atom.size).cast(dtype) for atom in monomial]
            if coefficient != 1 or not factors:
                factors.append(self.constant(coefficient, dtype))
            terms.append(reduce(Value.__mul__, factors))
        return reduce(Value.__add__, terms)

    def _read_size(self, size: Size) -> Value:
        """At the top of the kernel, so that no loop reads it again."""
        if size not in self._sizes:
            op = kernel.SizeOp(size)
            op.result.name_hint = "size"
            Rewriter.insert_op(op, InsertPoint.at_start(self.body))
            self._sizes[size] = Value(self, op.result, DType.INT64, 1)
        return self._sizes[size]

    def _id(self, kind: str, size: int) -> Index:
        if size == 1:
            return Index()
        value = self.pure(kernel.IdOp, kind)
        value.ssa.name_hint = kind
        return self.as_index(value, size, kind)

    def _atom(self, atom: Atom) -> Value:
        if isinstance(atom, Variable):
            return (
                self.pure(kernel.LaneIdsOp, atom.high + 1)
                if atom.is_lane
                else self._variables[atom]
            )
        if isinstance(atom, Minimum):
            return self.index(atom.operand).apply("min", atom.number)
        is_quotient = isinstance(atom, Quotient)
        if isinstance(atom.number, Dim):
            # Compilers leave a division that might trap inside its loops. This one cannot.
            # The host works out the divisor, since PoCL 3.1 miscompiles a division by `n - 1`
            # beside loops of stride `n`. A `max` in the kernel avoids that too, but is slow.
            depth = max(self._depths.get(variable, 0) for variable in atom.variables)
            with self._within(self._scopes[: depth + 1]):
                divisor = self._read_size(maximum(atom.number, 1))
                operand = self.index(atom.operand)
                return operand.apply("udiv" if is_quotient else "urem", divisor.cast(operand.dtype))
        operand = self.index(atom.operand)
        if atom.number.bit_count() > 1:
            return operand.apply("udiv" if is_quotient else "urem", atom.number)
        shift = atom.number.bit_length() - 1
        return operand.apply("shr", shift) if is_quotient else operand & atom.number - 1


def _fixed_reach(index: Index) -> int:
    """How far from zero its fixed terms can take it. A run checks that open ones fit in 32 bits."""
    terms = [(1, index.constant, 0), *((c, atom.low, atom.high) for atom, c in index.terms)]
    fixed = (term for term in terms if not is_open(term))
    return sum(abs(c) * max(abs(low), high) for c, low, high in fixed)


@dataclass(frozen=True)
class Tile:
    """`tile[i, j]` reads or writes a register. Its indices must come from unrolled loops."""

    builder: KernelBuilder
    ssa: SSAValue
    shape: tuple[int, ...]
    width: int

    def __getitem__(self, position: Index | tuple[Index, ...]) -> Value:
        return self.builder.value(kernel.GetOp(self.ssa, self._offset(position)))

    def __setitem__(self, position: Index | tuple[Index, ...], value: Value) -> None:
        offset = self._offset(position)
        self.builder.insert(kernel.SetOp(self.ssa, offset, value.splat(self.width).ssa))

    @property
    def value(self) -> Value:
        """The contents of a single variable."""
        return self[()]

    def assign(self, value: Value) -> None:
        self[()] = value

    def _offset(self, position: Index | tuple[Index, ...]) -> SSAValue:
        offset = Index()
        for coordinate, size in zip(
            (position,) if isinstance(position, Index) else position, self.shape
        ):
            offset = offset * size + coordinate
        return self.builder.index(offset).ssa

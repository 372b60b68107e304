"""A kernel that reads and writes the tensors of a dispatch region."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

from xdsl.ir import BlockArgument, Operation, SSAValue

from ...dialects import graph
from ...dialects.graph.packed import STRIP
from ...dialects.host import target_device
from ...dialects.locations import describe
from ...support.dtypes import DType, TensorSpec
from ...support.errors import IRError
from ...support.sizes import is_at_most, maximum
from ..region import Norm, Region, no_lowering, view_chain
from .builder import KernelBuilder
from .coordinates import ALWAYS, Coordinates, Mask, flatten, lane_of
from .elementwise import apply_elementwise
from .index import Index, lanes
from .memory import Memory, lane_by_lane
from .values import Value
from .views import concat_coordinates, result_coordinates, source_coordinates, unpadded_coordinates

Total = Callable[[int, Callable[[Index, Mask], Value]], Value]
"""Adds up a term over a range."""


@dataclass(frozen=True)
class Slot:
    """One of the buffers that the kernels of a region are given."""

    role: Literal["input", "output", "scratch", "status"]
    position: int
    spec: TensorSpec


class _Elements(NamedTuple):
    """Of one tensor, on their way through an epilogue."""

    at: Coordinates
    value: Value
    mask: Mask

    def member_of_pairs(self, op: graph.DeinterleaveOp) -> "_Elements":
        (*outer, last), value, mask = self
        lane = last.lane
        if not lane or last.stride(lane) != 1 or not last.substitute(lane, 0).is_multiple_of(2):
            raise IRError(f"{describe(op)} needs a schedule that stores whole pairs")
        first = lanes(value.width // 2) * 2
        members = value.builder.join([value.extract(n) for n in range(op.member, value.width, 2)])
        at = *outer, last.substitute(lane, first) // 2
        return _Elements(at, members, mask.substitute(lane, first))


class RegionKernel(KernelBuilder):
    """A schedule calls `load` and `store`, and gets the ops around its anchor for free."""

    def __init__(self, region: Region, name: str) -> None:
        super().__init__(target_device(region.dispatch))
        self.region, self.name = region, name
        self.arguments: dict[Slot, Memory] = {}
        self._norms: dict[Norm, tuple[Value | float, Value]] = {}

    def memory(self, slot: Slot) -> Memory:
        if slot not in self.arguments:
            self.arguments[slot] = Memory.argument(self, slot.spec.size, slot.spec.dtype)
            self.arguments[slot].ssa.name_hint = slot.role
        return self.arguments[slot]

    def load(
        self, tensor: SSAValue, at: Coordinates, mask: Mask = ALWAYS, fill: float | None = None
    ) -> Value:
        """Elements of any tensor before the anchor: `fill`, or anything, where `mask` fails."""
        if mask.never:
            return self.constant(fill or 0, graph.dtype_of(tensor))
        value = self.once((tensor, at, mask), lambda: self._compute(tensor, at, mask))
        is_zero_already = fill == 0 and mask.lane is None and view_chain(tensor) is not None
        if fill is None or mask.always or is_zero_already:
            return value
        return self.condition(mask).select(value, fill)

    def load_given(
        self, tensor: SSAValue, at: Coordinates, source: SSAValue, value: Value
    ) -> Value:
        """Elements of a tensor that follows elementwise from `source`, which has `value` there."""
        self.once((source, at, ALWAYS), lambda: value)
        return self.load(tensor, at)

    def store(self, at: Coordinates, value: Value, mask: Mask = ALWAYS) -> None:
        """Takes elements of the anchor's result through the epilogue, and writes the outputs."""
        yielded = self.region.dispatch.yielded
        start = self.region.anchor.result if self.region.anchor else yielded[0]
        done = {start: _Elements(at, value, mask.varying)}
        is_rough = self.region.has_integer_sums and graph.allows_fast_math(self.region.dispatch)
        with self.when(mask.uniform):
            for op in self.region.epilogue:
                at, value, mask = next(done[operand] for operand in op.operands if operand in done)
                if isinstance(op, graph.ElementwiseOp):
                    inputs = [
                        done[x].value if x in done else self.load(x, at, mask) for x in op.operands
                    ]
                    done[op.result] = _Elements(at, apply_elementwise(op, inputs, is_rough), mask)
                elif isinstance(op, graph.DeinterleaveOp):
                    done[op.result] = done[op.input].member_of_pairs(op)
                else:
                    at = result_coordinates(op, at)
                    if isinstance(op, graph.SliceOp):
                        cropped = zip(at, op.shape, graph.shape_of(op.input))
                        for i, size, whole in cropped:
                            mask &= ALWAYS if size == whole else Mask.within(i, size)
                    done[op.result] = _Elements(at, value, mask)
            for position, tensor in enumerate(yielded):
                at, value, mask = done[tensor]
                output, address = self._output(position, at)
                output.store(address, value, mask)

    def measure_norm(self, op: Norm, total: Total) -> None:
        """Finds the mean and the scale of a norm before the anchor, for later loads of it."""
        *outer, length = op.spec.shape

        def element(position: Index, mask: Mask) -> Value:
            return self.load(op.input, (*(Index() for _ in outer), position), mask)

        def square(position: Index, mask: Mask) -> Value:
            return (centred := element(position, mask) - mean) * centred

        mean = total(length, element) / length if isinstance(op, graph.LayerNormOp) else 0
        self._norms[op] = mean, (total(length, square) / length + op.epsilon).apply("rsqrt")

    def prefetch_loaded(self, tensor: SSAValue, at: Coordinates) -> None:
        """Hints at a later `load`, if the tensor is stored as it is, and not repeated."""
        found = plain_address(tensor, at)
        if found and is_at_most(graph.spec_of(tensor).size, graph.spec_of(found[0]).size):
            self.input_memory(found[0]).prefetch(found[1])

    def prefetch_stored(self, at: Coordinates) -> None:
        """Hints at the memory that a later `store` at this place reads and writes."""
        yielded, anchor = self.region.dispatch.yielded, self.region.anchor
        places = {anchor.result if anchor else yielded[0]: at}
        for op in self.region.epilogue:
            at = next(places[operand] for operand in op.operands if operand in places)
            for operand in (x for x in op.operands if x not in places):
                self.prefetch_loaded(operand, at)
            is_moved = not isinstance(op, graph.ElementwiseOp)
            places[op.result] = result_coordinates(op, at) if is_moved else at
        for position, tensor in enumerate(yielded):
            output, address = self._output(position, places[tensor])
            output.prefetch(address)

    def checked_indices(
        self, op: graph.IndexedOp, at: Coordinates, mask: Mask = ALWAYS
    ) -> Coordinates:
        """Indices from data. One outside its axis is reported, and replaced with 0."""
        return tuple(
            self._checked_index(op, self.load(indices, at, mask), size, mask)
            for indices, size in zip(op.index_operands, op.indexed_sizes)
        )

    def input_memory(self, argument: BlockArgument) -> Memory:
        return self.memory(Slot("input", argument.index, graph.spec_of(argument)))

    def _output(self, position: int, at: Coordinates) -> tuple[Memory, Index]:
        spec, corner = self.region.destination(position)
        own = graph.shape_of(self.region.dispatch.results[position])
        # The coordinate of an axis of size 1 may be anything.
        moved = [(Index() if n == 1 else i) + start for i, start, n in zip(at, corner, own)]
        return self.memory(Slot("output", position, spec)), flatten(moved, spec.shape)

    def _compute(self, tensor: SSAValue, at: Coordinates, mask: Mask) -> Value:
        match op := tensor.owner:
            case graph.ConstantOp():
                return self.constant(op.array.item(0), op.spec.dtype)
            case graph.SizesOp():
                return self._listed_size(op, flatten(at, op.shape))
            case graph.IotaOp():
                return self.index(at[op.axis]).cast(op.dtype.widened)
            case graph.ViewOp():
                return self.load(op.input, source_coordinates(op, at), mask)
            case graph.RangedMaskOp():
                return self.load(op.mask, at, mask)
            case graph.ElementwiseOp():
                return apply_elementwise(op, [self.load(x, at, mask) for x in op.operands])
            case graph.PadOp():
                source, inside = unpadded_coordinates(op, at)
                value = self.load(op.input, source, mask & inside)
                if inside.always:
                    return value
                return self.condition(inside).select(value, self.load(op.value, ()))
            case graph.ConcatOp():
                return self._concat(op, at, mask)
            case graph.GatherOp():
                return self._gather(op, at, mask)
            case graph.UnpackOp():
                return self._unpack(op, at, mask)
            case graph.LayerNormOp() | graph.RmsNormOp():
                if op not in self._norms:
                    with self.at_top():
                        self.measure_norm(op, self._serial_total)
                mean, scale = self._norms[op]
                return (self.load(op.input, at, mask) - mean) * scale
            case Operation():
                raise no_lowering(op)
            case _:
                memory = self.input_memory(cast(BlockArgument, tensor))
                return memory.load(flatten(at, graph.shape_of(tensor)), mask)

    def _serial_total(self, count: int, term: Callable[[Index, Mask], Value]) -> Value:
        total = self.tile("total", self.constant(0, DType.FLOAT32))
        with self.loop(count) as position:
            total.assign(total.value + term(position, ALWAYS))
        return total.value

    def _listed_size(self, op: graph.SizesOp, position: Index) -> Value:
        result, *others = (self.constant(size, op.dtype) for size in op.elements)
        for number, size in enumerate(others, 1):
            result = self.condition(Mask.of(position - number)).select(size, result)
        return result

    def _concat(self, op: graph.ConcatOp, at: Coordinates, mask: Mask) -> Value:
        result = self.constant(0, op.spec.dtype)
        for piece, source, inside in concat_coordinates(op, at):
            if inside.always or inside.lane or view_chain(piece) is not None:
                value = self.load(piece, source, mask & inside)
                result = self.condition(inside).select(value, result)
                continue
            chosen = self.tile("piece", result.splat(lane.high + 1 if (lane := lane_of(at)) else 1))
            with self.when(inside):  # it is computed, so a branch saves work
                chosen.assign(self.load(piece, source, mask))
            result = chosen.value
        return result

    def _unpack(self, op: graph.UnpackOp, at: Coordinates, mask: Mask) -> Value:
        (word, place), (strip, column) = divmod(at[0], op.codes_in_a_word), divmod(at[1], STRIP)
        words, block = self.load(op.words, (strip, word, column), mask), at[0] // op.block
        shifted = words.apply("shr", self.index(place * op.bits).cast(DType.UINT32))
        code = (shifted & (1 << op.bits) - 1).cast(op.dtype.widened)
        scale, *zero = (
            self.load(x, (strip, block, column), mask).cast(code.dtype) for x in op.operands[1:]
        )
        return (code - (zero[0] if zero else op.middle_code)) * scale

    def _gather(self, op: graph.GatherOp, at: Coordinates, mask: Mask) -> Value:
        end = op.axis + graph.spec_of(op.indices[0]).rank
        if lane := lane_of(at[op.axis : end]):

            def scalar(position: Index) -> Value:
                source = tuple(index.substitute(lane, position) for index in at)
                return self._gather(op, source, mask.substitute(lane, position))

            return lane_by_lane(self, lane, op.spec.dtype, scalar)

        chosen = self.checked_indices(op, at[op.axis : end], mask)
        return self.load(op.input, (*at[: op.axis], *chosen, *at[end:]), mask)

    def _checked_index(self, op: graph.IndexedOp, given: Value, size: int, mask: Mask) -> Index:
        index = given.cast(DType.INT64)
        if not given.dtype.is_unsigned:  # Mesa 22 would lose the sign of a widened integer
            index = (given < 0).select(index + size, index)
        outside = index.bitcast(DType.UINT64).compare("ge", size)
        checked = self.region.indexed_ops
        status = self.memory(Slot("status", 0, TensorSpec((len(checked),), DType.INT32)))
        with self.when(outside & self.condition(mask).combine_lanes("max")):
            status.store(Index(checked.index(op)), self.constant(1, DType.INT32))
        return self.as_index(outside.select(index.like(0), index), maximum(size, 1))


def plain_address(tensor: SSAValue, at: Coordinates) -> tuple[BlockArgument, Index] | None:
    """If `tensor` only views an argument of its region: that argument, and the offset of `at`."""
    if (chain := view_chain(tensor)) is None:
        return None
    argument, views = chain
    for view in reversed(views):
        at = source_coordinates(view, at)
    return argument, flatten(at, graph.shape_of(argument))


@dataclass(frozen=True)
class StoredPiece:
    argument: BlockArgument
    address: Index
    mask: Mask


def stored_pieces(tensor: SSAValue, at: Coordinates) -> list[StoredPiece] | None:
    """Like `plain_address`, also through concats. Exactly one piece's mask holds."""
    match op := tensor.owner:
        case graph.ViewOp():
            return stored_pieces(op.input, source_coordinates(op, at))
        case graph.ConcatOp():
            found: list[StoredPiece] = []
            for piece, source, inside in concat_coordinates(op, at):
                if (own := stored_pieces(piece, source)) is None:
                    return None
                found += [StoredPiece(p.argument, p.address, p.mask & inside) for p in own]
            return found
        case _ if isinstance(tensor, BlockArgument):
            return [StoredPiece(tensor, flatten(at, graph.shape_of(tensor)), ALWAYS)]
        case _:
            return None

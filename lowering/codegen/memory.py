"""Loads and stores at addresses that may hold a lane.

Consecutive lanes become one vector access, and anything else goes lane by lane.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from ...dialects import kernel
from ...support.dtypes import DType
from .builder import KernelBuilder
from .coordinates import ALWAYS, Mask
from .formats import from_bits, to_bits
from .index import Index, Variable, lanes
from .values import Value


@dataclass(frozen=True)
class Memory:
    builder: KernelBuilder
    ssa: SSAValue
    origin: Index = field(default_factory=Index)
    """The address that `ssa` points to."""

    @staticmethod
    def allocate(
        k: KernelBuilder,
        name: str,
        space: kernel.Space,
        size: int,
        dtype: DType,
        alignment: int = 0,
    ) -> Memory:
        op = kernel.AllocOp(space, size, dtype, alignment)
        op.result.name_hint = name
        if space == "local" and k.body.first_op:  # OpenCL allows it only at the kernel's top level
            k.body.insert_op_before(op, k.body.first_op)
        else:
            k.insert(op)
        return Memory(k, op.result)

    @staticmethod
    def argument(k: KernelBuilder, size: int, dtype: DType) -> Memory:
        """Adds a parameter to the kernel."""
        type_ = kernel.MemoryType(kernel.Memory("global", size, dtype))
        return Memory(k, k.body.insert_arg(type_, len(k.body.args)))

    @property
    def size(self) -> int:
        return kernel.memory_of(self.ssa).size

    @property
    def dtype(self) -> DType:
        return kernel.memory_of(self.ssa).dtype

    def load(self, address: Index, mask: Mask = ALWAYS) -> Value:
        """The address must be valid where `mask` holds. Elsewhere the result is arbitrary."""
        k, lane = self.builder, address.lane
        if Mask.within(address, self.size).always and mask.lane:
            mask = mask.uniform
        if lane is None:
            return self._load(address.clamp(self.size) if mask.lane else address, 1, mask.uniform)

        def scalar(at: Index) -> Value:
            return self.load(address.substitute(lane, at), mask.substitute(lane, at))

        first, width = address.substitute(lane, 0), lane.high + 1
        if address.stride(lane) != 1:
            k.is_strided = True
            return lane_by_lane(k, lane, self.dtype, scalar)
        if mask.lane is None:
            return self._load(first, width, mask)
        # Lanes that are masked off may be read all the same, unless they lie outside the memory.
        inside = Mask.within(first, self.size - width + 1)
        result = k.tile("edge", self._load(first, width, inside))
        with k.when(~k.condition(inside)):
            result.assign(lane_by_lane(k, lane, self.dtype, scalar))
        return result.value

    def load_words(self, address: Index, width: int = 1) -> Value:
        """The bits from `address` on, with four bytes in each lane."""
        aligned = width > 1 and address.is_multiple_of(width * 4 // self.dtype.itemsize)
        op = kernel.LoadOp(self.ssa, self._index(address), None, width, aligned, words=True)
        return self.builder.value(op)

    def store(self, address: Index, value: Value, mask: Mask = ALWAYS) -> None:
        k, lane = self.builder, address.lane or mask.lane
        if lane is None:
            with k.when(mask):
                self._store(address, value.extract(0))
            return
        value = value.splat(lane.high + 1)
        whole = mask.in_every_lane(lane) if address.stride(lane) == 1 else None
        if whole is None or whole.never:
            k.is_strided = True
            self._scatter(lane, address, value, mask)
            return
        with k.when(whole):
            self._store(address.substitute(lane, 0), value)
        if mask.lane:
            with k.when(~k.condition(whole)):
                self._scatter(lane, address, value, mask)

    def near(self, address: Index) -> Memory:
        """The same memory, read through a pointer to `address`: less work for an inner loop."""
        op = self.builder.insert(kernel.OffsetOp(self.ssa, self._index(address)))
        op.result.name_hint = "near"
        return Memory(self.builder, op.result, address)

    def start_copy(self, address: Index, source: Memory, start: Index, mask: Mask) -> None:
        """Fills a chunk of this local memory in the background: with zeros, where `mask` fails."""
        condition = None if mask.always else self.builder.condition(mask).ssa
        target = self.ssa, self._index(address)
        self.builder.insert(kernel.CopyOp(*target, source.ssa, source._index(start), condition))

    def prefetch(self, address: Index) -> None:
        self.builder.insert(kernel.PrefetchOp(self.ssa, self._index(address)))

    @property
    def _holds_bits(self) -> bool:
        """Whether the device cannot convert the elements by itself."""
        return self.dtype.is_storage or self.dtype in (DType.BFLOAT16, DType.BOOL)

    def _index(self, address: Index) -> SSAValue:
        return self.builder.index(address - self.origin).ssa

    def _scatter(self, lane: Variable, address: Index, value: Value, mask: Mask) -> None:
        k = self.builder
        spilled = Memory.allocate(k, "lanes", "private", value.width, value.dtype)
        spilled._store(Index(), value)
        with k.loop(value.width, "lane") as at:
            self.store(address.substitute(lane, at), spilled.load(at), mask.substitute(lane, at))

    def _load(self, address: Index, width: int, mask: Mask) -> Value:
        k = self.builder
        condition = None if mask.always else k.condition(mask).ssa
        aligned = width > 1 and address.is_multiple_of(width)
        value = k.value(kernel.LoadOp(self.ssa, self._index(address), condition, width, aligned))
        return from_bits(value, self.dtype) if self._holds_bits else value

    def _store(self, address: Index, value: Value) -> None:
        value = value.cast(self.dtype.widened)
        value = to_bits(value, self.dtype) if self._holds_bits else value
        aligned = value.width > 1 and address.is_multiple_of(value.width)
        self.builder.insert(kernel.StoreOp(self.ssa, self._index(address), value.ssa, aligned))


def lane_by_lane(
    k: KernelBuilder, lane: Variable, dtype: DType, scalar: Callable[[Index], Value]
) -> Value:
    """A vector whose lanes are computed one at a time."""
    width = lane.high + 1
    gathered = Memory.allocate(k, "lanes", "private", width, dtype.widened)
    with k.loop(width, "lane") as at:
        gathered.store(at, scalar(at))
    return gathered.load(lanes(width))


def shuffled(value: Value, distance: int) -> Value:
    """The value of the work-item whose position differs in that bit. The whole group takes part."""
    k = value.builder
    if value.width not in k.shuffle_scratch:
        size = k.group_size * value.width
        k.shuffle_scratch[value.width] = Memory.allocate(
            k, "passed", "local", size, value.dtype
        ).ssa
    return k.value(kernel.ShuffleOp(value.ssa, k.shuffle_scratch[value.width], distance))


def round_to(value: Value, dtype: DType) -> Value:
    """The nearest value of a half or storage type, in the type that holds it."""
    if dtype is not DType.FLOAT16:
        return from_bits(to_bits(value, dtype), dtype)
    cell = Memory.allocate(value.builder, "rounded", "private", value.width, dtype)
    address = lanes(value.width)
    cell.store(address, value)
    return cell.load(address)

"""Ops that read and write memory and register tiles."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import result_def, traits_def
from xdsl.traits import Pure

from ...support.dtypes import DType
from ..definition import (
    Op,
    op_definition,
    operand_field,
    optional_operand_field,
    require,
    setting_field,
)
from .arithmetic import ValueOp, require_index, width_from_type
from .types import Lanes, Memory, MemoryType, Space, Tile, TileType, lanes_of, memory_of, tile_of


class EffectOp(Op):
    """An op without a result."""

    def check(self) -> None:
        """States the op's rules."""

    def infer_types(self) -> Sequence[Attribute]:
        self.check()
        return []


def require_scalar_mask(mask: SSAValue | None) -> None:
    require(mask is None or lanes_of(mask) == Lanes(DType.BOOL), "the mask should be a scalar i1")


def loaded_dtype(stored: DType) -> DType:
    """What a load gives. Only float16 is converted: other types are left to arithmetic."""
    exceptions = {
        DType.FLOAT16: DType.FLOAT32,
        DType.BFLOAT16: DType.UINT16,
        DType.BOOL: DType.UINT8,
    }
    return DType.UINT8 if stored.is_storage else exceptions.get(stored, stored)


@op_definition
class AllocOp(Op):
    """Local or private memory, with undefined contents. It starts on a multiple of 16 elements,
    or of `alignment` bytes."""

    name = "kernel.alloc"
    space: Space = setting_field(from_type=lambda type_: memory_of(type_).space)
    size: int = setting_field(from_type=lambda type_: memory_of(type_).size)
    dtype: DType = setting_field(from_type=lambda type_: memory_of(type_).dtype)
    alignment: int = setting_field(default=0)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        require(self.space != "global", "global memory comes from the host")
        require(int(self.size) > 0, "the memory should not be empty")
        return [MemoryType(Memory(self.space, self.size, self.dtype))]


@op_definition
class OffsetOp(Op):
    """The same memory for reading, with indices that count from `index`."""

    name = "kernel.offset"
    memory: SSAValue = operand_field()
    index: SSAValue = operand_field()
    result = result_def()
    traits = traits_def(Pure())

    def infer_types(self) -> Sequence[Attribute]:
        require_index(self.index)
        return [self.memory.type]


@op_definition
class LoadOp(ValueOp):
    """Reads consecutive elements. Where the scalar `mask` is false, it reads nothing and gives 0.

    `aligned` promises that the address is a multiple of the vector's size. With `words`, each lane
    gets the bits of four bytes, which must start on a multiple of four.
    """

    name = "kernel.load"
    memory: SSAValue = operand_field()
    index: SSAValue = operand_field()
    mask: SSAValue | None = optional_operand_field(default=None)
    width: int = setting_field(default=1, from_type=width_from_type)
    aligned: bool = setting_field(default=False)
    words: bool = setting_field(default=False)

    def infer(self) -> Lanes:
        require_index(self.index)
        require_scalar_mask(self.mask)
        dtype = DType.UINT32 if self.words else loaded_dtype(memory_of(self.memory).dtype)
        return Lanes(dtype, self.width)


@op_definition
class StoreOp(EffectOp):
    """Writes consecutive elements."""

    name = "kernel.store"
    memory: SSAValue = operand_field()
    index: SSAValue = operand_field()
    value: SSAValue = operand_field()
    aligned: bool = setting_field(default=False)

    def check(self) -> None:
        require_index(self.index)
        expected = loaded_dtype(memory_of(self.memory).dtype)
        require(lanes_of(self.value).dtype is expected, f"this memory takes {expected} values")


@op_definition
class PrefetchOp(EffectOp):
    """A hint that the cache line at an index will be read soon. The index may lie outside."""

    name = "kernel.prefetch"
    memory: SSAValue = operand_field()
    index: SSAValue = operand_field()

    def check(self) -> None:
        require_index(self.index)
        require(memory_of(self.memory).space == "global", "the memory should be global")


@op_definition
class BarrierOp(EffectOp):
    """Waits for the whole work-group, and makes its writes to local memory visible."""

    name = "kernel.barrier"


@op_definition
class AwaitInputsOp(EffectOp):
    """What comes before it reads no memory, and so may run before earlier launches have ended.

    The whole work-group must reach it, once. It matters only to a part of a resident launch.
    """

    name = "kernel.await_inputs"


def is_written(memory: SSAValue) -> bool:
    return any(isinstance(use.operation, StoreOp) for use in memory.uses)


@op_definition
class TileOp(Op):
    """A register tile, with `initial` in every element."""

    name = "kernel.tile"
    initial: SSAValue = operand_field()
    size: int = setting_field(from_type=lambda type_: tile_of(type_).size)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        return [TileType(Tile(self.size, lanes_of(self.initial)))]


@op_definition
class GetOp(ValueOp):
    """Reads an element of a tile."""

    name = "kernel.get"
    tile: SSAValue = operand_field()
    index: SSAValue = operand_field()

    def infer(self) -> Lanes:
        require_index(self.index)
        return tile_of(self.tile).lanes


@op_definition
class SetOp(EffectOp):
    """Writes an element of a tile."""

    name = "kernel.set"
    tile: SSAValue = operand_field()
    index: SSAValue = operand_field()
    value: SSAValue = operand_field()

    def check(self) -> None:
        require_index(self.index)
        require(lanes_of(self.value) == tile_of(self.tile).lanes, "the tile holds another type")

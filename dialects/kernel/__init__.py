"""The kernel dialect: the code of one work-item, on scalars and short vectors."""

from xdsl.ir import Dialect

from ..definition import defined_ops
from .arithmetic import (
    ARITHMETIC,
    ArithmeticOp,
    BitcastOp,
    CastOp,
    CompareOp,
    ConstantOp,
    ExtractOp,
    IdOp,
    LaneIdsOp,
    PureOp,
    SelectOp,
    SplatOp,
    ValueOp,
)
from .control import ForOp, FuncOp, IfOp
from .memory import (
    AllocOp,
    BarrierOp,
    GetOp,
    LoadOp,
    OffsetOp,
    PrefetchOp,
    SetOp,
    StoreOp,
    TileOp,
    loaded_dtype,
)
from .types import Lanes, Memory, MemoryType, Space, TileType, lanes_of, memory_of, tile_of

Kernel = Dialect("kernel", [FuncOp, ForOp, IfOp, *defined_ops("kernel")], [MemoryType, TileType])

__all__ = [
    "ARITHMETIC",
    "AllocOp",
    "ArithmeticOp",
    "BarrierOp",
    "BitcastOp",
    "CastOp",
    "CompareOp",
    "ConstantOp",
    "ExtractOp",
    "ForOp",
    "FuncOp",
    "GetOp",
    "IdOp",
    "IfOp",
    "Kernel",
    "LaneIdsOp",
    "Lanes",
    "LoadOp",
    "Memory",
    "MemoryType",
    "OffsetOp",
    "PrefetchOp",
    "PureOp",
    "SelectOp",
    "SetOp",
    "Space",
    "SplatOp",
    "StoreOp",
    "TileOp",
    "TileType",
    "ValueOp",
    "lanes_of",
    "loaded_dtype",
    "memory_of",
    "tile_of",
]

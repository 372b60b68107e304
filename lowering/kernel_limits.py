"""Bounds on one kernel. Hand-written parameters or IR could otherwise stall or crash a driver."""

from xdsl.ir import Block

from ..dialects import kernel
from ..dialects.kernel.types import tile_of
from ..support.errors import IRError

MOST_OPS = 50_000
MOST_UNROLLED_OPS = 1_000_000
MOST_REGISTERS = 1024
"""In one tile."""
MOST_PRIVATE_BYTES = 4 << 20
"""A CPU driver takes them from a thread's stack."""


def require_at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise IRError(f"a kernel would have {count:,} {what}; the limit is {limit:,}")


def require_buildable(body: Block) -> None:
    private = 0
    for op in body.walk():
        if isinstance(op, kernel.TileOp):
            require_at_most(MOST_REGISTERS, tile_of(op.result).size, "registers in a tile")
        elif isinstance(op, kernel.AllocOp) and op.space == "private":
            private += op.size * op.dtype.itemsize
    require_at_most(MOST_PRIVATE_BYTES, private, "bytes of private memory")
    require_at_most(MOST_UNROLLED_OPS, _unrolled_ops(body), "ops once it is unrolled")


def _unrolled_ops(block: Block) -> int:
    total = 0
    for op in block.ops:
        inner = 1 + sum(_unrolled_ops(region.block) for region in op.regions)
        if isinstance(op, kernel.ForOp) and op.unroll is not None:
            count = op.count.owner
            inner *= max(int(count.value), 0) if isinstance(count, kernel.ConstantOp) else 1
        total += inner
    return total

"""Instructions that only some devices have. The printer also has a portable spelling for each."""

from typing import Literal

from xdsl.ir import SSAValue

from ...support.dtypes import DType
from ..definition import (
    op_definition,
    operand_field,
    optional_operand_field,
    require,
    setting_field,
)
from .arithmetic import PureOp, ValueOp, require_index
from .memory import EffectOp, require_scalar_mask
from .types import Lanes, Tile, lanes_of, memory_of, tile_of

WARP = 32
CHUNK_BYTES = 16
"""What one copy moves, and what swizzling keeps together."""
LINE_BYTES = (32, 64, 128)


@op_definition
class DotOp(PureOp):
    """Adds to each lane of `sums` the products of the numbers that are packed in its two words.

    Those are two bfloat16 values, two of `i16`, or four bytes: unsigned on the left, and signed on
    the right. With `ui8_pairs`, each 16-bit half of a sum gets only the products of its own two
    bytes, and must not overflow.
    """

    name = "kernel.dot"
    kind: Literal["bf16", "ui8", "ui8_pairs", "i16"] = setting_field(leading=True)
    lhs: SSAValue = operand_field()
    rhs: SSAValue = operand_field()
    sums: SSAValue = operand_field()

    def infer(self) -> Lanes:
        sums = lanes_of(self.sums)
        expected = DType.FLOAT32 if self.kind == "bf16" else DType.INT32
        require(sums.dtype is expected, f"the sums should be {expected}")
        are_words = lanes_of(self.lhs) == lanes_of(self.rhs) == Lanes(DType.UINT32, sums.width)
        require(are_words, "the operands should have a ui32 for each sum")
        return sums


@op_definition
class ShuffleOp(ValueOp):
    """The `input` of the work-item whose position differs from this one's in the bit `distance`.

    The whole work-group must reach it. The portable spelling passes values through `scratch`.
    """

    name = "kernel.shuffle"
    input: SSAValue = operand_field()
    scratch: SSAValue = operand_field()
    distance: int = setting_field()

    def infer(self) -> Lanes:
        lanes, scratch = lanes_of(self.input), memory_of(self.scratch)
        require(lanes.dtype is DType.FLOAT32, "the operand should be float32")
        require((scratch.space, scratch.dtype) == ("local", lanes.dtype), "expected local float32")
        is_bit = self.distance.bit_count() == 1 and 0 < self.distance < WARP
        require(is_bit, f"the distance should be a power of two below {WARP}")
        return lanes


@op_definition
class PackOp(ValueOp):
    """Two float32 lanes, rounded to a half type, in one word. The first is in the low bits."""

    name = "kernel.pack"
    dtype: DType = setting_field(leading=True)
    input: SSAValue = operand_field()

    def infer(self) -> Lanes:
        require(self.dtype.is_half, "the type should be f16 or bf16")
        require(lanes_of(self.input) == Lanes(DType.FLOAT32, 2), "expected two float32 lanes")
        return Lanes(DType.UINT32)


@op_definition
class CopyOp(EffectOp):
    """Starts to copy 16 aligned bytes from global to local memory, or zeros if `mask` is false."""

    name = "kernel.copy"
    target: SSAValue = operand_field()
    target_index: SSAValue = operand_field()
    source: SSAValue = operand_field()
    source_index: SSAValue = operand_field()
    mask: SSAValue | None = optional_operand_field(default=None)

    def check(self) -> None:
        require_index(self.target_index)
        require_index(self.source_index)
        require_scalar_mask(self.mask)
        target, source = memory_of(self.target), memory_of(self.source)
        require((source.space, target.space) == ("global", "local"), "it goes from global to local")
        require(source.dtype.bits == target.dtype.bits, "the elements should have one size")


@op_definition
class CommitOp(EffectOp):
    """Closes a batch of this work-item's copies."""

    name = "kernel.commit"


@op_definition
class AwaitCopiesOp(EffectOp):
    """Waits for this work-item's batches of copies, except the last `pending`."""

    name = "kernel.await_copies"
    pending: int = setting_field()


@op_definition
class PublishOp(EffectOp):
    """Before a barrier: shows this work-item's writes to local memory to later wide products."""

    name = "kernel.publish"


@op_definition
class MultiplyOp(EffectOp):
    """A `team` of 32 or 128 work-items adds a product of matrices in local memory to its `sums`.

    The left one is `rows` lines of `depth` elements, and so are the right one's `columns`. Within
    a line, 16-byte chunk `c` lies at `c ^ line * chunks / 8 % chunks`. With a `rhs_line`, the
    right one instead has lines of that many columns, one for each value of k, in blocks that lie
    `rhs_pitch` elements apart. float32 operands may be rounded to TF32. Bytes are signed in the
    right one, and give int32 sums.

    Work-item `t` holds rows `t / 32 * 16 + t % 32 / 4 + {0, 8}` of every `team / 2`, and columns
    `t % 4 * 2 + {0, 1}` of every 8, row by row. A team of 128 only starts its wide product.

    The left matrix may be `held` in registers instead, laid out like sums, with a word for each
    pair of columns. Only the portable spelling then needs room at `lhs`, to pass it through. With
    `overwrites`, the product replaces the sums.

    AMD's and Intel's units work `by_rows`. Work-item `t` then holds one vector in each block of
    16 × 16, block by block along the rows: the eight columns from `t / 16 * 8` on of row `t % 16`.
    """

    name = "kernel.multiply"
    LATER_SETTINGS = "overwrites", "by_rows"
    sums: SSAValue = operand_field()
    memory: SSAValue = operand_field()
    lhs: SSAValue = operand_field()
    rhs: SSAValue = operand_field()
    team: int = setting_field()
    rows: int = setting_field()
    columns: int = setting_field()
    depth: int = setting_field()
    rhs_line: int = setting_field(default=0)
    rhs_pitch: int = setting_field(default=0)
    overwrites: bool = setting_field(default=False)
    held: SSAValue | None = optional_operand_field(default=None)
    by_rows: bool = setting_field(default=False)

    @property
    def dtype(self) -> DType:
        return memory_of(self.memory).dtype

    def check(self) -> None:
        require_index(self.lhs)
        require_index(self.rhs)
        require(memory_of(self.memory).space == "local", "the memory should be local")
        require(self.team in (WARP, 4 * WARP), "a team has 32 or 128 work-items")
        is_narrow = self.dtype is DType.FLOAT32 and self.team == WARP and not self.rhs_line
        is_bytes = self.dtype is DType.UINT8 and not self.rhs_line
        require(
            self.dtype.is_half or is_narrow or is_bytes, f"there is no such product of {self.dtype}"
        )
        lines = [self.rhs_line] if self.held else [self.depth, self.rhs_line or self.depth]
        fits = all(line * self.dtype.itemsize in LINE_BYTES for line in lines)
        require(fits, "a line should have 32, 64 or 128 bytes")
        divides = self.rows % (self.team // 2) == self.columns % max(self.rhs_line, 16) == 0
        require(divides and self.columns <= 256, "no team holds such rows and columns")
        is_plain = self.dtype.is_half and self.team == WARP and not (self.rhs_line or self.held)
        require(is_plain or not self.by_rows, "by rows, a warp takes only lines of half values")
        tile = tile_of(self.sums)
        lanes = Lanes(DType.INT32 if is_bytes else DType.FLOAT32, 8 if self.by_rows else 1)
        holds = tile.size * lanes.width * self.team == self.rows * self.columns
        require(holds and tile.lanes == lanes, "the sums do not fit the product")
        if self.held:
            words = Tile(self.rows * self.depth // (2 * self.team), Lanes(DType.UINT32))
            fits = self.dtype.is_half and self.depth >= 16 and self.depth.bit_count() == 1
            require(fits and tile_of(self.held) == words, "the held matrix does not fit")


@op_definition
class AwaitProductsOp(EffectOp):
    """Waits for the team's wide products, except the last `pending`.

    `sums` may then be read if none is pending, or if those go into other sums, as `others` says.
    """

    name = "kernel.await_products"
    LATER_SETTINGS = ("others",)
    sums: SSAValue = operand_field()
    pending: int = setting_field()
    others: bool = setting_field(default=False)

    def check(self) -> None:
        require(tile_of(self.sums).lanes.width == 1, "the sums should be scalars")


InstructionOp = (
    ShuffleOp
    | PackOp
    | CopyOp
    | CommitOp
    | AwaitCopiesOp
    | PublishOp
    | MultiplyOp
    | AwaitProductsOp
)

"""The `quantize-int4` pass."""

from dataclasses import dataclass, field

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..dialects.graph.folding import viewed_constant
from ..support.dtypes import Array, DType
from ..support.errors import InputError
from .driver import LossyPass
from .matching import builder_at
from .selection import Selection

FEWEST_WEIGHTS = 4096
PIECE = 1 << 16
"""Weights that are rounded at once, and stay in the cache meanwhile."""
STRETCHES = -0.8, -0.4, 0, 0.4
"""A block's extreme is put this far beyond the lowest code, and the best fit is kept."""


@dataclass(frozen=True)
class QuantizeInt4(LossyPass):
    """Packs the constant weights of dots, and tables of embeddings, with a scale for each `block`.

    They get 4 bits, but `wide_percent` of them get 8: first the last layers, and then those that
    lose the most for their size. A table that is also a layer's weights is stored once.
    """

    name = "quantize-int4"
    block: int = 32
    wide_percent: int = 24
    keep: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.block <= 0 or self.block % 16:
            raise InputError(f"the block should be 16, 32, 48, ... weights, not {self.block}")
        if not 0 <= self.wide_percent <= 100:
            raise InputError(f"wide_percent should be from 0 to 100, not {self.wide_percent}")
        matrices = self._matrices(op)
        room = sum(x.rows.size for x in matrices) * self.wide_percent / 100
        for matrix in sorted(matrices, key=self._harm, reverse=True):
            is_wide = matrix.rows.size <= room
            if is_wide:
                room -= matrix.rows.size
            bits = 8 if is_wide else 4
            codes, scales = _rounded(matrix.rows, self.block, bits)
            for user in matrix.users:
                _use_packed(user, codes, scales, bits)
        region_dce(op.body)

    def _matrices(self, module: ModuleOp) -> "list[_Matrix]":
        selection, found = Selection.of((), self.keep), list[_Matrix]()
        ops = [op for block in graph.blocks(module) for op in block.ops]
        dots = [op for op in ops if isinstance(op, graph.DotOp) and not op.batch_shape]
        widths = {size for op in dots for size in op.rhs_shape}
        for op in *dots, *(op for op in ops if isinstance(op, graph.GatherOp) and _is_look_up(op)):
            rows = None if selection.keeps(op) else _rows_of(op)
            if rows is None or rows.size < FEWEST_WEIGHTS or rows.shape[1] % self.block:
                continue
            if rows.shape[1] not in widths or not np.isfinite(rows).all():
                continue  # a table of something else, such as angles
            same = next((x for x in found if _are_equal(x.rows, rows)), None)
            if same is None:
                found.append(same := _Matrix(rows))
            same.users.append(op)
        return found

    def _harm(self, matrix: "_Matrix") -> tuple[bool, float]:
        """Of 4 bits, for each weight that 8 would cost. A sample of the rows tells."""
        sample = matrix.rows[:: max(matrix.rows.size // PIECE, 1)].astype(np.float32)
        blocks = sample.reshape(-1, self.block)
        codes, scales = _fitted(blocks, 4)
        error = np.square(blocks - codes * scales).sum() / (np.square(blocks).sum() or 1)
        return any(map(_is_last_layer, matrix.users)), float(error) / matrix.rows.size


@dataclass
class _Matrix:
    rows: Array
    """Blocks lie along these: a dot's columns, or a table's rows."""
    users: list[graph.DotOp | graph.GatherOp] = field(
        default_factory=list[graph.DotOp | graph.GatherOp]
    )


def _is_look_up(op: graph.GatherOp) -> bool:
    return (op.axis, len(op.indices), graph.spec_of(op.input).rank) == (0, 1, 2)


def _rows_of(op: graph.DotOp | graph.GatherOp) -> Array | None:
    weights = op.rhs if isinstance(op, graph.DotOp) else op.input
    spec = graph.spec_of(weights)
    is_float = spec.dtype is DType.FLOAT32 or spec.dtype.is_half
    array = viewed_constant(weights) if is_float and not spec.is_open else None
    is_transposed = isinstance(op, graph.DotOp) and not op.transpose_rhs
    return array.T if array is not None and is_transposed else array


def _are_equal(a: Array, b: Array) -> bool:
    return a.shape == b.shape and np.array_equal(a[0], b[0]) and np.array_equal(a, b)


def _is_last_layer(op: Operation, within: int = 12) -> bool:
    """Whether an output follows from it element by element."""
    for user in (use.operation for result in op.results for use in result.uses):
        follows = within and isinstance(user, graph.ElementwiseOp | graph.ReshapeOp)
        if not isinstance(user, graph.GraphOp) or (follows and _is_last_layer(user, within - 1)):
            return True
    return False


def _rounded(rows: Array, block: int, bits: int) -> tuple[Array, Array]:
    """As `graph.packed_matrix` takes them."""
    step, pieces = max(PIECE // rows.shape[1], 16), list[tuple[Array, Array]]()
    for start in range(0, len(rows), step):
        blocks = np.ascontiguousarray(rows[start : start + step], np.float32).reshape(-1, block)
        codes, scales = _fitted(blocks, bits)
        codes = (codes + (1 << bits - 1)).astype(np.uint8)
        pieces.append((codes if bits == 8 else codes[:, ::2] | codes[:, 1::2] << 4, scales))
    codes, scales = (np.concatenate(x).reshape(len(rows), -1) for x in zip(*pieces))
    with np.errstate(over="ignore"):
        halves = scales.astype(np.float16)
    fits = np.linalg.norm(halves - scales) <= 2**-10 * np.linalg.norm(scales)
    return codes, halves if fits else scales


def _fitted(blocks: Array, bits: int) -> tuple[Array, Array]:
    """Signed codes, and a scale for each block, which is negative if its extreme is positive."""
    low, columns = -(1 << bits - 1), np.ascontiguousarray(blocks.T)
    highs, lows = np.asarray(columns.max(0)), np.asarray(columns.min(0))
    extremes: Array = np.where(highs > -lows, highs, lows)
    units = columns / np.where(extremes == 0, 1, extremes)
    best_codes, (best_gain, best_scale) = (
        np.zeros_like(units),
        np.zeros((2, len(blocks)), units.dtype),
    )
    for stretch in STRETCHES if bits == 4 else [0]:
        codes = np.rint(units * (low - stretch)).clip(low, -low - 1)
        product = np.einsum("ij,ij->j", codes, units)
        scale = product / np.einsum("ij,ij->j", codes, codes).clip(1)
        is_better = (gain := product * scale) > best_gain
        np.copyto(best_codes, codes, where=is_better)
        best_gain, best_scale = np.where(is_better, [gain, scale], [best_gain, best_scale])
    return best_codes.T, (best_scale * extremes)[:, None]


def _use_packed(op: graph.DotOp | graph.GatherOp, codes: Array, scales: Array, bits: int) -> None:
    b = builder_at(InsertPoint.before(op), op)
    matrix = graph.packed_matrix(b, codes, scales, None, bits, True, op.spec.dtype)
    if isinstance(op, graph.DotOp):
        new = op.with_(rhs=matrix.value, transpose_rhs=False)
    else:
        new = op.with_(input=matrix.move_axis(0, 1).value)
    Rewriter.replace_op(op, [], [b.insert(new).value])

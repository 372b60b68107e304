"""The `quantize-fp16` and `quantize-bf16` passes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..dialects.graph.arrays import compact
from ..support.dtypes import Array, DType
from .driver import LossyPass
from .matching import builder_at
from .selection import Selection

SMALLEST_POSITIVE_MASK = 1e9

_Follower = graph.ElementwiseOp | graph.ViewOp | graph.ConcatOp | graph.PadOp
"""Ops that cost little in any type, and so take that of their operands."""
_Typed = graph.CastOp | graph.BitcastOp | graph.ScaledOp
_Growing = graph.MulOp | graph.DivOp | graph.PowOp | graph.ExpOp | graph.Expm1Op | graph.ViewOp
_Positional = graph.FloorOp | graph.CeilOp | graph.RoundOp | graph.SinOp | graph.CosOp | graph.RemOp


@dataclass(frozen=True)
class QuantizeHalf(LossyPass):
    DTYPE: ClassVar[DType]
    ops: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        selection = Selection.of(self.ops, self.keep)
        for block in graph.blocks(op):
            _Converter(block, self.DTYPE, selection).run()
        region_dce(op.body)


@dataclass(frozen=True)
class QuantizeFp16(QuantizeHalf):
    """Turns float32 ops into float16: all, or the kinds in `ops`, but not the nodes in `keep`.

    Sums, the statistics made from them, and arithmetic on positions and masks stay in float32.
    """

    name = "quantize-fp16"
    DTYPE = DType.FLOAT16


@dataclass(frozen=True)
class QuantizeBf16(QuantizeHalf):
    """Like `quantize-fp16`, into bfloat16."""

    name = "quantize-bf16"
    DTYPE = DType.BFLOAT16


class _Converter:
    """Gives each float32 value of a block a half twin, once an op asks for one."""

    def __init__(self, block: Block, dtype: DType, selection: Selection) -> None:
        self._block, self._dtype, self._selection = block, dtype, selection
        self._ops = [op for op in block.ops if isinstance(op, graph.GraphOp)]
        self._twins: dict[SSAValue, SSAValue] = {}
        self._wide: set[SSAValue] = set()
        """Values that need float32's range or precision."""
        self._masks: set[SSAValue] = set()
        """Those of them that may hold a mask's huge constant."""

    def run(self) -> None:
        needed = _needed_in_float32(self._ops).union(filter(self._selection.keeps, self._ops))
        for op in self._ops:
            floats = [x for x in op.operands if _is_float32(x)]
            if isinstance(op, graph.ConstantOp) or graph.is_constant(op.result):
                self._classify_constant(op.result)
                continue
            if not isinstance(op, _Follower):
                if op in needed or not floats or isinstance(op, graph.UnpackOp):
                    self._wide.add(op.result)
                elif self._selection.includes(op):
                    self._convert(op)
                continue
            if not self._masks.isdisjoint(floats):
                self._masks.add(op.result)
            if op in needed or all(x in self._wide or graph.is_constant(x) for x in floats):
                self._wide.add(op.result)
            elif not self._selection.includes(op) or isinstance(op, _Typed):
                continue
            elif self._wide.isdisjoint(floats):
                self._convert(op)
            elif _is_float32(op.result):  # it works in float32, and its users take its twin
                self._twin(op.result)
                self._masks.discard(op.result)

    def _classify_constant(self, value: SSAValue) -> None:
        if not _is_float32(value):
            return
        array, limits = compact(np.asarray(graph.constant_of(value))), self._dtype.limits
        finite = array[np.isfinite(array)]
        low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
        largest = max(-low, high)
        if largest > limits.largest or 0 < largest < limits.smallest_normal:
            self._wide.add(value)
        if low < -limits.largest or high > max(limits.largest, SMALLEST_POSITIVE_MASK):
            self._masks.add(value)

    def _convert(self, op: graph.GraphOp) -> None:
        operands = [self._twin(x) if _is_float32(x) else x for x in op.operands]
        result = builder_at(InsertPoint.before(op), op).insert(op.with_operands(operands))
        widened = result.cast(op.spec.dtype).value
        op.result.replace_all_uses_with(widened)
        self._twins[widened] = result.value

    def _twin(self, value: SSAValue, views: int = 8) -> SSAValue:
        if value not in self._twins:
            owner = value.owner if isinstance(value.owner, Operation) else None
            b = builder_at(
                InsertPoint.after(owner) if owner else InsertPoint.at_start(self._block), owner
            )
            x = b.tensor(value)
            if x.array is not None:
                twin = b.constant(
                    _saturated(x.array, self._dtype) if value in self._masks else x.array,
                    self._dtype,
                ).broadcast_to(x.shape)
            elif views and isinstance(owner, graph.ViewOp):  # a broadcast's input is smaller
                twin = b.insert(owner.with_(input=self._twin(owner.input, views - 1)))
            elif isinstance(owner, graph.UnpackOp):
                twin = b.insert(owner.with_(dtype=self._dtype))
            elif views and value in self._masks and isinstance(owner, graph.SelectOp):
                # Attention computes a mask for each score, so its two values are narrowed first.
                sides = (self._twin(x, views - 1) for x in (owner.on_true, owner.on_false))
                twin = b.insert(owner.with_operands([owner.operands[0], *sides]))
            elif value in self._masks:
                largest = self._dtype.limits.largest
                twin = (
                    abs(x)
                    .compare("eq", np.inf)
                    .select(x, x.clamp(-largest, largest))
                    .cast(self._dtype)
                )
            else:
                twin = x.cast(self._dtype)
            self._twins[value] = twin.value
        return self._twins[value]


def _needed_in_float32(ops: Collection[graph.GraphOp]) -> set[Operation]:
    """Sums and the ops that make their terms grow; and positions, with all their arithmetic."""
    sums, positions = set[Operation](), set[Operation]()
    for op in reversed(list(ops)):
        users = {use.operation for use in op.result.uses}
        combines = isinstance(op, graph.ReduceOp | graph.ScanOp | graph.PoolOp)
        if (combines and op.kind in ("add", "mul")) or (isinstance(op, _Growing) and users <= sums):
            sums.add(op)
        is_position = isinstance(op, _Positional) or (
            isinstance(op, graph.CastOp) and op.dtype.is_integer
        )
        if is_position or (isinstance(op, _Follower) and not users.isdisjoint(positions)):
            positions.add(op)
    return sums | positions


def _saturated(array: Array, dtype: DType) -> Array:
    stored, largest = compact(array), dtype.limits.largest
    return np.broadcast_to(
        np.where(np.isinf(stored), stored, stored.clip(-largest, largest)), array.shape
    )


def _is_float32(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType) and graph.dtype_of(value) is DType.FLOAT32

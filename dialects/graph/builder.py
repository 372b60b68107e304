"""Inserting graph ops, and computing at once those that have constant operands."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
import numpy.typing as npt
from xdsl.builder import Builder
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...support.dtypes import DType, Shape
from ...support.sizes import (
    Dim,
    Size,
    highest,
    is_open,
)
from ..definition import require
from .arrays import compact
from .base import CompositeOp, GraphOp
from .deferred import DeferredArray
from .folding import SMALL_CONSTANT_BYTES, fold, stored_bytes
from .movement import (
    ConcatOp,
)
from .size_folding import fold_sizes
from .sources import ConstantOp, IotaOp, SizesOp
from .tensor import Operand, Tensor, broadcast_shapes


class GraphBuilder:
    """Inserts graph ops through an xDSL builder, such as a pattern's rewriter.

    An op on constants is computed at once if the result is small or, with `fold_weights`, no larger
    than its operands.
    """

    def __init__(self, builder: Builder, *, fold_weights: bool = True) -> None:
        self._builder = builder
        self._fold_weights, self._folds = fold_weights, True

    def unfolding(self) -> GraphBuilder:
        """One that inserts at the same place, and computes nothing by itself."""
        other = GraphBuilder(self._builder)
        other._folds = False
        return other

    def tensor(self, value: SSAValue) -> Tensor:
        return Tensor(self, value)

    def insert(self, op: GraphOp) -> Tensor:
        budget = sum(map(stored_bytes, op.operands)) if self._fold_weights else 0
        if self._folds and (folded := fold(op, max(budget, SMALL_CONSTANT_BYTES))) is not None:
            op.drop_all_references()
            return self.constant(folded).broadcast_to(op.spec.shape)
        if self._folds and (sizes := fold_sizes(op)) is not None:
            op.drop_all_references()
            return self.sizes(sizes, op.spec.shape, op.spec.dtype)
        return self.tensor(self._builder.insert(op).result)

    def insert_all(self, op: Operation) -> list[Tensor]:
        """Inserts an op that may have several results."""
        return [self.tensor(result) for result in self._builder.insert(op).results]

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        """For a while, inserts at the end of another block."""
        outer, self._builder.insertion_point = (
            self._builder.insertion_point,
            InsertPoint.at_end(block),
        )
        try:
            yield
        finally:
            self._builder.insertion_point = outer

    def constant(self, values: npt.ArrayLike | DeferredArray, dtype: DType | None = None) -> Tensor:
        """A constant. An array that NumPy broadcasts becomes a small constant and a broadcast."""
        if isinstance(values, DeferredArray):
            if dtype is None:
                return self.tensor(self._builder.insert(ConstantOp(values)).result)
            values = values.array
        if isinstance(values, Dim):
            return self.sizes([values], (), dtype or DType.INT64)
        if isinstance(values, list | tuple) and is_open(sizes := cast(Sequence[Size], values)):
            return self.sizes(sizes, (len(sizes),), dtype or DType.INT64)
        array = np.asarray(values)
        stored = compact(array)
        if dtype is not None:
            with np.errstate(all="ignore"):
                stored = stored.astype(dtype.numpy, copy=False)
        if stored.size in (1, array.size) or not array.size:
            op = ConstantOp(np.broadcast_to(stored, array.shape))
            return self.tensor(self._builder.insert(op).result)
        axes = [axis for axis, size in enumerate(stored.shape) if size != 1]
        return self.constant(stored.squeeze()).broadcast(array.shape, axes)

    def sizes(self, elements: Sequence[Size], shape: Shape, dtype: DType = DType.INT64) -> Tensor:
        """Integers in row-major order, which may be open."""
        if not is_open(elements):
            return self.constant(np.array(elements, np.int64).reshape(shape), dtype)
        held = dtype if dtype is DType.INT32 else DType.INT64
        op = self._builder.insert(SizesOp(tuple(elements), shape, held))
        return self.tensor(op.result).cast(dtype)

    def full(self, shape: Sequence[int], value: float, dtype: DType) -> Tensor:
        require(all(highest(n) >= 0 for n in shape), "a size should not be negative")
        if is_open([*shape, value]):
            return self.constant(value, dtype).broadcast(shape, [])
        return self.constant(np.broadcast_to(value, tuple(shape)), dtype)

    def iota(self, shape: Sequence[int], axis: int, dtype: DType = DType.INT64) -> Tensor:
        return self.insert(IotaOp(tuple(shape), dtype, axis))

    def concat(self, pieces: Sequence[Tensor], axis: int) -> Tensor:
        if len(pieces) == 1:
            return pieces[0]
        return self.insert(ConcatOp([piece.value for piece in pieces], axis))

    def stack(self, pieces: Sequence[Tensor], axis: int) -> Tensor:
        axis %= pieces[0].rank + 1
        return self.concat([piece.unsqueeze([axis]) for piece in pieces], axis)

    def aligned(self, *operands: Operand) -> list[Tensor]:
        """The operands as tensors, broadcast to one shape by NumPy's rules."""
        given = [self.tensor(x) if isinstance(x, SSAValue) else x for x in operands]
        dtype = next((x.dtype for x in given if isinstance(x, Tensor)), None)
        tensors = [x if isinstance(x, Tensor) else self.constant(x, dtype) for x in given]
        shape = broadcast_shapes(*(x.shape for x in tensors))
        return [x.broadcast_to(shape) for x in tensors]

    def decompose(self, op: CompositeOp) -> Tensor:
        """Spells `op` with simpler ops. Half types are computed in float32, as its meaning says."""
        operands = [self.tensor(operand) for operand in op.operands]
        operands = operands if op.ROUNDS_ONCE else [x.widened() for x in operands]
        return op.decomposition(*operands).cast(op.spec.dtype)

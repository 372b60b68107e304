"""Collects StableHLO ops, as lines in MLIR's generic form."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ...dialects.graph.arrays import compact
from ...dialects.types import tensor_type
from ...support.dtypes import Array, DType, TensorSpec, as_bytes


class Value(NamedTuple):
    name: str
    spec: TensorSpec

    @property
    def type(self) -> str:
        return str(tensor_type(self.spec))


def integers(values: Iterable[int]) -> str:
    listed = ", ".join(map(str, values))
    return f"array<i64: {listed}>" if listed else "array<i64>"


def pairs(values: Sequence[Sequence[int]]) -> str:
    return f"dense<{[list(pair) for pair in values]}> : tensor<{len(values)}x2xi64>"


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers, self._indent = count(), "  "

    def new_value(self, spec: TensorSpec) -> Value:
        return Value(f"%{next(self._numbers)}", spec)

    def op(self, kind: str, operands: Sequence[Value], spec: TensorSpec, **settings: Any) -> Value:
        return self.results(kind, operands, [spec], **settings)[0]

    def like(self, kind: str, *operands: Value) -> Value:
        """An op whose result has the type of its last operand."""
        return self.op(kind, operands, operands[-1].spec)

    def results(
        self,
        kind: str,
        operands: Sequence[Value],
        specs: Iterable[TensorSpec],
        regions: Sequence[str] = (),
        **attributes: object,
    ) -> list[Value]:
        """`kind` is in the stablehlo dialect, unless it names another."""
        results = list(map(self.new_value, specs))
        text = f'"{kind if "." in kind else f"stablehlo.{kind}"}"({_names(operands)})'
        if regions:
            text += f" ({', '.join(regions)})"
        if attributes:
            text += f" {{{', '.join(f'{name} = {x}' for name, x in attributes.items())}}}"
        text += f" : ({_types(operands)}) -> ({_types(results)})"
        self.lines.append(self._indent + (f"{_names(results)} = {text}" if results else text))
        return results

    def terminate(self, kind: str, results: Sequence[Value]) -> None:
        self.results(kind, results, [])

    def region(self, specs: Iterable[TensorSpec], body: Callable[..., Sequence[Value]]) -> str:
        """`body` takes a value for each of `specs`, and may use those outside too."""
        arguments, lines, indent = list(map(self.new_value, specs)), self.lines, self._indent
        declared = ", ".join(f"{x.name}: {x.type}" for x in arguments)
        self.lines, self._indent = ["{", f"{indent}^bb0({declared}):"], indent + "  "
        self.terminate("return", body(*arguments))
        text = "\n".join([*self.lines, indent + "}"])
        self.lines, self._indent = lines, indent
        return text

    def constant(self, array: Array) -> Value:
        """In hexadecimal, which is exact. An axis that only repeats becomes a broadcast."""
        spec, stored = TensorSpec.of(array), compact(array) if array.size else array
        if spec.dtype is DType.BOOL:  # whose packing differs between versions of MLIR
            value = self.cast(self.constant(stored.astype(np.uint8)), DType.BOOL)
        else:
            data = f'"0x{as_bytes(stored).data.hex()}"' if stored.size else ""
            own = TensorSpec.of(stored)
            value = self.op("constant", [], own, value=f"dense<{data}> : {tensor_type(own)}")
        return value if value.spec == spec else self.broadcast(value, spec, range(spec.rank))

    def full(self, spec: TensorSpec, number: float) -> Value:
        return self.constant(np.broadcast_to(np.array(number, spec.dtype.numpy), spec.shape))

    def broadcast(self, x: Value, spec: TensorSpec, axes: Iterable[int]) -> Value:
        return self.op("broadcast_in_dim", [x], spec, broadcast_dimensions=integers(axes))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.op("reshape", [x], x.spec.with_shape(tuple(shape)))

    def iota(self, spec: TensorSpec, axis: int) -> Value:
        return self.op("iota", [], spec, iota_dimension=axis)

    def cast(self, x: Value, dtype: DType) -> Value:
        spec = TensorSpec(x.spec.shape, dtype)
        return x if spec == x.spec else self.op("convert", [x], spec)

    def compare(self, kind: str, lhs: Value, rhs: Value) -> Value:
        direction = f"#stablehlo<comparison_direction {kind.upper()}>"
        spec = TensorSpec(lhs.spec.shape, DType.BOOL)
        return self.op("compare", [lhs, rhs], spec, comparison_direction=direction)


def _names(values: Iterable[Value]) -> str:
    return ", ".join(x.name for x in values)


def _types(values: Iterable[Value]) -> str:
    return ", ".join(x.type for x in values)

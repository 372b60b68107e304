"""Collects ONNX nodes and constants, and computes open sizes from the inputs' shapes."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper
from xdsl.ir import SSAValue

from ....dialects import graph
from ....support.dtypes import Array, DType, Shape
from ....support.errors import InputError
from ....support.sizes import Dim, Size, lowest, same_shape
from ....support.sizes.algebra import Extreme, Quotient


def element_type(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype.numpy)


class Writer:
    def __init__(self, inputs: Mapping[str, SSAValue], outputs: Iterable[str]) -> None:
        self.names = {value: name for name, value in inputs.items()}
        self.arrays: dict[str, Array] = {}
        self.sizes: dict[Size | Shape, str] = {}
        """Each as a vector of int64."""
        self._inputs, self._nodes = set(inputs), list[NodeProto]()
        self._captured = set[str]()
        """The names that nested graphs use."""
        self._reshaped: dict[str, tuple[str, Shape | None]] = {}
        self._transposed: dict[str, tuple[str, Sequence[int]]] = {}
        """By its result, the operand of each such node, so that a second one can replace it."""
        taken = {*inputs, *outputs}
        self._fresh = (name for name in map("t{}".format, count()) if name not in taken)
        for name, value in inputs.items():
            for axis, size in enumerate(graph.shape_of(value)):
                if isinstance(size, Dim) and size not in self.sizes:
                    self.sizes[size] = self.node("Shape", name, start=axis, end=axis + 1)

    def new_name(self) -> str:
        return next(self._fresh)

    def node(self, kind: str, *inputs: SSAValue | str, **attributes: Any) -> str:
        """Gives the name of its result."""
        return self.results(kind, 1, inputs, attributes)[0]

    def results(
        self, kind: str, count: int, inputs: Sequence[SSAValue | str], attributes: dict[str, Any]
    ) -> list[str]:
        names = list(map(self._name, inputs))
        outputs = [self.new_name() for _ in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    @contextmanager
    def nested(self, body: GraphProto) -> Generator[None]:
        """New nodes go into `body`, which should have its outputs by the end."""
        nodes, sizes = self._nodes, self.sizes
        self._nodes, self.sizes = list[NodeProto](), dict(sizes)
        yield
        needed = {each.name for each in body.output} | self._captured
        body.node.extend(_needed_nodes(self._nodes, needed))
        self._captured |= needed
        self._nodes, self.sizes = nodes, sizes

    def constant(self, value: Any, dtype: DType = DType.INT64) -> str:
        self.arrays[name := next(self._fresh)] = np.asarray(value, dtype.numpy)
        return name

    def cast(self, x: SSAValue | str, dtype: DType) -> str:
        array = self.arrays.get(self._name(x))
        if array is not None and np.can_cast(array.dtype, dtype.numpy):
            return self.constant(array, dtype)
        return self.node("Cast", x, to=element_type(dtype))

    def reshape(self, x: SSAValue | str, shape: Sequence[Size], own: Shape | None = None) -> str:
        """`own` is the shape that `x` has, where that is a name."""
        if (existing := self.in_shape(x, shape)) is not None:
            return existing
        name, own = self._name(x), own if isinstance(x, str) else graph.shape_of(x)
        source, first = self._reshaped.get(name, (name, own))
        may_be_empty = any(lowest(size) == 0 for size in shape)
        result = self.node("Reshape", source, self.vector(shape), allowzero=int(may_be_empty))
        self._reshaped[result] = source, first
        return result

    def in_shape(self, x: SSAValue | str, shape: Sequence[Size]) -> str | None:
        """`x`, or what it was reshaped from, if that is known to have this shape."""
        if not isinstance(x, str) and same_shape(graph.shape_of(x), shape):
            return self.names[x]
        source, first = self._reshaped.get(self._name(x), (None, None))
        return source if first is not None and same_shape(first, shape) else None

    def transpose(self, x: SSAValue | str, order: Sequence[int]) -> str:
        name = self._name(x)
        source, first = self._transposed.get(name, (name, range(len(order))))
        both = [first[axis] for axis in order]
        if list(order) == sorted(order):
            return name
        if both == sorted(both):
            return source
        if source in self.arrays:
            self.arrays[result := self.new_name()] = self.arrays[source].transpose(both)
        else:
            self._transposed[result := self.node("Transpose", source, perm=both)] = source, both
        return result

    def reverse(self, x: SSAValue | str, axes: Sequence[int]) -> str:
        back, ends = [-1] * len(axes), [int(DType.INT64.lowest)] * len(axes)
        return self.node("Slice", x, *map(self.vector, (back, ends, axes, back)))

    def vector(self, sizes: Sequence[Size]) -> str:
        if not any(isinstance(size, Dim) for size in sizes):
            return self.constant(sizes)
        if (key := tuple(sizes)) not in self.sizes:
            names = list(map(self._size, sizes))
            self.sizes[key] = self.node("Concat", *names, axis=0) if names[1:] else names[0]
        return self.sizes[key]

    def finish(self, outputs: Mapping[str, SSAValue]) -> tuple[list[NodeProto], dict[str, Array]]:
        """Gives the outputs their names, and keeps only what they need."""
        renamed: dict[str, str] = {}
        for name, value in outputs.items():
            own = self.names[value]
            if name in self._inputs and own != name:
                raise InputError(f"cannot write ONNX in which {name!r} names two tensors")
            is_shared = any(own in x for x in (self._inputs, self.arrays, renamed, self._captured))
            if own != name:
                renamed[self.node("Identity", own) if is_shared else own] = name
        nodes = _needed_nodes(self._nodes, needed := {*renamed, *self._inputs, *self._captured})
        for names in (names for node in nodes for names in (node.input, node.output)):
            names[:] = [renamed.get(name, name) for name in names]
        return nodes, {name: x for name, x in self.arrays.items() if name in needed}

    def _name(self, x: SSAValue | str) -> str:
        return x if isinstance(x, str) else self.names[x]

    def _size(self, size: Size) -> str:
        if not isinstance(size, Dim):
            return self.constant([size])
        if size not in self.sizes:
            terms = [
                self._fold(
                    "Mul", [*map(self._factor, factors), *([self._size(n)] if n != 1 else [])]
                )
                if factors
                else self._size(n)
                for factors, n in size.terms.items()
            ]
            self.sizes[size] = self._fold("Add", terms)
        return self.sizes[size]

    def _factor(self, factor: Any) -> str:
        if isinstance(factor, Extreme):
            return self.node(factor.kind.title(), *map(self._size, factor.operands))
        if isinstance(factor, Quotient):
            dividend, divisor, one = map(self._size, (*factor.operands, 1))
            positive = self.node("Max", divisor, one)
            whole = self.node("Sub", dividend, self.node("Mod", dividend, positive))
            return self.node(
                "Mul", self.node("Div", whole, positive), self.node("Min", divisor, one)
            )
        if factor.size in self.sizes:
            return self.sizes[factor.size]
        for known, name in self.sizes.items():  # an axis may be a multiple of it, plus a number
            if isinstance(known, Dim) and set(terms := known.terms) - {()} == {(factor,)}:
                multiple = self.node("Sub", name, self._size(terms.get((), 0)))
                return self.node("Div", multiple, self._size(terms[factor,]))
        raise InputError(f"cannot write ONNX, since no input's shape gives the size {factor.size}")

    def _fold(self, kind: str, names: Sequence[str]) -> str:
        return reduce(lambda first, second: self.node(kind, first, second), names)


def _needed_nodes(nodes: list[NodeProto], needed: set[str]) -> list[NodeProto]:
    """Adds their inputs to `needed`."""
    kept: list[NodeProto] = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    return kept[::-1]

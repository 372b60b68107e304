"""A function again, with changes from which the types of all later ops follow."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce
from xdsl.utils.exceptions import VerifyException

from ...dialects import graph
from ...dialects.types import tensor_type
from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.errors import Error

MOST_REFITS = 12
_INVALID = VerifyException, Error, ValueError, TypeError, IndexError, ZeroDivisionError


@dataclass
class Changes:
    sizes: dict[int, int] = field(default_factory=dict[int, int])
    """For every axis of such a size."""
    types: dict[DType, DType] = field(default_factory=dict[DType, DType])
    shapes: dict[SSAValue, Shape] = field(default_factory=dict[SSAValue, Shape])
    """Of single inputs."""
    constants: dict[Operation, Array] = field(default_factory=dict[Operation, Array])
    fields: dict[Operation, dict[str, Any]] = field(default_factory=dict[Operation, dict[str, Any]])
    also_returned: list[SSAValue] = field(default_factory=list[SSAValue])


def rebuilt(function: FuncOp, changes: Changes, choices: random.Random) -> ModuleOp | None:
    """In a module of its own, unless the changes make no sense."""
    with suppress(*_INVALID):
        return _Rebuilder(changes, choices).module(function)
    return None


def module_of(body: Block, results: list[SSAValue], like: FuncOp) -> ModuleOp:
    """With only the ops and the inputs that the results need."""
    body.add_op(ReturnOp(*results))
    function = FuncOp("main", (body.arg_types, [x.type for x in results]), Region(body))
    source = like.parent_op()
    module = ModuleOp([function], dict(source.attributes if source else {}))
    region_dce(module.body)
    for argument in reversed(body.args):
        if not argument.uses and not graph.spec_of(argument).is_open:
            body.erase_arg(argument)
    function.update_function_type()
    return module


class _Rebuilder:
    def __init__(self, changes: Changes, choices: random.Random) -> None:
        self._changes, self._choices, self._body = changes, choices, Block()
        self._b = graph.GraphBuilder(Builder(InsertPoint.at_end(self._body))).unfolding()
        self._values: dict[SSAValue, SSAValue] = {}

    def module(self, function: FuncOp) -> ModuleOp:
        for x in function.args:
            spec = graph.spec_of(x)
            shape = self._changes.shapes.get(x, self._shape(spec.shape))
            self._values[x] = self._input(TensorSpec(shape, self._dtype(spec.dtype)))
        *ops, terminator = function.body.ops
        for op in ops:
            if isinstance(op, graph.GraphOp):
                self._values[op.result] = self._again(op)
            else:
                self._body.add_op(op.clone(self._values))
        returned = *terminator.operands, *self._changes.also_returned
        module = module_of(self._body, [self._values[x] for x in returned], function)
        module.verify()
        return module

    def _again(self, op: graph.GraphOp) -> SSAValue:
        if isinstance(op, graph.ConstantOp):
            array = self._changes.constants.get(op, op.array)
            return self._constant(array, self._shape(op.spec.shape), self._dtype(op.spec.dtype))
        fields = {name: getattr(op, name) for name in op.FIELDS} | self._changes.fields.get(op, {})
        fields = {name: self._field(name, value) for name, value in fields.items()}
        for attempt in self._refitted(op, fields):
            with suppress(VerifyException):
                new = type(op)(**attempt)
                new.location = op.location
                return self._b.insert(new).value
        raise VerifyException(f"{op.name} does not take these operands")

    def _field(self, name: str, value: Any) -> Any:
        if isinstance(value, SSAValue):
            return self._values[value]
        if name in ("inputs", "indices"):
            return [self._values[x] for x in value]
        return (
            self._shape(value)
            if name == "shape"
            else self._dtype(value)
            if name == "dtype"
            else value
        )

    def _refitted(self, op: graph.GraphOp, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """First as they are. Then with other shapes for the operands that are free to have any."""
        yield fields
        operands: dict[str, SSAValue] = {n: x for n, x in fields.items() if isinstance(x, SSAValue)}
        if not operands:
            return
        leader = min(operands.values(), key=lambda x: (graph.is_constant(x), _is_free(x)))
        sizes = graph.shape_of(leader)
        if isinstance(op, graph.ReshapeOp):
            yield fields | {
                "shape": self._b.tensor(leader).reshape([*fields["shape"][:-1], -1]).shape
            }
        elif isinstance(op, graph.BroadcastOp):
            own = dict(zip(fields["axes"], sizes))
            yield fields | {"shape": [own.get(axis, n) for axis, n in enumerate(fields["shape"])]}
        elif isinstance(op, graph.SliceOp):
            ends = zip(sizes, fields["starts"], fields["steps"], fields["shape"])
            shape = [min(len(range(start, end, step)), n) for end, start, step, n in ends]
            yield fields | {"shape": shape}
        others = {name: x for name, x in operands.items() if x is not leader and _is_free(x)}
        for _ in range(MOST_REFITS if others else 0):
            yield fields | {
                name: self._resized(x, self._like(op, x, sizes)) for name, x in others.items()
            }

    def _like(self, op: graph.GraphOp, value: SSAValue, sizes: Shape) -> Shape:
        if isinstance(op, graph.ElementwiseOp):
            return sizes
        return tuple(self._choices.choice([own, own, *sizes]) for own in graph.shape_of(value))

    def _resized(self, value: SSAValue, shape: Shape) -> SSAValue:
        dtype, op = graph.dtype_of(value), value.owner
        if isinstance(op, graph.BroadcastOp):
            source = self._resized(op.input, tuple(shape[axis] for axis in op.axes))
            return self._b.tensor(source).broadcast(shape, op.axes).value
        if isinstance(op, graph.ConstantOp):
            return self._constant(op.array, shape, dtype)
        return self._input(TensorSpec(shape, dtype))

    def _constant(self, array: Array, shape: Shape, dtype: DType) -> SSAValue:
        with np.errstate(all="ignore"):
            elements = np.resize(array if array.size else np.ones(1), shape).astype(dtype.numpy)
        return self._b.constant(elements).value

    def _input(self, spec: TensorSpec) -> SSAValue:
        return self._body.insert_arg(tensor_type(spec), len(self._body.args))

    def _shape(self, shape: Shape) -> Shape:
        return tuple(self._changes.sizes.get(size, size) for size in shape)

    def _dtype(self, dtype: DType) -> DType:
        return self._changes.types.get(dtype, dtype)


def _is_free(value: SSAValue) -> bool:
    op = value.owner
    if isinstance(op, graph.BroadcastOp):
        return _is_free(op.input)
    return isinstance(value, BlockArgument) or isinstance(op, graph.ConstantOp)

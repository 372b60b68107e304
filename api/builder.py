"""Building a program by hand."""

import difflib
import json
from collections.abc import Generator
from contextlib import contextmanager
from itertools import count
from typing import Any, cast

import numpy as np
import numpy.typing as npt
from xdsl.utils.exceptions import VerifyException

from ..dialects import graph
from ..dialects.definition import defined_ops
from ..dialects.graph.arrays import compact
from ..frontends.model_builder import ModelBuilder
from ..support.custom_ops import REGISTERED
from ..support.dtypes import TensorSpec
from ..support.errors import InputError
from .program import Program


class Op:
    """A graph op, or a registered one, with its settings but without operands."""

    def __init__(self, name: str, attributes: str | None = None, /, **settings: Any) -> None:
        """`attributes` is a JSON object, which adds to the `settings`."""
        try:
            given = json.loads(attributes or "{}")
        except ValueError as error:
            raise InputError(f"the attributes of {name!r} are not JSON: {error}") from None
        if not isinstance(given, dict):
            raise InputError(f"the attributes of {name!r} should be a JSON object")
        self.name, self.settings = name, cast(dict[str, Any], given) | settings
        known = {op.name.removeprefix("graph."): op for op in defined_ops("graph")}
        self._kind = known.get(name.removeprefix("graph.")) if name not in REGISTERED else None
        if self._kind is None and name not in REGISTERED:
            close = difflib.get_close_matches(name.lower(), [*known, *REGISTERED], n=1)
            hint = f"did you mean {close[0]}?" if close else "clave op --list shows them all"
            raise InputError(f"there is no op {name!r}; {hint}")
        if self._kind and (unknown := self.settings.keys() - self._kind.SETTINGS.keys()):
            listed = ", ".join(self._kind.SETTINGS) or "none"
            raise InputError(f"{name} has no setting {unknown.pop()!r}; its settings are {listed}")

    def apply(self, b: graph.GraphBuilder, inputs: list[graph.Tensor]) -> list[graph.Tensor]:
        values = [x.value for x in inputs]
        if self._kind is None:
            return b.insert_all(graph.CustomOp.of(self.name, values, self.settings))
        fields = [name for name in self._kind.FIELDS if name not in self._kind.SETTINGS]
        op = self._kind(
            **dict.fromkeys(fields[:1] or (["operands"] if values else []), values), **self.settings
        )
        try:
            op.verify()
        except VerifyException:
            op.drop_all_references()
            raise
        return [b.insert(cast(graph.GraphOp, op))]


class Builder:
    """Its values also have NumPy's operators, as in a rewrite pattern."""

    def __init__(self) -> None:
        self._builder = ModelBuilder()
        self._results: dict[str, graph.Tensor] = {}
        self._is_finished, self._numbers = False, count()

    def add_parameter(self, name: str, spec: TensorSpec) -> graph.Tensor:
        if name in self._builder.names.values():
            raise InputError(f"there is a parameter {name!r} already")
        with self._adding(f"the parameter {name!r}"):
            if any(size < 0 for size in spec.shape):
                raise ValueError("a length is negative")
            return self._builder.input(name, TensorSpec(tuple(spec.shape), spec.dtype))

    def add_constant(self, values: npt.ArrayLike) -> graph.Tensor:
        with self._adding("the constant"):
            array = np.asarray(values)
            return self._builder.constant(np.broadcast_to(compact(array).copy(), array.shape))

    def add_allocation(self, spec: TensorSpec) -> graph.Tensor:
        """Zeros. Ops never write into an operand, and the compiler plans all memory itself."""
        with self._adding("the allocation"):
            return self._builder.full(spec.shape, 0, spec.dtype)

    def add_instruction(self, op: Op | str, *inputs: graph.Tensor) -> graph.Tensor:
        """Of an op with one result."""
        first, *others = self.add_instructions(op, *inputs)
        if others:
            raise InputError("the op has several results: use add_instructions")
        return first

    def add_instructions(self, op: Op | str, *inputs: graph.Tensor) -> list[graph.Tensor]:
        """Gives all the op's results."""
        op = Op(op) if isinstance(op, str) else op
        with self._adding(f"{op.name} with {len(inputs)} inputs"):
            self._builder.enter_node(f"{op.name}_{next(self._numbers)}")
            return op.apply(self._builder, list(map(self._own, inputs)))

    def add_result(self, name: str, value: graph.Tensor) -> None:
        if name in self._results:
            raise InputError(f"there is a result {name!r} already")
        with self._adding(f"the result {name!r}"):
            self._results[name] = self._own(value)

    def finish(self) -> Program:
        with self._adding("anything"):
            if not self._results:
                raise InputError("a program needs a result")
            self._is_finished = True
            return Program(self._builder.finish(list(self._results.items())))

    def _own(self, value: object) -> graph.Tensor:
        if not isinstance(value, graph.Tensor) or value.builder is not self._builder:
            raise TypeError("a value does not come from this builder")
        return value

    @contextmanager
    def _adding(self, what: str) -> Generator[None]:
        if self._is_finished:
            raise InputError("the builder has finished its program")
        try:
            yield
        except (VerifyException, ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(f"cannot add {what}: {error}") from None

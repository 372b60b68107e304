"""Running a model at any input shapes, with the interface that onnxruntime's users know."""

import dataclasses
import gc
import os
import pickle
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast
from weakref import WeakSet

import numpy as np

from ..dialects import graph
from ..dialects.graph.folding import stored_bytes
from ..frontends.control_flow import DEFAULT_LOOP_LIMIT
from ..frontends.converting import ImportOptions
from ..frontends.input_shapes import Declaration
from ..frontends.pieces import element_name, import_piece
from ..frontends.source import SourceModel
from ..runtime.compiled import CompiledProgram
from ..support.device import Target, checked_target
from ..support.dtypes import Array, DType
from ..support.errors import InputError
from ..support.inputs import as_array
from .loading import ModelLike, open_model
from .program import Program

Result = Array | list[Array] | None
"""A tensor, a sequence, or an optional that holds nothing."""

COLLECTED_BYTES = 8 << 20
"""Garbage of this size is worth a collection, which is slow in a large process."""

_TYPE_NAMES = {DType.FLOAT32: "float", DType.FLOAT64: "double"}


@dataclass(frozen=True)
class ValueInfo:
    name: str
    type: str
    """Such as `tensor(float)`. It is `tensor` if the model does not say which."""
    shape: list[int | str | None] | None
    """A size, a name, or None for each dimension."""


@dataclass(frozen=True)
class _Stage:
    compiled: CompiledProgram | None
    question: str | None
    outputs: Mapping[str, str | list[str] | None]
    weight_bytes: int


class InferenceSession:
    """Compiles once for each set of input shapes, and of the values that decide a shape.

    The `max_programs` that were last used are kept. They share weights and unchanged kernels.
    Several threads may call `run` at once. `quantize` is a function such as `quantize_fp16`.
    """

    def __init__(
        self,
        model: "ModelLike | SourceModel",
        target: Target = "auto",
        *,
        device: str | int | None = None,
        optimize: bool = True,
        fast_math: bool = True,
        outputs: Sequence[str] | None = None,
        nhwc: bool = True,
        loop_limit: int = DEFAULT_LOOP_LIMIT,
        max_programs: int = 32,
        quantize: Callable[[Program], Program] | None = None,
        tf32: bool = False,
        portable: bool = False,
        tune: bool | float = False,
        tuning_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._model = open_model(model, nhwc=nhwc)
        self._options = ImportOptions(outputs=_listed(outputs), loop_limit=loop_limit)
        self._model.check_operators(self._options)
        self._required = self._model.required_inputs(self._options)
        self._outputs = self._model.declared_outputs(self._options)
        self._compile = partial(
            Program.compile,
            target=checked_target(target),
            optimize=optimize,
            fast_math=fast_math,
            device=device,
            tf32=tf32,
            portable=portable,
            tune=tune,
            tuning_file=tuning_file,
        )
        self._quantize = quantize
        self._max_programs = max_programs
        self._stages: OrderedDict[Hashable, _Stage] = OrderedDict()
        self._make_locks()

    def __getstate__(self) -> bytes:
        """The model and the options. A copy compiles for itself, through the kernel cache."""
        own = "_stages", "_looking_up", "_compiling"
        try:
            return pickle.dumps({name: x for name, x in vars(self).items() if name not in own})
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"cannot pickle the session, because of its model or its `quantize`: {error}"
            ) from None

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state), _stages=OrderedDict[Hashable, _Stage]())
        self._make_locks()

    def _make_locks(self) -> None:
        self._looking_up, self._compiling = threading.Lock(), threading.Lock()
        _sessions.add(self)

    def get_inputs(self) -> list[ValueInfo]:
        return [_describe(*item) for item in self._model.inputs.items()]

    def get_outputs(self) -> list[ValueInfo]:
        return [_describe(*item) for item in self._outputs.items()]

    def get_overridable_initializers(self) -> list[ValueInfo]:
        return [_describe(*item) for item in self._model.defaulted_inputs.items()]

    @property
    def programs(self) -> list[CompiledProgram]:
        """Those that it holds now."""
        with self._looking_up:
            return [stage.compiled for stage in self._stages.values() if stage.compiled]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, object]
    ) -> list[Result]:
        """The named outputs, or all of them. A sequence is a list of arrays."""
        names = _listed(output_names) or list(self._outputs)
        if unknown := [name for name in names if name not in self._outputs]:
            listed = ", ".join(map(repr, self._outputs))
            raise InputError(f"the model has no output {unknown[0]!r}; its outputs are {listed}")
        values, answers = self._flattened(input_feed), list[Array]()
        shapes = {name: array.shape for name, array in values.items()}
        while True:
            stage = self._stage(shapes, answers, sorted(values.keys() - shapes.keys()))
            if compiled := stage.compiled:
                values |= compiled.run({n: values[n] for n in compiled.inputs if n in values})
            if stage.question is None:
                return [_assemble(stage.outputs[name], values) for name in names]
            answers.append(values[stage.question])

    def _stage(
        self, shapes: Mapping[str, Sequence[int]], answers: list[Array], kept: list[str]
    ) -> _Stage:
        key = frozenset(shapes.items()), tuple(answer.tobytes() for answer in answers), tuple(kept)
        if stage := self._recall(key):
            return stage
        with self._compiling:
            if stage := self._recall(key):
                return stage
            stage = self._specialise(shapes, answers, kept)
            with self._looking_up:
                self._stages[key] = stage
                while len(self._stages) > self._max_programs:
                    self._stages.popitem(last=False)
            if stage.weight_bytes > COLLECTED_BYTES:
                gc.collect()  # IR is full of cycles, and holds a copy of the weights
            return stage

    def _recall(self, key: Hashable) -> _Stage | None:
        with self._looking_up:
            if key in self._stages:
                self._stages.move_to_end(key)
            return self._stages.get(key)

    def _specialise(
        self, shapes: Mapping[str, Sequence[int]], answers: list[Array], kept: list[str]
    ) -> _Stage:
        options = dataclasses.replace(self._options, input_shapes=shapes)
        piece = import_piece(partial(self._model.build, options), answers, kept)
        ops = piece.module.walk() if piece.module else ()
        size = sum(stored_bytes(op.result) for op in ops if isinstance(op, graph.ConstantOp))
        compiled = None
        if piece.module is not None:
            program = Program(piece.module)
            compiled = self._compile(self._quantize(program) if self._quantize else program)
        return _Stage(compiled, piece.question, piece.outputs, size)

    def _flattened(self, feed: object) -> dict[str, Array]:
        required, names = self._model.inputs, ", ".join(map(repr, self._model.inputs))
        if not isinstance(feed, Mapping):
            raise InputError(f"inputs must be a dict from name to array; the names are {names}")
        given, arrays = cast(Mapping[str, object], feed), dict[str, Array]()
        for name, value in given.items():
            if (declared := (required | self._model.defaulted_inputs).get(name)) is None:
                raise InputError(f"the model has no input {name!r}; its inputs are {names}")
            if declared.is_sequence and isinstance(value, list | tuple):
                items = enumerate(cast(Sequence[object], value))
                arrays |= {element_name(name, n): _typed(name, x, declared) for n, x in items}
            elif declared.is_sequence and value is not None:
                raise InputError(f"input {name!r} should be a list of arrays")
            elif value is not None:
                arrays[name] = _typed(name, value, declared)
        for name in self._required:
            if given.get(name) is None:
                raise InputError(f"input {name!r} is missing")
        return arrays


def _unlock_sessions() -> None:
    """In a forked child, the thread that held a lock is gone."""
    for session in list(_sessions):
        session._make_locks()  # pyright: ignore[reportPrivateUsage]


_sessions = WeakSet[InferenceSession]()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_unlock_sessions)


def _listed(names: Sequence[str] | None) -> list[str] | None:
    """A name alone stands for a list of one, and not for its letters."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _typed(name: str, value: object, declared: Declaration) -> Array:
    """Lists and numbers take the declared type. An array must already have it."""
    if declared.dtype is None:
        return np.asarray(value)
    is_plain = type(value) in (list, tuple, int, float, bool)
    return as_array(name, value, declared.dtype, convert=is_plain)


def _assemble(names: str | list[str] | None, values: Mapping[str, Array]) -> Result:
    if isinstance(names, list):
        return [values[name] for name in names]
    return None if names is None else values[names]


def _describe(name: str, declared: Declaration) -> ValueInfo:
    dtype = declared.dtype
    element = dtype and _TYPE_NAMES.get(dtype, dtype.name.lower().replace("_", ""))
    type_ = f"tensor({element})" if element else "tensor"
    type_ = f"seq({type_})" if declared.is_sequence else type_
    shape = (
        None if declared.shape is None else [None if dim == "" else dim for dim in declared.shape]
    )
    return ValueInfo(name, f"optional({type_})" if declared.is_optional else type_, shape)

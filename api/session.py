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
from ..frontends.pieces import Piece, element_name, import_piece
from ..frontends.source import SourceModel
from ..runtime.compiled import CompiledProgram
from ..support.device import Target, checked_target
from ..support.dtypes import Array, DType, Shape
from ..support.errors import InputError
from ..support.inputs import as_array
from ..support.sizes.matching import SizeMismatchError
from .loading import ModelLike, open_model
from .open_programs import OpenProgram, OpenPrograms, warn_of_static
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
    """Runs a model at any input shapes.

    The first shapes get a program of their own. At the next, or at a size that depends on data, it
    compiles one with open sizes. Where it cannot, or without `open_sizes`, it compiles for each set
    of shapes and of the values that decide one, and keeps the `max_programs` that were last used.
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
        open_sizes: bool = True,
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
        self._may_open = open_sizes and checked_target(target) != "ref"  # which compiles nothing
        self._start_afresh()

    def __getstate__(self) -> bytes:
        """The model and the options. A copy compiles for itself, through the kernel cache."""
        own = "_stages", "_open", "_earlier", "_looking_up", "_compiling"
        try:
            return pickle.dumps({name: x for name, x in vars(self).items() if name not in own})
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"cannot pickle the session, because of its model or its `quantize`: {error}"
            ) from None

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._stages: OrderedDict[Hashable, _Stage] = OrderedDict()
        self._open = OpenPrograms(self._model, self._options)
        self._earlier: Mapping[str, Shape] | None = None
        """The shapes of the last inputs that had to be compiled for."""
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
            static = [stage.compiled for stage in self._stages.values() if stage.compiled]
        return [*static, *(each.compiled for each in self._open.programs)]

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
        if self._may_open and (program := self._open_program(values, shapes)):
            try:
                values |= _run_on_its_inputs(program.compiled, values)
                return [_assemble(program.outputs[name], values) for name in names]
            except SizeMismatchError as error:  # of a size that it has computed
                warn_of_static(str(error))
        while True:
            stage = self._stage(shapes, answers, sorted(values.keys() - shapes.keys()))
            if stage.compiled:
                values |= _run_on_its_inputs(stage.compiled, values)
            if stage.question is None:
                return [_assemble(stage.outputs[name], values) for name in names]
            answers.append(values[stage.question])

    def _open_program(
        self, arrays: Mapping[str, Array], shapes: Mapping[str, Shape]
    ) -> OpenProgram | None:
        """None where static programs are to serve."""
        key = _key(shapes, [], [])
        stage = self._recall(key)
        if stage and stage.question is None:
            return None
        if (program := self._open.fitting(arrays)) or stage:
            return program
        with self._compiling:
            if (program := self._open.fitting(arrays)) or self._recall(key):
                return program
            stage = None if self._earlier is not None else self._whole_stage(shapes)
            if stage:
                self._keep(key, stage)
            elif program := self._open.add(arrays, self._earlier or {}, self._compiled):
                gc.collect()
            self._earlier = shapes
            return program

    def _stage(self, shapes: Mapping[str, Shape], answers: list[Array], kept: list[str]) -> _Stage:
        key = _key(shapes, answers, kept)
        if stage := self._recall(key):
            return stage
        with self._compiling:
            if not (stage := self._recall(key)):
                self._keep(key, stage := self._compiled_stage(self._piece(shapes, answers, kept)))
            return stage

    def _recall(self, key: Hashable) -> _Stage | None:
        with self._looking_up:
            if key in self._stages:
                self._stages.move_to_end(key)
            return self._stages.get(key)

    def _keep(self, key: Hashable, stage: _Stage) -> None:
        with self._looking_up:
            self._stages[key] = stage
            while len(self._stages) > self._max_programs:
                self._stages.popitem(last=False)
        if stage.weight_bytes > COLLECTED_BYTES:
            gc.collect()  # IR is full of cycles, and holds a copy of the weights

    def _whole_stage(self, shapes: Mapping[str, Shape]) -> _Stage | None:
        """Unless a size depends on data."""
        piece = self._piece(shapes, [], [])
        return self._compiled_stage(piece) if piece.question is None else None

    def _piece(self, shapes: Mapping[str, Shape], answers: list[Array], kept: list[str]) -> Piece:
        options = dataclasses.replace(self._options, input_shapes=shapes)
        return import_piece(partial(self._model.build, options), answers, kept)

    def _compiled(self, program: Program) -> CompiledProgram:
        return self._compile(self._quantize(program) if self._quantize else program)

    def _compiled_stage(self, piece: Piece) -> _Stage:
        ops = piece.module.walk() if piece.module else ()
        size = sum(stored_bytes(op.result) for op in ops if isinstance(op, graph.ConstantOp))
        compiled = None if piece.module is None else self._compiled(Program(piece.module))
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


def _key(shapes: Mapping[str, Shape], answers: list[Array], kept: list[str]) -> Hashable:
    return frozenset(shapes.items()), tuple(answer.tobytes() for answer in answers), tuple(kept)


def _run_on_its_inputs(compiled: CompiledProgram, values: Mapping[str, Array]) -> dict[str, Array]:
    return compiled.run({name: values[name] for name in compiled.inputs if name in values})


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

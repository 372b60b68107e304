"""Which program serves a session's inputs: one that it holds, one from the cache, or a new one."""

import dataclasses
import os
import sys
import threading
import warnings
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from ...runtime.compiled import CompiledProgram
from ...support.dtypes import Array
from ...support.errors import Error, InputError, ModelError
from ...support.sizes import OpenSizeError
from .model import SessionModel
from .stages import MOST_OPEN_PROGRAMS, OpenStage, Shapes, Stage

if TYPE_CHECKING:
    from ...runtime.cached_programs import Writing


RECOMPILES_BEFORE_WARNING = 8


class Request:
    """The shapes of some inputs. It serves again for others of the same form."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.shapes: Shapes = {name: array.shape for name, array in arrays.items()}
        self.key = frozenset(self.shapes.items())
        self.open: Stage | None = None
        """The program with open sizes that is known to take them."""


class SessionPrograms:
    """Several threads may use it, and one at a time compiles."""

    def __init__(self, model: SessionModel, most_static: int) -> None:
        self._model, self._most_static = model, most_static
        self._static: OrderedDict[Hashable, Stage] = OrderedDict()
        self._open: list[OpenStage] = []
        self._attempts = self._static_compiles = 0
        self._refusal: list[str] = []
        """The warning that it gave if it has given up on open sizes."""
        self._earlier: Shapes | None = None
        """The shapes of the last inputs that needed another program."""
        self._unwritten: list[Writing] = []
        self.make_locks()
        _all.add(self)

    def make_locks(self) -> None:
        self._looking_up, self._compiling = threading.Lock(), threading.Lock()

    @property
    def compiled(self) -> list[CompiledProgram]:
        with self._looking_up:
            stages = *self._static.values(), *(each.stage for each in self._open)
        return [stage.compiled for stage in stages if stage.compiled]

    def open_stage(self, request: Request, arrays: Mapping[str, Array]) -> Stage | None:
        """None where static programs are to serve."""
        if request.open:
            return request.open
        stage = self._recall(request.key)
        if stage and stage.question is None:
            return None
        if not self._fit(request, arrays) and not stage:
            with self._compiling:
                if not (self._fit(request, arrays) or self._recall(request.key)):
                    self._add(request, arrays)
                    self._earlier = request.shapes
        return request.open

    def static_stage(
        self, request: Request, answers: Sequence[Array] = (), kept: Sequence[str] = ()
    ) -> Stage:
        """The one after those that gave these answers, and kept these values."""
        key = (request.key, tuple(x.tobytes() for x in answers), *kept) if answers else request.key
        if stage := self._recall(key):
            return stage
        with self._compiling:
            if stage := self._recall(key) or (None if answers else self._load_static(request)):
                return stage
            stage = self._model.compiler.static(request.shapes, answers, kept)
            self._add_static(key, stage, None if answers else request.shapes)
            if self._model.compiles_kernels:
                self._count_compile(request, bool(answers))
            return stage

    def for_saving(self) -> CompiledProgram:
        """The one with open sizes or, if there can be none, the last that ran the whole model."""
        with self._compiling:
            stages = [each.stage for each in self._open]
            if not stages:
                stages = [self._general_stage()]
            if (compiled := stages[0].compiled) is None:
                raise ModelError("the model computes nothing, so there is no program to save")
            return compiled

    def write_to_cache(self) -> None:
        """It is called after a run, so that the writing does not hold up a first result."""
        while self._unwritten:
            with suppress(IndexError):  # another thread was faster
                self._unwritten.pop(0).start()

    def _general_stage(self) -> Stage:
        try:
            return self._model.compiler.for_any_shapes(self._earlier or {})
        except Error as error:
            whole = [x for key, x in self._static.items() if isinstance(key, frozenset)]
            if not whole or whole[-1].question is not None:
                raise
            _warn([f"the saved program takes only the last shapes that ran, since {error}"])
            return whole[-1]

    def _count_compile(self, request: Request, has_answers: bool) -> None:
        """Warns once of a session that keeps compiling, unless it has said why already."""
        earlier, self._earlier = self._earlier or {}, request.shapes
        changed = [name for name, shape in request.shapes.items() if earlier.get(name) != shape]
        self._static_compiles += bool(changed) or has_answers
        if self._static_compiles != RECOMPILES_BEFORE_WARNING or self._refusal:
            return
        self._static_compiles += 1
        cause = "a size depends on the inputs' values"
        if changed and not has_answers:
            cause = f"input {changed[0]!r} keeps changing its shape"
        remedy = "" if self._attempts else "; with open_sizes=True, one program can serve them all"
        _warn(
            [f"the session has compiled {RECOMPILES_BEFORE_WARNING} times, since {cause}{remedy}"]
        )

    def _fit(self, request: Request, arrays: Mapping[str, Array]) -> bool:
        if found := next((each for each in self._open if each.takes(arrays)), None):
            request.open = found.stage
        return found is not None

    def _add(self, request: Request, arrays: Mapping[str, Array]) -> None:
        """The first shapes get a static program, unless an open one costs no compiling."""
        is_first, cache = self._earlier is None, self._model.cache
        if is_first and self._load_static(request):
            return
        if found := cache and cache.open(arrays):
            self._add_open(request, found)
        elif not is_first and (stage := self._load_static(request)):
            _warn(stage.cautions)
        elif is_first and (stage := self._model.compiler.whole(request.shapes)):
            self._add_static(request.key, stage, request.shapes)
        elif program := self._compile_open(arrays):
            self._add_open(request, program)
            self._unwritten += filter(None, [cache and cache.open_writing(program)])
            self._model.compiler.collect()

    def _compile_open(self, arrays: Mapping[str, Array]) -> OpenStage | None:
        """Or else warns of what stands in the way."""
        if self._attempts == MOST_OPEN_PROGRAMS:
            return None
        self._attempts += 1
        try:
            return self._model.compiler.open(arrays, self._earlier or {})
        except Error as error:
            node = f"{error.node}: " if isinstance(error, OpenSizeError) and error.node else ""
            reason = str(error).partition(" run it with `clave run`")[0].rstrip(":")
            _warn([message := static_warning(node + reason)])
            if not isinstance(error, InputError):
                self._attempts, self._refusal = MOST_OPEN_PROGRAMS, [message]
            return None

    def _add_open(self, request: Request, program: OpenStage) -> None:
        self._open.append(program)
        request.open = program.stage
        _warn(program.stage.cautions)

    def _load_static(self, request: Request) -> Stage | None:
        if stage := self._model.cache and self._model.cache.static(request.shapes):
            self._keep(request.key, stage)
        return stage

    def _add_static(self, key: Hashable, stage: Stage, shapes: Shapes | None) -> None:
        """With `shapes`, it goes into the cache. What depends on the values of inputs does not."""
        self._keep(key, stage)
        if (cache := self._model.cache) and shapes is not None:
            noted = dataclasses.replace(stage, cautions=self._refusal)
            self._unwritten += filter(None, [cache.static_writing(shapes, noted)])
        self._model.compiler.collect()

    def _recall(self, key: Hashable) -> Stage | None:
        with self._looking_up:
            if stage := self._static.get(key):
                self._static.move_to_end(key)
            return stage

    def _keep(self, key: Hashable, stage: Stage) -> None:
        with self._looking_up:
            self._static[key] = stage
            while len(self._static) > self._most_static:
                self._static.popitem(last=False)


def static_warning(reason: str) -> str:
    return f"compiling for these sizes alone, since {reason}"


def _warn(messages: Sequence[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=1)


def _unlock_all() -> None:
    """In a forked child, the thread that held a lock is gone."""
    for programs in list(_all):
        programs.make_locks()


_all = WeakSet[SessionPrograms]()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_unlock_all)

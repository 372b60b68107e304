"""A model as a value."""

import operator
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph
from ..dialects.sampling import signature_of
from ..dialects.storage import write_ir
from ..dialects.text import new_context, print_ir, verify_ir
from ..passes.checking import RewriteChecker
from ..passes.joining import START, joined_at, joining
from ..passes.observers import observing
from ..passes.optimize import Optimize
from ..runtime.compiled import CompiledProgram
from ..runtime.saved import SavedGraph, save
from ..support.device import Target, checked_target, checked_threads
from ..support.dtypes import Array, TensorSpec
from ..support.errors import InputError
from ..support.progress import activity
from ..support.size_ranges import SizeRange, ranges_of
from .excerpts import trimmed
from .fixing import fixing_sizes, run_named, with_sizes
from .pass_registry import PassLike, as_passes, checked_points
from .reference import ReferenceProgram, module_of, saved_graph


class Program:
    """A module of IR, at any stage. No method changes it."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._function = graph.main_function(module)

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        return {name: graph.spec_of(x) for name, x in graph.named_inputs(self._function).items()}

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return graph.runnable_specs(self._function)[1]

    @property
    def open_sizes(self) -> dict[str, SizeRange]:
        """For each open dimension of the inputs, its `low`, `high` and `typical` size."""
        return ranges_of(graph.input_symbols(self._function))

    @property
    def is_open(self) -> bool:
        """Whether any size is left to a run: one of an input, or one that depends on data."""
        return bool(graph.symbols(self._module))

    def to_module(self) -> ModuleOp:
        """A copy of the IR, which shares the weights."""
        return self._module.clone()

    def __getstate__(self) -> SavedGraph:
        """As text, since `pickle` would overflow the stack on the chain of ops."""
        return saved_graph(self._module)

    def __setstate__(self, saved: SavedGraph) -> None:
        self.__init__(module_of(saved))

    def __str__(self) -> str:
        return print_ir(self._module)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `.clave`, `.json`, `.onnx` or `.mlir`, the last with its weights beside it."""
        if (suffix := Path(path).suffix.lower()) == ".mlir":
            write_ir(Path(path), self._module)
        elif suffix in (".clave", ".json"):
            save(saved_graph(self._module), path)
        elif suffix == ".onnx":
            from ..frontends.onnx.export import write_onnx

            write_onnx(Path(path), self._module)
        else:
            raise InputError(
                f"cannot save as {path}: the name should end in .clave, .json, .onnx or .mlir"
            )

    def sample_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Random arrays for the inputs that have no default, with indices in range.

        Open dimensions have their typical size. For others, call it after `bind_sizes`.
        """
        return signature_of(self._function).sample_inputs(seed)

    def bind_sizes(self, /, **sizes: int) -> "Program":
        """A new program with these open dimensions fixed, or else all, at their typical size."""
        try:
            values = {name: operator.index(size) for name, size in sizes.items()}
        except TypeError:
            raise InputError(f"sizes should be whole numbers, not {sizes!r:.80}") from None
        typical = {name: each.typical for name, each in self.open_sizes.items()}
        return Program(with_sizes(self._module, values or typical))

    def trim(self, count: int) -> "Program":
        """A new program without the last `count` ops, which gives the last value left."""
        return Program(trimmed(self._function, count))

    def run_passes(self, *passes: PassLike, check_rewrites: bool = False) -> "Program":
        """A new program, after pipelines such as `"cse,dce"`, passes or rewrite patterns.

        An open size that one of them cannot do without is fixed, with a warning.
        """
        steps, context = list(as_passes(passes)), new_context()

        def attempt(module: ModuleOp) -> Program:
            with observing(*[RewriteChecker()] * check_rewrites):
                for pass_ in steps:
                    run_named(pass_, context, module)
                    verify_ir(module)
            return Program(module)

        return fixing_sizes(self._module, attempt)

    def optimize(self) -> "Program":
        return self.run_passes(Optimize())

    def compile(
        self,
        target: Target = "auto",
        optimize: bool = True,
        fast_math: bool = True,
        *,
        device: str | int | None = None,
        tf32: bool = False,
        portable: bool = False,
        tune: bool | float = False,
        tuning_file: str | os.PathLike[str] | None = None,
        passes: Iterable[PassLike] | PassLike = (),
        threads: int | None = None,
    ) -> CompiledProgram:
        """`"auto"` takes a GPU if there is one. `device` is an index or part of a name.

        `tune` searches for schedules that `tuning_file` lacks, for that many seconds or a minute.
        Each of `passes` runs first, or at the point of the pipeline that it `joins`.
        On a CPU, a run uses at most `threads`.
        """
        if added := checked_points(as_passes(passes)):
            with joining(added):
                return self.compile(
                    target,
                    optimize,
                    fast_math,
                    device=device,
                    tf32=tf32,
                    portable=portable,
                    tune=tune,
                    tuning_file=tuning_file,
                    threads=threads,
                )
        kind, threads = checked_target(target), checked_threads(threads)
        graph.runnable_specs(self._function)  # refuses a program that cannot run
        prepared = partial(_prepared, optimize=optimize, fast_math=fast_math)
        if kind == "ref":
            return ReferenceProgram(fixing_sizes(self._module, prepared))

        from ..runtime.devices import choose_device
        from .compiling import compile_for
        from .tuning import Tuner

        chosen = choose_device(None if kind == "auto" else kind, device)
        tuner = Tuner.of(tune, tuning_file) if tune or tuning_file is not None else None

        def attempt(module: ModuleOp) -> CompiledProgram:
            index_limits = signature_of(graph.main_function(module)).index_limits
            prepared(module)
            if tf32:
                graph.allow_tf32(module)
            return compile_for(chosen, module, index_limits, portable, tuner, threads)

        return fixing_sizes(self._module, attempt)


def _prepared(module: ModuleOp, optimize: bool, fast_math: bool) -> ModuleOp:
    if not fast_math:
        graph.disable_fast_math(module)
    for pass_ in joined_at(START):
        run_named(pass_, new_context(), module)
        verify_ir(module)
    if optimize:
        with activity("Optimising"):
            run_named(Optimize(), new_context(), module)
    return module

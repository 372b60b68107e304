"""`clave-opt`: runs passes on IR, and prints the result."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.xdsl_opt_main import xDSLOptMain

from ...api.fixing import fixing_sizes, run_named
from ...api.pass_registry import own_patterns, parse_pipeline, pattern_name
from ...dialects import DIALECTS, graph, storage
from ...dialects.text import load_plugged_in_ops, parse_ir, print_ir
from ...passes.driver import CrashError
from ...passes.observers import Observer, observing
from ...support.errors import InputError, IRError, PatternError
from ...support.files import replacing
from ...support.formats import FORMATS
from ..console import run_command
from ..plugins import Plugins
from . import diagnostics, outputs, watchers
from .arguments import add_arguments


class _Chunk(NamedTuple):
    """One module of the input."""

    read: Callable[[], ModuleOp]
    text: str
    name: str


class ClaveOpt(xDSLOptMain):
    def register_all_dialects(self) -> None:
        super().register_all_dialects()
        for name in DIALECTS.keys() - self.ctx.registered_dialect_names:
            self.ctx.register_dialect(name, DIALECTS[name])

    def register_all_passes(self) -> None:
        """`setup_pipeline` does, once the files to load are known."""

    def register_all_targets(self) -> None:
        self.available_targets = dict.fromkeys(outputs.TARGETS, lambda module, stream: None)

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        add_arguments(arg_parser)

    def setup_pipeline(self) -> None:
        self.plugins = Plugins(self.args.load, self.args.passes, needs_code=True)
        self.available_passes = self.plugins.available
        load_plugged_in_ops(self.ctx)

    def run(self) -> None:
        flags = self.args
        if flags.list_passes:
            sys.stdout.write(outputs.pass_list(self.available_passes, self.plugins.loaded))
        elif flags.list_patterns:
            sys.stdout.write(outputs.pattern_list())
        else:
            statistics, switch = watchers.Statistics(), self._switch()
            is_switched = bool(flags.disable_patterns) or flags.rewrite_limit is not None
            counting = (
                *([statistics] if flags.statistics else []),
                *([switch] if is_switched else []),
            )
            with (
                self.plugins.in_effect(joins_steps=False),
                observing(*self._observers(), *counting),
            ):
                results = self._results(self._chunks())
            self._write(results)
            sys.stderr.write(statistics.report() if flags.statistics else "")
            sys.stderr.write("" if flags.rewrite_limit is None else switch.report())

    def _switch(self) -> watchers.PatternSwitch:
        names = set(map(pattern_name, self.args.disable_patterns))
        loaded = {name for each in self.plugins.loaded for name in each}
        for name in names - loaded - own_patterns().keys() if names else ():
            raise InputError(f"there is no pattern {name!r}; --list-patterns shows them all")
        return watchers.PatternSwitch(names, self.args.rewrite_limit)

    def _observers(self) -> Iterator[Observer]:
        flags = self.args
        if not flags.disable_verify:
            yield watchers.Verifier()
        if flags.check_rewrites and not flags.vary:
            from ...passes.checking import RewriteChecker

            yield RewriteChecker()
        before, after = (
            {step.name for step in parse_pipeline(",".join(names), self.available_passes)}
            for names in (flags.print_before, flags.print_after)
        )
        if before or after or flags.print_between_passes:
            yield watchers.IRPrinter(self._print, before, after, flags.print_between_passes)
        if flags.print_diffs:
            yield watchers.DiffPrinter(self._print)

    def _chunks(self) -> list[_Chunk]:
        file: Path | None = None if str(self.args.input_file) == "-" else self.args.input_file
        kind = self.args.kind or FORMATS.get(file.suffix.lower() if file else "", "mlir")
        is_model = file is not None and (file.is_dir() or file.suffix.lower() == ".keras")
        if self.args.model or kind != "mlir" or is_model:
            from ..models import as_program, open_file, with_flagged_sizes

            program = as_program(with_flagged_sizes(open_file(file, self.args), self.args))
            return [_Chunk(program.to_module, "", str(file))]
        name = str(file or "<stdin>")
        text = (
            storage.read_text(file) if file else storage.decode_text(sys.stdin.buffer.read(), name)
        )
        weights = storage.weights_beside(file or Path("stdin"))
        chunks: list[_Chunk] = []
        lines_before = 0
        for chunk in text.split(storage.SEPARATOR) if self.args.split_input_file else [text]:
            placed = "\n" * lines_before + chunk.lstrip("-")  # errors give the file's own lines
            options = {
                "context": self.ctx,
                "weights": weights,
                "verify": not self.args.disable_verify,
            }
            chunks.append(_Chunk(partial(self._read_ir, placed, name, **options), placed, name))
            lines_before += chunk.count("\n")
        return chunks

    def _read_ir(self, text: str, name: str, **options: Any) -> ModuleOp:
        """The flags for sizes fix those that it has left open."""
        module, flags = parse_ir(text, name, **options), self.args
        if not any(
            [flags.input_shape, flags.batch, flags.dim, flags.output_name, flags.open_sizes]
        ):
            return module
        if not graph.symbols(module):
            raise InputError("IR has fixed shapes and outputs: those flags are for models")
        from ...api.program import Program
        from ..models import as_program, with_flagged_sizes

        return as_program(with_flagged_sizes(Program(module), flags)).to_module()

    def _results(self, chunks: list[_Chunk]) -> list[ModuleOp | str]:
        """For each, the module after the passes or, if the output is something else, that text."""
        if not self.args.verify_diagnostics:
            return [self._process(chunk.read()) for chunk in chunks]
        results, faults = list[ModuleOp | str](), list[str]()
        expected = [diagnostics.expectations(chunk.text, chunk.name) for chunk in chunks]
        reported = (IRError, PatternError) if any(expected) else (IRError,)
        for chunk, own in zip(chunks, expected):
            try:
                results.append(self._process(chunk.read()))
                faults += diagnostics.mismatches(own, None, chunk.name)
            except reported as error:
                results.append("" if any(expected) else f"{error}\n")
                faults += diagnostics.mismatches(own, str(error), chunk.name)
        if faults and any(expected):
            raise IRError("\n".join(faults))
        return results

    def _process(self, module: ModuleOp) -> ModuleOp | str:
        if self.args.disable_fast_math:
            graph.disable_fast_math(module)
        if self.args.vary:
            return self._vary(module)
        is_open = bool(graph.symbols(module))
        return fixing_sizes(module, self._output) if is_open else self._output(module)

    def _vary(self, module: ModuleOp) -> str:
        from . import hunting

        def pipeline(variant: ModuleOp) -> None:
            for step in self.plugins.steps:
                run_named(step, self.ctx, variant)

        summary, failing = hunting.vary(module, pipeline, self.args)
        if failing is not None:
            self._write([hunting.as_lit_test(failing, self.args, summary)])
            raise PatternError(summary)
        return f"// {summary}\n"

    def _output(self, module: ModuleOp) -> ModuleOp | str:
        for step in self.plugins.steps:
            self._run_step(step, module)
        if self.args.reduce:
            from .hunting import reduce

            module = reduce(module, self.args.reduce)
        if self.args.run:
            return outputs.results(module)
        if self.args.target == "opencl":
            return outputs.opencl(module, self.ctx)
        if self.args.target == "stablehlo":
            from ...frontends.stablehlo import as_stablehlo

            return as_stablehlo(module)
        return outputs.check_lines(module) if self.args.target == "checks" else module

    def _run_step(self, step: ModulePass, module: ModuleOp) -> None:
        given, run = module.clone(), partial(run_named, step, self.ctx)
        try:
            run(module)
        except CrashError as error:
            from .hunting import write_reproducer

            path = write_reproducer(given, step, run, self.args)
            raise PatternError(f"{error}\nThe IR that it crashed on is in {path}") from None

    def _write(self, results: list[ModuleOp | str]) -> None:
        """Nothing is written until all is done, so a failure leaves an old file as it was."""
        path: Path | None = None if str(self.args.output_file) == "-" else self.args.output_file
        modules = [result for result in results if isinstance(result, ModuleOp)]
        kind = FORMATS.get(path.suffix.lower(), "mlir") if path else "mlir"
        if path and kind == "onnx" and len(modules) == len(results) == 1:
            from ...frontends.onnx.export import write_onnx

            write_onnx(path, modules[0])
        elif kind != "mlir":
            raise InputError(
                f"cannot write {path}: clave-opt writes text or one ONNX model, "
                "and `clave read` converts it"
            )
        elif path and modules == results:
            storage.write_ir(path, *modules, generic=self.args.print_op_generic)
        else:
            texts = [each if isinstance(each, str) else self._print(each) for each in results]
            self._write_text(f"{storage.SEPARATOR}\n".join(texts), path)

    def _write_text(self, text: str, path: Path | None) -> None:
        if path is None:
            sys.stdout.write(text)
            return
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def _print(self, module: ModuleOp) -> str:
        return print_ir(
            module, locations=self.args.print_debuginfo, generic=self.args.print_op_generic
        )


def main() -> None:
    def command() -> int:
        ClaveOpt("Runs passes on Clave's IR, or on a model.").run()
        return 0

    run_command("clave-opt", command)

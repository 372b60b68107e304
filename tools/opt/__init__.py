"""`clave-opt`: runs passes on IR, and prints the result."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.xdsl_opt_main import xDSLOptMain

from ...api.fixing import fixing_sizes, run_named
from ...api.pass_registry import available_passes, load_passes, parse_pipeline
from ...dialects import DIALECTS, graph, storage
from ...dialects.text import parse_ir, print_ir
from ...passes.observers import Observer, observing
from ...support.errors import InputError, IRError
from ...support.files import replacing
from ...support.formats import FORMATS
from ..console import run_command
from . import outputs, watchers
from .arguments import add_arguments


class ClaveOpt(xDSLOptMain):
    def register_all_dialects(self) -> None:
        super().register_all_dialects()
        for name in DIALECTS.keys() - self.ctx.registered_dialect_names:
            self.ctx.register_dialect(name, DIALECTS[name])

    def register_all_passes(self) -> None:
        self.available_passes = available_passes()

    def register_all_targets(self) -> None:
        self.available_targets = dict.fromkeys(outputs.TARGETS, lambda module, stream: None)

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        add_arguments(arg_parser)

    def setup_pipeline(self) -> None:
        self.loaded = [load_passes(path) for path in self.args.load]
        for passes in self.loaded:
            self.available_passes |= passes
        self.steps = parse_pipeline(",".join(self.args.passes), self.available_passes)

    def run(self) -> None:
        if self.args.list_passes:
            sys.stdout.write(outputs.pass_list(self.available_passes, self.loaded))
            return
        statistics = watchers.Statistics()
        with observing(*self._observers(), *[statistics] * self.args.statistics):
            results = [self._process(read) for read in self._chunks()]
        self._write(results)
        if self.args.statistics:
            sys.stderr.write(statistics.report())

    def _observers(self) -> Iterator[Observer]:
        if not self.args.disable_verify:
            yield watchers.Verifier()
        if self.args.check_rewrites:
            from ...passes.checking import RewriteChecker

            yield RewriteChecker()
        if self.args.print_between_passes:
            yield watchers.IRPrinter(self._print)
        if self.args.print_diffs:
            yield watchers.DiffPrinter(self._print)

    def _chunks(self) -> list[Callable[[], ModuleOp]]:
        """A reader for each module in the input."""
        file: Path | None = None if str(self.args.input_file) == "-" else self.args.input_file
        kind = self.args.kind or FORMATS.get(file.suffix.lower() if file else "", "mlir")
        if self.args.model or kind != "mlir":
            from ..models import as_program, open_file, with_flagged_sizes

            return [as_program(with_flagged_sizes(open_file(file, self.args), self.args)).to_module]
        name = str(file or "<stdin>")
        text = (
            storage.read_text(file) if file else storage.decode_text(sys.stdin.buffer.read(), name)
        )
        weights = storage.weights_beside(file or Path("stdin"))
        readers: list[Callable[[], ModuleOp]] = []
        lines_before = 0
        for chunk in text.split(storage.SEPARATOR) if self.args.split_input_file else [text]:
            placed = "\n" * lines_before + chunk.lstrip("-")  # errors give the file's own lines
            options = {
                "context": self.ctx,
                "weights": weights,
                "verify": not self.args.disable_verify,
            }
            readers.append(partial(self._read_ir, placed, name, **options))
            lines_before += chunk.count("\n")
        return readers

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

    def _process(self, read: Callable[[], ModuleOp]) -> ModuleOp | str:
        """The module after the passes or, if the output is something else, that text."""
        try:
            module = read()
            if self.args.disable_fast_math:
                graph.disable_fast_math(module)
            is_open = bool(graph.symbols(module))
            return fixing_sizes(module, self._output) if is_open else self._output(module)
        except IRError as error:
            if not self.args.verify_diagnostics:
                raise
            return f"{error}\n"

    def _output(self, module: ModuleOp) -> ModuleOp | str:
        for step in self.steps:
            run_named(step, self.ctx, module)
        if self.args.run:
            return outputs.results(module)
        if self.args.target == "opencl":
            return outputs.opencl(module, self.ctx)
        return outputs.check_lines(module) if self.args.target == "checks" else module

    def _write(self, results: list[ModuleOp | str]) -> None:
        """Nothing is written until all is done, so a failure leaves an old file as it was."""
        path: Path | None = None if str(self.args.output_file) == "-" else self.args.output_file
        modules = [result for result in results if isinstance(result, ModuleOp)]
        if path and FORMATS.get(path.suffix.lower(), "mlir") != "mlir":
            raise InputError(
                f"cannot write {path}: clave-opt writes text, and `clave read` converts it"
            )
        if path and modules == results and not self.args.print_op_generic:
            storage.write_ir(path, *modules)
            return
        texts = [result if isinstance(result, str) else self._print(result) for result in results]
        text = f"{storage.SEPARATOR}\n".join(texts)
        if path is None:
            sys.stdout.write(text)
        else:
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

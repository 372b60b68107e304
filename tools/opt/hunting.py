"""Finding small inputs on which passes fail: `--vary`, `--reduce`, and a crash's reproducer."""

import shlex
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects import storage
from ...dialects.text import print_ir
from ...passes.checking import RewriteChecker
from ...passes.driver import PassGroup
from ...passes.observers import Observer, observing
from ...passes.variants.reducing import reduced, size_of
from ...passes.variants.varying import variants
from ...support.errors import Error, InputError, IRError, PatternError

Pipeline = Callable[[ModuleOp], object]


class _Firings(Observer):
    def __init__(self) -> None:
        self.count = 0

    def after_rewrite(self, pattern: RewritePattern, root: Operation) -> None:
        self.count += 1


def vary(seed: ModuleOp, pipeline: Pipeline, flags: Namespace) -> tuple[str, ModuleOp | None]:
    """A summary, or the first line of the error and the smallest input that has one."""

    def outcome(module: ModuleOp) -> tuple[str, int]:
        try:
            with observing(RewriteChecker(), firings := _Firings()):
                pipeline(module.clone())
        except (PatternError, IRError) as error:
            return str(error).partition("\n")[0], 0
        return "", firings.count

    tried = [(module, *outcome(module)) for module in (seed, *variants(seed, flags.vary))]
    if failing := [module for module, error, _ in tried if error]:
        smallest = reduced(min(failing, key=size_of), lambda module: bool(outcome(module)[0]))
        return f"{len(failing)} of {len(tried)} inputs fail: {outcome(smallest)[0]}", smallest
    rewritten = sum(firings > 0 for *_, firings in tried)
    return f"All {len(tried)} inputs keep their meaning. A pattern fired on {rewritten}.", None


def as_lit_test(module: ModuleOp, flags: Namespace, note: str) -> str:
    """It passes once the pattern is mended."""
    return f"{_run_line(flags, flags.passes, ['--check-rewrites'])}\n// {note}\n{print_ir(module)}"


def _run_line(flags: Namespace, passes: Sequence[str], more: Sequence[str] = ()) -> str:
    words = [word for path in flags.load for word in ("--load", str(path))]
    words += [word for each in passes for word in ("-p", each)]
    words += ["--disable-fast-math"] * flags.disable_fast_math
    return f"// RUN: clave-opt %s {shlex.join([*words, *more])}"


def reduce(module: ModuleOp, command: str) -> ModuleOp:
    """While the command ends with the status that it has on the whole module."""
    with tempfile.TemporaryDirectory() as folder:

        def status(candidate: ModuleOp) -> int:
            storage.write_ir(path := Path(folder, "candidate.mlir"), candidate)
            file = shlex.quote(str(path))
            line = command.replace("{}", file) if "{}" in command else f"{command} {file}"
            return subprocess.run(line, shell=True, capture_output=True, check=False).returncode

        if (wanted := status(module)) in (126, 127):
            raise InputError(f"the shell cannot run {command!r}")
        return reduced(module, lambda candidate: status(candidate) == wanted)


class _LastInput(Observer):
    """Of the innermost pass that has started."""

    def __init__(self, module: ModuleOp, pass_: ModulePass) -> None:
        self.module, self.pass_ = module, pass_

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        if not isinstance(pass_, PassGroup):
            self.module, self.pass_ = module.clone(), pass_
        yield


def write_reproducer(module: ModuleOp, step: ModulePass, run: Pipeline, flags: Namespace) -> Path:
    """Runs a step that has crashed again, for the IR that the pass at fault was given."""
    with suppress(Error), observing(last := _LastInput(module.clone(), step)):
        run(module)
    path: Path = flags.reproducer or Path(tempfile.mkdtemp(prefix="clave-"), "reproducer.mlir")
    header = _run_line(flags, [str(last.pass_.pipeline_pass_spec())])
    storage.write_ir(path, last.module, header=header)
    return path

"""Observers that report on passes."""

import difflib
import itertools
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import contextmanager

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects.text import verify_ir
from ...passes.driver import PassGroup
from ...passes.observers import Observer
from ...support.errors import IRError


class Verifier(Observer):
    """Verifies after each pass that the user named."""

    def __init__(self) -> None:
        self._depth = 0

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
        try:
            if not self._depth:
                verify_ir(module)
        except IRError as error:
            raise IRError(f"after {pass_.name}: {error}") from None


class IRPrinter(Observer):
    def __init__(self, print_module: Callable[[ModuleOp], str]) -> None:
        self._print = print_module

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        yield
        if not isinstance(pass_, PassGroup):
            print(f"// IR after {pass_.name}:\n{self._print(module)}")


class DiffPrinter(Observer):
    def __init__(self, print_module: Callable[[ModuleOp], str]) -> None:
        self._print = print_module

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        if isinstance(pass_, PassGroup):
            yield
            return
        _name_values(module)
        before = self._print(module).splitlines(keepends=True)
        yield
        _name_values(module)
        after = self._print(module).splitlines(keepends=True)
        titles = f"before {pass_.name}", f"after {pass_.name}"
        sys.stderr.writelines(difflib.unified_diff(before, after, *titles, n=1))


def _name_values(module: ModuleOp) -> None:
    """Numbers shift when an op goes, and every later line would differ. Names stay."""
    values = [result for op in module.walk() for result in op.results]
    counts = Counter(value.name_hint for value in values)
    free = (name for number in itertools.count() if (name := f"v{number}") not in counts)
    for value in values:
        if value.name_hint is None or counts[value.name_hint] > 1:
            value.name_hint = next(free)


class Statistics(Observer):
    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._firings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._current = ""

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        self._current, start = pass_.name, time.perf_counter()
        yield
        if not isinstance(pass_, PassGroup):
            self._seconds[pass_.name] += time.perf_counter() - start

    def after_rewrite(self, pattern: RewritePattern, root: Operation) -> None:
        self._firings[self._current][type(pattern).__name__] += 1

    def after_declining(self, pattern: RewritePattern) -> None:
        self._firings[self._current][f"{type(pattern).__name__} (open sizes, declined)"] += 1

    def report(self) -> str:
        lines: list[str] = []
        for name, seconds in self._seconds.items():
            lines.append(f"{name:<36} {seconds:8.3f} s")
            lines += [
                f"  {pattern:<34} {n:8} ×" for pattern, n in self._firings[name].most_common()
            ]
        lines.append(f"{'total':<36} {sum(self._seconds.values()):8.3f} s")
        return "\n".join(lines) + "\n"

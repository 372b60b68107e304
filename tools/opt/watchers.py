"""Observers that report on passes."""

import difflib
import itertools
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Generator
from contextlib import contextmanager
from functools import cache

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...api.pass_registry import pattern_name
from ...dialects.locations import describe
from ...dialects.text import verify_ir
from ...passes.driver import PassGroup, is_essential
from ...passes.observers import Gate, Observer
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
    """Before and after the passes of those names, or with `all_passes` after each."""

    def __init__(
        self,
        print_module: Callable[[ModuleOp], str],
        before: Container[str],
        after: Container[str],
        all_passes: bool,
    ) -> None:
        self._print, self._before, self._after, self._all = print_module, before, after, all_passes

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        if pass_.name in self._before:
            print(f"// IR before {pass_.name}:\n{self._print(module)}")
        yield
        if pass_.name in self._after or (self._all and not isinstance(pass_, PassGroup)):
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


class PatternSwitch(Gate):
    """Holds back the patterns of some names, and all but the essential ones past a limit."""

    def __init__(self, disabled: Container[str], limit: int | None) -> None:
        self._disabled, self._limit = disabled, limit
        self._name, self._count, self._last = cache(pattern_name), 0, ""

    def allows(self, pattern: RewritePattern) -> bool:
        is_spent = self._count == self._limit and not is_essential(pattern)
        return not is_spent and self._name(type(pattern).__name__) not in self._disabled

    def after_rewrite(self, pattern: RewritePattern, root: Operation) -> None:
        if not is_essential(pattern):
            self._count += 1
            self._last = f", the last by {type(pattern).__name__} on {describe(root)}"

    def report(self) -> str:
        return f"{self._count} rewrite{'s' if self._count != 1 else ''}{self._last}\n"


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

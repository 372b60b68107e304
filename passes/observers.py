"""Watching passes and rewrites, for statistics, diffs and checks."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern


class Observer:
    """Is told of every pass and rewrite, while `observing` is in effect."""

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        """Passes may nest, as those of `-O` do."""
        yield

    def before_patterns(self) -> None:
        """What has changed so far is the work of the pass itself."""

    def after_rewrite(self, pattern: RewritePattern, root: Operation) -> None:
        """`pattern` has fired once on `root`, which may now be erased."""

    def after_declining(self, pattern: RewritePattern) -> None:
        """`pattern` has not fired, since it asked about an open size."""


class Gate(Observer):
    """One that is also asked before each attempt of a pattern."""

    def allows(self, pattern: RewritePattern) -> bool:
        return True


_observers: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())


def observers() -> tuple[Observer, ...]:
    return _observers.get()


@contextmanager
def observing(*added: Observer) -> Generator[None]:
    token = _observers.set((*observers(), *added))
    try:
        yield
    finally:
        _observers.reset(token)

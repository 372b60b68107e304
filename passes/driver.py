"""Runs passes and applies patterns, with locations, fast math and observers taken care of."""

import traceback
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph
from ..dialects.locations import describe
from ..support.errors import Error, PatternError

MOST_REWRITES_AN_OP = 200


@dataclass(frozen=True)
class Rewrite:
    """One firing of a pattern. The ops that it left unused are still there."""

    pattern: RewritePattern
    root: Operation
    touched: Sequence[Operation]
    """The ops that it inserted or changed."""


class Observer:
    """Is told of every pass and rewrite, while `observing` is in effect."""

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        yield

    def before_patterns(self, module: ModuleOp) -> None:
        pass

    def after_rewrite(self, rewrite: Rewrite) -> None:
        pass


_observers: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())


@contextmanager
def observing(*observers: Observer) -> Generator[None]:
    token = _observers.set((*_observers.get(), *observers))
    try:
        yield
    finally:
        _observers.reset(token)


def run_pass(pass_: ModulePass, ctx: Context, module: ModuleOp) -> None:
    with ExitStack() as stack:
        for observer in _observers.get():
            stack.enter_context(observer.around_pass(pass_, module))
        pass_.apply(ctx, module)


@dataclass(frozen=True)
class PatternPass(ModulePass):
    """A pass that applies its `patterns` until none of them fires."""

    patterns: ClassVar[Sequence[RewritePattern]] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, self.patterns)


def is_exact(pattern: RewritePattern) -> bool:
    """Whether the pattern promises the same results to the last bit, with `exact = True`."""
    return getattr(pattern, "exact", False)


def apply_patterns(module: ModuleOp, patterns: Sequence[RewritePattern], repeat: bool = True) -> None:
    """Rewrites the ops of every function, first to last, and erases those that fall out of use.

    Without fast math, only patterns that are `exact` run, and those that are `essential` to
    lowering. Without `repeat`, new ops are not tried.
    """
    if not graph.allows_fast_math(module):
        patterns = [p for p in patterns if is_exact(p) or getattr(p, "essential", False)]
    for observer in _observers.get():
        observer.before_patterns(module)
    for function in graph.functions(module):
        driver = _Driver(patterns, function.body.block, repeat)
        while driver.sweep() and repeat:
            pass


class _Driver:
    def __init__(self, patterns: Sequence[RewritePattern], block: Block, repeat: bool) -> None:
        self._patterns, self._block, self._repeat = patterns, block, repeat
        self._rewrites_left = MOST_REWRITES_AN_OP * len(block.ops)
        self._pending: list[Operation] = []
        self._inserted: list[Operation] = []
        self._modified: list[Operation] = []
        self._released: list[SSAValue] = []
        self._rewriter = PatternRewriter(InsertPoint.at_end(block))
        self._rewriter.operation_insertion_handler.append(self._inserted.append)
        self._rewriter.operation_modification_handler.append(self._modified.append)
        self._rewriter.operation_removal_handler.append(lambda op: self._released.extend(op.operands))
        _erase_unused([result for op in block.ops for result in op.results])

    def sweep(self) -> bool:
        """Tries each op, and what its rewrites insert. Returns whether anything changed."""
        before = self._rewrites_left
        self._pending = list(reversed(self._block.ops))
        while self._pending:
            if (op := self._pending.pop()).parent is not None:
                self._try_patterns(op)
        return self._rewrites_left < before

    def _try_patterns(self, op: Operation) -> None:
        rewriter, operands = self._rewriter, list(op.operands)
        rewriter.current_operation, rewriter.insertion_point = op, InsertPoint.before(op)
        for pattern in self._patterns:
            try:
                pattern.match_and_rewrite(op, rewriter)
            except Error:
                raise
            except Exception as error:
                raise _pattern_error(pattern, op, error) from error
            if not rewriter.has_done_action:
                continue
            # A pattern may build ops, and then find that it has no use for them.
            fired = bool(self._modified or self._released) or op.parent is None
            if fired:
                self._record(Rewrite(pattern, op, [*self._inserted, *self._modified]))
            built = [result for new in self._inserted for result in new.results]
            _erase_unused([*operands, *op.results, *self._released, *built])
            for journal in self._inserted, self._modified, self._released:
                journal.clear()
            rewriter.has_done_action = False
            if fired:
                return

    def _record(self, rewrite: Rewrite) -> None:
        for op in self._inserted:
            if isinstance(op.location, UnknownLoc):
                op.location = rewrite.root.location
        for observer in _observers.get():
            observer.after_rewrite(rewrite)
        if self._repeat:
            self._pending += reversed(self._inserted)
        self._rewrites_left -= 1
        if not self._rewrites_left:
            raise PatternError(
                f"rewriting never ends: {type(rewrite.pattern).__name__} keeps firing on "
                f"{describe(rewrite.root)}"
            )


def _erase_unused(candidates: list[SSAValue]) -> None:
    while candidates:
        op = candidates.pop().owner
        if isinstance(op, graph.GraphOp) and op.parent is not None and not op.result.uses:
            candidates += op.operands
            Rewriter.erase_op(op)


def _pattern_error(pattern: RewritePattern, op: Operation, error: Exception) -> PatternError:
    """The pattern's own traceback and the op, where xDSL would show the whole module."""
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return PatternError(f"{type(pattern).__name__} failed on {describe(op)}:\n  {op}\n{trace}")

"""Runs passes and applies patterns, with locations, fast math and observers taken care of."""

import traceback
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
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
from ..support.errors import Error, InputError, ModelError, PatternError
from ..support.plugins import is_ours
from ..support.sizes import OpenSizeError, strict
from .observers import Gate, observers

MOST_REWRITES_AN_OP = 200


class CrashError(PatternError):
    """A pass or a pattern has raised an exception."""


def run_pass(pass_: ModulePass, ctx: Context, module: ModuleOp) -> None:
    with ExitStack() as stack:
        for observer in observers():
            stack.enter_context(observer.around_pass(pass_, module))
        try:
            pass_.apply(ctx, module)
        except Error:
            raise
        except MemoryError as error:
            raise ModelError(f"the pass {pass_.name} ran out of memory. {error}") from None
        except Exception as error:
            raise _failure(f"the pass {pass_.name} failed:", error) from error


@dataclass(frozen=True)
class LossyPass(ModulePass):
    """A pass that is meant to change results, and that `--check-rewrites` therefore lets be."""


@dataclass(frozen=True)
class PatternPass(ModulePass):
    """A pass that applies its `patterns` until none of them fires."""

    patterns: ClassVar[Sequence[RewritePattern]] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, self.patterns)


@dataclass(frozen=True)
class PassGroup(ModulePass):
    """A pass that only runs other passes, through `run_pass`."""


def is_exact(pattern: RewritePattern) -> bool:
    """Whether the pattern promises the very same results, with `exact = True`."""
    return getattr(pattern, "exact", False)


def holds_at_every_size(pattern: RewritePattern) -> bool:
    """Whether the pattern says, with `open_sizes = True`, that it knows what `==` means there."""
    return getattr(pattern, "open_sizes", False)


def apply_patterns(
    module: ModuleOp, patterns: Sequence[RewritePattern], repeat: bool = True
) -> None:
    """Rewrites the ops of every graph, first to last, and erases those that fall out of use.

    Without `repeat`, each op is tried once, and new ops not at all.
    """
    for pattern in patterns:
        if isinstance(pattern, type):
            raise InputError(f"{pattern.__name__} is a class: list {pattern.__name__}() instead")
    allowed = [pattern for pattern in patterns if _is_allowed(pattern, module)]
    for observer in observers():
        observer.before_patterns()
    _warn_of_regions(module, allowed)
    for block in graph.blocks(module):
        driver = _Driver(allowed, block, repeat)
        while driver.sweep() and repeat:
            pass


def _warn_of_regions(module: ModuleOp, patterns: Sequence[RewritePattern]) -> None:
    names = [type(each).__name__ for each in patterns if not is_ours(type(each))]
    ops = (op for block in graph.blocks(module) for op in block.ops)
    if names and any(op.name == "host.dispatch" for op in ops):
        message = (
            "does not reach the ops inside dispatch regions, and should run before form-regions"
        )
        warnings.warn(f"{', '.join(names)} {message}", stacklevel=1)


def supervise(kind: type[RewritePattern]) -> None:
    """Gives a pattern the same care when a pass applies it through xDSL's own walker."""
    match = kind.match_and_rewrite

    def supervised(pattern: RewritePattern, op: Operation, rewriter: PatternRewriter) -> None:
        if isinstance(rewriter, _Journal):
            match(pattern, op, rewriter)
        elif _is_allowed(pattern, op):
            journal = _Journal(op)
            journal.extend_from_listener(rewriter)
            rewriter.has_done_action |= journal.attempt(pattern, op)

    setattr(kind, "match_and_rewrite", supervised)  # noqa: B010


def _is_allowed(pattern: RewritePattern, within: Operation) -> bool:
    """Without fast math, a pattern must be exact, or `essential` to lowering."""
    return is_exact(pattern) or is_essential(pattern) or graph.allows_fast_math(within)


def is_essential(pattern: RewritePattern) -> bool:
    """Whether it says, with `essential = True`, that lowering cannot do without it.

    Patterns derive straight from xDSL's class, so these flags have no base class to default them.
    """
    return getattr(pattern, "essential", False)


class _Journal(PatternRewriter):
    """A rewriter that notes what each attempt did."""

    def __init__(self, first: Operation) -> None:
        super().__init__(first)
        module = first.get_toplevel_object()
        self._has_open_sizes = isinstance(module, ModuleOp) and bool(graph.symbols(module))
        self._gates = [each for each in observers() if isinstance(each, Gate)]
        self.inserted: list[Operation] = []
        self.changed: list[Operation] = []
        self.operation_insertion_handler.append(self.inserted.append)
        self.operation_modification_handler.append(self.changed.append)
        self.operation_removal_handler.append(self.changed.append)

    def attempt(self, pattern: RewritePattern, op: Operation) -> bool:
        """Whether the pattern fired. Ops that it built but had no use for do not count."""
        if self._gates and not all(gate.allows(pattern) for gate in self._gates):
            return False
        try:
            if self._has_open_sizes and not holds_at_every_size(pattern):
                with strict():
                    pattern.match_and_rewrite(op, self)
            else:
                pattern.match_and_rewrite(op, self)
        except OpenSizeError as error:
            if self.changed:  # too late to decline
                error.node = f"{type(pattern).__name__} on {describe(op)}"
                raise
            for observer in observers():
                observer.after_declining(pattern)
        except (Error, MemoryError):
            raise
        except Exception as error:
            heading = f"{type(pattern).__name__} failed on {describe(op)}:\n  {op}"
            raise _failure(heading, error) from error
        if not self.changed:
            return False
        for new in self.inserted:
            if isinstance(new.location, UnknownLoc):
                new.location = op.location
        for observer in observers():
            observer.after_rewrite(pattern, op)
        return True


class _Driver:
    def __init__(self, patterns: Sequence[RewritePattern], block: Block, repeat: bool) -> None:
        self._patterns, self._block, self._repeat = patterns, block, repeat
        self._rewrites_left = MOST_REWRITES_AN_OP * len(block.ops)
        self._pending: list[Operation] = []
        self._journal = _Journal(next(reversed(block.ops)))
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
        journal, operands = self._journal, list(op.operands)
        journal.current_operation, journal.insertion_point = op, InsertPoint.before(op)
        for pattern in self._patterns:
            fired = journal.attempt(pattern, op)
            if not journal.has_done_action:
                continue
            if fired and self._repeat:
                self._pending += reversed(journal.inserted)
            released = [x for old in journal.changed if old.parent is None for x in old.operands]
            built = [result for new in journal.inserted for result in new.results]
            _erase_unused([*operands, *op.results, *released, *built])
            journal.inserted.clear()
            journal.changed.clear()
            journal.has_done_action = False
            if fired:
                self._count(pattern, op)
                return

    def _count(self, pattern: RewritePattern, op: Operation) -> None:
        self._rewrites_left -= 1
        if not self._rewrites_left:
            name = type(pattern).__name__
            raise PatternError(f"rewriting never ends: {name} keeps firing on {describe(op)}")


def _erase_unused(candidates: list[SSAValue]) -> None:
    while candidates:
        op = candidates.pop().owner
        if isinstance(op, graph.GraphOp) and op.parent is not None and not op.result.uses:
            candidates += op.operands
            Rewriter.erase_op(op)


def _failure(heading: str, error: Exception) -> PatternError:
    """The traceback from the failed code on, without the whole module that xDSL attaches."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if frame.filename != __file__ and "pattern_rewriter" not in frame.filename
    ]
    trace = "".join(traceback.format_list(own))
    return CrashError(
        f"{heading}\nTraceback (most recent call last):\n{trace}{type(error).__name__}: {error}"
    )

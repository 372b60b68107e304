"""`--check-rewrites`: runs the ops before and after each rewrite, and compares the results."""

from collections.abc import Generator, Hashable
from contextlib import contextmanager
from dataclasses import fields

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern
from xdsl.utils.exceptions import VerifyException

from ...dialects import graph
from ...dialects.locations import describe
from ...dialects.text import print_ir
from ...support.errors import InputError, PatternError
from ...support.sizes import OpenSizeError
from ..driver import LossyPass
from ..observers import Observer
from .bindings import at_some_sizes
from .fragments import Fragments, Snapshot, changed_values, snapshot
from .judging import Counterexample, Promise, find_counterexample


class RewriteChecker(Observer):
    """Raises `PatternError` at the first difference. It covers graph IR, up to fusion."""

    def __init__(self) -> None:
        self._snapshots: dict[Block, Snapshot] = {}
        self._passes: list[ModulePass] = []
        self._seen: set[Hashable] = set()
        """The forms of the fragments that were found right."""

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        blocks = () if isinstance(pass_, LossyPass) else graph.blocks(module)
        self._snapshots = {block: snapshot(block) for block in blocks}
        self._passes.append(pass_)
        yield
        self.before_patterns()
        self._passes.pop()

    def before_patterns(self) -> None:
        if self._passes:
            self._check(f"the pass {self._passes[-1].name}", None, Promise())

    def after_rewrite(self, pattern: RewritePattern, root: Operation) -> None:
        if getattr(pattern, "lossy", False):
            self._snapshots = {block: snapshot(block) for block in self._snapshots}
        else:
            self._check(type(pattern).__name__, root, _promise(pattern))

    def _check(self, culprit: str, root: Operation | None, promise: Promise) -> None:
        for block, before in self._snapshots.items():
            after = self._snapshots[block] = snapshot(block)
            if not all(map(_can_run, after)):
                continue
            for old, new in changed_values(before, after):
                fragments = Fragments(before, after, old, new)
                if problem := _problem(fragments, old, new, promise, self._seen):
                    op = root or old.owner
                    place = describe(op) if isinstance(op, Operation) else "an input"
                    raise PatternError(f"{culprit} changed the meaning of {place}: {problem}")


def _can_run(op: Operation) -> bool:
    return isinstance(op, graph.GraphOp) or op.dialect_name() in ("graph", "func")


def _promise(pattern: RewritePattern) -> Promise:
    return Promise(*(getattr(pattern, field.name, False) for field in fields(Promise)))


def _form(function: FuncOp) -> Hashable:
    """Equal for the layers of a model, which differ only in their weights."""
    numbers = {x: n for n, x in enumerate(x for op in function.walk() for x in op.operands)}

    def entry(op: Operation) -> Hashable:
        are_weights = isinstance(op, graph.ConstantOp) and not op.value.data.is_inline
        settings = () if are_weights else tuple(op.properties.items())
        return op.name, settings, tuple(map(numbers.get, op.operands)), tuple(op.result_types)

    return tuple(map(entry, function.walk()))


def _problem(
    fragments: Fragments, old: SSAValue, new: SSAValue, promise: Promise, seen: set[Hashable]
) -> str | None:
    report = None
    for before, after in fragments.widening():
        if old.type != new.type:
            return f"its type was {old.type}, and is now {new.type}{_listing(before, after)}"
        try:
            for op in after.body.ops:
                op.verify_()
            form = _form(before), _form(after), promise
            found, sizes = _search(before, after, promise, form in seen)
        except (VerifyException, InputError, OpenSizeError) as error:
            return f"the new ops are not valid: {error}{_listing(before, after)}"
        if found is None:
            seen.add(form)
            return None
        summary = _summary(found, promise.exact) + sizes
        report = report or summary + _listing(before, after) + _inputs(before, found)
    return report


def _listing(before: FuncOp, after: FuncOp) -> str:
    return f"\n{print_ir(before)}{print_ir(after)}"


def _search(
    before: FuncOp, after: FuncOp, promise: Promise, is_familiar: bool
) -> tuple[Counterexample | None, str]:
    """Also says at which values of any open sizes it was found."""
    for values, old, new in at_some_sizes(before, after):
        if found := find_counterexample(old, new, promise, is_familiar):
            listed = ", ".join(f"{name} = {value}" for name, value in values.items())
            return found, listed and f", at {listed}"
    return None, ""


def _summary(found: Counterexample, exact: bool) -> str:
    old, new = found.before[found.position], found.after[found.position]
    promise = ", though it is declared exact" if exact else ""
    is_finite = all(np.isfinite(x).all() for x in (old, *found.inputs))
    if is_finite and not exact and not np.isfinite(new):
        promise = ", though it does not declare may_overflow"
    return f"element {list(found.position)} was {old!s}, and is now {new!s}{promise}"


def _inputs(function: FuncOp, found: Counterexample) -> str:
    lines = [
        f"%{argument.name_hint} = {np.array2string(array, separator=', ', threshold=256)}"
        for argument, array in zip(function.args, found.inputs)
    ]
    return "\n".join(["with these inputs:", *lines] if lines else [])

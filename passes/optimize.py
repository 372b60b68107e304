"""`-O`: every graph pass, to a fixed point."""

import gc
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from ..support.errors import PatternError
from .driver import PassGroup, run_pass
from .eliminate_identity import EliminateIdentity
from .eliminate_pad import EliminatePad
from .fold_batchnorm import FoldBatchNorm
from .joining import OPTIMIZE, joined_at
from .merge_layers import MergeLayers
from .propagate_constants import PropagateConstants
from .raise_composites import RaiseComposites
from .simplify_algebra import SimplifyAlgebra
from .simplify_reshapes import SimplifyReshapes
from .skip_unused_work import SkipUnusedWork

# Composites are raised early, before the algebra moves their constants elsewhere. Adapters merge
# into their layers before the algebra would join the two as siblings.
ROUND: tuple[type[ModulePass], ...] = (
    EliminateIdentity,
    PropagateConstants,
    CommonSubexpressionElimination,
    RaiseComposites,
    SimplifyReshapes,
    EliminatePad,
    FoldBatchNorm,
    MergeLayers,
    SimplifyAlgebra,
    SkipUnusedWork,
    DeadCodeElimination,
)


MOST_ROUNDS = 1000
_NEVER = 1 << 30


@contextmanager
def _without_full_collections() -> Generator[None]:
    """Each walks the whole module, which would make a long graph slower for each op."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    try:
        yield
    finally:
        if old != _NEVER:  # or else another thread got here first, and will restore it
            gc.set_threshold(young, middle, old)


@dataclass(frozen=True)
class Optimize(PassGroup):
    """Runs all graph passes in turn, until none of them changes anything. The same as `-O`."""

    name = "optimize"

    @_without_full_collections()
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops, idle, changers = list(op.walk()), 0, list[str]()
        steps = [*joined_at(OPTIMIZE), *(kind() for kind in ROUND)]
        for step in steps * MOST_ROUNDS:
            run_pass(step, ctx, op)
            before, ops = ops, list(op.walk())
            idle = idle + 1 if ops == before else 0
            if idle == len(steps):
                return
            if not idle:
                changers = [*changers[-len(steps) :], step.name]
        names = " and ".join(dict.fromkeys(changers))
        raise PatternError(f"optimising never ends: {names} keep undoing each other's work")

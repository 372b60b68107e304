"""`-O`: every graph pass, to a fixed point."""

from dataclasses import dataclass
from itertools import cycle

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from .driver import PassGroup, run_pass
from .eliminate_identity import EliminateIdentity
from .eliminate_pad import EliminatePad
from .fold_batchnorm import FoldBatchNorm
from .propagate_constants import PropagateConstants
from .raise_composites import RaiseComposites
from .simplify_algebra import SimplifyAlgebra
from .simplify_reshapes import SimplifyReshapes

# Composites are raised early, before the algebra moves their constants elsewhere.
ROUND: tuple[type[ModulePass], ...] = (
    EliminateIdentity,
    PropagateConstants,
    CommonSubexpressionElimination,
    RaiseComposites,
    SimplifyReshapes,
    EliminatePad,
    FoldBatchNorm,
    SimplifyAlgebra,
    DeadCodeElimination,
)


@dataclass(frozen=True)
class Optimize(PassGroup):
    """Runs all graph passes in turn, until none of them changes anything. The same as `-O`."""

    name = "optimize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops, idle = list(op.walk()), 0
        for step in cycle(ROUND):
            run_pass(step(), ctx, op)
            before, ops = ops, list(op.walk())
            idle = idle + 1 if ops == before else 0
            if idle == len(ROUND):
                return

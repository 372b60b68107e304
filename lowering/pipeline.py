"""The whole lowering."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.text import new_context
from ..passes.driver import PassGroup, run_pass
from ..passes.int8.folding import FoldQuantized
from .align_operands import AlignOperands
from .chain_launches import ChainLaunches
from .choose_schedules import ChooseSchedules
from .compact_weights import CompactWeights
from .decompose import Decompose
from .emit_kernels import EmitKernels
from .fold_resampling import FoldResampling
from .fusion import FormRegions
from .inline_custom import InlineCustom
from .layout import ChooseLayouts
from .make_state import MakeState
from .narrow_operands import NarrowOperands
from .pack_weights import PackWeights
from .pair_gates import PairGates
from .plan_memory import PlanMemory
from .plan_state import PlanState
from .specialize_one_token import SpecializeOneToken
from .summarize_masks import SummarizeMasks
from .use_winograd import UseWinograd

STEPS: tuple[type[ModulePass], ...] = (
    InlineCustom,
    FoldQuantized,
    NarrowOperands,
    ChooseLayouts,
    Decompose,
    FoldResampling,
    CompactWeights,
    UseWinograd,
    AlignOperands,
    MakeState,
    SpecializeOneToken,
    SummarizeMasks,
    PairGates,
    FormRegions,
    ChooseSchedules,
    PackWeights,
    EmitKernels,
    PlanState,
    PlanMemory,
    ChainLaunches,
)


@dataclass(frozen=True)
class Lower(PassGroup):
    """Runs every lowering step. Each leaves alone what it has already done."""

    name = "lower"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in STEPS:
            run_pass(step(), ctx, op)


def form_regions(module: ModuleOp) -> None:
    """The steps before schedules are chosen."""
    for step in STEPS[: STEPS.index(ChooseSchedules)]:
        run_pass(step(), new_context(), module)

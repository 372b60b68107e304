"""The whole lowering."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import graph, host
from ..dialects.text import new_context
from ..passes.driver import PassGroup, run_pass
from ..passes.int8.folding import FoldQuantized
from ..passes.joining import joined_at
from .align_operands import AlignOperands
from .chain_launches import ChainLaunches
from .choose_resident import ChooseResident
from .choose_schedules import ChooseSchedules
from .compact_weights import CompactWeights
from .decompose import Decompose
from .emit_kernels import EmitKernels
from .fold_resampling import FoldResampling
from .fusion import FormRegions
from .fusion.concats import ConcatInPlace
from .fusion.line_buffers import UseLineBuffers
from .inline_custom import InlineCustom
from .layout import ChooseLayouts
from .make_state import MakeState
from .narrow_operands import NarrowOperands
from .pack_weights import PackWeights
from .pair_gates import PairGates
from .plan_memory import PlanMemory
from .plan_state import PlanState
from .specialize_one_token import SpecializeOneToken
from .split_transposed_convs import SplitTransposedConvs
from .summarize_masks import SummarizeMasks
from .use_winograd import UseWinograd

STEPS: tuple[type[ModulePass], ...] = (
    InlineCustom,
    FoldQuantized,
    NarrowOperands,
    ChooseLayouts,
    SplitTransposedConvs,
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
    UseLineBuffers,
    ChooseResident,
    ChooseSchedules,
    ConcatInPlace,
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
        _run(STEPS, ctx, op)


def form_regions(module: ModuleOp) -> None:
    """The steps before schedules are chosen."""
    _run(STEPS[: STEPS.index(ChooseSchedules)], new_context(), module)


def _run(steps: Sequence[type[ModulePass]], ctx: Context, module: ModuleOp) -> None:
    """A plug-in's pass is not run again at a point that the module is already past."""
    ops = (op for block in graph.blocks(module) for op in block.ops)
    is_fused = any(isinstance(op, host.DispatchOp | host.LaunchOp) for op in ops)
    for number, step in enumerate(steps):
        is_past = is_fused and number <= STEPS.index(FormRegions)
        before, after = (
            [] if is_past else joined_at(f"{x} {step.name}") for x in ("before", "after")
        )
        for each in *before, step(), *after:
            run_pass(each, ctx, module)

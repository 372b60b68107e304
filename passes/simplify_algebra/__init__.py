"""The `simplify-algebra` pass."""

from dataclasses import dataclass

from ..driver import PatternPass
from . import broadcasts, constants, merges, nesting, neutral, powers, weights

AFFINE_PATTERNS = (
    constants.SubtractAsAdd(),
    constants.DivideAsMultiply(),
    constants.GatherConstants(),
    constants.DistributeScale(),
    weights.FoldScaleAfterLayer(),
    weights.FoldShiftBeforeLayer(),
    weights.FoldScaleBeforeLayer(),
)
"""Together these turn any chain of constant scales and shifts beside a layer into one bias."""


@dataclass(frozen=True)
class SimplifyAlgebra(PatternPass):
    """Removes neutral elements, gathers constants, moves them into weights, and merges siblings."""

    name = "simplify-algebra"
    patterns = (
        neutral.DropNeutralOperand(),
        neutral.DropAddedZero(),
        neutral.MultiplyIntegersByZero(),
        neutral.CancelInvolution(),
        neutral.DropRepetition(),
        nesting.MergeClips(),
        nesting.MergeReductions(),
        nesting.SelectWithoutNot(),
        broadcasts.ComputeBeforeBroadcast(),
        broadcasts.OuterProductAsMultiply(),
        powers.ExpandSmallPower(),
        powers.UseReciprocalRoot(),
        *AFFINE_PATTERNS,
        constants.GatherConstantsOfBothSides(),
        merges.MergeSumOfLayers(),
        merges.MergeSiblingLayers(),
        merges.MergeOpsOnPieces(),
        merges.AddBiasToPieces(),
    )

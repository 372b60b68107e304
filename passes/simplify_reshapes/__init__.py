"""The `simplify-reshapes` pass."""

from dataclasses import dataclass

from ..driver import PatternPass
from . import chains, pieces, transposes


@dataclass(frozen=True)
class SimplifyReshapes(PatternPass):
    """Shortens chains of views, sinks transposes, and resolves slices against concats."""

    name = "simplify-reshapes"
    patterns = (
        chains.MergeReshapes(),
        chains.MergeTransposes(),
        chains.MergeSlices(),
        chains.MergeReverses(),
        chains.MergeBroadcasts(),
        chains.TransposeAsReshape(),
        chains.TransposeBroadcast(),
        chains.SliceBroadcast(),
        chains.ReshapeBroadcast(),
        chains.TransposeBetweenReshapes(),
        pieces.FlattenConcats(),
        pieces.JoinAdjacentSlices(),
        pieces.SliceConcat(),
        pieces.GatherAsSlice(),
        transposes.FoldTransposeIntoDot(),
        transposes.FoldTransposeIntoWindow(),
        transposes.SinkTranspose(),
    )

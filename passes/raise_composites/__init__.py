"""The `raise-composites` pass."""

from dataclasses import dataclass

from ..driver import PatternPass
from .attention import GatherAttentionScale, NarrowAttention, RaiseAttention
from .gelu import RaiseGelu
from .rows import RaiseDistributedNorm, RaiseNorm, RaiseSoftmax


@dataclass(frozen=True)
class RaiseComposites(PatternPass):
    """Recognises norms, GELU, softmax and attention in the simpler ops that exporters spell."""

    name = "raise-composites"
    patterns = (
        RaiseNorm(),
        RaiseDistributedNorm(),
        RaiseSoftmax(),
        RaiseGelu(),
        RaiseAttention(),
        GatherAttentionScale(),
        NarrowAttention(),
    )

"""The ops that will become one region."""

from dataclasses import dataclass, field

from xdsl.ir import Operation

from ...dialects import graph
from ...support.dtypes import DType

HostOp = graph.ControlOp | graph.CustomOp | graph.BindOp
"""The ops that the host runs, which stand by themselves between the regions."""


@dataclass(eq=False)
class Group:
    order: tuple[int, int]
    """Groups run in this order, in which each follows all that it reads."""
    own: list[graph.GraphOp]
    """The anchor and its epilogue, or one root. Nothing else computes these."""
    rematerialized: list[graph.GraphOp] = field(default_factory=list[graph.GraphOp])
    """Ops that it computes on demand, as other groups may too."""
    buffers: int = 0
    control: HostOp | None = None


def is_free(op: graph.GraphOp) -> bool:
    """A view, or what widens a narrow type: that costs less than storing the wide one would."""
    if isinstance(op, graph.ShrOp | graph.AndOp | graph.DequantizeOp):
        return _leads_to_dequantize(op)
    if isinstance(op, graph.CastOp) and graph.dtype_of(op.input).is_half:
        return op.dtype is DType.FLOAT32
    return isinstance(op, graph.ViewOp | graph.UnpackOp | graph.RangedMaskOp)


def _leads_to_dequantize(op: Operation, within: int = 12) -> bool:
    """Through views, and the shifts and masks that unpack codes."""
    if not isinstance(op, graph.ShrOp | graph.AndOp | graph.ViewOp):
        return isinstance(op, graph.DequantizeOp)
    users = {use.operation for use in op.result.uses}
    return within > 0 and all(_leads_to_dequantize(user, within - 1) for user in users)


def leaves_graph(op: graph.GraphOp) -> bool:
    return any(not isinstance(use.operation, graph.GraphOp) for use in op.result.uses)

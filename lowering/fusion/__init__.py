"""The `form-regions` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import region_dce

from ...dialects import graph, host
from .grouping import group_ops
from .one_row import order_by_depth
from .outlining import outline


@dataclass(frozen=True)
class FormRegions(ModulePass):
    """Fuses ops into dispatch regions: an anchor, or none, with the cheap ops around it."""

    name = "form-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        region_dce(op.body)
        for block in graph.blocks(op):
            if any(
                isinstance(inner, graph.GraphOp) and not isinstance(inner, graph.ConstantOp)
                for inner in block.ops
            ):
                outline(block, group_ops(block))
                if host.is_resident(block.parent_op()):
                    order_by_depth(block)
        region_dce(op.body)

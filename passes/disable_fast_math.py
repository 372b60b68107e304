"""The `disable-fast-math` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import graph


@dataclass(frozen=True)
class DisableFastMath(ModulePass):
    """Marks the module, so that only exact patterns fire and no multiply-add is contracted."""

    name = "disable-fast-math"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        graph.disable_fast_math(op)

"""The `allow-tf32` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import graph


@dataclass(frozen=True)
class AllowTf32(ModulePass):
    """Marks the module, so that float32 dots and convolutions may run on tensor cores."""

    name = "allow-tf32"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        graph.allow_tf32(op)

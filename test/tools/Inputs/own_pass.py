from dataclasses import dataclass

from xdsl.passes import ModulePass

from clave.dialects import graph


@dataclass(frozen=True)
class Rename(ModulePass):
    """Gives every function one name."""

    name = "rename"
    to: str = "renamed"

    def apply(self, ctx, op):
        for function in graph.functions(op):
            function.sym_name = type(function.sym_name)(self.to)

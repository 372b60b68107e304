"""The `inline-custom` pass."""

import json
from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass
from ..support.custom_ops import as_list, registered


class InlineDecomposition(RewritePattern):
    """A custom operator that has a decomposition becomes those ops, which then fuse as any do."""

    essential = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.CustomOp, rewriter: PatternRewriter) -> None:
        operator, b = registered(op.operator.data), graph.GraphBuilder(rewriter)
        if operator.decompose is None:
            return
        with operator.blamed("decomposition"):
            results = as_list(operator.decompose(*map(b.tensor, op.inputs), **json.loads(op.json)))
            if [x.spec for x in results] != [graph.spec_of(x) for x in op.results]:
                raise TypeError("its results are not what the shape function said")
        rewriter.replace(op, [], [x.value for x in results])


@dataclass(frozen=True)
class InlineCustom(PatternPass):
    """Spells out the custom operators that are defined by graph ops."""

    name = "inline-custom"
    patterns = (InlineDecomposition(),)

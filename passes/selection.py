"""Which ops a user wants quantised."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from ..dialects import graph
from ..dialects.definition import defined_ops
from ..dialects.locations import node_names
from ..support.errors import InputError

_OTHER_NAMES = {"convolution": "conv", "matmul": "dot", "gemm": "dot", "pooling": "pool"}


@dataclass(frozen=True)
class Selection:
    kinds: frozenset[str]
    """With none, every kind."""
    kept_nodes: frozenset[str]

    @staticmethod
    def of(kinds: Iterable[str], kept_nodes: Iterable[str]) -> "Selection":
        return Selection(frozenset(map(_op_name, kinds)), frozenset(kept_nodes))

    def includes(self, op: graph.GraphOp) -> bool:
        return (not self.kinds or op.name in self.kinds) and not self.keeps(op)

    def keeps(self, op: graph.GraphOp) -> bool:
        return not self.kept_nodes.isdisjoint(node_names(op))


def _op_name(kind: str) -> str:
    """Letter case, hyphens and underscores make no difference."""
    known = {
        op.name.removeprefix("graph.").replace("_", ""): op.name for op in defined_ops("graph")
    }
    key = kind.strip().lower().removeprefix("graph.").replace("_", "").replace("-", "")
    if (name := known.get(_OTHER_NAMES.get(key, key))) is None:
        close = difflib.get_close_matches(key, known, n=1)
        hint = f"did you mean {known[close[0]]}?" if close else "clave op --list shows them all"
        raise InputError(f"there is no kind of op {kind!r}; {hint}")
    return name

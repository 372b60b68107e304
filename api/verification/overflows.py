"""Finding where a program in a half type first leaves that type's range."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...dialects import graph
from ...dialects.locations import node_names
from ...support.dtypes import Array
from ..program import Program
from .tracing import Trace


@dataclass(frozen=True)
class Overflow:
    nodes: tuple[str, ...]
    """Those to keep in float32."""
    description: str


def first_overflow(program: Program, inputs: Mapping[str, Array]) -> Overflow | None:
    trace = Trace(program, inputs)
    for op in trace.ops:
        if not isinstance(op, graph.GraphOp) or not (dtype := op.spec.dtype).is_half:
            continue
        operands = [trace.value(x).astype(np.float32) for x in op.operands]
        result, largest = trace.value(op.result).astype(np.float32), dtype.limits.largest
        is_mask = any(x.min(initial=0) in (-largest, -np.inf) for x in operands)
        if count := np.count_nonzero(result == np.inf if is_mask else np.isinf(result)):
            # A cast only makes the operand of the layers that follow.
            layers = (
                [use.operation for use in op.result.uses] if isinstance(op, graph.CastOp) else []
            )
            nodes = dict.fromkeys(name for each in (op, *layers) for name in node_names(each))
            return Overflow(tuple(nodes), f"{op.name} gives {count} values beyond {largest:g}")
    return None

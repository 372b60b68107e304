"""Which inputs are valid for a function."""

from collections.abc import Iterator

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ..support.signature import Signature
from ..support.sizes import typical
from . import graph, host
from .graph.caches import caches


def signature_of(function: FuncOp) -> Signature:
    """Refuses a function that cannot run."""
    inputs, outputs = graph.runnable_specs(function)
    limits = {name: n for name, x in graph.named_inputs(function).items() if (n := index_limit(x))}
    optional = graph.input_defaults(function).keys()
    return Signature(inputs, outputs, optional, limits, tuple(caches(function)))


def index_limit(value: SSAValue) -> int | None:
    """The size of the smallest axis that the elements of `value` index, if they index any."""
    return min(map(typical, _indexed_sizes(value)), default=None)


def _indexed_sizes(value: SSAValue) -> Iterator[int]:
    pending, seen = [value], {value}
    while pending:
        for use in pending.pop().uses:
            match op := use.operation:
                case graph.IndexedOp() if use.index >= len(op.operands) - len(op.index_operands):
                    yield op.indexed_sizes[use.index - len(op.operands)]
                    continue
                case host.DispatchOp():
                    same_numbers = op.body.block.args[use.index]
                case graph.ViewOp() | graph.ConcatOp() | graph.CastOp() | graph.IdentityOp():
                    same_numbers = op.result
                case graph.SelectOp() if use.index:
                    same_numbers = op.result
                case _:
                    continue
            if same_numbers not in seen:
                seen.add(same_numbers)
                pending.append(same_numbers)

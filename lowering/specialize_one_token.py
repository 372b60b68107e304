"""The `specialize-one-token` pass."""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..dialects import graph, host
from ..dialects.binding import bound_op
from ..dialects.host import target_device
from ..passes.driver import apply_patterns
from ..passes.eliminate_identity import DropEmptyPieces
from ..support.sizes import Symbol, bound, minimum, symbols_of
from .decompose import ResolveEmpty
from .fusion.groups import HostOp
from .schedules.base import one_if_at_most
from .schedules.gpu.matvec import is_matvec

FEWEST_RESIDENT_DOTS = 2


@dataclass(frozen=True)
class SpecializeOneToken(ModulePass):
    """On a GPU, a model with caches gets a second function, which runs when it has one new token.

    Kernels that are fast for a prompt are slow for one row, and are best fused differently. On a
    device with `resident`, a function whose dots all have one row is marked to run in one launch.
    """

    name = "specialize-one-token"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = target_device(op)
        if device.kind != "gpu" or any(
            isinstance(x, host.DispatchOp | host.LaunchOp) for x in op.walk()
        ):
            return
        first, *others = graph.functions(op) or [None]
        if first and not others and (symbols := _token_symbols(first)):
            _add_variant(op, first, symbols)
        if "resident" in device.features:
            for function in filter(_has_one_row, graph.functions(op)):
                host.set_resident(function)


def _token_symbols(function: FuncOp) -> tuple[Symbol, ...]:
    """Those that are all 1 when the caches get one row, for one sequence."""
    ops = list(function.body.ops)
    appends = [op for op in ops if isinstance(op, graph.AppendOp)]
    if not appends or not graph.presents(function) or any(isinstance(op, HostOp) for op in ops):
        return ()
    shape = graph.shape_of(appends[0].new)
    symbols = symbols_of(shape)
    ones = {symbol.name: 1 for symbol in symbols}
    can_be_one = all(symbol.low <= 1 for symbol in symbols)
    return symbols if can_be_one and bound(shape[appends[0].axis], ones) == 1 else ()


def _add_variant(module: ModuleOp, function: FuncOp, symbols: tuple[Symbol, ...]) -> None:
    variant = bound_op(function, {symbol.name: 1 for symbol in symbols})
    function.sym_name, variant.sym_name = StringAttr("main"), StringAttr("one_token")
    module.body.block.insert_op_after(variant, function)
    are_ones = math.prod(minimum(x.size, 1) * one_if_at_most(x.size, 1) for x in symbols)
    host.set_only_if(variant, are_ones)
    host.set_only_if(function, 1 - are_ones)
    # A size such as `tokens - 1` is now 0, and no schedule takes an empty tensor.
    apply_patterns(module, [DropEmptyPieces(), ResolveEmpty()])


def _has_one_row(function: FuncOp) -> bool:
    """Batched dots do not count, since a decomposed attention has them."""
    ops = list(function.walk())
    dots = [op for op in ops if isinstance(op, graph.DotOp) and not op.batch_shape]
    has_images = any(isinstance(op, graph.WindowOp) for op in ops)
    return len(dots) >= FEWEST_RESIDENT_DOTS and all(map(is_matvec, dots)) and not has_images

"""The `use-line-buffers` pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...dialects import graph, host
from ...dialects.host import target_device
from ...dialects.locations import fused_location
from ...passes.matching import sole_user
from ...support import plugins
from ...support.sizes import typical
from ..choose_schedules import proposal
from ..region import Region, regions
from ..schedules.cpu.line_buffered import LineBuffered
from ..schedules.cpu.line_layers import (
    band_rows,
    is_dense,
    is_pointwise,
    is_window,
    lines_fit,
    strip_pixels,
)
from ..schedules.cpu.register_tile import CACHED_BYTES

MOST_WEIGHT_BYTES = 128 * 1024
"""Of one convolution, which reads them all for each row."""
MOST_REPEATED = 0.25
"""Of a band's rows, the share that the next band computes too."""


@dataclass(frozen=True)
class UseLineBuffers(ModulePass):
    """On a CPU, fuses a depthwise convolution or a pool with the convolutions around it.

    It does so where the tensor before the window would leave the cache. The merged region gets
    the `line_buffered` schedule, which is the only one that takes several layers.
    """

    name = "use-line-buffers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (device := target_device(op)).kind != "cpu":
            return
        for dispatch in [region.dispatch for region in regions(op) if is_window(region.anchor)]:
            window, before = Region(dispatch), _producer(Region(dispatch))
            if before is None or not _gains(window) or not all(map(_is_free, (before, window))):
                continue
            merged = _merge([before, window, *filter(None, [_consumer(window)])])
            schedule = cast(LineBuffered, LineBuffered.propose(Region(merged), device))
            merged.schedule = schedule.as_attribute()


def _gains(region: Region) -> bool:
    op = cast(graph.WindowOp, region.anchor)
    image, taps, stride = graph.spec_of(op.input), op.window_shape[0], op.strides[0]
    rows = band_rows(op, target_device(op)) * stride
    fits = op.channels % 4 == 0 and lines_fit(op, strip_pixels(op) or op.spec.shape[2])
    return fits and typical(image.nbytes) > CACHED_BYTES and taps - stride <= MOST_REPEATED * rows


def _producer(window: Region) -> Region | None:
    source = _input_of(window)
    if source is None or not isinstance(source.owner, host.DispatchOp):
        return None
    before = Region(source.owner)
    return before if is_dense(before.anchor) and _next(before) is window.dispatch else None


def _consumer(window: Region) -> Region | None:
    if (user := _next(window)) is None or not isinstance(window.anchor, graph.ConvOp):
        return None
    after = Region(user)
    fits = is_pointwise(after.anchor) and _input_of(after) is window.dispatch.results[0]
    return after if fits and _is_free(after) else None


def _input_of(region: Region) -> SSAValue | None:
    """The tensor that its anchor reads as it is, and nothing else in it does."""
    argument, body = cast(graph.WindowOp, region.anchor).input, region.dispatch.body.block
    is_direct = argument.owner is body and argument.has_one_use()
    return region.dispatch.inputs[body.args.index(argument)] if is_direct else None


def _next(region: Region) -> host.DispatchOp | None:
    """The one reader of a region whose elements stay where its anchor puts them."""
    keeps_places = all(isinstance(op, graph.ElementwiseOp) for op in region.epilogue)
    results = region.dispatch.results
    user = sole_user(results[0]) if keeps_places and len(results) == 1 else None
    return user if isinstance(user, host.DispatchOp) else None


def _is_free(region: Region) -> bool:
    """Nobody has chosen its schedule or wants to, and it has no weights but small constant ones."""
    if region.dispatch.schedule is not None or region.indexed_ops:
        return False
    if isinstance(op := region.anchor, graph.ConvOp):
        is_small = typical(graph.spec_of(op.weights).nbytes) <= MOST_WEIGHT_BYTES
        if not (is_small and region.has_constant_weights):
            return False
    return plugins.is_ours(type(proposal(region, target_device(region.dispatch))))


def _merge(parts: Sequence[Region]) -> host.DispatchOp:
    """One region in place of the last of them."""
    dispatches = [part.dispatch for part in parts]
    read = dict.fromkeys(x for op in dispatches for x in op.inputs)
    inputs = [x for x in read if x.owner not in dispatches]
    body = Block(arg_types=[value.type for value in inputs])
    inside: dict[SSAValue, SSAValue] = dict(zip(inputs, body.args))
    for part, dispatch in zip(parts, dispatches):
        inside.update(zip(dispatch.body.block.args, (inside[x] for x in dispatch.inputs)))
        body.add_ops(op.clone(inside) for op in part.ops)
        inside.update(zip(dispatch.results, (inside[x] for x in dispatch.yielded)))
    body.add_op(host.YieldOp([inside[x] for x in dispatches[-1].results]))
    merged = host.DispatchOp(inputs, body)
    merged.location = fused_location(dispatches)
    Rewriter.replace_op(dispatches[-1], merged)
    for dispatch in reversed(dispatches[:-1]):
        Rewriter.erase_op(dispatch)
    return merged

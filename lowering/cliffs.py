"""Why a kernel is likely to be slow, where the compiler can tell."""

from collections.abc import Callable, Iterable, Iterator

from ..dialects import graph, host
from ..dialects.host import target_device
from ..support.dtypes import DType
from ..support.sizes import is_open
from .codegen.region_kernel import RegionKernel
from .region import Region

_BETWEEN_SCORES = (
    graph.ViewOp
    | graph.ConstantOp
    | graph.CastOp
    | graph.AddOp
    | graph.MulOp
    | graph.SelectOp
    | graph.CompareOp
    | graph.SoftmaxOp
    | graph.DotOp
)
"""The ops of an ordinary attention that is spelled out."""
_MOST_HOPS = 3


def cliff_of(k: RegionKernel) -> str:
    """A clause for a profile, or nothing."""
    region, device = k.region, target_device(k.region.dispatch)
    schedule = region.dispatch.schedule.data.kind if region.dispatch.schedule else ""
    if reason := unfused_attention(region):
        return f"attention was not fused: {reason}"
    if schedule == "naive" and region.anchor:
        return f"only the naive schedule covers this {region.anchor.name}"
    if schedule == "local_tile" and "mma" in device.features:
        return "float32 does not use the tensor cores, as it would with --fp16 or --tf32"
    if k.is_strided and schedule in ("vectorized", "rows"):
        return "its data is not contiguous, and moves an element at a time"
    return ""


def unfused_attention(region: Region) -> str:
    """If it is part of a product, a softmax and a product that stayed apart: the reason."""
    nearby = [region, *_reached(region, _producers), *_reached(region, _consumers)]
    for softmax in (x for x in nearby if isinstance(x.anchor, graph.SoftmaxOp)):
        before, after = list(_reached(softmax, _producers)), list(_reached(softmax, _consumers))
        scores, values = (next(filter(_multiplies_activations, x), None) for x in (before, after))
        parts = [softmax, *before, *after]
        if scores and values and any(x.dispatch is region.dispatch for x in parts):
            return _reason(scores, [scores, softmax, *(x for x in parts if not x.anchor)], values)
    return ""


def _reason(scores: Region, between: list[Region], values: Region) -> str:
    first, second = scores.anchor, values.anchor
    assert isinstance(first, graph.DotOp) and isinstance(second, graph.DotOp)
    if first.spec.dtype is DType.FLOAT64:
        return "it is in float64"
    if is_open([first.lhs_shape[-1], second.spec.shape[-1]]):
        return "the depth of a head is an open size"
    if any(sum(len([*x.uses]) for x in each.dispatch.results) > 1 for each in between):
        return "its scores or weights have another use"
    ops = (op for each in between for op in (each.epilogue if each is scores else each.ops))
    if others := dict.fromkeys(op.name for op in ops if not isinstance(op, _BETWEEN_SCORES)):
        return f"its scores or weights go through {', '.join(others)}"
    return "no fused kernel fits its sizes, or its masks are of an unknown form"


def _multiplies_activations(region: Region) -> bool:
    return isinstance(region.anchor, graph.DotOp) and not region.has_constant_weights


def _producers(dispatch: host.DispatchOp) -> Iterator[object]:
    return (value.owner for value in dispatch.inputs)


def _consumers(dispatch: host.DispatchOp) -> Iterator[object]:
    return (use.operation for result in dispatch.results for use in result.uses)


def _reached(
    region: Region,
    neighbours: Callable[[host.DispatchOp], Iterable[object]],
    hops: int = _MOST_HOPS,
) -> Iterator[Region]:
    """Through regions without an anchor, up to the first that have one."""
    for op in neighbours(region.dispatch) if hops else ():
        if isinstance(op, host.DispatchOp):
            yield (found := Region(op))
            yield from () if found.anchor else _reached(found, neighbours, hops - 1)

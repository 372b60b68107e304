"""The `merge-layers` pass."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.graph.arrays import along_axis
from ..dialects.graph.deferred import array_of, derived
from ..support.dtypes import Array, Shape
from ..support.sizes import is_open, typical
from .driver import PatternPass
from .matching import replace, sole_producer, sole_user, with_constant
from .simplify_algebra.layers import Layer, WeightsForm, is_in_range, mark_as_from, weighted_layer


class MergeChainedLayers(RewritePattern):
    """layer(layer(x, a), b) -> layer(x, a · b), if that takes no more products."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp | graph.ConvOp, rewriter: PatternRewriter) -> None:
        if (second := weighted_layer(op)) is None or (chain := _chain_into(second)) is None:
            return
        apart = sum(typical(layer.op.spec.size) * layer.depth for layer in chain.layers)
        channels = graph.shape_of(chain.source)[chain.layers[0].input_axis]
        together = typical(op.spec.size) * channels * math.prod(chain.widest.window_shape)
        if together <= apart and (merged := _merged(rewriter, chain.widest, [chain])):
            replace(rewriter, op, merged)


class MergeParallelLayers(RewritePattern):
    """layer(x, w) + layer(layer(x, a), b) + ... -> layer(x, w + a · b + ...).

    That merges a LoRA adapter into its layer, and RepVGG's smaller windows into the largest. A
    plain `+ x` costs a kernel next to nothing, so it joins only where layers merge anyway.
    """

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp, rewriter: PatternRewriter) -> None:
        if op.result.has_one_use() and isinstance(sole_user(op.result), graph.AddOp):
            return  # the whole sum is yet to come
        terms = _terms(op)
        for host in filter(None, (_private_layer(_unscaled(term)[0]) for term in terms)):
            branches = {n: found for n, x in enumerate(terms) if (found := _branch(x, host))}
            if sum(bool(branch.layers) for branch in branches.values()) < 2:
                continue
            if _has_larger_host(terms, host):
                continue
            if merged := _merged(rewriter, host, list(branches.values())):
                others = [x for n, x in enumerate(terms) if n not in branches]
                others.sort(key=graph.is_constant, reverse=True)  # biases stay beside the layer
                replace(rewriter, op, reduce(graph.Tensor.__add__, others, merged))
                return


@dataclass(frozen=True)
class _Branch:
    """`source` through no, one or two layers, times a factor for each channel."""

    source: SSAValue
    layers: tuple[Layer, ...]
    scale: Array | float = 1.0

    @property
    def widest(self) -> Layer:
        """The layer whose window, strides and padding the whole branch has."""
        return self.layers[0] if self.layers[-1].is_pointwise else self.layers[-1]


def _private_layer(value: SSAValue) -> Layer | None:
    layer = weighted_layer(value.owner) if value.has_one_use() else None
    return None if layer is None or isinstance(layer.op, graph.ConvTransposeOp) else layer


def _chain_into(second: Layer) -> _Branch | None:
    first = _private_layer(second.input)
    if first is None or type(first.op) is not type(second.op):
        return None
    is_dense = first.groups == second.groups == 1 and first.output_axis == second.input_axis
    composes = is_dense and (first.is_pointwise or second.is_pointwise)
    return _Branch(first.input, (first, second)) if composes else None


def _terms(total: graph.AddOp) -> list[SSAValue]:
    terms, pending = list[SSAValue](), [total.rhs, total.lhs]
    while pending:
        if isinstance(op := (value := pending.pop()).owner, graph.AddOp) and value.has_one_use():
            pending += op.rhs, op.lhs
        else:
            terms.append(value)
    return terms


def _unscaled(term: SSAValue) -> tuple[SSAValue, Array | None]:
    return with_constant(sole_producer(term, graph.MulOp)) or (term, None)


def _branch(term: SSAValue, host: Layer) -> _Branch | None:
    """The term as a function of the host's input, if the host's weights can hold it."""
    value, factor = _unscaled(term)
    scale = 1.0 if factor is None else along_axis(factor, host.output_axis)
    if scale is None:
        return None
    if value is host.input:
        layers = ()
    elif (last := _private_layer(value)) is None:
        return None
    elif last.input is host.input:
        layers = (last,)
    elif (chain := _chain_into(last)) and chain.source is host.input:
        layers = chain.layers
    else:
        return None
    branch = _Branch(host.input, layers, scale)
    return branch if _taps_in(host, branch) is not None else None


def _has_larger_host(terms: Sequence[SSAValue], host: Layer) -> bool:
    """Merging into that one takes in more branches at once."""
    layers = filter(None, (_private_layer(_unscaled(term)[0]) for term in terms))
    own = _Branch(host.input, (host,))
    return any(
        other.input is host.input and other.depth > host.depth and _taps_in(other, own) is not None
        for other in layers
    )


def _taps_in(host: Layer, branch: _Branch) -> list[int] | None:
    """For each tap of the branch's window, the one of the host's that meets the same pixels."""
    if (offsets := _offsets(host)) is None:
        return None
    if branch.layers:
        guest = branch.widest
        own, fits = _offsets(guest), _geometry(guest) == _geometry(host)
    else:
        own = [(0,) * len(host.window_shape)]
        fits = host.input_axis == host.output_axis and set(_strides(host)) <= {1}
    is_inside = fits and own is not None and set(own) <= set(offsets)
    return [offsets.index(offset) for offset in own or ()] if is_inside else None


def _strides(layer: Layer) -> Shape:
    return layer.op.strides if isinstance(layer.op, graph.WindowOp) else ()


def _geometry(layer: Layer) -> object:
    return type(layer.op), layer.input_axis, layer.groups, _strides(layer)


def _offsets(layer: Layer) -> list[Shape] | None:
    """Of each tap, from the pixel at which the window stands."""
    if not isinstance(op := layer.op, graph.WindowOp):
        return [()]
    if is_open(lows := [low for low, _ in op.padding]):
        return None
    axes = zip(op.window_shape, op.dilations, lows)
    return list(itertools.product(*([n * gap - low for n in range(k)] for k, gap, low in axes)))


def _merged(
    rewriter: PatternRewriter, host: Layer, branches: Sequence[_Branch]
) -> graph.Tensor | None:
    """One layer like `host` for the sum of the branches, unless its weights leave their type."""
    layers = [layer for branch in branches for layer in branch.layers]
    whole = range(math.prod(host.window_shape))
    parts = [
        _Part([x.form for x in each.layers], each.scale, _taps_in(host, each) or list(whole))
        for each in sorted(branches, key=lambda branch: not branch.layers)
    ]
    compute, sources = partial(_summed, host.form, parts), [layer.weights for layer in layers]
    if not is_in_range(weights := compute(*map(array_of, sources))):
        return None
    b, source = graph.GraphBuilder(rewriter), branches[0].source
    merged = host.rebuilt(b, source, derived(compute, *sources, known=weights))
    mark_as_from(merged, [layer.op for layer in layers])
    return merged


@dataclass(frozen=True)
class _Part:
    """What a branch adds to the weights. It refers to no IR, since deferred weights keep it."""

    forms: Sequence[WeightsForm]
    scale: Array | float
    taps: list[int]


def _summed(host: WeightsForm, parts: Sequence[_Part], *weights: Array) -> Array:
    """The first part has a layer, and so gives the numbers of channels."""
    remaining = iter(weights)
    total: Array = np.zeros((0, 0))
    with np.errstate(all="ignore"):
        for part in parts:
            factors = [form.matrices(next(remaining)) for form in part.forms]
            own = reduce(_composed, factors or [np.eye(total.shape[1])[None, :, :, None]])
            if not total.size:
                total = np.zeros((*own.shape[:3], math.prod(host.window_shape)), own.dtype)
            scale = np.asarray(part.scale, total.dtype)
            total[..., part.taps] += own * scale.reshape(host.groups if scale.ndim else 1, -1, 1, 1)
    return host.weights(total)


def _composed(first: Array, second: Array) -> Array:
    """Of two layers' matrices, of which one has a single tap."""
    return np.moveaxis(np.moveaxis(second, 3, 0) @ np.moveaxis(first, 3, 0), 0, 3)


@dataclass(frozen=True)
class MergeLayers(PatternPass):
    """Merges LoRA adapters, parallel branches and chained linear layers, where that is cheaper."""

    name = "merge-layers"
    patterns = (MergeChainedLayers(), MergeParallelLayers())

"""Several small ops that are cheaper as one large one."""

from itertools import accumulate

import numpy as np
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import graph
from ...dialects.graph.arrays import along_axis, compact
from ...dialects.graph.deferred import derived
from ...dialects.graph.splits import split_of
from ...support.sizes import is_open, typical
from ..matching import is_used_once, producer, replace, sole_producer, sole_user, with_constant
from .layers import Layer, mark_as_from, weighted_layer

_Pointwise = graph.ElementwiseOp | graph.GeluOp | graph.ReshapeOp


class MergeSiblingLayers(RewritePattern):
    """layer(x, a), layer(x, b) -> slices of layer(x, concat(a, b)), which reads x once.

    Convolutions merge only if the same ops follow them, which can then still run in their kernel.
    Likewise, an MLP's first dot stays apart from the projections of a parallel attention.
    """

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp | graph.ConvOp, rewriter: PatternRewriter) -> None:
        first = weighted_layer(op)
        if first is None or first.groups != 1 or _is_summed_with_its_like(first):
            return
        others = [weighted_layer(use.operation) for use in first.input.uses if use.index == 0]
        layers = [first] + [
            layer
            for layer in reversed(others)
            if layer and layer.op is not op and _alike(first, layer)
            if not _is_summed_with_its_like(layer)
            if _is_activated(layer.op) == _is_activated(op)
            if isinstance(op, graph.DotOp) or _followers(layer.op) == _followers(op)
        ]
        if len(layers) == 1:
            return
        b = _builder_after(first.input, rewriter)
        outputs = 0 if first.outputs_first else 1
        weights = derived(lambda *xs: np.concatenate(xs, outputs), *(x.weights for x in layers))
        merged, axis = first.rebuilt(b, first.input, weights), first.output_axis
        mark_as_from(merged, [layer.op for layer in layers])
        sizes = [layer.op.spec.shape[axis] for layer in layers]
        pieces = [merged.narrow(axis, at, n) for at, n in zip(accumulate(sizes, initial=0), sizes)]
        for layer, piece in zip(layers, pieces):
            replace(rewriter, layer.op, piece)


class MergeOpsOnPieces(RewritePattern):
    """op(x[a:b]), op(x[b:c]) -> slices of op(x), if the slices share out all of x."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ElementwiseOp, rewriter: PatternRewriter) -> None:
        variables = [x for x in op.operands if not graph.is_constant(x)]
        cut = variables[0].owner if len(set(variables)) == 1 else None
        if not isinstance(cut, graph.SliceOp) or (split := split_of(cut.input)) is None:
            return
        axis, pieces = split
        users = [sole_user(piece.result) for piece in pieces]
        twins = [user for user in users if isinstance(user, type(op))]
        if len(twins) < len(pieces) or any(_pattern(twin) != _pattern(op) for twin in twins):
            return
        b, shape = _builder_after(cut.input, rewriter), graph.shape_of(cut.input)
        operands = [
            _joined(b, [twin.operands[position] for twin in twins], axis).broadcast_to(shape).value
            if graph.is_constant(x)
            else cut.input
            for position, x in enumerate(op.operands)
        ]
        whole = b.insert(op.with_operands(operands))
        mark_as_from(whole, twins)
        for twin, piece in [(twin, whole.slice(piece.spans)) for twin, piece in zip(twins, pieces)]:
            replace(rewriter, twin, piece)


class AddBiasToPieces(RewritePattern):
    """x[a:b] + c, x[b:c] -> slices of x + concat(c, -0), as where only the keys have no bias."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp, rewriter: PatternRewriter) -> None:
        cut = (biased := with_constant(op)) and sole_producer(biased[0], graph.SliceOp)
        if not cut or (split := split_of(cut.input)) is None:
            return
        earlier = with_constant(producer(cut.input, graph.AddOp))
        if not weighted_layer((earlier[0] if earlier else cut.input).owner):
            return
        axis, pieces = split
        if is_open([piece.shape[axis] for piece in pieces]):
            return
        b, biases = _builder_after(cut.input, rewriter), list[np.ndarray]()
        ends: list[graph.GraphOp] = []
        for piece in pieces:
            user = sole_user(piece.result)
            found = with_constant(user) if isinstance(user, graph.AddOp) else None
            bias = along_axis(found[1], axis) if found else np.array(-0.0)
            if bias is None:
                return
            ends.append(user if found and isinstance(user, graph.AddOp) else piece)
            biases.append(np.broadcast_to(bias.astype(op.spec.dtype.numpy), piece.shape[axis]))
        joined = np.concatenate(biases).reshape(-1, *[1] * (op.spec.rank - axis - 1))
        whole = b.tensor(cut.input) + b.constant(joined)
        for end, piece in [(end, whole.slice(piece.spans)) for end, piece in zip(ends, pieces)]:
            replace(rewriter, end, piece)


class MergeSumOfLayers(RewritePattern):
    """conv(x, a) + conv(y, b) -> conv(concat(x, y), concat(a, b)), for 1×1 convolutions.

    It pays when the concat is no larger than the result that it saves. With one input, any two
    layers that are alike just add their weights.
    """

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp, rewriter: PatternRewriter) -> None:
        left, right = (weighted_layer(x.owner) if is_used_once(x) else None for x in op.operands)
        if not left or not right or not _can_sum(left, right):
            return
        b = graph.GraphBuilder(rewriter)
        if left.input is right.input:
            x, matrices = left.input, left.matrices + right.matrices
        else:
            x = b.concat([b.tensor(left.input), b.tensor(right.input)], left.input_axis).value
            matrices = np.concatenate([left.matrices, right.matrices], 2)
        merged = left.rebuilt(b, x, left.form.weights(matrices))
        mark_as_from(merged, [left.op, right.op])
        replace(rewriter, op, merged)


def _alike(a: Layer, b: Layer) -> bool:
    same_window = a.window_shape == b.window_shape
    return type(a.op) is type(b.op) and a.op.properties == b.op.properties and same_window


def _can_sum(left: Layer, right: Layer) -> bool:
    if not _alike(left, right) or left.input is right.input:
        return _alike(left, right)
    conv, specs = left.op, [graph.spec_of(layer.input) for layer in (left, right)]
    images = {graph.without_axes(spec.shape, [left.input_axis]) for spec in specs}
    return (
        isinstance(conv, graph.ConvOp)
        and {*conv.window_shape, conv.groups, len(images)} == {1}
        and typical(sum(spec.size for spec in specs)) <= 2 * typical(conv.spec.size)
    )


def _is_summed_with_its_like(layer: Layer) -> bool:
    user = sole_user(layer.op.result)
    terms = (
        [weighted_layer(x.owner) for x in user.operands] if isinstance(user, graph.AddOp) else []
    )
    return bool(terms) and all(
        term and term.input is layer.input and _alike(term, layer) for term in terms
    )


def _followers(op: graph.GraphOp) -> list[object]:
    """The elementwise ops that take this op's result in turn."""
    chain: list[object] = []
    while isinstance(user := sole_user(op.result), graph.ElementwiseOp | graph.BatchNormOp):
        chain.append(_pattern(op := user))
    return chain


def _is_activated(op: graph.GraphOp) -> bool:
    """Whether a GELU or a ReLU follows it that is not one half of a gate."""
    found = False
    while isinstance(user := sole_user(op.result), _Pointwise):
        if not all(x is op.result or graph.is_constant(x) for x in user.operands):
            return False
        found, op = found or isinstance(user, graph.GeluOp | graph.ReluOp), user
    return found


def _pattern(op: graph.GraphOp) -> object:
    """What an op does, apart from the values of its constants."""
    variables = list(dict.fromkeys(x for x in op.operands if not graph.is_constant(x)))
    roles = [variables.index(x) if x in variables else None for x in op.operands]
    return op.name, op.properties, roles


def _joined(b: graph.GraphBuilder, constants: list[SSAValue], axis: int) -> graph.Tensor:
    """The concat of constants, still broadcast along the axes where all of them are."""
    arrays = [np.asarray(graph.constant_of(constant)) for constant in constants]
    stored = [
        max(compact(array).shape[other] for array in arrays) for other in range(arrays[0].ndim)
    ]
    kept = tuple(slice(None if other == axis else size) for other, size in enumerate(stored))
    joined = np.concatenate([array[kept] for array in arrays], axis)
    shape = (*arrays[0].shape[:axis], joined.shape[axis], *arrays[0].shape[axis + 1 :])
    return b.constant(np.broadcast_to(joined, shape))


def _builder_after(value: SSAValue, rewriter: PatternRewriter) -> graph.GraphBuilder:
    """Inserts where every user of `value` can see it."""
    owner = value.owner
    is_op = isinstance(owner, Operation)
    rewriter.insertion_point = InsertPoint.after(owner) if is_op else InsertPoint.at_start(owner)
    return graph.GraphBuilder(rewriter)

"""Gives each anchor the elementwise ops and the views that follow it."""

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph
from ...dialects.locations import describe
from ...passes.matching import is_used_once, sole_user
from ...support.errors import IRError
from ...support.sizes import Symbol, is_at_most, symbols_of
from ..pair_gates import is_tiled_layer
from ..region import Anchor, is_epilogue_op
from .groups import Group, HostOp, is_free, leaves_graph
from .one_row import waits_for_sibling

LONGEST_EPILOGUE = 28


def form_epilogues(block: Block, folded: set[Operation]) -> tuple[list[Group], dict[SSAValue, int]]:
    """Also gives each value's stage: the number of the last anchor that it depends on."""
    groups: list[Group] = []
    stages: dict[SSAValue, int] = dict.fromkeys(block.args, -1)
    views: dict[SSAValue, tuple[object, ...]] = {}  # on the way from the anchor
    bound_at: dict[Symbol, int] = {}
    for op in block.ops:
        stage = max((stages[operand] for operand in op.operands), default=-1)
        if bound_at:  # an op also depends on the graph.bind of each size that it has
            stage = max([stage, *(bound_at.get(x, -1) for x in _symbols(op))])
        if op in folded:
            pass
        elif isinstance(op, Anchor):
            stage = len(groups)
            groups.append(Group((stage, 0), [op]))
            if not isinstance(op, graph.AppendOp):  # an epilogue would need the old rows again
                views[op.result] = ()
        elif isinstance(op, HostOp):
            stage = len(groups)
            groups.append(Group((stage, 0), [], control=op))
            if isinstance(op, graph.BindOp):
                bound_at = dict.fromkeys(_symbols(op), stage) | bound_at
        elif isinstance(op, graph.CompositeOp):
            raise IRError(f"{describe(op)} has no schedule: run decompose first")
        elif is_epilogue_op(op) and stage >= 0:
            # All that it needs from this stage must be the anchor's one element in hand.
            routes = {views.get(operand) for operand in op.operands if stages[operand] == stage}
            route = routes.pop() if routes else None
            anchors = (
                x for n in map(stages.__getitem__, op.operands) if n >= 0 for x in groups[n].own[:1]
            )
            fits = len(groups[stage].own) <= LONGEST_EPILOGUE and not waits_for_sibling(anchors)
            if isinstance(op, graph.DeinterleaveOp):
                fits &= route == () and _is_tiled(groups[stage])
            elif isinstance(op, graph.SliceOp):
                fits &= _is_tiled(groups[stage]) and _trims_edges(op)
            if route is not None and not routes and fits:
                views[op.result] = _extended(route, op)
                groups[stage].own.append(op)
        stages.update(dict.fromkeys(op.results, stage))
    for group in groups:
        _drop_second_results(group)
        _drop_trailing_views(group)
    return groups, stages


def _extended(route: tuple[object, ...], op: graph.GraphOp) -> tuple[object, ...]:
    """Both members of a pair are in hand together, so they count as one route."""
    if isinstance(op, graph.DeinterleaveOp):
        return (*route, graph.DeinterleaveOp)
    return (*route, op) if isinstance(op, graph.ViewOp) else route


def _is_tiled(group: Group) -> bool:
    return bool(group.own) and is_tiled_layer(group.own[0])


def _trims_edges(op: graph.SliceOp) -> bool:
    """Whether it keeps whole rows, and nearly all of a tensor that nothing else reads."""
    whole = graph.spec_of(op.input)
    keeps_most = is_at_most(4 * whole.size, 5 * op.spec.size)
    return is_used_once(op.input) and op.shape[-1] == whole.shape[-1] and keeps_most


def _symbols(op: Operation) -> tuple[Symbol, ...]:
    return symbols_of(graph.open_sizes_of(op))


def _drop_second_results(group: Group) -> None:
    """Leaves the last cheap ops to their one reader, if what they start from is stored too.

    Such is `x * cos` in a rotary embedding, which would otherwise be written beside `x`.
    """
    tail = group.own[1:][-1:]
    while tail and isinstance(tail[-1], graph.MulOp | graph.CastOp):
        if not is_used_once(tail[-1].result) or leaves_graph(tail[-1]):
            return
        sources = {x.owner for x in tail[-1].operands}.intersection(group.own)
        if len(sources) != 1:
            return
        source = next(op for op in group.own if op in sources)
        if any(use.operation not in group.own for use in source.result.uses):
            if isinstance(sole_user(tail[0].result), graph.ElementwiseOp):
                group.own = [op for op in group.own if op not in tail]
            return
        tail.append(source)


def _drop_trailing_views(group: Group) -> None:
    """Readers apply a view for nothing, and the anchor's stores stay in order.

    Attention joins its heads itself, so that the next dot finds whole rows.
    """
    views = [op for op in group.own if isinstance(op, graph.TransposeOp)]
    keeps_rows = all(op.permutation[-1] == op.spec.rank - 1 for op in views)
    if views and keeps_rows and isinstance(group.own[0], graph.AttentionOp):
        return
    for op in reversed(group.own[1:]):
        users = [use.operation for use in op.result.uses]
        if is_free(op) and not leaves_graph(op) and set(group.own).isdisjoint(users):
            group.own.remove(op)

"""Decides which ops run together.

First, each anchor takes the elementwise ops that follow it, as its epilogue. Then every other op is
either computed on demand by the groups that read it, or is the root of a group of its own.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph
from ...dialects.host import target_device
from ...dialects.locations import describe
from ...passes.matching import is_used_once, sole_user
from ...support.dtypes import DType
from ...support.errors import IRError
from ...support.sizes import Symbol, is_at_most, symbols_of
from ..pair_gates import is_tiled_layer
from ..region import Anchor, Norm, is_epilogue_op
from ..schedules.cpu.packed_dot import takes_bytes
from .masks import is_recomputed
from .one_row import folded_norms, is_read_once, waits_for_sibling

MOST_BUFFERS = 64
"""Leaves room below the 128 arguments that every device allows."""
LONGEST_EPILOGUE = 28
DEEPEST_PROLOGUE = 32

HostOp = graph.ControlOp | graph.CustomOp | graph.BindOp
"""The ops that the host runs, which stand by themselves between the regions."""
_Rereading = (
    graph.DotOp
    | graph.WindowOp
    | graph.WinogradConvOp
    | graph.SortOp
    | graph.SuppressOp
    | graph.AttentionOp
    | graph.GroupNormOp
)


@dataclass(eq=False)
class Group:
    order: tuple[int, int]
    """Groups run in this order, in which each follows all that it reads."""
    own: list[graph.GraphOp]
    """The anchor and its epilogue, or one root. Nothing else computes these."""
    rematerialized: list[graph.GraphOp] = field(default_factory=list[graph.GraphOp])
    """Ops that it computes on demand, as other groups may too."""
    buffers: int = 0
    control: HostOp | None = None


@dataclass(frozen=True)
class _Access:
    """One way in which a group reads a value."""

    group: Group
    through: tuple[Operation, ...] = ()
    """The ops on the way that move elements."""
    repeats: bool = False
    """Whether elements are read more than once."""
    skips: bool = False
    """Whether fewer elements are read than there are."""
    as_mask: bool = False
    """Whether it is read as attention's mask, or by a reduction, as when one is summarised."""


def group_ops(block: Block) -> list[Group]:
    ops = [op for op in block.ops if isinstance(op, graph.GraphOp)]
    folded = folded_norms(ops)
    anchored, stages = _form_epilogues(block, folded)
    owners = {op: group for group in anchored for op in group.own}
    groups = list(anchored)
    accesses: defaultdict[SSAValue, dict[_Access, int]] = defaultdict(dict)

    def pass_on(op: graph.GraphOp, access: _Access, depth: int) -> None:
        access.group.buffers += max(len(op.operands) - 1, 0)
        for position, operand in enumerate(op.operands):
            onward = _onward(access, op, position)
            accesses[operand][onward] = max(depth + 1, accesses[operand].get(onward, 0))

    for position, op in reversed(list(enumerate(ops))):
        if op in owners:
            pass_on(op, _Access(owners[op]), 0)
            continue
        if isinstance(op, graph.ConstantOp) and not op.is_splat:
            continue
        readers = accesses.pop(op.result, {})
        rematerialized = op in folded or _can_rematerialize(op, readers)
        if rematerialized:
            for group in dict.fromkeys(access.group for access in readers):
                group.rematerialized.append(op)
            for access, depth in readers.items():
                pass_on(op, access, depth)
        if (not rematerialized or _leaves_graph(op)) and not isinstance(op, graph.ConstantOp):
            groups.append(Group((stages[op.result], 1 + position), [op]))
            pass_on(op, _Access(groups[-1]), 0)
    return sorted(groups, key=lambda group: group.order)


def _form_epilogues(
    block: Block, folded: set[Operation]
) -> tuple[list[Group], dict[SSAValue, int]]:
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
        if not is_used_once(tail[-1].result) or _leaves_graph(tail[-1]):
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
        if _is_free(op) and not _leaves_graph(op) and set(group.own).isdisjoint(users):
            group.own.remove(op)


def _can_rematerialize(op: graph.GraphOp, readers: dict[_Access, int]) -> bool:
    """Views are free. Work moves into a reader only if it is then still done just once."""
    if not op.operands:
        return True
    if max(readers.values(), default=0) > DEEPEST_PROLOGUE:
        return False
    if _is_free(op) or _is_read_in_place(op, readers):
        return True
    if readers and all(access.as_mask for access in readers) and is_recomputed(op.result):
        return True
    if len(readers) != 1 or _leaves_graph(op):
        return False
    (access,) = readers
    if access.as_mask and isinstance(op, graph.IdentityOp):
        return False  # `align-operands` put it there, to have the mask stored in another order
    if access.skips and isinstance(op, graph.GatherOp) and not graph.is_constant(op.indices[0]):
        return False  # each of its indices has to be checked
    is_affordable = not access.repeats or _costs_less_than_a_launch(op, access)
    return is_affordable and access.group.buffers + len(op.operands) <= MOST_BUFFERS


def _costs_less_than_a_launch(op: graph.GraphOp, access: _Access) -> bool:
    """Such as the `1 + scale` of an adaptive norm, which a GPU then adds for every row."""
    is_shift = isinstance(op, graph.AddOp) and graph.splat_of(op.rhs) is not None
    is_repeated_by_views = all(isinstance(view, graph.ViewOp) for view in access.through)
    return is_shift and is_repeated_by_views and target_device(op).kind == "gpu"


def _is_free(op: graph.GraphOp) -> bool:
    """A view, or what widens a narrow type: that costs less than storing the wide one would."""
    if isinstance(op, graph.ShrOp | graph.AndOp | graph.DequantizeOp):
        return _leads_to_dequantize(op)
    if isinstance(op, graph.CastOp) and graph.dtype_of(op.input).is_half:
        return op.dtype is DType.FLOAT32
    return isinstance(op, graph.ViewOp | graph.UnpackOp | graph.RangedMaskOp)


def _leads_to_dequantize(op: Operation, within: int = 12) -> bool:
    """Through views, and the shifts and masks that unpack codes."""
    if not isinstance(op, graph.ShrOp | graph.AndOp | graph.ViewOp):
        return isinstance(op, graph.DequantizeOp)
    users = {use.operation for use in op.result.uses}
    return within > 0 and all(_leads_to_dequantize(user, within - 1) for user in users)


def _is_read_in_place(op: graph.GraphOp, readers: dict[_Access, int]) -> bool:
    """Convolutions and group norms take whole chunks of channels from each of two pieces."""
    last, chunk = op.spec.rank - 1, 16 if op.spec.dtype.itemsize == 1 else 8
    if not isinstance(op, graph.ConcatOp) or (len(op.inputs), op.axis) != (2, last):
        return False

    def takes_chunks(access: _Access) -> bool:
        if access.group.buffers + 2 > MOST_BUFFERS:
            return False
        match access.through:
            case (graph.ConvOp() as conv,):
                return (conv.groups, conv.channel_axis) == (1, last)
            case (graph.GroupNormOp() as norm, *views):
                are_rows_kept = all(isinstance(view, graph.ReshapeOp) for view in views)
                return are_rows_kept and norm.spec.shape[-1] == op.spec.shape[-1]
            case _:
                return False

    are_whole = all(graph.shape_of(piece)[last] % chunk == 0 for piece in op.inputs)
    is_few = 0 < len(readers) <= 2 and not _leaves_graph(op)
    return are_whole and is_few and all(map(takes_chunks, readers))


def _onward(access: _Access, op: graph.GraphOp, position: int) -> _Access:
    """How `op` reads an operand, when it is itself read by `access`."""
    if isinstance(op, graph.ElementwiseOp):
        return access
    # One work-group reads a query, at its start, and few boxes ever get their turn.
    is_seldom = isinstance(op, graph.AttentionOp | graph.SuppressOp)
    is_staged = position == 0 and (is_seldom or _is_rounded_once(op) or is_read_once(op))
    is_mask = isinstance(op, graph.AttentionOp) and position == 3
    is_staged |= is_mask and target_device(op).kind == "gpu"  # each score is computed once
    is_folded_norm = isinstance(op, Norm) and op not in access.group.own
    repeats = (
        is_folded_norm
        or (isinstance(op, _Rereading) and not is_staged)
        or (isinstance(op, graph.KernelOp) and not op.READS_ONCE)
        or (
            isinstance(op, graph.BroadcastOp | graph.GatherOp)
            and position == 0
            and not is_at_most(op.spec.size, graph.spec_of(op.input).size)
        )
    )
    if isinstance(op, graph.GatherOp) and position > 0 and op.spec.is_open:
        # Positions that follow from open sizes stand where a fixed program has constants.
        repeats = not is_at_most(op.spec.size, graph.spec_of(op.operands[position]).size)
    skips = isinstance(op, graph.SliceOp | graph.GatherOp) and (
        position == 0 and not is_at_most(graph.spec_of(op.input).size, op.spec.size)
    )
    through = *access.through, op
    as_mask = is_mask or isinstance(op, graph.ReduceOp)
    flags = access.repeats or repeats, access.skips or skips, access.as_mask or as_mask
    return _Access(access.group, through, *flags)


def _is_rounded_once(op: graph.GraphOp) -> bool:
    """Whether a dot's first kernel turns its first operand into bytes."""
    weights = op.rhs.owner if isinstance(op, graph.DotOp) else None
    return isinstance(weights, graph.UnpackOp) and takes_bytes(weights)


def _leaves_graph(op: graph.GraphOp) -> bool:
    return any(not isinstance(use.operation, graph.GraphOp) for use in op.result.uses)

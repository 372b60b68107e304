"""Decides which ops run together.

First, each anchor takes the elementwise ops that follow it, as its epilogue. Then every other op is
either computed on demand by the groups that read it, or is the root of a group of its own.
"""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph
from ...dialects.host import target_device
from ...support.sizes import is_at_most
from ..region import Norm
from ..schedules.cpu.packed_dot import takes_bytes
from .epilogues import form_epilogues
from .groups import Group, is_free, leaves_graph
from .masks import is_recomputed
from .one_row import folded_norms, is_read_once

MOST_BUFFERS = 64
"""Leaves room below the 128 arguments that every device allows."""
DEEPEST_PROLOGUE = 32

_Rereading = (
    graph.DotOp
    | graph.WindowOp
    | graph.WinogradConvOp
    | graph.SortOp
    | graph.SuppressOp
    | graph.AttentionOp
    | graph.GroupNormOp
)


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
    anchored, stages = form_epilogues(block, folded)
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
        if (not rematerialized or leaves_graph(op)) and not isinstance(op, graph.ConstantOp):
            groups.append(Group((stages[op.result], 1 + position), [op]))
            pass_on(op, _Access(groups[-1]), 0)
    return sorted(groups, key=lambda group: group.order)


def _can_rematerialize(op: graph.GraphOp, readers: dict[_Access, int]) -> bool:
    """Views are free. Work moves into a reader only if it is then still done just once."""
    if not op.operands:
        return True
    if max(readers.values(), default=0) > DEEPEST_PROLOGUE:
        return False
    if is_free(op) or _is_read_in_place(op, readers):
        return True
    if readers and all(access.as_mask for access in readers) and is_recomputed(op.result):
        return True
    if len(readers) != 1 or leaves_graph(op):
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
    is_few = 0 < len(readers) <= 2 and not leaves_graph(op)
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

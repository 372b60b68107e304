"""The parts of a dispatch region, as schedules see them."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeGuard

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ..dialects import graph, host
from ..dialects.locations import describe
from ..support.dtypes import DType, Shape, TensorSpec
from ..support.errors import IRError

Anchor = (
    graph.DotOp
    | graph.ConvOp
    | graph.WinogradConvOp
    | graph.PoolOp
    | graph.ReduceOp
    | graph.ArgReduceOp
    | graph.ScanOp
    | graph.ScatterOp
    | graph.SortOp
    | graph.SuppressOp
    | graph.RowOp
    | graph.GroupNormOp
    | graph.AttentionOp
    | graph.AppendOp
    | graph.KernelOp
)
"""The ops that need loops of their own. Every other op is a function from position to value."""

EpilogueView = graph.ReshapeOp | graph.TransposeOp | graph.SliceOp | graph.DeinterleaveOp
EpilogueOp = graph.ElementwiseOp | EpilogueView
"""The ops that can take an anchor's results one element at a time, or one pair."""

Norm = graph.LayerNormOp | graph.RmsNormOp


class Destination(NamedTuple):
    """The buffer that a region's result is written into, and where it starts along each axis."""

    spec: TensorSpec
    corner: Shape


class Region:
    """An optional anchor, the ops that feed it, and the `epilogue` of ops that follow from it."""

    def __init__(self, dispatch: host.DispatchOp) -> None:
        self.dispatch = dispatch
        self.ops = [op for op in dispatch.body.ops if isinstance(op, graph.GraphOp)]
        anchors = [op for op in self.ops if isinstance(op, Anchor)]
        self.norms = [op for op in anchors[:-1] if is_norm_of_one_row(op)]
        """Those that feed the anchor. Every work-group measures them for itself."""
        self.producers = anchors[:-1] if _are_consecutive_layers(anchors) else []
        """The layers before the anchor, which only `line_buffered` takes."""
        feeding = *self.norms, *self.producers
        self.anchor = next((op for op in anchors if op not in feeding), None)
        self.epilogue: list[EpilogueOp] = []
        downstream: set[SSAValue] = {self.anchor.result} if self.anchor else set()
        for op in self.ops:
            follows = not downstream.isdisjoint(op.operands)
            if op is self.anchor or (op in feeding and not follows):
                continue
            if follows and is_epilogue_op(op):
                self.epilogue.append(op)
                downstream.add(op.result)
            elif follows or isinstance(op, Anchor | graph.CompositeOp) or _is_table(op):
                raise IRError(f"{describe(op)} cannot be part of this dispatch region")
        if not (
            downstream.issuperset(dispatch.yielded) if self.anchor else len(dispatch.yielded) == 1
        ):
            raise IRError(f"{describe(dispatch)} should yield one value, or ones from its anchor")

    @property
    def shape(self) -> Shape:
        """The positions that a schedule stores a value for."""
        return graph.shape_of(self.anchor.result if self.anchor else self.dispatch.yielded[0])

    @property
    def is_open(self) -> bool:
        return any(True for op in self.ops for _ in graph.open_sizes_of(op))

    @property
    def has_state(self) -> bool:
        """Whether its function has caches, and so will mostly run for one row at a time."""
        function = self.dispatch.parent_op()
        return isinstance(function, FuncOp) and bool(graph.presents(function))

    @property
    def has_constant_weights(self) -> bool:
        """Whether the anchor's second operand views a constant, and repeats none of it."""
        if self.anchor is None or (chain := view_chain(self.anchor.operands[1])) is None:
            return False
        argument, views = chain
        is_constant = isinstance(self.dispatch.inputs[argument.index].owner, graph.ConstantOp)
        return is_constant and not any(isinstance(view, graph.BroadcastOp) for view in views)

    @property
    def takes_pairs(self) -> bool:
        """Whether its epilogue needs neighbours along the last axis together, as a gate does."""
        return any(isinstance(op, graph.DeinterleaveOp) for op in self.epilogue)

    @property
    def has_half_results(self) -> bool:
        return all(graph.dtype_of(result).is_half for result in self.dispatch.results)

    @property
    def has_integer_sums(self) -> bool:
        return isinstance(self.anchor, graph.DotOp | graph.ConvOp) and self.anchor.integer

    @property
    def indexed_ops(self) -> list[graph.IndexedOp]:
        return [op for op in self.ops if isinstance(op, graph.IndexedOp)]

    @property
    def title(self) -> str:
        """A name for its kernels, such as `conv_add_relu`."""
        working = [op for op in self.ops if op.operands and not isinstance(op, graph.ViewOp)]
        chosen = [*self.producers, self.anchor, *self.epilogue] if self.anchor else working
        names = dict.fromkeys(op.name.rpartition(".")[2] for op in chosen if op in working)
        return "_".join(list(names)[:4]) or "copy"

    def destination(self, position: int) -> Destination:
        spec = graph.spec_of(result := self.dispatch.results[position])
        corner = [0] * spec.rank
        if (join := join_of(result)) is None:
            return Destination(spec, tuple(corner))
        before = join.pieces[: list(join.pieces).index(result)]
        corner[join.axis] = sum(graph.shape_of(piece)[join.axis] for piece in before)
        return Destination(graph.spec_of(join.result), tuple(corner))

    def fingerprint(self) -> Hashable:
        """Equal for regions that can share their kernels, whatever order their ops are in."""
        numbers = self._numbered_by_use()

        def entry(value: SSAValue) -> Hashable:
            if not isinstance(op := value.owner, Operation):
                return value.type
            operands = tuple(numbers[operand] for operand in op.operands)
            return op.name, operands, frozenset(op.properties.items())

        listed = self.dispatch.yielded, [op.result for op in self.indexed_ops]
        orders = (tuple(numbers[value] for value in values) for values in listed)
        destinations = map(self.destination, range(len(self.dispatch.results)))
        return self.dispatch.schedule, *orders, *destinations, *map(entry, numbers)

    @property
    def inputs_by_use(self) -> list[int]:
        """The positions of the inputs, in an order in which those of alike regions correspond."""
        return [x.index for x in self._numbered_by_use() if isinstance(x, BlockArgument)]

    def _numbered_by_use(self) -> dict[SSAValue, int]:
        """Depth first from the results."""
        numbers: dict[SSAValue, int] = {}
        pending: list[SSAValue] = [*self.dispatch.body.block.args, *(op.result for op in self.ops)]
        pending += self.dispatch.yielded
        while pending:
            if (value := pending.pop()) not in numbers:
                numbers[value] = len(numbers)
                pending += value.owner.operands if isinstance(value.owner, Operation) else ()
        return numbers


def join_of(result: SSAValue) -> host.JoinOp | None:
    user = result.get_user_of_unique_use()
    return user if isinstance(user, host.JoinOp) else None


def is_epilogue_op(op: Operation) -> TypeGuard[EpilogueOp]:
    """A slice only if it crops: the elements that it leaves out are then masked."""
    return set(op.steps) == {1} if isinstance(op, graph.SliceOp) else isinstance(op, EpilogueOp)


def is_norm_of_one_row(op: Operation) -> TypeGuard[Norm]:
    if not isinstance(op, Norm) or op.spec.is_open or op.spec.dtype.widened is not DType.FLOAT32:
        return False
    return op.axis == op.spec.rank - 1 and op.spec.size == op.spec.shape[-1]


def _are_consecutive_layers(anchors: Sequence[Operation]) -> bool:
    """Whether each is a convolution or a pool of the one before, with elementwise ops between."""
    for layer, following in pairwise(anchors):
        if not (isinstance(layer, graph.ConvOp) and isinstance(following, graph.WindowOp)):
            return False
        reached = [layer.result]
        for value in reached:
            users = [use.operation for use in value.uses if use.operation is not following]
            if not all(isinstance(user, graph.ElementwiseOp) for user in users):
                return False
            reached += {user.results[0] for user in users}.difference(reached)
        if [x for x in following.operands if x in reached] != [following.input]:
            return False
    return True


def no_lowering(op: Operation) -> IRError:
    return IRError(f"{describe(op)} has no lowering, so it runs only on the ref target")


def regions(module: ModuleOp) -> list[Region]:
    return [
        Region(op)
        for block in graph.blocks(module)
        for op in block.ops
        if isinstance(op, host.DispatchOp)
    ]


def view_chain(value: SSAValue) -> tuple[BlockArgument, list[graph.ViewOp]] | None:
    """If `value` is a plain view: the region's argument, and the views that lead from it."""
    views: list[graph.ViewOp] = []
    while isinstance(op := value.owner, graph.ViewOp):
        views.insert(0, op)
        value = op.input
    return (value, views) if isinstance(value, BlockArgument) else None


def _is_table(op: graph.GraphOp) -> bool:
    return isinstance(op, graph.ConstantOp) and not op.is_splat

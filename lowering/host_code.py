"""Rewrites a function from tensors and dispatch regions to buffers and launches."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph, host
from ..dialects.locations import describe
from ..support.dtypes import TensorSpec
from ..support.errors import IRError
from .codegen.region_kernel import Slot
from .region import Region, join_of

KernelsOf = Callable[[Region], Sequence[tuple[str, Sequence[Slot]]]]
"""The name and the arguments of each kernel that a region launches."""


def emit_host_code(function: FuncOp, kernels_of: KernelsOf) -> None:
    body, code = function.body.block, _HostCode(kernels_of)
    *old, terminator = body.ops
    terminator.operands = [
        code.add(host.DownloadOp(buffer)).results[0] for buffer in code.emit(body)
    ]
    body.insert_ops_before([code.block.detach_op(op) for op in code.block.ops], terminator)
    for op in reversed(old):
        body.erase_op(op)


class _HostCode:
    """The host ops for one graph."""

    def __init__(self, kernels_of: KernelsOf) -> None:
        self.block = Block()
        self._kernels_of = kernels_of
        self._buffers: dict[SSAValue, SSAValue] = {}

    def add(self, op: Operation) -> Operation:
        self.block.add_op(op)
        return op

    def emit(self, source: Block) -> list[SSAValue]:
        """Gives the buffers of the graph's results."""
        *ops, terminator = source.ops
        for op in ops:
            match op:
                case host.DispatchOp():
                    self._launch(Region(op))
                case graph.CustomOp():
                    buffers = [*map(self._buffer, op.inputs), *self._allocate_results(op)]
                    call = host.CallOp(op.operator.data, buffers, len(op.inputs), op.json)
                    self.add(call).location = op.location
                case graph.BindOp():
                    read = host.ReadSizeOp(self._buffer(op.count), op.size)
                    self.add(read).location = op.location
                case graph.IfOp():
                    self._branch(op)
                case graph.WhileOp():
                    self._loop(op)
                case _ if not isinstance(op, graph.ConstantOp | host.JoinOp):
                    raise IRError(f"{describe(op)} is outside any region: run form-regions first")
                case _:
                    pass
        return [self._buffer(value) for value in terminator.operands]

    def _launch(self, region: Region) -> None:
        dispatch = region.dispatch
        own: dict[Slot, SSAValue] = {}
        if all(graph.spec_of(result).size == 0 for result in dispatch.results):
            self._allocate_results(dispatch)  # no constant has an empty shape that is open
            return

        def buffer(slot: Slot) -> SSAValue:
            if slot.role == "input":
                return self._buffer(dispatch.inputs[slot.position])
            if slot.role == "output":
                return self._output(dispatch.results[slot.position])
            if slot not in own and slot.role == "status":
                faults = tuple(op.fault for op in region.indexed_ops)
                own[slot] = self.add(host.StatusOp(faults)).results[0]
            elif slot not in own:
                own[slot] = self._allocate(slot.spec)
            return own[slot]

        for name, slots in self._kernels_of(region):
            launch = self.add(host.LaunchOp(name, [buffer(slot) for slot in slots]))
            launch.location = dispatch.location

    def _output(self, result: SSAValue) -> SSAValue:
        """The pieces of a join share its buffer."""
        tensor = join.result if (join := join_of(result)) else result
        if tensor not in self._buffers:
            self._buffers[tensor] = self._allocate(graph.spec_of(tensor))
        return self._buffers[tensor]

    def _branch(self, op: graph.IfOp) -> None:
        results, inputs = self._allocate_results(op), [self._buffer(x) for x in op.inputs]
        branches: list[Block] = []
        for region in op.regions:
            code, values = self._nested(region.block, inputs)
            for value, result in zip(values, results):
                code.add(host.CopyOp(value, result))
            branches.append(code.block)
        self.add(host.IfOp(self._buffer(op.condition), *branches)).location = op.location

    def _loop(self, op: graph.WhileOp) -> None:
        """The state lives in the result buffers, and each iteration copies its own into them."""
        count, inputs = op.state_count.data, [self._buffer(x) for x in op.inputs]
        counter, *results = self._allocate_results(op)
        state, stacks = results[:count], results[count:]
        code, (again, *values) = self._nested(op.body.block, [counter, *state, *inputs[count:]])
        updates, condition = list(zip(inputs, values, state)), None
        conditions = op.condition, graph.yielded(op.body.block)[0]
        if op.fault or not all(map(graph.splat_of, conditions)):
            condition = self._allocate(graph.spec_of(op.condition))
            updates.append((self._buffer(op.condition), again, condition))
            for stack in stacks:
                self.add(host.ClearOp(stack))
        for first, _, target in updates:
            self.add(host.CopyOp(first, target))
        for row, stack in zip(values[count:], stacks):
            code.add(host.AppendOp(row, stack))
        code._copy_at_once([(new, target) for _, new, target in updates if new is not target])
        loop = host.WhileOp(counter, op.limit.data, condition, op.fault, code.block)
        self.add(loop).location = op.location

    def _copy_at_once(self, moves: Sequence[tuple[SSAValue, SSAValue]]) -> None:
        """A source that is also a target, as when two states swap, is set aside first."""
        targets = {target for _, target in moves}
        aside = {x: self._allocate(graph.spec_of(x)) for x, _ in moves if x in targets}
        for source, target in [*aside.items(), *((aside.get(x, x), y) for x, y in moves)]:
            self.add(host.CopyOp(source, target))

    def _nested(
        self, source: Block, arguments: Sequence[SSAValue]
    ) -> tuple["_HostCode", list[SSAValue]]:
        code = _HostCode(self._kernels_of)
        code._buffers.update(zip(source.args, arguments))
        return code, code.emit(source)

    def _allocate(self, spec: TensorSpec) -> SSAValue:
        return self.add(host.AllocOp(spec.shape, spec.dtype)).results[0]

    def _allocate_results(self, op: Operation) -> list[SSAValue]:
        buffers = [self._allocate(graph.spec_of(result)) for result in op.results]
        self._buffers.update(zip(op.results, buffers))
        return buffers

    def _buffer(self, tensor: SSAValue) -> SSAValue:
        """A tensor that has no buffer yet is an input of the function, or a constant."""
        if tensor not in self._buffers:
            is_input = isinstance(tensor.owner, Block)
            source = (
                tensor if is_input else self.add(cast(Operation, tensor.owner).clone()).results[0]
            )
            self._buffers[tensor] = self.add(host.UploadOp(source)).results[0]
        return self._buffers[tensor]

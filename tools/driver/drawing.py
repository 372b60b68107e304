"""A function in Graphviz's language."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph, host, kernel
from ...dialects.definition import Op
from ...dialects.locations import node_names
from ...dialects.types import open_sizes_of_type
from ...lowering.region import Region

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n", "\r": "", "\0": ""})


def drawing(module: ModuleOp, brief: bool) -> str:
    """A brief one leaves out constants, types, settings and source nodes."""
    lines = _Drawing(module, brief).lines()
    return "digraph model {\n  node [shape=box, style=rounded]\n  " + "\n  ".join(lines) + "\n}\n"


class _Drawing:
    def __init__(self, module: ModuleOp, brief: bool) -> None:
        self._function, self._brief = graph.main_function(module), brief
        self._kernels = {op.sym_name.data: op for op in module.ops if isinstance(op, kernel.FuncOp)}
        self._sources: dict[SSAValue, str] = {}
        """The node that last wrote each value."""
        self._count = 0

    def lines(self) -> Iterator[str]:
        for name, value in graph.named_inputs(self._function).items():
            yield from self._node([name], [], [value], "ellipse")
        yield from self._block(self._function.body.block)
        for name, value in graph.named_outputs(self._function).items():
            yield from self._node([name], [value], [], "ellipse")

    def _block(self, block: Block) -> Iterator[str]:
        for op in block.ops:
            reads, writes = list(op.operands), list[SSAValue](op.results)
            if isinstance(op, host.UploadOp | host.DownloadOp) and reads[0] in self._sources:
                self._sources[writes[0]] = self._sources[reads[0]]
            elif isinstance(op, host.LaunchOp):
                writes = self._written(op)
                yield from self._node(
                    self._label(op), [x for x in reads if x not in writes], writes
                )
            elif isinstance(op, host.CopyOp | host.AppendOp):
                yield from self._node([op.name], [op.source], [op.target])
            elif isinstance(op, graph.BindOp | host.ReadSizeOp):
                yield from self._node([f"size {op.size}"], reads, [], "hexagon")
            elif op.regions and not isinstance(op, host.DispatchOp):
                yield from self._nested(op)
            elif op.results and self._is_shown(op):
                yield from self._node(self._label(op), reads, writes)

    def _is_shown(self, op: Operation) -> bool:
        if op.dialect_name() == "host" and not isinstance(op, host.DispatchOp | host.JoinOp):
            return False
        return not self._brief or not self._sources.keys().isdisjoint(op.operands)

    def _nested(self, op: Operation) -> Iterator[str]:
        """A branch or a loop leads into a cluster for each region, which leads to its results."""
        arguments = [x for region in op.regions for x in region.block.args]
        yield from self._node(self._label(op), list(op.operands), arguments, "diamond")
        for region in op.regions:
            yield f"subgraph cluster{self._count} {{"
            yield from self._block(region.block)
            yield "}"
        ends = [end for region in op.regions if (end := region.block.last_op)]
        if op.results:
            yield from self._node(
                ["end"], [x for end in ends for x in end.operands], list(op.results)
            )

    def _written(self, launch: host.LaunchOp) -> list[SSAValue]:
        return [
            buffer
            for buffer, argument in zip(
                launch.buffers, self._kernels[launch.kernel_name].body.block.args
            )
            if any(isinstance(use.operation, kernel.StoreOp) for use in argument.uses)
        ]

    def _label(self, op: Operation) -> list[str]:
        match op:
            case graph.CustomOp():
                title = op.operator.data
            case host.LaunchOp():
                title = op.kernel_name
            case host.DispatchOp():
                title = Region(op).title
            case _:
                title = op.name.removeprefix("graph.")
        fields = (op if isinstance(op, graph.GraphOp) else Op).SETTINGS
        settings = [
            f"{name} = {getattr(op, name)}" for name, f in fields.items() if not f.from_type
        ]
        return [title] if self._brief else [title, *node_names(op), *settings]

    def _node(
        self,
        label: list[str],
        reads: Sequence[SSAValue],
        writes: Sequence[SSAValue],
        shape: str = "box",
    ) -> Iterator[str]:
        self._count += 1
        name = f"n{self._count}"
        yield f"{name} [label={_quoted(*label)}, shape={shape}]"
        for value in filter(self._sources.__contains__, reads):
            type_ = "" if self._brief else f" [label={_quoted(_type_of(value))}]"
            yield f"{self._sources[value]} -> {name}{type_}"
        self._sources |= dict.fromkeys(writes, name)


def _type_of(value: SSAValue) -> str:
    """With the names of open sizes in their places, where IR has `?`."""
    return str(graph.spec_of(value) if open_sizes_of_type(value.type) else value.type)


def _quoted(*lines: str) -> str:
    return '"' + "\n".join(lines).translate(_ESCAPES) + '"'

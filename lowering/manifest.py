"""From host IR to the plain data that the runtime executes."""

from collections.abc import Iterable, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation, Region, SSAValue

from ..dialects import graph, host, kernel
from ..dialects.locations import describe, node_names
from ..support.dtypes import Array, DType, TensorSpec
from ..support.errors import IRError
from ..support.manifest import (
    Branch,
    Buffer,
    Call,
    Copy,
    Kernel,
    Launch,
    Loop,
    Manifest,
    ReadSize,
    Step,
    StoredCache,
    Work,
)
from ..support.sizes import Dim, Size
from .describe_device import target_device
from .opencl import (
    ChainKernel,
    binary_edits,
    build_options,
    chain_kernels,
    print_kernels,
    print_preamble,
    reads_sizes,
    size_table,
)
from .opencl.dots import dot_feature
from .work import work_of


def build_manifest(
    module: ModuleOp, index_limits: Mapping[str, int]
) -> tuple[Manifest, dict[str, Array]]:
    """Also returns the weights, by digest."""
    function = graph.main_function(module)
    chains = chain_kernels(module)
    table, defaults = _Table(module, chains), graph.input_defaults(function)
    steps = table.steps(function.body)
    kernels = {op.sym_name.data: _kernel(op, text) for op, text in print_kernels(module).items()}
    for chain in chains.values():
        kernels[chain.name] = Kernel(chain.text, chain.workers, 1, 0, Work(), chain.calls)
    sources = [each.source for each in kernels.values()]
    manifest = Manifest(
        preamble=print_preamble(module, sources),
        kernels=kernels,
        build_options=build_options(module),
        arena_bytes=sum(graph.spec_of(arena).nbytes for arena in table.arenas),
        buffers=tuple(table.buffers),
        steps=steps,
        inputs={name: table.numbers[x] for name, x in graph.named_inputs(function).items()},
        outputs={name: table.numbers[x] for name, x in graph.named_outputs(function).items()},
        defaults={name: value.digest for name, value in defaults.items()},
        index_limits=dict(index_limits),
        binary_edits=binary_edits(sources),
        features=_needed_features(module),
        extents=(*host.extents_of(module), *_open_chain_lengths(chains, kernels)),
        caches=tuple(
            StoredCache(op.past, op.present, op.axis, table.numbers[op.result])
            for op in function.body.ops
            if isinstance(op, host.CacheOp)
        ),
    )
    return manifest, table.weights | {value.digest: value.array for value in defaults.values()}


def _open_chain_lengths(
    chains: Iterable[host.ChainOp], kernels: Mapping[str, Kernel]
) -> list[Size]:
    """A chain counts all its groups in 32 bits."""
    lengths = (
        op.repeats.data * sum(kernels[launch.kernel_name].groups for launch in op.launches)
        for op in chains
    )
    return list(dict.fromkeys(length for length in lengths if isinstance(length, Dim)))


def _needed_features(module: ModuleOp) -> tuple[str, ...]:
    features, ops = target_device(module).features, list(module.walk())
    if "ptx" in features:
        return features
    needed = {"chains"} if any(isinstance(op, host.ChainOp) for op in ops) else set[str]()
    needed |= {dot_feature(op, features) or "" for op in ops if isinstance(op, kernel.DotOp)}
    return tuple(filter(needed.__contains__, features))


def _kernel(function: kernel.FuncOp, source: str) -> Kernel:
    local = [
        op for op in function.body.ops if isinstance(op, kernel.AllocOp) and op.space == "local"
    ]
    local_bytes = sum(op.size * op.dtype.itemsize for op in local)
    sizes = function.groups.data, function.group_size.data, local_bytes
    return Kernel(source, *sizes, work_of(function))


class _Table:
    """Numbers the buffers of a function, while it turns the other ops into steps."""

    def __init__(self, module: ModuleOp, chains: Mapping[host.ChainOp, ChainKernel]) -> None:
        function, self._chains = graph.main_function(module), chains
        self.buffers = [Buffer(graph.spec_of(argument)) for argument in function.args]
        self.numbers: dict[SSAValue, int] = {argument: argument.index for argument in function.args}
        self.weights: dict[str, Array] = {}
        self.arenas = {op.arena for op in function.walk() if isinstance(op, host.PlaceOp)}
        if len(self.arenas) > 1:
            raise IRError("a function should have only one arena")
        kernels = (op for op in module.ops if isinstance(op, kernel.FuncOp))
        self._reading_sizes = {op.sym_name.data for op in kernels if reads_sizes(op)}
        self._sizes = len(self.buffers)
        if graph.symbols(module):
            sizes = size_table(module).sizes
            self.buffers.append(Buffer(TensorSpec((len(sizes),), DType.INT64), sizes=sizes))

    def steps(self, region: Region) -> tuple[Step, ...]:
        return tuple(filter(None, map(self._step, region.ops)))

    def _step(self, op: Operation) -> Step | None:
        numbers = self.numbers
        match op:
            case host.LaunchOp():
                return self._launch(op)
            case host.ChainOp():
                chain, parts = self._chains[op], tuple(map(self._launch, op.launches))
                buffers = self._arguments(chain.buffers, chain.reads_sizes)
                return Launch(chain.name, buffers, (), parts, op.repeats.data, chain.first_part)
            case host.ReadSizeOp():
                return ReadSize(numbers[op.count], op.size, op.place)
            case host.CopyOp() | host.AppendOp():
                return Copy(numbers[op.source], numbers[op.target], isinstance(op, host.AppendOp))
            case host.CallOp():
                own = tuple(numbers[x] for x in op.buffers)
                return Call(
                    op.operator, op.json, own[: op.inputs], own[op.inputs :], node_names(op)
                )
            case host.ClearOp():
                return Copy(None, numbers[op.target])
            case host.IfOp():
                return Branch(numbers[op.condition], *map(self.steps, op.regions))
            case host.WhileOp():
                condition = None if op.condition is None else numbers[op.condition]
                fault = None if op.fault is None else op.fault.data
                return Loop(
                    numbers[op.counter], op.limit.data, condition, fault, self.steps(op.body)
                )
            case host.UploadOp() | host.DownloadOp():
                numbers[op.result] = numbers[op.operands[0]]
            case _ if not isinstance(op, ReturnOp) and self.arenas.isdisjoint(op.results):
                self.buffers.append(self._buffer(op))
                numbers[op.results[0]] = len(self.buffers) - 1
            case _:
                pass
        return None

    def _launch(self, op: host.LaunchOp) -> Launch:
        buffers = self._arguments(op.buffers, op.kernel_name in self._reading_sizes)
        return Launch(op.kernel_name, buffers, node_names(op))

    def _arguments(self, buffers: Iterable[SSAValue], with_sizes: bool) -> tuple[int, ...]:
        numbers = tuple(self.numbers[x] for x in buffers)
        return (*numbers, self._sizes) if with_sizes else numbers

    def _buffer(self, op: Operation) -> Buffer:
        match op:
            case graph.ConstantOp():
                self.weights[op.value.data.digest] = op.array
                return Buffer(op.spec, weights=op.value.data.digest)
            case host.AllocOp() | host.CacheOp():
                return Buffer(graph.spec_of(op.result))
            case host.PlaceOp():
                return Buffer(graph.spec_of(op.result), offset=op.offset)
            case host.StatusOp():
                return Buffer(graph.spec_of(op.result), faults=op.faults)
            case _:
                raise IRError(f"{describe(op)} has not been lowered")

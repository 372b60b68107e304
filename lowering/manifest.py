"""From host IR to the plain data that the runtime executes."""

import dataclasses
from collections.abc import Iterable, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, Region, SSAValue

from ..dialects import graph, host, kernel
from ..dialects.host import target_device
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
from .opencl import (
    ChainKernel,
    binary_edits,
    build_options,
    chain_kernels,
    print_kernels,
    print_preamble,
    reads_sizes,
    size_table,
    spelled_features,
)
from .work import work_of


def build_manifest(
    module: ModuleOp, index_limits: Mapping[str, int]
) -> tuple[Manifest, dict[str, Array]]:
    """Also returns the weights, by digest."""
    function = graph.main_function(module)
    chains = chain_kernels(module)
    table, defaults = _Table(module, chains), graph.input_defaults(function)
    others = (x for x in graph.functions(module) if x is not function and host.only_if(x) != 1)
    steps = tuple(step for variant in (function, *others) for step in table.variant(variant))
    kernels = {op.sym_name.data: _kernel(op, text) for op, text in print_kernels(module).items()}
    for chain in chains.values():
        sizes = chain.workers, chain.group_size, chain.local_bytes
        kernels[chain.name] = Kernel(chain.text, *sizes, Work(), chain.calls)
    manifest = Manifest(
        preamble=print_preamble(module),
        kernels=kernels,
        build_options=build_options(module),
        arena_bytes=table.arena_bytes,
        buffers=tuple(table.buffers),
        steps=steps,
        inputs={name: table.numbers[x] for name, x in graph.named_inputs(function).items()},
        outputs={name: table.numbers[x] for name, x in graph.named_outputs(function).items()},
        defaults={name: value.digest for name, value in defaults.items()},
        index_limits=dict(index_limits),
        binary_edits=binary_edits(module),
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
    needed |= spelled_features(module)
    return tuple(filter(needed.__contains__, features))


def _kernel(function: kernel.FuncOp, source: str) -> Kernel:
    local = [
        op for op in function.body.ops if isinstance(op, kernel.AllocOp) and op.space == "local"
    ]
    local_bytes = sum(op.size * op.dtype.itemsize for op in local)
    sizes = function.groups.data, function.group_size.data, local_bytes
    return Kernel(source, *sizes, work_of(function))


def _shared_buffers(function: FuncOp) -> dict[tuple[str, str], SSAValue]:
    """By their role and name."""
    found = {("input", name): x for name, x in graph.named_inputs(function).items()}
    for name, output in graph.named_outputs(function).items():
        if isinstance(output.owner, host.DownloadOp):
            found["output", name] = output.owner.buffer
    caches = (op for op in function.body.ops if isinstance(op, host.CacheOp))
    return found | {("cache", op.past): op.result for op in caches}


class _Table:
    """Numbers the buffers of a model's functions, while it turns the other ops into steps."""

    def __init__(self, module: ModuleOp, chains: Mapping[host.ChainOp, ChainKernel]) -> None:
        function, self._chains = graph.main_function(module), chains
        self.buffers = [Buffer(graph.spec_of(argument)) for argument in function.args]
        self.numbers: dict[SSAValue, int] = {argument: argument.index for argument in function.args}
        self.weights: dict[str, Array] = {}
        self.arena_bytes, self._main = 0, function
        self._arena_starts: dict[SSAValue, int] = {}
        kernels = (op for op in module.ops if isinstance(op, kernel.FuncOp))
        self._reading_sizes = {op.sym_name.data for op in kernels if reads_sizes(op)}
        self._sizes = len(self.buffers)
        if graph.symbols(module):
            sizes = size_table(module).sizes
            self.buffers.append(Buffer(TensorSpec((len(sizes),), DType.INT64), sizes=sizes))

    def variant(self, function: FuncOp) -> tuple[Step, ...]:
        """The main function, or after it another, which shares its inputs, outputs and caches."""
        arenas = {op.arena for op in function.walk() if isinstance(op, host.PlaceOp)}
        if len(arenas) > 1:
            raise IRError("a function should have only one arena")
        for arena in arenas:
            self._arena_starts[arena] = self.arena_bytes
            self.arena_bytes += graph.spec_of(arena).nbytes
        if function is not self._main:
            own, shared = _shared_buffers(function), _shared_buffers(self._main)
            if own.keys() != shared.keys():
                raise IRError(f"@{function.sym_name.data} should take and give what @main does")
            self.numbers |= {buffer: self.numbers[shared[key]] for key, buffer in own.items()}
        steps = self.steps(function.body)
        if (only_if := host.only_if(function)) == 1:
            return steps
        if not all(isinstance(step, Launch) for step in steps):
            raise IRError(f"@{function.sym_name.data} is a variant, and so may only launch kernels")
        return tuple(dataclasses.replace(step, only_if=only_if) for step in steps)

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
            case ReturnOp():
                pass
            case _ if any(x in numbers or x in self._arena_starts for x in op.results):
                pass
            case _:
                self.buffers.append(self._buffer(op))
                numbers[op.results[0]] = len(self.buffers) - 1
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
                offset = self._arena_starts[op.arena] + op.offset
                return Buffer(graph.spec_of(op.result), offset=offset)
            case host.StatusOp():
                return Buffer(graph.spec_of(op.result), faults=op.faults)
            case _:
                raise IRError(f"{describe(op)} has not been lowered")

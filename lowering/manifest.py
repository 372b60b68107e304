"""From host IR to the plain data that the runtime executes."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ..dialects import graph, host
from ..dialects.locations import describe, node_names
from ..support.dtypes import Array
from ..support.errors import IRError
from ..support.manifest import Buffer, Launch, Manifest
from .opencl import build_options, print_opencl


def build_manifest(module: ModuleOp) -> tuple[Manifest, dict[str, Array]]:
    """Also returns the weights, by digest."""
    function = graph.main_function(module)
    inputs, defaults = graph.named_inputs(function), graph.input_defaults(function)
    weights = {value.digest: value.array for value in defaults.values()}
    buffers = [Buffer(graph.spec_of(value)) for value in inputs.values()]
    numbers = {value: number for number, value in enumerate(inputs.values())}
    launches: list[Launch] = []
    arenas = {op.arena for op in function.body.ops if isinstance(op, host.PlaceOp)}
    if len(arenas) > 1:
        raise IRError("a function should have only one arena")

    def add(value: SSAValue, buffer: Buffer) -> None:
        numbers[value] = len(buffers)
        buffers.append(buffer)

    for op in function.body.ops:
        match op:
            case graph.ConstantOp():
                weights[op.value.data.digest] = op.array
                add(op.result, Buffer(op.spec, weights=op.value.data.digest))
            case host.UploadOp() | host.DownloadOp():
                numbers[op.result] = numbers[op.operands[0]]
            case host.AllocOp():
                if op.result not in arenas:
                    add(op.result, Buffer(graph.spec_of(op.result)))
            case host.PlaceOp():
                add(op.result, Buffer(graph.spec_of(op.result), offset=op.offset))
            case host.StatusOp():
                add(op.result, Buffer(graph.spec_of(op.result), faults=op.faults))
            case host.LaunchOp():
                launches.append(_launch(op, numbers))
            case _:
                _refuse_unless_return(op)

    manifest = Manifest(
        source=print_opencl(module),
        build_options=build_options(module),
        arena_bytes=sum(graph.spec_of(arena).nbytes for arena in arenas),
        buffers=tuple(buffers),
        launches=tuple(launches),
        inputs={name: numbers[value] for name, value in inputs.items()},
        outputs={name: numbers[value] for name, value in graph.named_outputs(function).items()},
        defaults={name: value.digest for name, value in defaults.items()},
    )
    return manifest, weights


def _launch(op: host.LaunchOp, numbers: dict[SSAValue, int]) -> Launch:
    callee, buffers = op.callee, tuple(numbers[buffer] for buffer in op.buffers)
    return Launch(
        op.kernel_name, buffers, callee.groups.data, callee.group_size.data, node_names(op)
    )


def _refuse_unless_return(op: Operation) -> None:
    if op.next_op is not None:
        raise IRError(f"{describe(op)} has not been lowered")

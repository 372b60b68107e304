"""The kernels that run a chain of others, as functions, on one work-group for each core.

`chains.cl` decides which worker runs what. Only the dispatch of the parts is printed here, or for
a GPU in `resident.py`.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from importlib.resources import files

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph, host, kernel
from ...dialects.host import target_device
from ...support.chains import COUNTER_STRIDE
from ...support.sizes import highest
from ..chain_launches import allocation
from ..resident import step_starts, worker_size
from . import resident
from .chain_signature import chain_signature
from .sizes import SIZES, reads_sizes, size_table

_SOURCE = files(__name__.rpartition(".")[0]).joinpath("chains.cl").read_text("utf-8")
SCHEDULER = f"#define COUNTER_STRIDE {COUNTER_STRIDE}\n{_SOURCE}"


@dataclass(frozen=True)
class Part:
    function: str
    buffers: tuple[str, ...]
    groups: str
    """An expression, which may be 0. It may read the buffers that no part writes."""


@dataclass(frozen=True)
class ChainKernel:
    name: str
    text: str
    workers: int
    calls: tuple[str, ...]
    first_part: int
    """Where this chain starts among the kernel's parts."""
    buffers: tuple[SSAValue, ...]
    reads_sizes: bool
    group_size: int = 1
    local_bytes: int = 0


@dataclass(eq=False)
class _Body:
    """The parts of a kernel, which may be those of several chains, one after the other."""

    parts: list[Part]
    buffer_count: int
    firsts: dict[tuple[Part, ...], int]

    def can_take(self, parts: tuple[Part, ...], buffer_count: int) -> bool:
        """It saves compiling their functions again, and costs a launch the arguments it lacks."""
        functions = {part.function for part in parts}
        shared = functions & {part.function for part in self.parts}
        fewer, more = sorted([buffer_count, self.buffer_count])
        return 2 * len(shared) > len(functions) and 3 * fewer > more


def chain_kernels(module: ModuleOp) -> dict[host.ChainOp, ChainKernel]:
    """Chains that are alike get one kernel. With open sizes, so do those that are nearly alike."""
    functions = {op.sym_name.data: op for op in module.ops if isinstance(op, kernel.FuncOp)}
    groups = {name: function.groups.data for name, function in functions.items()}
    sized = {name for name, function in functions.items() if reads_sizes(function)}
    sizes, is_open = size_table(module), bool(graph.symbols(module))
    is_gpu = target_device(module).kind == "gpu"
    bodies: list[_Body] = []
    found: dict[host.ChainOp, ChainKernel] = {}
    residents: dict[tuple[Part, ...], ChainKernel] = {}
    placed: dict[host.ChainOp, tuple[_Body, int, list[SSAValue]]] = {}
    for chain in (op for op in module.walk() if isinstance(op, host.ChainOp)):
        buffers = {allocation(x): x for launch in chain.launches for x in launch.buffers}
        parameters = {key: f"buffer{number}" for number, key in enumerate(buffers)}
        parts = tuple(
            Part(
                function=launch.kernel_name,
                buffers=(
                    *(parameters[allocation(x)] for x in launch.buffers),
                    *([SIZES] if launch.kernel_name in sized else []),
                ),
                groups=sizes.spell(groups[launch.kernel_name]),
            )
            for launch in chain.launches
        )
        if is_gpu:
            name, own = f"chain_of_{len(parts)}_{len(found)}", (*buffers.values(),)
            if parts not in residents:
                residents[parts] = _on_gpu(name, chain, parts, own, functions, is_open)
            found[chain] = replace(residents[parts], buffers=own)
        else:
            body = _body_for(bodies, parts, len(buffers), may_share=is_open)
            placed[chain] = body, body.firsts[parts], list(buffers.values())

    for chain, (body, first, own) in placed.items():
        name = f"chain_of_{len(body.parts)}_{bodies.index(body)}"
        text = print_chain(
            name, [f"buffer{n}" for n in range(body.buffer_count)], body.parts, is_open
        )
        calls = tuple(dict.fromkeys(part.function for part in body.parts))
        workers = min(max(highest(groups[x]) for x in calls), target_device(module).compute_units)
        padded = *own, *own[-1:] * (body.buffer_count - len(own))
        found[chain] = ChainKernel(name, text, workers, calls, first, padded, is_open)
    return found


def _on_gpu(
    name: str,
    chain: host.ChainOp,
    parts: Sequence[Part],
    buffers: Sequence[SSAValue],
    functions: dict[str, kernel.FuncOp],
    is_open: bool,
) -> ChainKernel:
    size = worker_size(chain)
    called = {part.function: functions[part.function] for part in parts}
    awaiting = {n for n, f in called.items() if kernel.AwaitInputsOp in map(type, f.body.ops)}
    tasks = [
        resident.Part(
            *astuple(part),
            groups_in_a_task=size // called[part.function].group_size.data,
            starts_step=starts,
            awaits=part.function in awaiting,
        )
        for part, starts in zip(parts, step_starts(chain.launches, functions))
    ]
    local_bytes = max(resident.local_offsets(function)[1] for function in called.values())
    parameters = [f"buffer{n}" for n in range(len(buffers))]
    alignment = resident.local_alignment(called.values())
    workers = target_device(chain).compute_units
    text = resident.print_resident(name, parameters, tasks, size, local_bytes, is_open, alignment)
    return ChainKernel(name, text, workers, (*called,), 0, (*buffers,), is_open, size, local_bytes)


def _body_for(
    bodies: list[_Body], parts: tuple[Part, ...], buffer_count: int, may_share: bool
) -> _Body:
    if same := next((body for body in bodies if parts in body.firsts), None):
        return same
    body = next((x for x in bodies if may_share and x.can_take(parts, buffer_count)), None)
    if body is None:
        bodies.append(body := _Body([], 0, {}))
    body.firsts[parts], body.buffer_count = len(body.parts), max(body.buffer_count, buffer_count)
    body.parts += parts
    return body


def print_chain(
    name: str, buffers: Sequence[str], parts: Sequence[Part], is_open: bool = False
) -> str:
    cases = "".join(
        f"      case {n}: {part.function}({', '.join(['worker.group', *part.buffers])}); break;\n"
        for n, part in enumerate(parts)
    )
    return f"""\
{chain_signature(name, buffers, is_open)} {{
  const int groups[] = {{{", ".join(part.groups for part in parts)}}};
  Worker worker = join_chain(first, last, repeats, counters, groups);
  while (next_group(&worker))
    switch (worker.part) {{
{cases}    }}
}}
"""

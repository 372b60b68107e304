"""The kernels that run a chain of others, as functions, on one work-group for each core.

`chains.cl` decides which worker runs what. Only the dispatch of the parts is printed here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph, host, kernel
from ...support.chains import COUNTER_STRIDE, Span
from ...support.sizes import highest
from ..chain_launches import allocation
from ..describe_device import target_device
from .sizes import SIZES, SIZES_PARAMETER, reads_sizes, size_table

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
    buffers: tuple[SSAValue, ...]
    reads_sizes: bool


def chain_kernels(module: ModuleOp) -> dict[host.ChainOp, ChainKernel]:
    """Chains that are alike get the same name and text."""
    functions = {op.sym_name.data: op for op in module.ops if isinstance(op, kernel.FuncOp)}
    groups = {name: function.groups.data for name, function in functions.items()}
    sized = {name for name, function in functions.items() if reads_sizes(function)}
    sizes = size_table(module)
    names: dict[tuple[Part, ...], str] = {}
    found: dict[host.ChainOp, ChainKernel] = {}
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
        name = names.setdefault(parts, f"chain_of_{len(parts)}_{len(names)}")
        is_open = bool(graph.symbols(module))
        text = print_chain(name, list(parameters.values()), parts, is_open)
        most_groups = max(highest(groups[launch.kernel_name]) for launch in chain.launches)
        workers = min(most_groups, target_device(module).compute_units)
        found[chain] = ChainKernel(name, text, workers, tuple(buffers.values()), is_open)
    return found


def print_chain(
    name: str, buffers: Sequence[str], parts: Sequence[Part], is_open: bool = False
) -> str:
    """A kernel that is called as `support/chains.py` says."""
    span = ", ".join(f"int {field}" for field in Span._fields)
    parameters = "".join(f",\n    __global void *{buffer}" for buffer in buffers)
    parameters += f",\n    {SIZES_PARAMETER}" if is_open else ""
    cases = "".join(
        f"      case {n}: {part.function}({', '.join(['worker.group', *part.buffers])}); break;\n"
        for n, part in enumerate(parts)
    )
    return f"""\
__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void {name}({span}, volatile __global int *counters{parameters}) {{
  const int groups[] = {{{", ".join(part.groups for part in parts)}}};
  Worker worker = join_chain(first, last, repeats, counters, groups);
  while (next_group(&worker))
    switch (worker.part) {{
{cases}    }}
}}
"""

"""`verify --per-instruction`: each op and each fused kernel, alone."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from xdsl.ir import Operation

from ...dialects import host
from ...dialects.locations import node_names
from ...lowering.pipeline import form_regions
from ...lowering.region import Region
from ...runtime.compiled import CompiledProgram
from ...support.dtypes import Array
from ..program import Program
from .comparing import Difference, Tolerance, difference
from .tracing import Trace

BATCH_BYTES = 256 << 20
"""Ops are built together, which is much faster, until their results take this much."""

Compiler = Callable[[Program], CompiledProgram]


@dataclass(frozen=True)
class Check:
    title: str
    nodes: tuple[str, ...]
    difference: Difference


def fused(program: Program) -> Program:
    """Its ops are the dispatch regions that a compile would give."""
    form_regions(module := program.optimize().to_module())
    return Program(module)


def check_alone(
    program: Program,
    inputs: Mapping[str, Array],
    compile_: Compiler,
    tolerance: Tolerance,
) -> Iterator[Check]:
    """For each op that depends on an input, the worst of its results."""
    trace = Trace(program, inputs)
    for ops in _batches(trace):
        sample = trace.sample([op] for op in ops)
        actual = compile_(sample.program).run(sample.inputs)
        found: dict[object, list[Difference]] = {}
        for name, value in sample.sources.items():
            error = difference(actual[name], sample.expected[name], tolerance)
            found.setdefault(value.owner, []).append(error)
        for op in filter(found.__contains__, ops):
            worst = max(found[op], key=lambda each: (bool(each.faults), each.rms))
            title = f"kernel {Region(op).title}" if isinstance(op, host.DispatchOp) else op.name
            yield Check(title, node_names(op), worst)


def _batches(trace: Trace) -> Iterator[list[Operation]]:
    batch, size = list[Operation](), 0
    for op in trace.ops:
        batch.append(op)
        size += sum(trace.value(result).nbytes for result in op.results)
        if size > BATCH_BYTES or op is trace.ops[-1]:
            yield batch
            batch, size = [], 0

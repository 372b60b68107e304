"""`verify --reduce`: the fewest ops that still fail, and what makes them fail."""

from bisect import bisect_left
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects import host
from ...dialects.locations import node_names
from ...passes.observers import Observer, observing
from ...support.dtypes import Array
from ..program import Program
from ..reference import ReferenceProgram
from .comparing import Difference, Tolerance, mismatches
from .isolating import Compiler, check_alone, fused
from .tracing import Sample, Trace

MOST_OPS_TO_DROP_SINGLY = 32


@dataclass(frozen=True)
class Fault:
    reproducer: Program
    inputs: dict[str, Array]
    """The reproducer's inputs with open sizes. It carries the others, as their defaults."""
    nodes: tuple[str, ...]
    """The source nodes of the reproducer's ops. The last gives the first wrong value."""
    op_count: int
    """Without those that only make constants."""
    difference: Difference
    culprit: str


def find_fault(
    program: Program, inputs: Mapping[str, Array], compile_: Compiler, tolerance: Tolerance
) -> Fault | None:
    """None if the compiled program agrees with the reference."""
    trace = Trace(program, inputs)

    def wrong(compiler: Compiler, ops: Sequence[Operation]) -> dict[str, Difference]:
        if not ops:
            return {}
        sample = trace.sample([ops])
        return mismatches(compiler(sample.program).run(sample.inputs), sample.expected, tolerance)

    # If the optimiser alone shows the fault, the search needs no kernels.
    compilers = partial(Program.compile, target="ref"), compile_
    compiler = next((each for each in compilers if wrong(each, trace.ops)), None)
    if compiler is None:
        return None
    ops = _shrunk(trace.ops, lambda ops: bool(wrong(compiler, ops)))
    sample = trace.sample([ops])
    with observing(watcher := _Watcher(sample, tolerance)):
        compiled = compiler(sample.program)
    culprit = watcher.culprit or _wrong_kernels(sample, compile_, tolerance)
    nodes = tuple(dict.fromkeys(name for op in ops for name in node_names(op)))
    *_, difference = mismatches(compiled.run(sample.inputs), sample.expected, tolerance).values()
    return Fault(sample.program, sample.inputs, nodes, len(ops), difference, culprit)


def _shrunk(ops: list[Operation], fails: Callable[[Sequence[Operation]], bool]) -> list[Operation]:
    """Bisects for the first op that is wrong, and then for the last place to start before it."""
    ops = ops[: bisect_left(range(len(ops)), True, key=lambda end: fails(ops[:end]))]
    reach = 1
    while reach < len(ops) and not fails(ops[-reach:]):
        reach *= 2
    ops = ops[-reach:]
    passing = bisect_left(range(len(ops)), True, 1, key=lambda start: not fails(ops[start:]))
    ops = ops[passing - 1 :]
    for dropped in reversed(ops) if len(ops) <= MOST_OPS_TO_DROP_SINGLY else ():
        if fails(rest := [op for op in ops if op is not dropped]):
            ops = rest
    return ops


class _Watcher(Observer):
    """Runs the reference on the IR after each rewrite and each pass, until there are buffers."""

    def __init__(self, sample: Sample, tolerance: Tolerance) -> None:
        self.culprit: str | None = None
        self._sample, self._tolerance = sample, tolerance
        self._passes: list[tuple[ModulePass, ModuleOp]] = []

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        self._passes.append((pass_, module))
        yield
        self._check("")
        self._passes.pop()

    def after_rewrite(self, pattern: RewritePattern, root: Operation) -> None:
        self._check(f", in its pattern {type(pattern).__name__}")

    def _check(self, detail: str) -> None:
        pass_, module = self._passes[-1]
        if self.culprit or any(isinstance(op, host.DownloadOp) for op in module.walk()):
            return
        actual = ReferenceProgram(module).run(self._sample.inputs)
        if mismatches(actual, self._sample.expected, self._tolerance):
            self.culprit = f"the pass {pass_.name}{detail}"


def _wrong_kernels(sample: Sample, compile_: Compiler, tolerance: Tolerance) -> str:
    checks = check_alone(fused(sample.program), sample.inputs, compile_, tolerance)
    wrong = [f"the {check.title}" for check in checks if check.difference.faults]
    return " and ".join(wrong) or "the kernels together, or their memory plan: each is right alone"

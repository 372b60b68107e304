"""A profile as plain data. Its fields are the keys of `clave perf --json`."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from ...runtime.compiled import CompiledProgram
from ...runtime.device_program import DeviceProgram
from ...support.dtypes import Array
from ...support.manifest import Manifest, Work
from ...support.signature import Signature
from ...support.sizes import bound, is_open, symbols_of
from .ceilings import Ceilings, measure_ceilings, measure_unit
from .measuring import TimedLaunch, launch_times, run_times

FORMAT_VERSION = 1
MOST_PROFILED_RUNS = 30
MOST_LOSSES = 5
SMALLEST_LOSS = 0.01
"""As a share of the whole time."""


@dataclass(frozen=True)
class Row:
    """The launches of one kernel, or of one kind of kernel, in one run."""

    name: str
    kind: str
    schedules: list[str]
    nodes: list[str]
    calls: int
    ms: float
    share: float
    gflops: float
    gb_per_s: float
    of_ceiling: float
    """The least time that its arithmetic or its bytes could take, over its time."""
    cliff: str = ""
    """Why it is slow, if that is known."""


@dataclass(frozen=True)
class Loss:
    """The time that a kernel takes beyond its ceiling."""

    name: str
    ms: float
    share: float
    reason: str


@dataclass(frozen=True)
class Code:
    ir: str
    opencl: str


@dataclass
class Profile:
    device: str
    with_transfers: bool
    iterations: int
    median_ms: float
    quartiles_ms: tuple[float, float]
    range_ms: tuple[float, float]
    inferences_per_s: float
    compile_s: float
    sizes: dict[str, int] = field(default_factory=dict[str, int])
    """What the open dimensions of the inputs were."""
    counted_at: dict[str, int] = field(default_factory=dict[str, int])
    """Empty, unless operations and bytes are counted at these typical sizes, and not the run's."""
    # The reference has no kernels, and so none of the rest.
    ceilings: Ceilings | None = None
    unit_gflops: dict[str, float] = field(default_factory=dict[str, float])
    """The ceiling of each kind of arithmetic that its kernels do."""
    launch_overhead_ms: float = 0
    """The time between one kernel's end and the next one's start, summed."""
    memory_bytes: dict[str, int] = field(default_factory=dict[str, int])
    kernels: list[Row] = field(default_factory=list[Row])
    kinds: list[Row] = field(default_factory=list[Row])
    losses: list[Loss] = field(default_factory=list[Loss])
    """The largest first."""
    timeline: list[TimedLaunch] = field(default_factory=list[TimedLaunch])
    code: dict[str, Code] = field(default_factory=dict[str, Code])


def profile(
    compiled: CompiledProgram,
    inputs: Mapping[str, Array],
    iterations: int,
    with_transfers: bool,
    compile_seconds: float,
) -> Profile:
    if with_transfers:
        times = run_times(partial(compiled.run, inputs), iterations)
    else:
        with compiled.repeatable(inputs) as run:
            times = run_times(run, iterations)
    ms = sorted(1e3 * seconds for seconds in times)
    median, quarter = statistics.median(ms), len(ms) // 4
    sizes = Signature(compiled.inputs, {}).sizes_for(inputs)
    found = Profile(
        compiled.device,
        with_transfers,
        iterations,
        median,
        quartiles_ms=(ms[quarter], ms[-1 - quarter]),
        range_ms=(ms[0], ms[-1]),
        inferences_per_s=1e3 * _batch_size(compiled, sizes) / median,
        compile_s=compile_seconds,
        sizes=sizes,
    )
    if isinstance(compiled, DeviceProgram):
        _add_kernels(found, compiled, inputs)
    return found


def _batch_size(compiled: CompiledProgram, values: Mapping[str, int]) -> int:
    """The first dimension, if all inputs and outputs of two or more dimensions share it."""
    specs = [*compiled.inputs.values(), *compiled.outputs.values()]
    sizes = {bound(spec.shape[0], values) for spec in specs if spec.rank > 1}
    return sizes.pop() if len(sizes) == 1 and not is_open(sizes) else 1


def _add_kernels(found: Profile, compiled: DeviceProgram, inputs: Mapping[str, Array]) -> None:
    manifest = compiled.manifest
    found.timeline = launch_times(compiled, inputs, min(found.iterations, MOST_PROFILED_RUNS))
    found.ceilings = ceilings = measure_ceilings(compiled.target)
    gaps = (b.start_us - a.start_us - a.duration_us for a, b in pairwise(found.timeline))
    found.launch_overhead_ms = sum(gaps) / 1e3
    symbols = symbols_of(size for each in manifest.buffers for size in each.spec.shape)
    usual = {symbol.name: symbol.like for symbol in symbols}
    found.counted_at = {} if usual == found.sizes else usual
    found.memory_bytes = _memory_bytes(manifest, usual | found.sizes)
    units = {_work(manifest, timed.kernel).unit for timed in found.timeline} - {"f32"}
    found.unit_gflops = {"f32": ceilings.gflops}
    found.unit_gflops |= {unit: measure_unit(compiled.target, unit) for unit in sorted(units)}
    rows = partial(_rows, found.timeline, manifest, found.unit_gflops, ceilings.gb_per_s)
    found.kernels = rows(lambda name: name)
    found.kinds = rows(lambda name: _work(manifest, name).kind)
    found.losses = _losses(found.kernels, ceilings)
    functions = re.finditer(r"^  kernel\.func @(\w+).*?^  }", compiled.ir, re.MULTILINE | re.DOTALL)
    found.code = {
        match[1]: Code(match[0].replace(" loc(unknown)", ""), manifest.kernels[match[1]].source)
        for match in functions
    }


def _losses(kernels: Sequence[Row], ceilings: Ceilings) -> list[Loss]:
    def loss(row: Row) -> Loss:
        is_brief = 1e3 * row.ms / row.calls < 2 * ceilings.launch_us
        reason = row.cliff or ("each call is about as short as a launch" if is_brief else "")
        lost = 1 - min(row.of_ceiling, 1)
        return Loss(row.name, lost * row.ms, lost * row.share, reason)

    losses = sorted(map(loss, kernels), key=lambda each: -each.ms)
    return [each for each in losses[:MOST_LOSSES] if each.share >= SMALLEST_LOSS]


def _memory_bytes(manifest: Manifest, sizes: Mapping[str, int]) -> dict[str, int]:
    blocks, own = dict[int, int](), 0
    for buffer in manifest.buffers:
        size = buffer.spec.bound(sizes).nbytes
        if buffer.offset is not None:
            blocks[buffer.offset] = max(blocks.get(buffer.offset, 0), size)
        elif buffer.weights is None:
            own += size
    return {
        "weights": sum(spec.nbytes for spec in manifest.weights.values()),
        "arena": sum(blocks.values()) if manifest.is_open else manifest.arena_bytes,
        "inputs": own,
    }


def _work(manifest: Manifest, name: str) -> Work:
    return manifest.kernels[name].work if name in manifest.kernels else Work("custom")


def _rows(
    timeline: Sequence[TimedLaunch],
    manifest: Manifest,
    unit_gflops: Mapping[str, float],
    most_gb_per_s: float,
    key: Callable[[str], str],
) -> list[Row]:
    """Groups launches by a key of their kernel's name. The slowest comes first."""
    groups: defaultdict[str, list[TimedLaunch]] = defaultdict(list)
    for timed in timeline:
        groups[key(timed.kernel)].append(timed)
    total = sum(timed.duration_us for timed in timeline) or 1

    def row(name: str, group: list[TimedLaunch]) -> Row:
        works = [_work(manifest, timed.kernel) for timed in group]
        microseconds = sum(timed.duration_us for timed in group)
        gflops = 1e-3 * sum(work.operations for work in works) / (microseconds or 1)
        gb_per_s = 1e-3 * sum(work.bytes for work in works) / (microseconds or 1)
        least_ns = sum(
            max(x.operations / unit_gflops[x.unit], x.bytes / most_gb_per_s) for x in works
        )
        return Row(
            name,
            works[0].kind,
            schedules=list(dict.fromkeys(work.schedule for work in works)),
            nodes=list(dict.fromkeys(node for timed in group for node in timed.nodes)),
            calls=len(group),
            ms=microseconds / 1e3,
            share=microseconds / total,
            gflops=gflops,
            gb_per_s=gb_per_s,
            of_ceiling=1e-3 * least_ns / (microseconds or 1),
            cliff="; ".join(dict.fromkeys(work.cliff for work in works if work.cliff)),
        )

    return sorted((row(*item) for item in groups.items()), key=lambda row: -row.ms)

"""Whether a stored manifest holds together. What its kernels do is beyond any such check."""

import re
from collections.abc import Iterable, Mapping

from ..support.dtypes import Array
from ..support.limits import checked_spec
from ..support.manifest import (
    Branch,
    Call,
    Copy,
    Launch,
    Loop,
    Manifest,
    ReadSize,
    Step,
    StoredCache,
    walk,
)
from ..support.sizes import highest, lowest, symbols_of


def validate(manifest: Manifest, weights: Mapping[str, Array]) -> None:
    """Raises ValueError for the first flaw."""
    steps, kernels = list(walk(manifest.steps)), manifest.kernels
    launches = [*manifest.launches, *(step for step in steps if isinstance(step, Launch))]
    named = *manifest.inputs.values(), *manifest.outputs.values()
    used = [*named, *(n for step in (*steps, *launches) for n in _buffers_of(step))]
    _require(all(n in range(len(manifest.buffers)) for n in used), "a buffer is missing")
    for buffer in manifest.buffers:
        sizes = *buffer.spec.shape, buffer.offset or 0
        _require(min(map(lowest, sizes)) >= 0, "a size is negative")
        checked_spec(buffer.spec)

    called = [*(x.kernel for x in launches), *(n for x in kernels.values() for n in x.calls)]
    _require(kernels.keys() >= set(called), "a kernel is missing")
    _require(all(name.isidentifier() for name in kernels), "a kernel's name is not a word")
    counts = [n for kernel in kernels.values() for n in (kernel.groups, kernel.group_size)]
    _require(
        all(highest(n) > 0 and 0 <= lowest(n) < 2**63 for n in counts), "a kernel has no work-items"
    )
    _require(all(0 <= lowest(launch.repeats) < 2**31 for launch in launches), "a chain never ends")
    _require(all(0 <= lowest(x.first_part) < 2**30 for x in launches), "a chain starts nowhere")
    agree = (bool(launch.parts) == bool(kernels[launch.kernel].calls) for launch in launches)
    _require(all(agree), "a launch and its kernel differ on whether they are a chain")
    _require(min(manifest.index_limits.values(), default=1) > 0, "an input can index nothing")

    _require_known_sizes(manifest, steps)
    _require(all(_fits(manifest, cache) for cache in manifest.caches), "a cache does not fit")

    _require(manifest.defaults.keys() <= manifest.inputs.keys(), "a default has no input")
    _require(weights.keys() == manifest.weights.keys(), "weights are missing or left over")
    constants = [(x.weights, x.spec) for x in manifest.buffers if x.weights is not None]
    for digest, spec in *manifest.weights.items(), *constants:
        _require(re.fullmatch("[0-9a-f]+", digest), f"{digest!r} is not a digest")
        _require(weights[digest].nbytes == spec.nbytes, f"the weights {digest} are not {spec}")


def _fits(manifest: Manifest, cache: StoredCache) -> bool:
    past, present = manifest.inputs[cache.past], manifest.outputs[cache.present]
    before, after, kept = (
        list(manifest.buffers[n].spec.shape) for n in (past, present, cache.buffer)
    )
    is_symbol = [before.pop(cache.axis)] in ([x.size] for x in manifest.signature.symbols)
    return is_symbol and kept == [after.pop(cache.axis), *after] and before == after


def _require_known_sizes(manifest: Manifest, steps: list[Step]) -> None:
    reads = [step for step in steps if isinstance(step, ReadSize)]
    _require(all(read in manifest.steps for read in reads), "a size is read in a branch or a loop")
    known = {*manifest.signature.symbols, *symbols_of(read.size for read in reads)}
    sizes = [*manifest.extents, *(kernel.groups for kernel in manifest.kernels.values())]
    sizes += (size for buffer in manifest.buffers for size in (*buffer.spec.shape, *buffer.sizes))
    sizes += (step.limit for step in steps if isinstance(step, Loop))
    sizes += (x for step in steps if isinstance(step, Launch) for x in (step.repeats, step.only_if))
    _require(known.issuperset(symbols_of(sizes)), "nothing gives a size its value")
    fixed = [kernel.group_size for kernel in manifest.kernels.values()]
    fixed += (step.first_part for step in steps if isinstance(step, Launch))
    fixed += (buffer.offset or 0 for buffer in manifest.buffers)
    _require(not symbols_of(fixed), "a group's size or a buffer's offset is open")
    _require(manifest.is_open == bool(known), "the table of sizes is missing or left over")


def _buffers_of(step: Step) -> Iterable[int]:
    match step:
        case Launch():
            return step.buffers
        case Call():
            return step.inputs + step.outputs
        case Copy():
            return step.source or 0, step.target
        case Branch():
            return (step.condition,)
        case ReadSize():
            return (step.count,)
        case Loop():
            return step.counter, step.condition or 0


def _require(condition: object, flaw: str) -> None:
    if not condition:
        raise ValueError(flaw)

"""A compiled program as plain data: all that the runtime needs, apart from the weights.

A run executes `Manifest.steps` in order. Steps name kernels by their key in `Manifest.kernels`, and
buffers by their position in `Manifest.buffers`. A `Size` is an integer, or a formula in the open
(dynamic) dimensions that each run evaluates.

A chain is one launch whose kernel calls several other kernels in turn, to save the cost of
launching each. `chains.py` has its calling convention.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .dtypes import TensorSpec
from .signature import Cache, Signature
from .sizes import Size, lowest


@dataclass(frozen=True)
class Buffer:
    """Device memory that steps refer to by its position in the manifest."""

    spec: TensorSpec
    offset: int | None = None
    """Where it lies in the arena, the memory that buffers share if their lifetimes do not overlap.
    Without an offset it is an allocation of its own."""
    weights: str | None = None
    """The digest of the constant that fills it."""
    faults: tuple[str, ...] = ()
    """Only for a buffer of error flags: the message to raise if a kernel sets each element."""
    sizes: tuple[Size, ...] = ()
    """Only for the buffer that passes open sizes to kernels: the size to write in each element."""


@dataclass(frozen=True)
class StoredCache(Cache):
    """A cache, such as a decoder's keys, with the buffer in which kernels read and extend it.

    The model's own input and output, `past` and `present`, are only copied to and from that buffer.
    """

    buffer: int
    """Its first axis is the one that grows, so that new rows go at the end."""


@dataclass(frozen=True)
class Work:
    """The cost of one launch of a kernel, as a profile reports it."""

    kind: str = "other"
    schedule: str = ""
    operations: int = 0
    bytes: int = 0
    """Traffic to global memory, with each element that is read or written counted once."""
    unit: str = "f32"
    """The hardware whose peak rate it is compared with: one of `lowering.probes.UNITS`."""
    cliff: str = ""
    """Why it is likely to be slow, if the compiler knows."""


@dataclass(frozen=True)
class Kernel:
    source: str
    groups: Size
    group_size: int
    local_bytes: int
    work: Work
    calls: tuple[str, ...] = ()
    """For a chain: the kernels that it calls as functions. Those are never launched directly."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    buffers: tuple[int, ...]
    nodes: tuple[str, ...]
    """The model's nodes whose work this launch does."""
    parts: "tuple[Launch, ...]" = ()
    """For a chain: the launches that were merged into it."""
    repeats: Size = 1
    """For a chain that replaces a loop: how many times it runs all its parts."""
    first_part: int = 0
    """Several chains may share one kernel. This is where `parts` start in that kernel's list."""
    only_if: Size = 1
    """The launch is skipped where this is 0. That chooses between versions of a model that were
    compiled for different sizes, such as a prompt and a single token."""


@dataclass(frozen=True)
class Call:
    """A call of a custom operator that the user has registered."""

    operator: str
    attributes: str
    """Its keyword arguments, as a JSON object."""
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Copy:
    source: int | None
    """Without a source, the target is filled with zeros."""
    target: int
    into_row: bool = False
    """Whether it fills only row `i` of the target, in iteration `i` of the enclosing loop."""


@dataclass(frozen=True)
class Branch:
    condition: int
    on_true: "tuple[Step, ...]"
    on_false: "tuple[Step, ...]"


@dataclass(frozen=True)
class Loop:
    """Runs `body` up to `limit` times, with the iterations so far in the buffer `counter`.

    The buffer `condition`, if there is one, is read before each iteration, and ends the loop when
    false. If it is still true at the limit, `fault` is the message of an error.
    """

    counter: int
    limit: Size
    condition: int | None
    fault: str | None
    body: "tuple[Step, ...]"


@dataclass(frozen=True)
class ReadSize:
    """Waits for the device, and reads the value of `size` from the buffer `count`."""

    count: int
    size: Size
    place: str
    """Starts the message about a value out of range, as in "node 'x' computed a size of"."""


Step: TypeAlias = Launch | Call | Copy | Branch | Loop | ReadSize


@dataclass(frozen=True)
class Manifest:
    preamble: str
    """The source that comes before the kernels."""
    kernels: dict[str, Kernel]
    build_options: tuple[str, ...]
    arena_bytes: int
    buffers: tuple[Buffer, ...]
    steps: tuple[Step, ...]
    inputs: dict[str, int]
    outputs: dict[str, int]
    defaults: dict[str, str]
    """For each input that may be left out, the digest of its default value."""
    index_limits: dict[str, int]
    """For each input that holds indices, the bound that random sample inputs must stay below."""
    binary_edits: tuple[tuple[str, str], ...] = ()
    """Pairs of old and new text for the driver's binary, such as PTX, which is then built again."""
    features: tuple[str, ...] = ()
    """What the device must have beyond OpenCL 1.2."""
    extents: tuple[Size, ...] = ()
    """Open sizes that kernels hold in 32-bit integers. A run is refused if one is too large."""
    caches: tuple[StoredCache, ...] = ()

    @property
    def is_open(self) -> bool:
        return any(buffer.sizes for buffer in self.buffers)

    @property
    def signature(self) -> Signature:
        inputs, outputs = (
            {name: self.buffers[number].spec for name, number in named.items()}
            for named in (self.inputs, self.outputs)
        )
        return Signature(inputs, outputs, self.defaults, self.index_limits, self.caches)

    @property
    def copied_buffers(self) -> set[int]:
        """The buffers of each cache's input and output.

        A `State` keeps its caches on the device between runs, so it needs neither these buffers nor
        the launches that copy them.
        """
        return {n for x in self.caches for n in (self.inputs[x.past], self.outputs[x.present])}

    @property
    def weights(self) -> dict[str, TensorSpec]:
        """The type of each constant and of each input's default value, by its digest."""
        defaults = {
            key: self.buffers[self.inputs[name]].spec for name, key in self.defaults.items()
        }
        return defaults | {buffer.weights: buffer.spec for buffer in self.buffers if buffer.weights}

    def source(self, kernels: Iterable[str]) -> str:
        needed = dict.fromkeys(n for name in kernels for n in (*self.kernels[name].calls, name))
        return "\n".join([self.preamble, *(self.kernels[name].source for name in needed)])

    @property
    def launched(self) -> list[str]:
        """The kernels that are launched directly, and not called by a chain."""
        called = {name for kernel in self.kernels.values() for name in kernel.calls}
        return [name for name in self.kernels if name not in called]

    @property
    def blocks(self) -> dict[int, int]:
        """For each offset in the arena, the bytes of the largest buffer that starts there."""
        placed = ((lowest(x.spec.nbytes), x.offset) for x in self.buffers if x.offset is not None)
        return {offset: size for size, offset in sorted(placed, key=lambda each: each[0])}

    @property
    def allocations(self) -> list[int]:
        """The bytes of each buffer that a run needs on the device, with the weights.

        Here and in `blocks`, each open size is taken at its lower bound.
        """
        own = (each for each in self.buffers if each.offset is None and each.weights is None)
        specs = *self.weights.values(), *(buffer.spec for buffer in own)
        return [*self.blocks.values(), *(lowest(spec.nbytes) for spec in specs)]

    @property
    def launches(self) -> list[Launch]:
        launches = (step for step in walk(self.steps) if isinstance(step, Launch))
        return [part for launch in launches for part in launch.parts or [launch]]

    @property
    def custom_operators(self) -> list[str]:
        return [step.operator for step in walk(self.steps) if isinstance(step, Call)]


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Branch):
            yield from walk(step.on_true + step.on_false)
        elif isinstance(step, Loop):
            yield from walk(step.body)

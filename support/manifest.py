"""A compiled program as plain data: all that the runtime needs, beside the weights."""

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
    """Where it lies in the arena. Without an offset it is an allocation of its own."""
    weights: str | None = None
    """The digest of the constant that fills it."""
    faults: tuple[str, ...] = ()
    """For a status buffer: the error that a non-zero value in each element stands for."""
    sizes: tuple[Size, ...] = ()
    """For the table that kernels read open sizes from: what each element is."""


@dataclass(frozen=True)
class StoredCache(Cache):
    """Launches that have the past or the present only copy it, to or from `buffer`."""

    buffer: int
    """It has the growing axis first."""


@dataclass(frozen=True)
class Work:
    """What one launch of a kernel does."""

    kind: str = "other"
    schedule: str = ""
    operations: int = 0
    bytes: int = 0
    """Of global memory, with each element that it reads or writes counted once."""
    unit: str = "f32"
    """What does its arithmetic, and so sets its ceiling: one of `lowering.probes.UNITS`."""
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
    """For a chain: the kernels that are its functions, and are never launched themselves."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    buffers: tuple[int, ...]
    nodes: tuple[str, ...]
    """The model's nodes whose work this launch does."""
    parts: "tuple[Launch, ...]" = ()
    """For a chain: the launches that it stands for. `chains.py` says how it is called."""
    repeats: Size = 1
    first_part: int = 0
    """Where they start among the parts of a kernel that serves several chains."""
    only_if: Size = 1
    """0 at the sizes at which it is left out, since another variant of the model runs."""


@dataclass(frozen=True)
class Call:
    """Of a custom operator."""

    operator: str
    attributes: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Copy:
    source: int | None
    """Without a source, the target is filled with zeros."""
    target: int
    into_row: bool = False
    """Whether it fills only the row that belongs to this iteration of the enclosing loop."""


@dataclass(frozen=True)
class Branch:
    condition: int
    on_true: "tuple[Step, ...]"
    on_false: "tuple[Step, ...]"


@dataclass(frozen=True)
class Loop:
    """See `host.while`."""

    counter: int
    limit: Size
    condition: int | None
    fault: str | None
    body: "tuple[Step, ...]"


@dataclass(frozen=True)
class ReadSize:
    """See `host.read_size`."""

    count: int
    size: Size
    place: str
    """For messages, before the number."""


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
    binary_edits: tuple[tuple[str, str], ...] = ()
    """Text to replace in the driver's binary, which is then built again."""
    features: tuple[str, ...] = ()
    """What the device must have beyond OpenCL 1.2."""
    extents: tuple[Size, ...] = ()
    """The open sizes that kernels count up to in 32 bits."""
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
        """The pasts and the presents. A state does without them, and the launches that have one."""
        return {n for x in self.caches for n in (self.inputs[x.past], self.outputs[x.present])}

    @property
    def weights(self) -> dict[str, TensorSpec]:
        """By digest."""
        defaults = {
            key: self.buffers[self.inputs[name]].spec for name, key in self.defaults.items()
        }
        return defaults | {buffer.weights: buffer.spec for buffer in self.buffers if buffer.weights}

    def source(self, kernels: Iterable[str]) -> str:
        needed = dict.fromkeys(n for name in kernels for n in (*self.kernels[name].calls, name))
        return "\n".join([self.preamble, *(self.kernels[name].source for name in needed)])

    @property
    def launched(self) -> list[str]:
        """The kernels that the driver knows by name."""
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

        Here and in `blocks`, open sizes count as the least that they can be.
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

"""A compiled program as plain data: all that the runtime needs, beside the weights."""

from dataclasses import dataclass

from .dtypes import TensorSpec


@dataclass(frozen=True)
class Buffer:
    """Device memory that launches refer to by its position in the manifest."""

    spec: TensorSpec
    offset: int | None = None
    """Where it lies in the arena. Without an offset it is an allocation of its own."""
    weights: str | None = None
    """The digest of the constant that fills it."""
    faults: tuple[str, ...] = ()
    """For a status buffer: the error that a non-zero value in each element stands for."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    buffers: tuple[int, ...]
    groups: int
    group_size: int
    nodes: tuple[str, ...]
    """The model's nodes whose work this launch does."""


@dataclass(frozen=True)
class Manifest:
    source: str
    build_options: tuple[str, ...]
    arena_bytes: int
    buffers: tuple[Buffer, ...]
    launches: tuple[Launch, ...]
    inputs: dict[str, int]
    outputs: dict[str, int]
    defaults: dict[str, str]
    """For each input that may be left out, the digest of its default value."""

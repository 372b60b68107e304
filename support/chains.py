"""How the kernel of a chain is called. Saved programs hold such kernels, so this cannot change.

    void chain(int first, int last, int repeats, int *counters, void *buffer0, void *buffer1, ...)

It is launched with a work-group for each worker. `counters` are zero before the launch and after
it, so the chains on one queue share them. The schedulers in `lowering/opencl` use them.
"""

from typing import NamedTuple

from .manifest import Launch, Manifest


class Span(NamedTuple):
    """A chain's first arguments: it runs `parts[first:last]`, `repeats` times over."""

    first: int
    last: int
    repeats: int


COUNTERS = -1
"""Stands for the counters among the numbers of a launch's buffers."""
COUNTER_STRIDE = 32
"""The integers from one counter to the next, so that each has cache lines of its own."""
MOST_BUFFERS = 128 - len(Span._fields) - 1
"""Every device allows 128 arguments, of which the span and the counters take some."""
MOST_RESIDENT_BUFFERS = 512 - len(Span._fields) - 1
"""A GPU with resident launches takes 4 KiB of them."""
MOST_GROUPS = 2**31 - 1
"""That one launch may run, over all its parts and repeats, since a counter has 32 bits."""


def launch_arguments(
    launch: Launch, part: int | None = None
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The 32-bit integers that any launch passes, and then its buffers, by their numbers.

    With `part`, a chain runs only that one, once.
    """
    if not launch.parts:
        return (), launch.buffers
    first = launch.first_part + (part or 0)
    count, repeats = (len(launch.parts), launch.repeats) if part is None else (1, 1)
    span = Span(first, first + count, repeats)
    return span, (COUNTERS, *launch.buffers)


def counter_bytes(manifest: Manifest) -> int:
    """A chain has a counter for each worker, and two more. Without chains this is 0."""
    counts = (kernel.groups + 2 for kernel in manifest.kernels.values() if kernel.calls)
    return 4 * COUNTER_STRIDE * max(counts, default=0)

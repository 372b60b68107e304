"""Passes of the user's, at named points of Clave's own pipeline."""

import warnings
from collections.abc import Generator, Iterable
from contextlib import contextmanager

from xdsl.passes import ModulePass

from ..support.plugins import JOINED, Joined

START, OPTIMIZE = "start", "optimize"


def point_of(pass_: object) -> str | None:
    """What it says with `joins`: `"optimize"`, or `"before STEP"` or `"after STEP"` of lowering."""
    return getattr(pass_, "joins", None)


@contextmanager
def joining(passes: Iterable[ModulePass], reports: bool = True) -> Generator[None]:
    """One that names no point runs at the start of a compile, before it optimises."""
    added = [Joined(point_of(each) or START, each) for each in passes]
    token = JOINED.set((*JOINED.get(), *added))
    try:
        yield
    finally:
        JOINED.reset(token)
    for each in (each for each in added if reports and not each.has_run):
        message = f"the pass {each.pass_.name} was not used, as nothing came to {each.point!r}"
        warnings.warn(message, stacklevel=1)


@contextmanager
def without_joined() -> Generator[None]:
    """For what is compiled on the side: a probe of the device, or the reference to compare with."""
    token = JOINED.set(())
    try:
        yield
    finally:
        JOINED.reset(token)


def joined_at(point: str) -> list[ModulePass]:
    """For the caller to run."""
    found = [each for each in JOINED.get() if each.point == point]
    for each in found:
        each.has_run = True
    return [each.pass_ for each in found]

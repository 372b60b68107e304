"""What plug-ins have added to this process. Programs are then not cached, since no key holds it."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

ADDED: set[str] = set()
"""The names of their ops and schedules."""


@dataclass
class Joined:
    """A pass that runs at a `point` of every compile."""

    point: str
    pass_: Any
    has_run: bool = False


JOINED: ContextVar[tuple[Joined, ...]] = ContextVar("joined", default=())


def is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == __name__.partition(".")[0]

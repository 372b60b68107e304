"""`--load` and `-p`, which both commands have."""

import warnings
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ..api.pass_registry import (
    PassFactory,
    available_passes,
    checked_points,
    load_passes,
    parse_pipeline,
)
from ..passes.joining import joining, point_of
from ..passes.observers import Gate, observing


class _Usage(Gate):
    def __init__(self) -> None:
        self.passes, self.patterns = set[str](), set[str]()

    @contextmanager
    def around_pass(self, pass_: ModulePass, module: ModuleOp) -> Generator[None]:
        self.passes.add(pass_.name)
        self.patterns.update(type(x).__name__ for x in getattr(pass_, "patterns", ()))
        yield

    def allows(self, pattern: RewritePattern) -> bool:
        self.patterns.add(type(pattern).__name__)
        return True


class Plugins:
    """What the files define, and the passes that the pipelines name."""

    def __init__(self, files: Sequence[Path], pipelines: Sequence[str], needs_code: bool) -> None:
        self.loaded = [load_passes(path, needs_code) for path in files]
        self._own: dict[str, PassFactory] = {n: x for each in self.loaded for n, x in each.items()}
        self.available = available_passes() | self._own
        self.steps = parse_pipeline(",".join(pipelines), self.available)

    @contextmanager
    def in_effect(self, joins_steps: bool) -> Generator[None]:
        """The loaded passes that name a point join it. One that never runs is reported."""
        joined = self.steps if joins_steps else []
        names = {step.name for step in joined}
        unnamed = (x() for name, x in self._own.items() if name not in names and point_of(x))
        others, usage = checked_points([kind() for kind in unnamed]), _Usage()
        with (
            observing(*([usage] if self._own else [])),
            joining(checked_points(joined)),
            joining(others, reports=False),
        ):
            yield
        unused = [
            name
            for name, factory in self._own.items()
            if name not in usage.passes | names and factory.__name__ not in usage.patterns
        ]
        if unused:
            warnings.warn(f"loaded but not used: {', '.join(unused)}. -p runs one", stacklevel=1)

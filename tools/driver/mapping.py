"""`clave map`."""

import sys
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ...api.array_files import array_sets, read_arrays
from ...api.cluster import run_many
from ...runtime.saved import Executable
from ...support import plugins
from ...support.dtypes import Shape
from ...support.errors import Error
from ..models import input_names, open_file, with_flagged_sizes
from .jobs import adjusted, compiled

VOTERS = 9
_FOR_ONE_DEVICE = "device", "portable", "tune", "tune_seconds", "tuning_file"


def map_(arguments: Namespace) -> int:
    """Each worker compiles for its own device, unless flags speak of one."""
    opened = open_file(arguments.file, arguments)
    shapes = _usual_shapes(arguments.inputs.expanduser(), input_names(opened))
    model = adjusted(with_flagged_sizes(opened, arguments, shapes), arguments)
    if (
        isinstance(model, Executable)
        or any(map(vars(arguments).get, _FOR_ONE_DEVICE))
        or _has_plugins()
    ):
        model = compiled(model, arguments)
    options = {
        name: getattr(arguments, name) for name in ("output", "scheduler", "workers", "target")
    }
    done = failed = 0
    for result in run_many(model, arguments.inputs, **options):
        done += 1
        if result.error is not None:
            failed += 1
            print(f"{result.name}: {result.error}", file=sys.stderr)
    print(f"{done - failed} of {done} results are in {arguments.output}")
    return 1 if failed else 0


def _has_plugins() -> bool:
    """The workers have not loaded them."""
    return bool(plugins.ADDED or plugins.JOINED.get())


def _usual_shapes(folder: Path, names: list[str]) -> dict[str, Shape]:
    """The fixed or typical size of open dimensions. Among the first few files, bad ones lose."""
    seen = Counter[tuple[tuple[str, Shape], ...]]()
    for path in array_sets(folder)[:VOTERS]:
        with suppress(Error):
            arrays = read_arrays([str(path)], names, "input")
            seen[tuple((name, arrays[name].shape) for name in names if name in arrays)] += 1
    return dict(max(seen, key=seen.__getitem__, default=()))

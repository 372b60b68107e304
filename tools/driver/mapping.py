"""`clave map`."""

import sys
from argparse import Namespace

from ...api.cluster import run_many
from ...runtime.saved import Executable
from ..models import imported, open_file
from .jobs import adjusted, compiled

_FOR_ONE_DEVICE = "device", "portable", "tune", "tune_seconds", "tuning_file"


def map_(arguments: Namespace) -> int:
    """Each worker compiles for its own device, unless flags speak of one."""
    model = adjusted(imported(open_file(arguments.file, arguments), arguments), arguments)
    if isinstance(model, Executable) or any(map(vars(arguments).get, _FOR_ONE_DEVICE)):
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

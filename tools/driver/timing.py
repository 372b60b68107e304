"""`clave perf`."""

import time
from argparse import Namespace

from ...api.profiling.report import profile
from ...support.progress import activity
from .jobs import compiled, prepare
from .report import as_html, as_json, as_text, as_trace
from .writing import destination, form_of

FORMS = {".txt": "text", ".json": "json", ".html": "html", ".htm": "html"}
WRITERS = {"text": as_text, "json": as_json, "html": as_html, "trace": as_trace}


def perf(arguments: Namespace) -> None:
    form = form_of(arguments.output, arguments.form, FORMS)
    job = prepare(arguments, arguments.input)
    start = time.perf_counter()
    program = compiled(job.model, arguments)
    if is_chain := not program.outputs:
        program.run(job.inputs)  # which compiles its pieces
    seconds, with_transfers = time.perf_counter() - start, arguments.enable_offload_copy or is_chain
    with activity("Timing"):
        found = profile(program, job.inputs, arguments.iterations, with_transfers, seconds)
    name = arguments.model or arguments.file.name
    extras = [(kind, path) for kind in ("html", "trace") if (path := getattr(arguments, kind))]
    for kind, path in [(form, arguments.output), *extras]:
        with destination(path) as file:
            file.write(WRITERS[kind](found, name).encode())

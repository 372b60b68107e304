"""Measures the memory of an import and of a session, each in a fresh process. For Linux."""

import multiprocessing
import os
import re
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import peers
from measuring import print_header, print_row, seconds
from real_models import HEADLINE, MODELS, sentences

import clave

LENGTHS = [128, *range(9, 142, 7)]


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def import_peak(name: str) -> float:
    """Above a process that has loaded Clave and its importers, over the file's size."""
    import clave.api.loading
    import clave.frontends.onnx
    import clave.frontends.tf  # noqa: F401

    model, idle = MODELS[name], megabytes("VmRSS")
    model.program(model.inputs(1))
    return (megabytes("VmHWM") - idle) / (model.path().stat().st_size / 1e6)


def lengths(cache: str) -> tuple[list[float], list[float]]:
    """With empty caches: the seconds that each new length takes, and the memory after it."""
    os.environ.update(CLAVE_CACHE_DIR=cache, POCL_CACHE_DIR=cache)
    session, times, sizes = clave.InferenceSession(MODELS["minilm"].path()), [], []
    for length in LENGTHS:
        times.append(seconds(partial(session.run, None, sentences(1, length))))
        sizes.append(megabytes("VmRSS"))
    return times, sizes


def running(name: str, saved: Path | None) -> str:
    """Memory after a few runs: private, and with the pages of libraries."""
    inputs = MODELS[name].inputs(1)
    run = (
        partial(clave.load(saved).run, inputs)
        if saved
        else peers.onnxruntime(MODELS[name], inputs)[0]
    )
    for _ in range(5):
        run()
    return f"{megabytes('RssAnon'):.0f} ({megabytes('VmRSS'):.0f})"


def main() -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        print_header("Model", "Clave, private MB (all)", "onnxruntime")
        for model in map(MODELS.__getitem__, HEADLINE):
            with tempfile.TemporaryDirectory() as folder:
                model.program(model.inputs(1)).compile("cpu").save(saved := Path(folder, "a.clave"))
                print_row(model.name, *pool.map(running, [model.name] * 2, [saved, None]))
        print_header("Step", "Found")
        for name in "resnet50", "minilm", "bert", "bert-dynamo", "keras-resnet50":
            MODELS[name].path()
            print_row(
                f"Importing {name}, peak over its size",
                f"{pool.submit(import_peak, name).result():.2f}",
            )
        with tempfile.TemporaryDirectory() as cache:
            (_, opening, *times), (first, *_, last) = pool.submit(lengths, cache).result()
    print_row("MiniLM, the second length, which compiles the open program, s", f"{opening:.1f}")
    print_row("MiniLM, a later length, median ms", f"{statistics.median(times) * 1e3:.0f}")
    print_row("MiniLM, MB after one length", f"{first:.0f}")
    print_row(f"MiniLM, MB after {len(LENGTHS)} ({last / first:.2f} times)", f"{last:.0f}")


if __name__ == "__main__":
    main()

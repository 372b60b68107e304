"""Eight threads that call one session on the CPU without a pause, beside onnxruntime."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import peers
from measuring import print_header, print_row, seconds
from real_models import MODELS

import clave

THREADS, ROUNDS, SECONDS, WARM_UP_SECONDS = 8, 5, 2, 0.3


def latencies(run: Callable[[], object], duration: float) -> list[float]:
    end = time.perf_counter() + duration

    def keep_calling(_: int) -> list[float]:
        times = []
        while time.perf_counter() < end:
            times.append(seconds(run))
        return times

    with ThreadPoolExecutor(THREADS) as pool:
        return [each for times in pool.map(keep_calling, range(THREADS)) for each in times]


def main() -> None:
    print_header("Model, runtime", "Runs a second", "Median, ms", "99th, ms")
    for model in MODELS["mobilenetv2"], MODELS["minilm"]:
        inputs = model.inputs(1)
        ours = partial(clave.InferenceSession(model.path(), "cpu").run, None, inputs)
        ours()
        runs = {"Clave": ours, "onnxruntime": peers.onnxruntime(model, inputs)[0]}
        times, spent = {name: [] for name in runs}, dict.fromkeys(runs, 0.0)
        for _, (name, run) in product(range(ROUNDS), runs.items()):
            latencies(run, WARM_UP_SECONDS)
            start = time.perf_counter()
            times[name] += latencies(run, SECONDS)
            spent[name] += time.perf_counter() - start
        for name, own in times.items():
            percentiles = (f"{x * 1e3:.0f}" for x in np.percentile(own, [50, 99]))
            print_row(f"{model.name}, {name}", f"{len(own) / spent[name]:.1f}", *percentiles)


if __name__ == "__main__":
    main()

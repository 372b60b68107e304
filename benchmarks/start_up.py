"""The time from the start of a process to MiniLM's first result."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import print_header, print_row
from real_models import MODELS

import clave

ROUNDS = 7
PROCESS = """
import time, numpy, clave
inputs = dict(numpy.load({inputs!r}))
{run}
print(time.time())
"""


def first_result(run: str, inputs: Path, caches: str) -> float:
    environment = dict.fromkeys(["CLAVE_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], caches)
    command = [sys.executable, "-c", PROCESS.format(inputs=str(inputs), run=run)]
    start = time.time()
    return float(subprocess.check_output(command, env=os.environ | environment)) - start


def main() -> None:
    arrays = (model := MODELS["minilm"]).inputs(1)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as caches:
        inputs, saved = Path(folder, "inputs.npz"), Path(folder, "minilm.clave")
        np.savez(inputs, **arrays)
        given = {name: array.shape for name, array in arrays.items()}
        clave.parse_onnx(model.path(), input_shapes=given).compile().save(saved)
        session = f"clave.InferenceSession({str(model.path())!r}).run(None, inputs)"
        runs = session, f"clave.load({str(saved)!r}).run(inputs)"
        cold = first_result(session, inputs, caches)
        rounds = [[first_result(run, inputs, caches) for run in runs] for _ in range(ROUNDS)]
    seen, loaded = map(statistics.median, zip(*rounds))
    print_header("MiniLM, first result", "Seconds", "Over saved")
    for name, seconds in ("session, cold", cold), ("session, seen before", seen), ("saved", loaded):
        print_row(name, f"{seconds:.2f}", f"{seconds / loaded:.2f}")


if __name__ == "__main__":
    main()

"""Both ways in which the manual gives a model to several processes."""

import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import clave

INPUTS = {"x": np.linspace(-1, 1, 384, dtype=np.float32).reshape(2, 3, 8, 8)}


def inherited(_):
    return session.run(None, INPUTS)[0], program.compile().run(INPUTS)["y"]


def given(session, compiled):
    return session.run(None, INPUTS)[0], compiled.run(INPUTS)["y"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about forks and threads
    session, program = clave.InferenceSession("net.onnx"), clave.parse_onnx("net.onnx").optimize()
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        results = list(pool.map(inherited, range(2)))

    compiled = program.compile()
    with ProcessPoolExecutor(1, multiprocessing.get_context(sys.argv[1])) as pool:
        results.append(pool.submit(given, session, compiled).result())
    np.testing.assert_equal(results, [given(session, compiled)] * 3)

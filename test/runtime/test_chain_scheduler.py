"""The scheduler of chains, with parts that only log when their groups start and end."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from schedulers import RECORD, Runner

from clave.lowering.opencl.chains import SCHEDULER, Part, print_chain
from clave.runtime.devices import choose_device
from clave.support.chains import Span, counter_bytes
from clave.support.manifest import Kernel, Work

PARTS = 40
LOGGING = (
    RECORD
    + """
static __attribute__((noinline)) void run(int group, int part, __global void *log) {
  record(part, group, log);
  for (volatile int delay = (group + part) % 5 * 200; delay > 0; delay--);
  record(part, group, log);
}
"""
)
ROW_OF_SINGLES = [1] * 6 + [14] * 6 + [1]
GROUPS = {
    "one group": [1],
    "fewer groups than workers": [2, 3, 1, 2],
    "many groups": [1000, 257, 3001],
    "no groups": [0, 0],
    "some without groups": [0, 5, 0, 0, 1, 0, 1, 1, 64, 0],
    "single groups": [1] * PARTS,
    "tiny parts": np.random.default_rng(0).integers(0, 4, PARTS).tolist(),
}


def chain(name, groups):
    parts = [Part("run", (str(n), "log"), count) for n, count in enumerate(groups)]
    return print_chain(name, ["sizes", "log"], parts)


@pytest.fixture(scope="module")
def program():
    given = chain("given", [f"((__global int *)sizes)[{n}]" for n in range(PARTS)])
    fixed = chain("fixed", map(str, ROW_OF_SINGLES))
    return cl.Program(choose_device("cpu").context, SCHEDULER + LOGGING + given + fixed).build()


def runner_of(program, workers, name="given"):
    manifest = SimpleNamespace(kernels={name: Kernel("", workers, 1, 0, Work(), ("run",))})
    return Runner(cl.Kernel(program, name), workers, counter_bytes(manifest) // 4, PARTS)


@pytest.mark.parametrize("workers", [1, 2, 7, 4 * os.cpu_count() + 1])
@pytest.mark.parametrize("case", GROUPS)
def test_groups_run_once_and_in_order(program, case, workers):
    runner, groups = runner_of(program, workers), GROUPS[case]
    for repeats in 0, 1, 2, 2000 // (sum(groups) + len(groups)):
        runner.check(groups, Span(0, len(groups), repeats))


def test_a_span_leaves_the_other_parts_alone(program):
    runner, groups = runner_of(program, 3), [4, 1, 1, 0, 1, 9]
    for last in range(1, len(groups) + 1):
        for first in range(last):
            runner.check(groups, Span(first, last, 2))


def test_numbers_of_groups_that_the_compiler_knows(program):
    """With these, Intel's can get the search for the end of a row of single groups wrong."""
    runner = runner_of(program, 2, "fixed")
    for first in range(len(ROW_OF_SINGLES)):
        runner.check(ROW_OF_SINGLES, Span(first, len(ROW_OF_SINGLES), 2))


def test_threads_run_chains_at_once(program):
    def run(runner):
        for groups in [*GROUPS.values()] * 3:
            runner.check(groups, Span(0, len(groups), 2))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [runner_of(program, workers) for workers in (2, 2, 3, 8)]))


@pytest.mark.system
def test_with_more_threads_than_cores():
    """Workers then lose their core in the middle of a step. Only PoCL can be told to."""
    threads = {"POCL_MAX_PTHREAD_COUNT": str(3 * os.cpu_count()), "POCL_AFFINITY": "0"}
    environment = os.environ | threads | {"CLAVE_DEVICE": "portable"}
    command = [sys.executable, "-m", "pytest", "-qx", "-m", "not system", __file__]
    subprocess.run(command, env=environment, check=True, timeout=600)

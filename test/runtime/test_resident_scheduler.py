"""The scheduler of a GPU's resident launch, with parts that log when their tasks start and end."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from schedulers import RECORD, Runner

from clave.api.features import described
from clave.lowering.opencl.resident import PARAMETERS, Part, print_resident, scheduler
from clave.runtime.devices import choose_device
from clave.support.chains import COUNTER_STRIDE, Span

pytestmark = pytest.mark.kernel

GROUP_SIZE = 64 if choose_device(None).kind == "gpu" else 1
"""PoCL gets a loop around barriers wrong if its work-items have different jobs."""
PARTS = 12
JOINING = 4, 5, 9
"""The parts that are of the same step as the one before."""
LOGGING = RECORD + "".join(
    f"""
static void run{part}(int group, {", ".join(PARAMETERS)}, __global void *log) {{
  if (get_local_id(0) == get_local_size(0) / 4) record({part}, group, log);
  for (volatile int delay = (group + {part}) % 5 * 20; delay > 0; delay--);
  if (get_local_id(0) == get_local_size(0) * 3 / 4) record({part}, group, log);
}}"""
    for part in range(PARTS)
)
GROUPS = {
    "one group": [1],
    "no groups": [0, 0],
    "many groups": [300, 257, 1, 700, 2, 90],
    "some without groups": [0, 5, 0, 0, 1, 0, 1, 1, 0, 64, 0, 2],
    "tiny parts": np.random.default_rng(0).integers(0, 4, PARTS).tolist(),
}


@pytest.fixture(scope="module")
def program():
    device, count = choose_device(None), "((__global int *)sizes)[{}]".format
    parts = [
        Part(f"run{n}", ("log",), count(n), starts_step=n not in JOINING) for n in range(PARTS)
    ]
    kernel = print_resident("chain", ["sizes", "log"], parts, GROUP_SIZE, 0)
    source = scheduler("ptx" in described(device).features) + LOGGING + kernel
    return cl.Program(device.context, source).build()


def runner_of(program, workers):
    kernel = cl.Kernel(program, "chain")
    return Runner(kernel, workers, 3 * COUNTER_STRIDE, PARTS, GROUP_SIZE, JOINING)


@pytest.mark.parametrize("workers", [1, 2, 7, 20_000], ids="{} workers".format)
@pytest.mark.parametrize("case", GROUPS)
def test_groups_run_once_and_in_order(program, case, workers):
    """No device has room for the most workers at once."""
    runner, groups = runner_of(program, workers), GROUPS[case]
    for repeats in 0, 1, 3:
        runner.check(groups, Span(0, len(groups), repeats))


@pytest.mark.long
def test_a_span_leaves_the_other_parts_alone(program):
    runner, groups = runner_of(program, 3), [4, 1, 1, 0, 1, 9]
    for last in range(1, len(groups) + 1):
        for first in range(last):
            runner.check(groups, Span(first, last, 2))


def test_threads_share_the_device(program):
    def run(runner):
        for groups in [*GROUPS.values()] * 3:
            runner.check(groups, Span(0, len(groups), 2))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, [runner_of(program, workers) for workers in (2, 140, 5000)]))


@pytest.mark.long
def test_processes_share_the_device(program):
    runner, groups = runner_of(program, 140), GROUPS["many groups"]
    command = [sys.executable, "-m", "pytest", "-qx", f"{__file__}::test_threads_share_the_device"]
    with subprocess.Popen(command) as other:
        while other.poll() is None:
            runner.check(groups, Span(0, len(groups), 2))
    assert other.returncode == 0

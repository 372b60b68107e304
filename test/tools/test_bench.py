import re
import warnings

import faults
import numpy as np
import pytest

from clave.dialects import graph
from clave.tools.driver.arguments import build_parser
from clave.tools.driver.bench import operators


def workload(flags):
    arguments = build_parser().parse_args(["bench", *flags.split()])
    work = getattr(operators, arguments.operator)(arguments)
    return work.inputs, work.program.compile("ref").run(work.inputs)


@pytest.mark.kernel
@pytest.mark.parametrize(
    "flags",
    [
        "conv -C 6 -K 10 -G 2 --image 19 --strides 2 --left-pads 2 --type HALF --init ones",
        "conv -C 3 -K 5 --image 9x7 --filter 3,2 --layout NCHW --input-op abs --output-op gelu",
        "conv -C 4 -K 4 --image 5,6,7 --dilations 1,2,1 --weights input --weights-op neg",
        "gemm -M 17 -N 33 -K 65 --batch 3 --transpose-a --transpose-b --init integers",
        "reduce --lengths 9,5,70 --axes 0,-1 --op amax --indices --nans 2 --beta 2 --type bf16",
    ],
)
def test_each_operator_is_checked_and_timed(driver, flags):
    report = driver("bench", *flags.split(), "-n", 2)
    assert re.search(r"Schedule  \w+.*\nTime +\S+ ms, \S+ TFLOP/s, \S+ GB/s\n.* passed", report)


def test_a_wrong_kernel_fails_unless_unverified(driver, monkeypatch):
    faults.in_kernel(monkeypatch, lambda op: isinstance(op, graph.DotOp), 1.01)
    flags = "bench", "gemm", "-M", 4, "-N", 4, "-K", 4, "-n", 1
    assert "FAILED" in driver(*flags, status=1)
    assert "Verification" not in driver(*flags, "--no-verify")


MEANINGS = {
    "add": np.nansum,
    "mul": np.nanprod,
    "min": np.nanmin,
    "max": np.nanmax,
    "amax": lambda x, axes: np.nanmax(abs(x), axes),
    "avg": lambda x, axes: np.nansum(x, axes) / 15,
    "norm1": lambda x, axes: np.nansum(abs(x), axes),
    "norm2": lambda x, axes: np.nansum(x * x, axes) ** 0.5,
}


@pytest.mark.parametrize("op", MEANINGS)
def test_what_reductions_mean(op):
    flags = f"reduce --lengths 3,4,5 --axes 2,0 --op {op} --alpha 2 --beta 0.5 --nans 1"
    inputs, outputs = workload(f"{flags} --no-propagate-nan")
    expected = 2 * MEANINGS[op](inputs["input"], (0, 2)) + inputs["output_before"] / 2
    np.testing.assert_allclose(outputs["output"], expected, atol=1e-5)
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(workload(flags)[1]["output"]).sum() == 1


def test_indices_count_through_the_reduced_axes():
    inputs, outputs = workload(
        "reduce --lengths 3,4,5 --axes 0,2 --op min --indices --init integers"
    )
    expected = inputs["input"].swapaxes(0, 1).reshape(4, 15).argmin(1)
    np.testing.assert_array_equal(outputs["indices"], expected)


def test_halves_add_up_in_float32():
    _, outputs = workload("reduce --lengths 70001 --init ones --type f16 --output-type f32")
    assert outputs["output"] == 70001


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("conv -G 3", "3 groups do not divide"),
        ("conv --strides 1,2,3", "--strides needs one number"),
        ("conv --image 2,2", "larger than the padded image"),
        ("conv --output-op swish", "no elementwise op 'swish'"),
        ("reduce --axes 1,4", "from 0 to 3"),
        ("reduce --indices", "needs --op min, max or amax"),
    ],
)
def test_bad_problems(driver, flags, message):
    assert message in driver("bench", *flags.split(), status=1)

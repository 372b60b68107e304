from collections import Counter

import numpy as np
import pytest
from onnx_models import run_onnxruntime

import clave
from clave.frontends.builtin import BUILTIN_MODELS, generate


def op_counts(program):
    return Counter(op.name for op in program.to_module().walk())


@pytest.mark.parametrize("name", BUILTIN_MODELS)
@pytest.mark.system
def test_reference_matches_onnxruntime_and_depends_on_the_input(name):
    model = generate(name)
    program = clave.parse_onnx(model, batch=2)
    inputs = program.sample_inputs()
    logits = program.compile("ref", optimize=False).run(inputs)["logits"]
    (expected,) = run_onnxruntime(model, inputs)
    largest = np.abs(expected).max()
    assert np.abs(logits - expected).max() < 1e-5 * largest
    # Far more than `clave verify` tolerates, so that it notices an ignored input.
    assert np.abs(logits[0] - logits[1]).max() > 100 * 80 * np.finfo(np.float32).eps * largest


@pytest.mark.parametrize("device", ["avx512", "h100"])
def test_resnet50_folds_and_fuses(device):
    program = clave.builtin_model("resnet50")
    assert op_counts(program)["graph.batch_norm"] == 53
    program = program.optimize()
    assert not op_counts(program).keys() & {"graph.batch_norm", "graph.identity", "graph.pad"}
    steps = f"describe-device{{like={device}}},choose-layouts,decompose,form-regions"
    assert op_counts(program.run_passes(steps))["host.dispatch"] <= 60

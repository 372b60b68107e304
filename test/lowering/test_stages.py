"""The IR after each stage prints, parses back to the same text, and gives the same results."""

import numpy as np
import pytest
from onnx_models import CASES, assert_close, small_network, stored_tensors

import clave
from clave.dialects import host
from clave.lowering.pipeline import STEPS
from clave.runtime.devices import choose_device

ODD_NAMES = CASES / "onnx/odd-tensor-names"


@pytest.mark.parametrize("like", ["own", "gpu"])
@pytest.mark.parametrize("model", ["network", "odd names"])
def test_every_stage(model, like, tmp_path):
    if model == "network":
        source, inputs = small_network(batch=2)
    else:
        source, inputs = ODD_NAMES / "model.onnx", stored_tensors(ODD_NAMES, "input")
    module = clave.parse_onnx(source).to_module()
    if like == "own":
        host.set_device(module, choose_device().description)
    program = clave.Program(module) if like == "own" else clave.parse_onnx(source)
    program = program if like == "own" else program.run_passes("describe-device")
    expected, on_device = program.compile("ref", optimize=False).run(inputs), []
    for step in ("optimize", *STEPS):
        program = program.run_passes(step)
        program.save(first := tmp_path / "first.mlir")
        restored = clave.parse_mlir(first)
        assert str(restored) == str(program)
        on_device.append(restored.compile(optimize=False).run(inputs))
        if "kernel.func" not in str(program):
            assert_close(restored.compile("ref", False).run(inputs).values(), expected.values())
    assert_close(on_device[0].values(), expected.values())
    np.testing.assert_equal(on_device, on_device[:1] * len(on_device))

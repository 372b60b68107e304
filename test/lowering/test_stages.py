"""The IR after each stage prints, parses back to the same text, and gives the same results."""

import numpy as np
import pytest
from graphs import Graph
from onnx_models import CASES, assert_close, small_network, stored_tensors
from xdsl.ir import SSAValue

import clave
from clave.dialects import graph, host
from clave.dialects.definition import op_definition, operand_field
from clave.lowering.pipeline import STEPS
from clave.runtime.devices import choose_device

ODD_NAMES = CASES / "onnx/odd-tensor-names"


@pytest.mark.long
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


@pytest.mark.parametrize("base", [graph.GraphOp, graph.ViewOp, graph.UnaryOp, graph.RowOp])
def test_an_op_without_a_lowering_is_an_error_that_names_it(base):
    class RollOp(base):
        name = "example.roll"
        __annotations__ = {"input": SSAValue}
        input = operand_field()

        def infer(self):
            return graph.spec_of(self.input)

        def compute(self, x):
            return np.roll(x, 1)

    g, settings = Graph(), {"axis": 0} if base is graph.RowOp else {}
    g.output(g.given(np.float32([1, 2, 3, 4])).apply(op_definition(RollOp), **settings))
    (rolled,) = g.program().compile("ref").run(g.inputs).values()
    assert list(rolled) == [4, 1, 2, 3]
    with pytest.raises(clave.IRError, match=r"example\.roll.* has no lowering"):
        g.program().compile()

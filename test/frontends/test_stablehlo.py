"""Graph IR that is written as StableHLO, compiled and run by JAX."""

import numpy as np
import pytest
from commands import ROOT, error_of, output_of
from every_op import LOOP, every_op
from graphs import Graph, assert_same_outputs
from onnx_models import random
from stablehlo_consumer import run_stablehlo

import clave
from clave import DType
from clave.dialects import graph
from clave.frontends.stablehlo import as_stablehlo

REFUSED = {"graph.bind", "graph.custom", "graph.winograd_conv"}


def assert_same(program, inputs):
    expected = program.compile("ref", optimize=False).run(inputs)
    actual = run_stablehlo(as_stablehlo(program.to_module()), inputs.values())
    assert_same_outputs(dict(zip(expected, actual, strict=True)), expected)


@pytest.mark.system
def test_every_op_gives_the_references_results(tmp_path):
    g = every_op([DType.FLOAT32, DType.FLOAT16, DType.INT32, DType.UINT8, DType.BOOL])
    g.output(g.input(3).bitcast(DType.INT32), g.input(4, 3).apply(graph.ScanOp, "max", 0))
    assert_same(g.program(), g.inputs)
    (path := tmp_path / "loop.mlir").write_text(LOOP)
    for go in True, False:
        assert_same(loop := clave.parse_mlir(path), {"go": np.array(go), "x": random(2)})
    tested = {op.name for each in (g.program(), loop) for op in each.to_module().walk()}
    assert {op.name for op in graph.Graph.operations} - tested == REFUSED


@pytest.mark.system
def test_nan_is_the_extreme_element():
    g = Graph()
    x = g.given(np.array([[1, np.nan, 3, np.nan], [2, 5, 5, -0.0]], np.float32))
    g.output(*(x.apply(graph.ArgReduceOp, kind, 1) for kind in ("max", "min")))
    g.output(*(x.apply(graph.SortOp, kind, 1) for kind in ("ascending", "descending")))
    assert_same(g.program(), g.inputs)


@pytest.mark.system
def test_resnet50():
    program = clave.builtin_model("resnet50").optimize()
    assert_same(program, program.sample_inputs())


def test_the_command_writes_a_module(tmp_path):
    path = tmp_path / "out.mlir"
    output_of("clave-opt", ROOT / "examples/negated_difference.mlir", "-t", "stablehlo", "-o", path)
    assert '"stablehlo.negate"' in path.read_text()


def test_what_it_lacks_is_refused_by_name():
    g = Graph()
    g.output(
        g.input(1, 4, 4, 2).apply(graph.WinogradConvOp, g.input(16, 2, 2).value, ((0, 0),) * 2)
    )
    message = error_of("clave-opt", "-t", "stablehlo", stdin=str(g.program()))
    assert "cannot write graph.winograd_conv" in message
    g = Graph()
    g.output(-g.input(g.size("rows", 3)))
    with pytest.raises(clave.InputError, match="open sizes: fix rows"):
        as_stablehlo(g.program().to_module())

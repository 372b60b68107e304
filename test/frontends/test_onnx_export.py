"""Graph IR that is written as ONNX, judged by onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from onnx_models import make_model, node, random, small_network

import clave
from clave.dialects import graph


def written(program, folder):
    program.save(path := folder / "written.onnx")
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path)


def assert_same(program, session, inputs):
    expected = program.compile("ref", optimize=False).run(inputs)
    for actual, wanted in zip(session.run(list(expected), inputs), expected.values(), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_an_optimised_network(tmp_path):
    program = clave.parse_onnx(small_network()[0]).optimize()
    assert_same(program, written(program, tmp_path), program.sample_inputs())


def test_views_layers_and_composites(tmp_path):
    g = Graph()
    x, image, heads = g.input(3, 5, 7), g.input(2, 9, 7, 4), g.input(2, 5, 8)
    g.output(x, x.transpose([2, 0, 1]).narrow(0, 1, 3) * g.input(5), x.reduce("max", [0, 2]))
    g.output(x.apply(graph.LayerNormOp, 1), x.apply(graph.RmsNormOp, 2), x @ g.input(7, 2))
    g.output(x.apply(graph.ReverseOp, (0, 2)), x.apply(graph.SortOp, "descending", 1))
    g.output(heads.apply(graph.AttentionOp, heads.value, heads.value, scale=0.3))
    window = {"padding": ((1, 0), (2, 1)), "strides": (2, 1), "channel_axis": 3}
    g.output(image.apply(graph.ConvOp, g.input(6, 2, 3, 3).value, groups=2, **window))
    g.output(*(image.apply(graph.PoolOp, kind, (2, 3), **window) for kind in ("max", "add")))
    assert_same(g.program(), written(g.program(), tmp_path), g.inputs)


def test_names_and_open_sizes_stay(tmp_path):
    nodes = [node("Flatten", ["t0"], ["rows"], axis=2), node("NonZero", ["rows"], ["a place"])]
    model = make_model(
        nodes, {"t0": random(1, 1, 4)}, ["a place"], shapes={"t0": ["batch", "seq", 4]}
    )
    program = clave.parse_onnx(model, open_sizes=True).optimize()
    session = written(program, tmp_path)
    assert [(x.name, x.shape) for x in session.get_inputs()] == [("t0", ["batch", "seq", 4])]
    for shape in (1, 1, 4), (3, 7, 4):
        assert_same(program, session, {"t0": np.maximum(random(*shape), 0)})


def test_an_op_that_onnx_lacks_is_refused_by_name(tmp_path):
    g = Graph()
    g.output(g.input(4).apply(graph.ScanOp, "max", 0))
    with pytest.raises(clave.InputError, match=r"cannot write graph\.scan"):
        g.program().save(tmp_path / "refused.onnx")
    assert not list(tmp_path.iterdir())


def test_a_loop_with_a_branch_inside(tmp_path):
    (path := tmp_path / "loop.mlir").write_text("""
    func.func @main(%go: tensor<i1>, %x: tensor<2xf32>)
        -> (tensor<i64>, tensor<2xf32>, tensor<5x2xf32>) {
      %n, %last, %rows = graph.while %go, %i to 5 (%state = %x) with(%first = %x) {
        %two = graph.constant 2 : tensor<i64>
        %more = graph.compare lt %i, %two : tensor<i1>
        %next = graph.if %more (%a = %state, %b = %first) {
          %sum = graph.add %a, %b : tensor<2xf32>
          graph.yield %sum
        } else (%a = %state, %b = %first) {
          graph.yield %b
        }
        graph.yield %more, %next, %state
      }
      func.return %n, %last, %rows : tensor<i64>, tensor<2xf32>, tensor<5x2xf32>
    }""")
    session = written(program := clave.parse_mlir(path), tmp_path)
    for go in True, False:
        assert_same(program, session, {"go": np.array(go), "x": random(2)})

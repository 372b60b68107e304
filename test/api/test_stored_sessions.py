"""Saving a session, opening one on a saved program or a folder, and what a session warns of."""

import pickle

import numpy as np
import onnx
import pytest
from commands import run
from onnx_models import assert_close, make_model, node, random, run_onnxruntime, small_network

import clave
from clave.api.session.programs import RECOMPILES_BEFORE_WARNING

MODEL = make_model([node("Softmax", ["x"], ["y"])], {"x": random(1, 1)}, shapes={"x": ["n", "seq"]})


def assert_right(session, *shape):
    feed = {"x": random(*shape)}
    assert_close(session.run(None, feed), run_onnxruntime(MODEL, feed))


def test_a_saved_session_takes_any_shapes(tmp_path):
    assert_right(session := clave.InferenceSession(MODEL), 2, 3)
    session.save(path := tmp_path / "session.clave")
    opened = clave.InferenceSession(path)
    assert [(x.name, x.shape) for x in opened.get_inputs()] == [("x", ["n", "seq"])]
    for each in opened, pickle.loads(pickle.dumps(opened)):
        assert_right(each, 1, 1)
        assert_right(each, 5, 37)
        assert len(each.programs) == 1
    with pytest.raises(clave.InputError, match="compiled already, so quantize comes too late"):
        clave.InferenceSession(path, quantize=clave.quantize_fp16)


@pytest.mark.parametrize("portable", [False, True])
def test_a_compiled_program_is_held_to_its_threads_or_warns(portable, tmp_path):
    compiled = clave.parse_onnx(MODEL, open_sizes=True).compile(portable=portable)
    if compiled.target.kind != "cpu" or compiled.target.description.compute_units == 1:
        pytest.skip("needs a CPU with several cores")
    compiled.save(path := tmp_path / "model.clave")
    session = clave.InferenceSession(path, threads=1)
    if "chains" in compiled.manifest.features:
        assert_right(session, 5000, 37)
        manifest = session.programs[0].manifest
        assert {manifest.kernels[name].groups for name in manifest.launched} == {1}
    else:
        with pytest.warns(UserWarning, match="runs use all the threads"):
            assert_right(session, 5000, 37)


@pytest.mark.parametrize("name", ["graph.mlir", "graph.clave"])
def test_a_session_compiles_a_saved_graph(name, tmp_path):
    clave.parse_onnx(MODEL, input_shapes={"x": (2, 3)}).save(tmp_path / name)
    assert_right(session := clave.InferenceSession(tmp_path / name), 2, 3)
    with pytest.raises(clave.InputError, match=r"should be \[2, 3\]"):
        session.run(None, {"x": random(1, 3)})


def test_a_model_without_a_rank_is_saved_at_its_last_shapes(tmp_path):
    model = make_model([node("Identity", ["x"], ["y"])], {"x": random(1, 3)})
    model.graph.input[0].type.tensor_type.ClearField("shape")
    session = clave.InferenceSession(model)
    with pytest.raises(clave.InputError, match="does not state the shape"):
        session.save(tmp_path / "saved.clave")
    session.run(None, feed := {"x": random(2, 3)})
    session.save(tmp_path / "saved.clave")
    assert_close(clave.InferenceSession(tmp_path / "saved.clave").run(None, feed), [feed["x"]])


def test_a_folder_as_a_hub_lays_it_out(driver, tmp_path):
    (hub := tmp_path / "hub/onnx").mkdir(parents=True)
    (hub.parent / "model.safetensors").touch()
    assert "optimum-cli export onnx" in driver("params", "hub", status=1)
    for name in "encoder.onnx", "decoder.onnx":
        onnx.save(MODEL, hub / name)
    assert "name one of them: onnx/decoder.onnx, onnx/encoder.onnx" in driver(
        "params", "hub", status=1
    )
    onnx.save(MODEL, hub / "model.onnx")
    assert "x: " in driver("params", "hub", "--open-sizes")
    assert_right(clave.InferenceSession(hub.parent, "ref"), 2, 3)


def test_a_session_that_keeps_compiling_says_why_once():
    model = make_model([node("Shape", ["x"], ["y"])], {"x": random(1)}, shapes={"x": ["n"]})
    session = clave.InferenceSession(model, open_sizes=False)
    with pytest.warns(UserWarning, match="input 'x' keeps changing its shape") as caught:
        for size in range(1, RECOMPILES_BEFORE_WARNING + 4):
            assert session.run(None, {"x": np.zeros(size, np.float32)})[0] == [size]
    assert len(caught) == 1


@pytest.mark.long
def test_writing_a_program_with_its_batch_fixed_says_so(tmp_path):
    def warning(*flags):
        return run("clave", "read", "net.onnx", "-o", "net.clave", *flags, cwd=tmp_path).stderr

    onnx.save(small_network()[0], tmp_path / "net.onnx")
    assert "fixed at 1, so the program takes no other size; --open-sizes" in warning()
    assert warning("--open-sizes") == warning("--dim", "batch=1") == ""

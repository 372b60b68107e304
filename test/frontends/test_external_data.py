"""A session keeps the weights that it opened."""

import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from onnx_models import make_model, node

import clave
from clave.api.loading import open_model
from clave.support import held_files

OLD, NEW = np.float32([1, 2, 3]), np.float32([7, 8, 9])


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A model in the current folder, which adds the tables in the files `a` and `b`."""
    monkeypatch.chdir(tmp_path)
    model = make_model([node("Sum", ["x", "a", "b"], ["y"])], {"x": OLD}, shapes={"x": ["n", 3]})
    for name in "ab":
        table = model.graph.initializer.add(name=name, dims=[3], data_type=1, data_location=1)
        table.external_data.add(key="location", value=name)
        OLD.tofile(name)
        os.utime(name, (0, 0))  # since the clock may not tick before a test overwrites it
    Path("model.onnx").write_bytes(model.SerializeToString())


@pytest.fixture
def large_files(files, monkeypatch):
    monkeypatch.setattr(held_files, "SMALL_FILE_BYTES", 0)


def assert_old(session, rows):
    (y,) = session.run(None, {"x": np.zeros((rows, 3), np.float32)})
    np.testing.assert_equal(y, np.tile(2 * OLD, (rows, 1)))


def replace():
    NEW.tofile("new")
    Path("new").replace("a")


def open_files(folder):
    return [file.path for file in psutil.Process().open_files() if str(folder) in file.path]


@pytest.mark.parametrize("size", ["files", "large_files"])
@pytest.mark.parametrize(
    "change", [replace, Path("a").unlink, lambda: os.chdir("..")], ids=["replace", "unlink", "cd"]
)
def test_new_shapes_get_the_old_weights(size, change, request):
    request.getfixturevalue(size)
    session = clave.InferenceSession("model.onnx", "ref")
    change()
    assert_old(session, 1)


def test_a_small_file_may_be_overwritten(files):
    session = clave.InferenceSession("model.onnx", "ref")
    NEW.tofile("a")
    assert_old(session, 1)


@pytest.mark.parametrize("data", [NEW, NEW[:1]], ids=["same size", "shorter"])
def test_to_overwrite_a_large_file_is_an_error(data, large_files):
    session = clave.InferenceSession("model.onnx", "ref")
    assert_old(session, 1)
    data.tofile("a")
    assert_old(session, 1)
    with pytest.raises(clave.ModelError, match="a has been overwritten since the model was opened"):
        assert_old(session, 2)


def test_threads_share_the_files(large_files):
    model = open_model("model.onnx")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: assert_old(clave.InferenceSession(model, "ref"), n), range(1, 9)))


def test_few_files_stay_open_and_they_close_with_the_session(large_files, monkeypatch, tmp_path):
    monkeypatch.setattr(held_files, "MOST_OPEN_FILES", 1)
    session = clave.InferenceSession("model.onnx", "ref")
    assert_old(session, 1)
    assert len(open_files(tmp_path)) == 1
    del session
    gc.collect()
    assert not open_files(tmp_path)


def test_a_pickle_holds_small_files(files):
    pickled = pickle.dumps(open_model("model.onnx"))
    replace()
    assert_old(clave.InferenceSession(pickle.loads(pickled), "ref"), 1)


def test_a_pickle_refers_to_large_files(large_files):
    pickled = pickle.dumps(model := open_model("model.onnx"))
    assert_old(clave.InferenceSession(pickle.loads(pickled), "ref"), 1)
    replace()
    for attempt in (lambda: pickle.loads(pickled), lambda: pickle.dumps(model)):
        with pytest.raises(clave.ModelError, match="changed or gone since the model was opened"):
            attempt()


def test_a_session_keeps_the_proto_that_it_was_given():
    nodes, constants = [node("Sum", ["x", "a", "a"], ["y"])], {"a": OLD}
    model = make_model(nodes, {"x": OLD}, constants=constants, shapes={"x": ["n", 3]})
    session = clave.InferenceSession(model, "ref")
    model.graph.initializer[0].raw_data = NEW.tobytes()
    assert_old(session, 1)

"""SavedModels and Keras files, against TensorFlow."""

from importlib import import_module

import numpy as np
import pytest
from onnx_models import assert_close, random

import clave
from clave.dialects import graph

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    keras = import_module("keras")
    keras.utils.set_random_seed(0)
    layers, tokens = keras.layers, keras.Input([None], dtype="int32", name="tokens")
    extra = keras.Input([3], name="extra")
    x = layers.Embedding(50, 8, mask_zero=True)(tokens)
    x = layers.Bidirectional(layers.LSTM(6, return_sequences=True))(x)
    last = layers.Concatenate()([layers.GRU(5)(x), extra])
    outputs = {"tags": layers.Dense(2)(x), "label": layers.Dense(3, "softmax")(last)}
    model, folder = (
        keras.Model({"tokens": tokens, "extra": extra}, outputs),
        tmp_path_factory.mktemp("text"),
    )
    model.save(folder / "text.keras")
    model.export(folder / "saved", verbose=False)
    return model, folder


@pytest.mark.parametrize("name", ["text.keras", "saved"])
def test_a_recurrent_model_at_any_length(text_model, name):
    model, folder = text_model
    session = clave.InferenceSession(folder / name)
    assert {x.name for x in session.get_inputs()} == {"tokens", "extra"}
    assert {x.name for x in session.get_outputs()} == {"tags", "label"}
    for batch, length in (2, 7), (1, 1), (3, 12):
        tokens = np.random.default_rng(0).integers(0, 6, (batch, length), np.int32)
        feed = {"tokens": tokens, "extra": random(batch, 3)}
        expected = model(feed)
        assert_close(session.run(list(expected), feed), [x.numpy() for x in expected.values()])
    assert [program.manifest.is_open for program in session.programs] == [False, True]


def test_its_loops_only_count(text_model):
    program = clave.parse_tf(text_model[1] / "saved", input_shapes={"tokens": (1, 9)}).optimize()
    loops = [op for op in program.to_module().walk() if isinstance(op, graph.WhileOp)]
    assert [op.limit.data for op in loops] == [9, 9, 9]


@pytest.mark.parametrize("name", ["net.keras", "net.h5"])
def test_a_sequential_model_in_a_command(driver, name):
    keras = import_module("keras")
    layers = keras.Input([4], name="features"), keras.layers.Dense(2, name="scores")
    keras.Sequential(layers).save(name)
    lines = ["input  features: float32[1, 4]", "output scores: float32[1, 2]"]
    assert driver("params", name).splitlines() == lines


def test_a_damaged_file_gets_one_error(driver, tmp_path):
    (tmp_path / "bad.keras").write_bytes(b"PK\x03\x04 and no more")
    assert "TensorFlow cannot load and freeze bad.keras" in driver("read", "bad.keras", status=1)


def test_a_damaged_file_that_hdf5_would_read_for_ever(tmp_path):
    keras, path = import_module("keras"), tmp_path / "net.h5"
    keras.Sequential([keras.Input([4]), keras.layers.Dense(2)]).save(path)
    data = bytearray(path.read_bytes())
    first_object = data.index(b"GCOL") + 16  # of the global heap, which then never gets past it
    data[first_object : first_object + 16] = bytes(16)
    path.write_bytes(data)
    with pytest.raises(clave.ModelError, match="damaged or not an HDF5 file"):
        clave.parse_tf(path)

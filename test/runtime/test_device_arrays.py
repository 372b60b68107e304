import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from onnx_models import make_model, node, random

import clave
from clave.runtime import transfers

X, Z = random(4, 4), random(4, 4) ** 2
MODEL = make_model([node("Sub", ["x", "z"], ["y"])], {"x": X, "z": Z})


@pytest.fixture(scope="module")
def compiled():
    return clave.parse_onnx(MODEL).compile()


def test_results_feed_the_next_run_without_the_host(compiled, monkeypatch):
    x, z = compiled.to_device(X), pyopencl.array.to_device(compiled.queue, np.stack([X, Z]))[1]
    monkeypatch.setattr(transfers, "as_bytes", None)
    monkeypatch.setattr(transfers, "as_bytes", None)
    first = compiled.run({"x": x, "z": z})["y"]
    second = compiled.run({"x": first, "z": z})["y"]
    np.testing.assert_equal([first.get(), second.get()], [X - Z, X - Z - Z])


def test_host_and_device_arrays_mix(compiled):
    np.testing.assert_equal(compiled.run({"x": compiled.to_device(X), "z": Z})["y"].get(), X - Z)


def test_wrong_device_arrays(compiled):
    context = cl.Context([compiled.queue.device])
    elsewhere = cl.CommandQueue(context)
    wrong = {
        "has shape": compiled.to_device(X[0]),
        "has type": compiled.to_device(X.astype(np.int32)),
        "not contiguous": compiled.to_device(X).T,
        "another OpenCL context": pyopencl.array.to_device(elsewhere, X),
    }
    for message, x in wrong.items():
        with pytest.raises(clave.InputError, match=message):
            compiled.run({"x": x, "z": Z})
    with pytest.raises(clave.DeviceError, match="takes no device arrays"):
        clave.parse_onnx(MODEL).compile("ref").run({"x": compiled.to_device(X), "z": Z})

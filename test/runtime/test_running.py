from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import CASES, random, small_network, stored_tensors

import clave

MODEL, INPUTS = small_network(batch=2)
X = INPUTS["x"]


@pytest.fixture(scope="module", params=["auto", "ref"])
def compiled(request):
    return clave.parse_onnx(MODEL).compile(request.param)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"image": X}, "no input 'image'; its inputs are 'x'"),
        ({}, r"'x' is missing; it should be float32\[2, 3, 8, 8\]"),
        ({"x": X[0]}, r"has shape \[3, 8, 8\], but should be \[2, 3, 8, 8\]"),
        ({"x": X.astype(float)}, "has type float64, but should be float32"),
        (X, "must be a dict"),
    ],
)
def test_wrong_inputs(compiled, inputs, message):
    with pytest.raises(clave.InputError, match=message):
        compiled.run(inputs)


def test_memory_order_does_not_matter(compiled):
    expected = compiled.run(INPUTS)
    strided, read_only = np.repeat(X, 2, -1)[..., ::2], np.broadcast_to(X, X.shape)
    for same in np.asfortranarray(X), strided, read_only, X.astype(">f4"):
        np.testing.assert_equal(compiled.run({"x": same}), expected)


def test_threads_get_their_own_results_which_stay_valid(compiled):
    batches = [{"x": X * n} for n in range(12)]
    expected = [{"y": compiled.run(inputs)["y"].copy()} for inputs in batches]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(compiled.run, batches)), expected)


def test_a_default_comes_back_after_it_was_overridden():
    case = CASES / "onnx/initializer-also-graph-input"
    compiled, inputs = (
        clave.parse_onnx(case / "model.onnx").compile(),
        stored_tensors(case, "input"),
    )
    first = compiled.run(inputs)
    changed = compiled.run(inputs | {"offset": random(*compiled.inputs["offset"].shape)})
    assert not np.array_equal(*first.values(), *changed.values())
    np.testing.assert_equal(compiled.run(inputs), first)


def test_programs_are_values():
    program = clave.parse_onnx(MODEL)
    before = str(program)
    assert str(program.optimize()) != before
    program.compile(fast_math=False)
    assert str(program) == before

import pytest
from onnx_models import make_model, node, random

import clave


def shapes(declared, **options):
    inputs = {"a": random(1), "b": random(1)}
    model = make_model([node("Neg", ["a"], ["y"])], inputs, shapes=dict(zip(inputs, declared)))
    return [spec.shape for spec in clave.parse_onnx(model, **options).inputs.values()]


def test_batch_fills_open_first_dimensions():
    assert shapes([["n", 3], [None]], batch=4) == [(4, 3), (4,)]


def test_dimensions_of_one_name_share_a_size():
    assert shapes([["n", "t"], ["t", "n"]], input_shapes={"a": (2, 7)}) == [(2, 7), (7, 2)]


def test_other_open_dimensions_get_a_warning():
    with pytest.warns(UserWarning, match=r"set to 1 in 'a' \[n, t\]"):
        assert shapes([["n", "t"], [2]]) == [(1, 1), (2,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_shapes": {"c": (1,)}}, "no input 'c'; its inputs are 'a', 'b'"),
        ({"input_shapes": {"a": (2, 4)}}, r"cannot have shape \[2, 4\].* declares \[2, 3\]"),
        ({"input_shapes": {"a": (2.0, 3)}}, "whole numbers"),
        ({"batch": 5}, "no input has an open first dimension"),
        ({"batch": -1}, "negative"),
    ],
)
def test_shapes_that_do_not_fit(options, message):
    with pytest.raises(clave.InputError, match=message):
        shapes([[2, 3], [2]], **options)

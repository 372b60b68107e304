"""Operators that make a tensor from nothing, from a shape, or at random."""

import numpy as np

from ..comparing import assert_same
from ..onnx_cases import FLOATS, generator, int64, type_code
from .shapes import data


@generator("Constant")
def constant(d):
    forms = {"value": d.array(d.shape(), d.dtype("T"))}
    if d.opset >= 12:
        forms |= {"value_int": -7, "value_ints": [1, 2**40]}
        forms |= {"value_float": 0.1, "value_floats": [0.1, np.inf]}
    return d.node(**dict([d.choice(*forms.items())]))


@generator("ConstantOfShape")
def constant_of_shape(d):
    return d.node(int64(d.shape()), value=d.maybe(d.extreme([1], d.dtype("T2")), 0.8))


@generator("Shape")
def shape(d):
    return d.node(data(d), start=d.maybe(d.integer(-5, 5)), end=d.maybe(d.integer(-5, 5)))


@generator("Size")
def size(d):
    return d.node(data(d))


@generator("Range", weight=3)
def arange(d):
    dtype = d.dtype()
    unit = d.choice(1, 0.1, 0.3, 0.25) if dtype.kind == "f" else 1
    start, delta = d.integer(-4, 4), d.choice(1, 1, 2, 3, -1, -2)
    limit = start + d.integer(-2, 15) * np.sign(delta)
    return d.node(*(np.array(value * unit, dtype) for value in (start, limit, delta)))


@generator("EyeLike")
def eye_like(d):
    return d.node(data(d, 2, 2), k=d.maybe(d.integer(-4, 4)), dtype=d.maybe(type_code(d.dtype())))


def by_distribution(case):
    """ONNX names no generator, so thousands of draws are compared by their mean and deviation."""

    def moments(results):
        (x,) = results
        return [np.zeros_like(x), np.array([x.mean(dtype=float), x.std(dtype=float)])]

    case.compare = lambda actual, expected: assert_same(moments(actual), moments(expected), 0.15)
    return case


@generator("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", weight=0.5)
def random(d):
    shape, dtype = [d.integer(1, 3), 9000], d.maybe(type_code(d.choice(*FLOATS[1:])))
    names = ("mean", "scale") if "Normal" in d.operator else ("low", "high")
    settings = dict(zip(names, (d.option(-2.0, 0.5), d.option(0.75, 2.0))), seed=1.0, dtype=dtype)
    if d.operator.endswith("Like"):
        return by_distribution(d.node(d.array(shape, d.choice(*FLOATS[1:])), **settings))
    return by_distribution(d.node(shape=shape, **settings))


@generator("Bernoulli", weight=0.5)
def bernoulli(d):
    d.opset = d.integer(15, 21)  # onnxruntime has no later RandomUniformLike
    x, dtype = np.full([9000], d.choice(0.2, 0.5, 0.5), d.dtype()), d.maybe(type_code("int32"))
    return by_distribution(d.node(x, seed=1.0, dtype=dtype))


@generator("Multinomial", weight=0.5)
def multinomial(d):
    x, dtype = d.array([d.integer(1, 2), d.integer(1, 4)]), d.maybe(type_code("int64"))
    return by_distribution(d.node(x, sample_size=4000, seed=1.0, dtype=dtype))

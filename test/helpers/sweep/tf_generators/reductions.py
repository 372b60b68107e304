"""Reductions, running totals and searches."""

import numpy as np

from ..tf_cases import FLOATS, generator


def reduced(d, x):
    axes = d.axes(x.ndim, least=0)
    axes = axes[0] if len(axes) == 1 and d.chance() else axes
    return d.node(x, d.indices(axes), keep_dims=d.switch())


def summands(d, shape, dtype):
    """Whole numbers keep the sums of a half type exact, in whichever type they are added up."""
    if dtype.kind in "iu":
        return d.any_values(shape, dtype)
    return d.array(shape, dtype) if dtype.itemsize > 2 else d.tied(shape, dtype)


def factors(d, shape, dtype):
    if dtype.kind in "iu":
        return d.array(shape, dtype, -2, 3)
    if dtype.itemsize > 2:
        return d.array(shape, dtype, -1.5, 1.5)
    return d.numpy.choice([1, -1] * 20 + [0.5, 2], shape).astype(dtype)


@generator("Sum", "Mean", weight=2)
def total(d):
    return reduced(d, summands(d, d.shape(empty=0.15), d.dtype()))


@generator("Prod")
def product(d):
    return reduced(d, factors(d, d.shape(empty=0.15), d.dtype()))


@generator("Max", "Min", weight=2)
def extreme(d):
    return reduced(d, d.any_values(d.shape(empty=0.15), d.dtype()))


@generator("Any", "All")
def logical(d):
    return reduced(d, d.array(d.shape(empty=0.15), bool))


@generator("ArgMax", "ArgMin", weight=2)
def arg_reduction(d):
    x = d.any_values(d.shape(1), d.dtype())
    output_type = d.option(np.int32, np.int64)
    return d.node(x, d.indices(d.axis(x.ndim)), output_type=output_type)


@generator("Cumsum", "Cumprod")
def running_total(d):
    x = (summands if d.operator == "Cumsum" else factors)(d, d.shape(1), d.dtype())
    return d.node(x, d.indices(d.axis(x.ndim)), exclusive=d.switch(), reverse=d.switch())


@generator("TopKV2", weight=2)
def top_k(d):
    """TensorFlow leaves open where NaN goes, and the order of results that are not sorted."""
    x = d.any_values(d.shape(1), d.dtype())
    if x.dtype.name in FLOATS:
        x[x != x] = 1
    k = np.array(d.integer(0, x.shape[-1]), d.choice(np.int16, np.int32, np.int64))
    is_sorted = d.option(True, bool(k > 1))
    index_type = d.option(np.int16, np.int32, np.int64)
    return d.node(x, k, sorted=is_sorted, index_type=index_type)


@generator("Where")
def where(d):
    return d.node(d.any_values(d.shape(1), d.dtype()))

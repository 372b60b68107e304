"""Reductions and running sums."""

import numpy as np

from ..onnx_cases import generator, int64


@generator(
    *("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceSumSquare"),
    *("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"),
)
def reduction(d):
    shape, dtype = d.shape(), d.dtype()
    bounds = {"ReduceProd": (-1.5, 1.5), "ReduceLogSum": (1, 9)}.get(d.operator, ())
    x = d.array(shape, dtype, *bounds)
    axes = d.maybe(d.axes(len(shape), least=0, negative=d.opset >= 11), 0.8)
    if "axes" in d.schema.attributes:
        return d.node(x, axes=axes, keepdims=d.flag())
    return d.node(x, int64(axes), keepdims=d.flag(), noop_with_empty_axes=d.flag())


@generator("ArgMax", "ArgMin")
def arg_reduction(d):
    x = d.tied(d.shape(1), d.dtype())
    axis = d.maybe(d.axis(x.ndim, negative=d.opset >= 11), 0.8)
    return d.node(x, axis=axis, keepdims=d.flag(), select_last_index=d.flag())


@generator("CumSum", "CumProd")
def running_total(d):
    x = d.array(d.shape(1), d.dtype(), -1.5, 2)
    axis = np.array(d.axis(x.ndim), d.choice(np.int32, np.int64)).reshape(d.choice([], [], [1]))
    return d.node(x, axis, exclusive=d.flag(), reverse=d.flag())

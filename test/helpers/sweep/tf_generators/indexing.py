"""Operators that read and write at computed positions."""

import math

import numpy as np

from ..tf_cases import generator, raw_op


def gather_operands(d, dtype):
    """The tensor, the indices, the axis and the number of batch axes."""
    x = d.array(d.shape(1), dtype)
    axis = d.axis(x.ndim, negative=False)
    batch = d.choice(0, d.integer(0, axis))
    if d.operator != "GatherV2":
        axis = batch = batch * (d.operator == "ResourceGather")
    shape = [*x.shape[:batch], *d.shape(0, 2)]
    return x, d.array(shape, d.index_type(), 0, max(x.shape[axis] - 1, 0)), axis, batch


@generator("Gather")
def gather_rows(d):
    x, indices, _, _ = gather_operands(d, d.dtype("Tparams"))
    return d.node(x, indices, validate_indices=d.switch())


@generator("GatherV2", weight=3)
def gather(d):
    x, indices, axis, batch = gather_operands(d, d.dtype("Tparams"))
    axis -= x.ndim * d.chance(0.3)
    batch -= indices.ndim * (batch < indices.ndim and d.chance(0.3))
    return d.node(x, indices, d.indices(axis), batch_dims=batch)


def coordinates(d, shape, distinct=False):
    """Of some leading axes, with `bad_indices_policy`. If it allows, some lie outside."""
    leading, policy = shape[: d.integer(1, len(shape))], d.option("", "DEFAULT", "ERROR", "IGNORE")
    places, reach = d.shape(0, 2), max(math.prod(leading), 1)
    if distinct and math.prod(places) > reach:
        places = [reach]
    flat = d.numpy.choice(reach, places, replace=not distinct)
    indices = np.stack(np.unravel_index(flat, np.maximum(leading, 1)), -1).astype(d.index_type())
    if policy == "IGNORE":
        indices += d.numpy.choice([0, 0, 0, 0, -20, 20], indices.shape)
    return indices, policy


@generator("GatherNd", weight=2)
def gather_nd(d):
    x = d.array(d.shape(1), d.dtype("Tparams"))
    indices, policy = coordinates(d, x.shape)
    return d.node(x, indices[..., :0] if d.chance(0.1) else indices, bad_indices_policy=policy)


@generator(*(f"TensorScatter{kind}" for kind in ("Update", "Add", "Max", "Min")), "ScatterNd")
def scatter(d):
    shape, dtype = d.shape(1), d.dtype()
    indices, policy = coordinates(d, shape, distinct=d.operator == "TensorScatterUpdate")
    indices = np.atleast_2d(indices)
    updates = d.tied([*indices.shape[:-1], *shape[indices.shape[-1] :]], dtype)
    if indices.shape[1:] == (1,) and d.chance(0.2):
        indices = indices[:, 0]
    if d.operator == "ScatterNd":
        return d.node(indices, updates, np.array(shape, indices.dtype), bad_indices_policy=policy)
    return d.node(d.tied(shape, dtype), indices, updates, bad_indices_policy=policy)


@generator("OneHot")
def one_hot(d):
    indices, dtype = d.array(d.shape(0, 3), d.dtype("TI"), -3, 7), d.dtype()
    on, off = d.any_values([], dtype), d.any_values([], dtype)
    axis = d.maybe(d.integer(-1, indices.ndim))
    return d.node(indices, np.int32(d.integer(0, 6)), on, off, axis=axis)


@generator("MatrixBandPart")
def band_part(d):
    x, index_type = d.any_values(d.shape(2), d.dtype()), d.index_type()
    return d.node(x, *(index_type(d.integer(-2, size)) for size in x.shape[-2:]))


@generator("ResourceGather", "ReadVariableOp")
def frozen_variable(d):
    """Freezing leaves these in a function's body, with a tensor in the variable's place."""
    x, indices, _, batch = gather_operands(d, np.dtype(d.choice("float32", "int64")))
    is_gather = d.operator == "ResourceGather"

    def read(handle, indices):
        if is_gather:
            return raw_op(d.operator, handle, indices, dtype=x.dtype, batch_dims=batch)
        return raw_op(d.operator, handle, dtype=x.dtype)

    def build(x, indices):
        x = d.tf.identity(x, "value")
        handle = d.tf.raw_ops.VarHandleOp(dtype=x.dtype, shape=x.shape, name="variable")
        with d.tf.control_dependencies([raw_op("AssignVariableOp", handle, x)]):
            return read(handle, indices)

    def freeze(proto):
        proto.node[-1].input[0] = "value"

    case = d.graph(build, x, indices)
    case.edit = freeze
    return case

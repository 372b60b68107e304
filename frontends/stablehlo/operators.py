"""Each op of the graph dialect as StableHLO."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation

from ...dialects import graph
from ...dialects.locations import describe
from ...support.dtypes import DType, TensorSpec
from ...support.errors import InputError
from .elementwise import KINDS, convert_elementwise
from .writer import Value, Writer, integers, pairs

_FULL_PRECISION = "[#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"


def convert(w: Writer, op: Operation, x: Sequence[Value]) -> Value:
    result = None
    if isinstance(op, graph.ElementwiseOp):
        result = convert_elementwise(w, op, x)
    elif isinstance(op, graph.GraphOp):
        result = _movement(w, op, x) or _indexed(w, op, x) or _summing(w, op, x)
    if result is None:
        raise InputError(f"cannot write {describe(op)} as StableHLO")
    return result


def _movement(w: Writer, op: graph.GraphOp, x: Sequence[Value]) -> Value | None:
    spec = op.spec
    match op:
        case graph.ConstantOp():
            return w.constant(op.array)
        case graph.SizesOp():
            return w.constant(op.evaluate())
        case _ if not spec.size:
            return w.full(spec, 0)
        case graph.IotaOp():
            return w.iota(spec, op.axis)
        case graph.ReshapeOp():
            return w.reshape(x[0], spec.shape)
        case graph.TransposeOp():
            return w.op("transpose", x, spec, permutation=integers(op.permutation))
        case graph.BroadcastOp():
            return w.broadcast(x[0], spec, op.axes)
        case graph.SliceOp():
            starts, ends = integers(op.starts), integers(span.last + 1 for span in op.spans)
            steps = integers(op.steps)
            return w.op("slice", x, spec, start_indices=starts, limit_indices=ends, strides=steps)
        case graph.ReverseOp():
            return w.op("reverse", x, spec, dimensions=integers(op.axes))
        case graph.PadOp():
            low, high = (integers(pair[end] for pair in op.widths) for end in (0, 1))
            none = integers([0] * spec.rank)
            return w.op(
                "pad", x, spec, edge_padding_low=low, edge_padding_high=high, interior_padding=none
            )
        case graph.ConcatOp():
            return w.op("concatenate", x, spec, dimension=op.axis)
        case _:
            return None


def _indexed(w: Writer, op: graph.GraphOp, x: Sequence[Value]) -> Value | None:
    match op:
        case graph.GatherOp():
            rank, indexed = len(op.index_shape()), [*range(op.axis, op.axis + len(op.indices))]
            kept = [n for n in range(op.spec.rank) if not op.axis <= n < op.axis + rank]
            sizes = integers(1 if n in indexed else size for n, size in enumerate(x[0].spec.shape))
            numbers = (
                f"#stablehlo.gather<offset_dims = {kept}, collapsed_slice_dims = {indexed}, "
                f"start_index_map = {indexed}, index_vector_dim = {rank}>"
            )
            operands = x[0], _positions(w, op, x[1:], batch_axes=0)
            return w.op("gather", operands, op.spec, dimension_numbers=numbers, slice_sizes=sizes)
        case graph.ScatterOp():
            rank, indexed = len(op.index_shape()), [*range(op.axis + len(op.indices))]
            numbers = (
                f"#stablehlo.scatter<update_window_dims = {[*range(rank, x[1].spec.rank)]}, "
                f"inserted_window_dims = {indexed}, scatter_dims_to_operand_dims = {indexed}, "
                f"index_vector_dim = {rank}>"
            )
            operands = x[0], _positions(w, op, x[2:], batch_axes=op.axis), x[1]
            body = _combiner(w, op.kind, op.spec.dtype)
            return w.op(
                "scatter", operands, op.spec, regions=body, scatter_dimension_numbers=numbers
            )
        case graph.SortOp():
            return _sort(w, op, x[0])
        case _:
            return None


def _positions(w: Writer, op: graph.IndexedOp, indices: Sequence[Value], batch_axes: int) -> Value:
    """Side by side on a last axis, and counted from the start."""
    spec = TensorSpec((*op.index_shape(), 1), DType.INT64)
    columns = [w.iota(spec, axis) for axis in range(batch_axes)]
    for index, size in zip(indices, op.indexed_sizes):
        column = w.reshape(w.cast(index, DType.INT64), spec.shape)
        is_negative = w.compare("lt", column, w.full(spec, 0))
        columns.append(
            w.like("select", is_negative, w.like("add", column, w.full(spec, size)), column)
        )
    joined = spec.with_shape((*op.index_shape(), len(columns)))
    return w.op("concatenate", columns, joined, dimension=spec.rank - 1)


def _sort(w: Writer, op: graph.SortOp, x: Value) -> Value:
    def comes_first(first: Value, second: Value, *_: Value) -> list[Value]:
        low, high = (first, second) if op.kind == "ascending" else (second, first)
        ends_in_nan = w.like("and", w.compare("eq", low, low), w.compare("ne", high, high))
        return [w.like("or", w.compare("lt", low, high), ends_in_nan)]

    scalars = [spec.with_shape(()) for spec in (x.spec, x.spec, op.spec, op.spec)]
    operands, body = [x, w.iota(op.spec, op.axis)], [w.region(scalars, comes_first)]
    return w.results(
        "sort", operands, [x.spec, op.spec], body, dimension=op.axis, is_stable="true"
    )[1]


def _combiner(w: Writer, kind: str, dtype: DType) -> list[str]:
    def combined(old: Value, new: Value) -> list[Value]:
        return [new if kind == "set" else w.like(KINDS[kind], old, new)]

    return [w.region([TensorSpec((), dtype)] * 2, combined)]


def _summing(w: Writer, op: graph.GraphOp, x: Sequence[Value]) -> Value | None:
    """Half types and bytes are added up in a wider type."""
    spec = replace(op.spec, dtype=op.spec.dtype.widened)
    match op:
        case graph.DotOp():
            total = _dot(w, op, [w.cast(each, spec.dtype) for each in x] if op.integer else x, spec)
        case graph.ConvOp():
            total = _convolution(w, op, [w.cast(each, spec.dtype) for each in x], spec)
        case graph.ReduceOp():
            total = _reduced(w, "reduce", op.kind, x[0], spec, dimensions=integers(op.axes))
        case graph.ScanOp():
            window = [size if n == op.axis else 1 for n, size in enumerate(spec.shape)]
            padding = pairs([(size - 1, 0) for size in window])
            settings = {"window_dimensions": integers(window), "padding": padding}
            total = _reduced(w, "reduce_window", op.kind, x[0], spec, **settings)
        case graph.PoolOp():
            total = _reduced(w, "reduce_window", op.kind, x[0], spec, **_pool_settings(op))
        case _:
            return None
    return w.cast(total, op.spec.dtype)


def _reduced(
    w: Writer, name: str, kind: graph.Combiner, x: Value, spec: TensorSpec, **settings: str
) -> Value:
    start = w.full(spec.with_shape(()), graph.neutral_element(kind, spec.dtype))
    body = _combiner(w, kind, spec.dtype)
    return w.op(name, [w.cast(x, spec.dtype), start], spec, regions=body, **settings)


def _pool_settings(op: graph.PoolOp) -> dict[str, str]:
    axes = range(op.spec.rank)

    def everywhere(values: Sequence[int]) -> str:
        return integers(dict(zip(op.spatial_axes, values)).get(axis, 1) for axis in axes)

    padding = dict(zip(op.spatial_axes, op.padding))
    return {
        "window_dimensions": everywhere(op.window),
        "window_strides": everywhere(op.strides),
        "window_dilations": everywhere(op.dilations),
        "padding": pairs([padding.get(axis, (0, 0)) for axis in axes]),
    }


def _dot(w: Writer, op: graph.DotOp, x: Sequence[Value], spec: TensorSpec) -> Value:
    batch = [*range(len(op.batch_shape))]
    numbers = (
        f"#stablehlo.dot<lhs_batching_dimensions = {batch}, rhs_batching_dimensions = {batch}, "
        f"lhs_contracting_dimensions = [{x[0].spec.rank - 1 - op.transpose_lhs}], "
        f"rhs_contracting_dimensions = [{x[1].spec.rank - 2 + op.transpose_rhs}]>"
    )
    return w.op(
        "dot_general", x, spec, dot_dimension_numbers=numbers, precision_config=_FULL_PRECISION
    )


def _convolution(w: Writer, op: graph.ConvOp, x: Sequence[Value], spec: TensorSpec) -> Value:
    spatial = [str(n) for n in range(spec.rank - 2)]
    image = ["b", *spatial]
    image.insert(op.channel_axis, "f")
    activations, weights = ", ".join(image), ", ".join(["o", "i", *spatial])
    return w.op(
        "convolution",
        x,
        spec,
        dimension_numbers=f"#stablehlo.conv<[{activations}]x[{weights}]->[{activations}]>",
        window_strides=integers(op.strides),
        rhs_dilation=integers(op.dilations),
        padding=pairs(op.padding),
        feature_group_count=op.groups,
        batch_group_count=1,
        precision_config=_FULL_PRECISION,
    )

"""Each op of the graph dialect as ONNX nodes."""

import math

from xdsl.ir import Operation

from ....dialects import graph
from ....dialects.graph.arrays import compact
from ....dialects.locations import describe
from ....support.dtypes import DType
from ....support.errors import InputError
from ....support.sizes import is_open
from .elementwise import convert_elementwise, unbroadcast
from .idioms import convert_idiom
from .layers import convert_layer
from .quantized import convert_quantized, linear_parameters
from .writer import Writer

_WITH_OWN_OPERATORS = (
    graph.SoftmaxOp
    | graph.GeluOp
    | graph.LayerNormOp
    | graph.ReluOp
    | graph.PadOp
    | graph.ArgReduceOp
    | graph.UnpackOp
)
_REDUCTIONS = {"add": "ReduceSum", "mul": "ReduceProd", "max": "ReduceMax", "min": "ReduceMin"}


def is_native(op: graph.GraphOp) -> bool:
    """Whether ONNX has an operator for an op that could also be spelled with simpler ones."""
    if isinstance(op, graph.ScaledOp):
        return linear_parameters(op) is not None
    if isinstance(op, graph.BatchNormOp):
        return op.spec.rank > 1
    if isinstance(op, graph.ConvTransposeOp):
        widths = [width for pair in op.padding for width in pair]
        return op.spec.dtype.is_float and not is_open(widths) and min(widths) >= 0
    return isinstance(op, _WITH_OWN_OPERATORS)


def convert(w: Writer, op: Operation) -> str:
    """Gives the name of its result."""
    converters = convert_idiom, convert_layer, convert_quantized, _source, _movement, _along_axes
    result = next(filter(None, (converter(w, op) for converter in converters)), None)
    if not result and isinstance(op, graph.ElementwiseOp):
        result = convert_elementwise(w, op)
    if not result:
        raise InputError(f"cannot write {describe(op)} as ONNX")
    return result


def _source(w: Writer, op: Operation) -> str | None:
    match op:
        case graph.ConstantOp():
            stored = compact(op.array) if op.array.size else op.array
            name = w.constant(stored, op.spec.dtype)
            is_whole = stored.shape == op.spec.shape
            return name if is_whole else w.node("Expand", name, w.vector(op.spec.shape))
        case graph.SizesOp():
            return w.cast(w.reshape(w.vector(op.elements), op.shape), op.dtype)
        case graph.IotaOp():
            return _iota(w, op.shape, op.axis, op.dtype)
        case _:
            return None


def _iota(w: Writer, shape: tuple[int, ...], axis: int, dtype: DType) -> str:
    end = w.reshape(w.vector([shape[axis]]), [])
    line = w.cast(w.node("Range", w.constant(0), end, w.constant(1)), dtype)
    upright = w.reshape(line, [shape[axis], *[1] * (len(shape) - axis - 1)])
    return w.node("Expand", upright, w.vector(shape))


def _movement(w: Writer, op: Operation) -> str | None:
    match op:
        case graph.ReshapeOp():
            return w.reshape(op.input, op.shape)
        case graph.TransposeOp():
            return w.transpose(op.input, op.permutation)
        case graph.BroadcastOp():
            return w.node("Expand", unbroadcast(w, op.result)[0], w.vector(op.shape))
        case graph.SliceOp():
            ends = [start + n * step for start, n, step in zip(op.starts, op.shape, op.steps)]
            bounds = op.starts, ends, range(len(ends)), op.steps
            return w.node("Slice", op.input, *map(w.vector, bounds))
        case graph.ReverseOp():
            return w.reverse(op.input, op.axes)
        case graph.PadOp():
            widths = w.vector([pair[end] for end in (0, 1) for pair in op.widths])
            return w.node("Pad", op.input, widths, op.value, mode=op.mode)
        case graph.ConcatOp():
            return w.node("Concat", *op.inputs, axis=op.axis)
        case graph.GatherOp():
            return _gather(w, op)
        case graph.ScatterOp():
            shape = op.index_shape()
            batch = [_iota(w, shape, axis, DType.INT64) for axis in range(op.axis)]
            places = _stacked(w, [*batch, *(w.cast(x, DType.INT64) for x in op.indices)])
            reduction = "none" if op.kind == "set" else op.kind
            return w.node("ScatterND", op.input, places, op.updates, reduction=reduction)
        case _:
            return None


def _gather(w: Writer, op: graph.GatherOp) -> str:
    indices = [
        w.names[x] if graph.dtype_of(x) is DType.INT64 else w.cast(x, DType.INT64)
        for x in op.indices
    ]
    if len(indices) == 1:
        return w.node("Gather", op.input, indices[0], axis=op.axis)
    flat = w.constant(0)
    for index, size in zip(indices, op.indexed_sizes):
        length = w.reshape(w.vector([size]), [])
        flat = w.node("Add", w.node("Mul", flat, length), w.node("Mod", index, length))
    shape = *op.spec.shape[: op.axis], math.prod(op.indexed_sizes), *op.trailing_shape
    return w.node("Gather", w.reshape(op.input, shape), flat, axis=op.axis)


def _stacked(w: Writer, names: list[str]) -> str:
    return w.node("Concat", *(w.node("Unsqueeze", x, w.constant([-1])) for x in names), axis=-1)


def _along_axes(w: Writer, op: Operation) -> str | None:
    match op:
        case graph.ReduceOp():
            kind, axes = _REDUCTIONS[op.kind], w.constant(op.axes)
            dtype = op.spec.dtype
            is_narrow = not dtype.is_float and dtype.itemsize < 8 and dtype is not DType.INT32
            x = w.cast(op.input, DType.INT64) if is_narrow else op.input
            total = w.node(kind, x, axes, keepdims=0, noop_with_empty_axes=1)
            if dtype is DType.BOOL:
                return w.node("Greater", total, w.constant(0))
            return w.cast(total, dtype) if is_narrow else total
        case graph.ArgReduceOp():
            return w.node(f"Arg{op.kind.title()}", op.input, axis=op.axis, keepdims=0)
        case graph.ScanOp(kind="add"):
            return w.node("CumSum", op.input, w.constant(op.axis))
        case graph.SortOp():
            length, largest = w.vector([op.spec.shape[op.axis]]), int(op.kind == "descending")
            settings = {"axis": op.axis, "largest": largest}
            return w.results("TopK", 2, [op.input, length], settings)[1]
        case graph.SoftmaxOp():
            return w.node("Softmax", op.input, axis=op.axis)
        case graph.GeluOp():
            return w.node("Gelu", op.input, approximate="tanh" if op.kind == "tanh" else "none")
        case _:
            return None

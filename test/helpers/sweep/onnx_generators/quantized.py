"""Quantised tensors and integer layers, of the standard domain and of com.microsoft."""

import math

import ml_dtypes
import numpy as np

from ..onnx_cases import Constant, generator, type_code
from ..unfused import ints, judged_by

BYTES = np.uint8, np.int8
NARROW_INTEGERS = ml_dtypes.int4, ml_dtypes.uint4
FLOAT8 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def microsoft(*op_types):
    return generator(*(f"com.microsoft.{op_type}" for op_type in op_types))


def codes(d, shape, dtype):
    if dtype in FLOAT8:
        return d.array(shape, dtype)
    limits = ml_dtypes.iinfo(dtype)
    return d.array(shape, np.int64, max(limits.min, -(10**6)), min(limits.max, 10**6)).astype(dtype)


def weight_codes(d, shape, dtype):
    """Of seven bits, since without VNNI onnxruntime's sums of two products saturate."""
    return d.array(shape, dtype, -63, 63 if dtype is np.int8 else 127)


def scale(d, shape=(), dtype=np.float32):
    return d.array(shape, dtype, 0.01, 0.05)


def coding(d, dtype):
    """A scale and a zero point. onnxruntime crashes on some that are fed, or left out."""
    return Constant(scale(d)), Constant(codes(d, [], dtype))


def operand(d, shape, dtype):
    return codes(d, shape, dtype), *coding(d, dtype)


def within_a_step(case):
    case.tolerance = 1
    return case


def window(d, rank, can_dilate=True):
    """The shape of an image, and attributes for a window that fits it."""
    kernel, auto_pad = (
        d.integers(rank, 1, 3),
        d.choice(None, None, "VALID", "SAME_UPPER", "SAME_LOWER"),
    )
    pads = [d.integer(0, size - 1) for size in kernel * 2]
    return d.integers(rank, 5, 7), {
        "kernel_shape": kernel,
        "strides": d.maybe([d.integer(1, size) for size in kernel]),
        "dilations": d.maybe(d.integers(rank, 1, 2), 0.4 * (can_dilate and not auto_pad)),
        "auto_pad": auto_pad,
        "pads": None if auto_pad else d.maybe(pads),
    }


def convolution(d, rank):
    """The shapes of an input and of weights, and attributes."""
    (image, attributes), (batch, groups, inputs, outputs) = window(d, rank), d.integers(4, 1, 3)
    weights = [groups * outputs, inputs, *attributes["kernel_shape"]]
    return [batch, groups * inputs, *image], weights, attributes | {"group": groups}


def _linear_coding(d):
    """The shape of a tensor, that of its scales, the type of its codes, and attributes."""
    shape, is_new = d.shape(1, empty=0), d.opset >= 21
    axis, dtypes = d.axis(len(shape)), [*BYTES, *[np.int16, np.uint16, *NARROW_INTEGERS] * is_new]
    dtype = d.choice(*dtypes, *FLOAT8 * (d.opset >= 19 and not d.domain))
    form = d.choice("tensor", *["axis"] * (d.opset >= 13), *["blocks"] * (is_new and not d.domain))
    if form == "tensor":
        return shape, d.choice([], [1]), dtype, {}
    if form == "axis":
        return shape, [shape[axis]], dtype, {"axis": axis}
    blocks, block = list(shape), d.integer(2, 4)
    blocks[axis] = math.ceil(shape[axis] / block)
    return shape, blocks, dtype, {"axis": axis, "block_size": block}


def _zero_points(d, shape, dtype):
    return np.zeros(shape, dtype) if dtype in (*FLOAT8, np.int32) else codes(d, shape, dtype)


@generator("QuantizeLinear", "com.microsoft.QuantizeLinear", weight=2)
def quantize_linear(d):
    shape, scales, dtype, attributes = _linear_coding(d)
    real = d.dtype(among=["float32", "float16"]) if d.opset >= 19 and not d.domain else np.float32
    zero = d.maybe(_zero_points(d, scales, dtype), 0.8)
    if zero is None and d.opset >= 21 and not d.domain:
        attributes["output_dtype"] = type_code(dtype)
    if dtype in FLOAT8:
        attributes["saturate"] = d.flag()
    # Eighths over powers of two, which divide exactly and often give ties.
    x = (d.array(shape, np.int32, -400, 400) / 8).astype(real)
    steps = (2.0 ** d.array(scales, np.int32, -3, 2)).astype(real)
    is_plain = dtype not in (*NARROW_INTEGERS, *FLOAT8)
    return d.node(x, steps, zero, read_as=None if is_plain else np.float32, **attributes)


@generator("DequantizeLinear", "com.microsoft.DequantizeLinear", weight=2)
def dequantize_linear(d):
    shape, scales, dtype, attributes = _linear_coding(d)
    dtype = np.int32 if d.chance(0.1) else dtype
    can_be_half = d.opset >= 19 and not d.domain and dtype is not np.int32
    steps = scale(d, scales, d.choice(np.float32, np.float16) if can_be_half else np.float32)
    return d.node(
        codes(d, shape, dtype), steps, d.maybe(_zero_points(d, scales, dtype)), **attributes
    )


@generator("DynamicQuantizeLinear")
def dynamic_quantize_linear(d):
    bounds = d.choice((-3, 3), (1, 3), (-3, -1), (0, 0))
    return d.node(d.array(d.shape(empty=0), np.float32, *bounds), outputs=3)


def _product(d):
    """The codes of both sides, and the shape of the right side's scales."""
    left = d.choice(*BYTES)
    right = np.int8 if left is np.int8 else d.choice(*BYTES)
    batch, (rows, depth, columns) = d.integers(d.integer(0, 2), 1, 3), d.integers(3, 1, 9)
    outer = d.broadcastable(batch) if d.chance(0.3) else []
    each = d.choice([], [1], [*outer, 1, columns] if outer else [columns])
    x, w = codes(d, [*batch, rows, depth], left), weight_codes(d, [*outer, depth, columns], right)
    return x, w, each


def _zero_like(d, x, shape=()):
    return weight_codes(d, shape, x.dtype.type)


@generator("MatMulInteger")
def matmul_integer(d):
    x, w, each = _product(d)
    return d.node(x, w, d.maybe(_zero_like(d, x)), d.maybe(_zero_like(d, w, each)))


@generator("QLinearMatMul")
def linear_matmul(d):
    x, w, each = _product(d)
    sides = x, scale(d), _zero_like(d, x), w, scale(d, each), _zero_like(d, w, each)
    return within_a_step(d.node(*sides, scale(d) * 4, _zero_like(d, x)))


@microsoft("MatMulIntegerToFloat")
def matmul_integer_to_float(d):
    x, w, each = _product(d)
    zeros = d.maybe(_zero_like(d, x)), d.maybe(_zero_like(d, w, each))
    return d.node(x, w, scale(d), scale(d, each), *zeros, d.maybe(d.array(w.shape[-1:])))


@microsoft("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(d):
    x, w, each = _product(d)
    zero, bias = d.maybe(_zero_like(d, w, each)), d.maybe(d.array(w.shape[-1:]))
    return d.node(d.array(x.shape), w, scale(d, each), zero, bias)


@microsoft("QGemm")
def gemm(d):
    (x, w, _), flags = _product(d), {"transA": d.flag(), "transB": d.flag()}
    x, w = (each.reshape(-1, *each.shape[-2:])[0] for each in (x, w))
    each, shape = d.choice([], [w.shape[1]]), [len(x), w.shape[1]]
    bias = d.maybe(d.array(d.broadcastable(shape), np.int32, -999, 999))
    result = (scale(d) * 4, _zero_like(d, x)) if d.chance() else ()
    x, w = (side.T.copy() if flag else side for side, flag in zip((x, w), flags.values()))
    sides = x, scale(d), _zero_like(d, x), w, scale(d, each), _zero_like(d, w, each)
    case = d.node(*sides, bias, *result, alpha=d.option(0.5), **flags)
    return within_a_step(case) if result else case


@generator("ConvInteger")
def conv_integer(d):
    shape, weights, attributes = convolution(d, d.integer(1, 3))
    x, w = codes(d, shape, d.choice(*BYTES)), weight_codes(d, weights, d.choice(*BYTES))
    return d.node(x, w, d.maybe(_zero_like(d, x)), d.maybe(_zero_like(d, w)), **attributes)


@generator("QLinearConv", "com.microsoft.QLinearConv")
def linear_conv(d):
    (shape, weights, attributes), (x, w, _) = convolution(d, d.integer(1, 3)), _product(d)
    x, w = codes(d, shape, x.dtype.type), weight_codes(d, weights, w.dtype.type)
    if d.domain and d.chance(0.7):
        x, attributes["channels_last"] = np.moveaxis(x, 1, -1).copy(), 1
    each, bias = d.choice([], weights[:1]), d.maybe(d.array(weights[:1], np.int32, -999, 999))
    sides = x, scale(d), _zero_like(d, x), w, scale(d, each), np.full(each, _zero_like(d, w))
    return within_a_step(d.node(*sides, scale(d) * 8, _zero_like(d, x), bias, **attributes))


@microsoft("QLinearAdd", "QLinearMul")
def binary(d):
    shape, dtype = d.shape(empty=0), d.choice(*BYTES)
    left, right = d.shuffled([shape, d.broadcastable(shape)])
    sides = *operand(d, left, dtype), *operand(d, right, dtype)
    return within_a_step(d.node(*sides, *coding(d, dtype)))


@microsoft("QLinearSigmoid", "QLinearLeakyRelu")
def activation(d):
    dtype, attributes = d.choice(*BYTES), {"alpha": d.option(0.3)} if "Relu" in d.operator else {}
    return within_a_step(d.node(*operand(d, d.shape(), dtype), *coding(d, dtype), **attributes))


@microsoft("QLinearSoftmax")
def softmax(d):
    shape, dtype = d.shape(2, empty=0), d.choice(*BYTES)
    x, step, zero = operand(d, shape, dtype)
    result = Constant(np.array(1 / 256, np.float32)), np.array(np.iinfo(dtype).min, dtype)
    attributes = {"axis": d.maybe(d.axis(len(shape)), 0.7), "opset": d.choice(11, 13)}
    return within_a_step(d.node(x, step, zero, *result, **attributes))


@microsoft("QLinearAveragePool", "QLinearGlobalAveragePool")
def average_pool(d):
    (image, attributes), dtype, are_last = (
        window(d, d.integer(1, 3), False),
        d.choice(*BYTES),
        d.flag(),
    )
    attributes |= {"ceil_mode": d.flag(), "count_include_pad": d.flag()}
    is_global, (batch, channels) = "Global" in d.operator, d.integers(2, 1, 4)
    shape = [batch, *image, channels] if are_last else [batch, channels, *image]
    inputs = *operand(d, shape, dtype), *coding(d, dtype)
    return within_a_step(
        d.node(*inputs, channels_last=are_last, **({} if is_global else attributes))
    )


@microsoft("QLinearReduceMean")
def reduce_mean(d):
    shape, dtype, keeps = d.shape(1, empty=0), d.choice(*BYTES), d.choice(0, 1)
    axes = d.axes(len(shape))
    case = d.node(*operand(d, shape, dtype), *coding(d, dtype), axes=axes, keepdims=keeps)
    return judged_by(
        within_a_step(case),
        f"""{ints("axes", *axes)}
        x = DequantizeLinear(x0, x1, x2)
        y = ReduceMean<keepdims = {keeps}>(x, axes)
        y0 = QuantizeLinear(y, x3, x4)""",
    )


@microsoft("NhwcMaxPool")
def max_pool(d):
    image, attributes = window(d, d.integer(1, 3))
    x = codes(d, [d.integer(1, 2), *image, d.size()], d.choice(*BYTES))
    return d.node(x, ceil_mode=None if attributes["auto_pad"] else d.flag(), **attributes)


@microsoft("QLinearConcat")
def concat(d):
    shape, dtype, pieces = d.shape(1, empty=0), d.choice(*BYTES), []
    axis = d.axis(len(shape))
    for _ in range(d.integer(1, 3)):
        shape[axis] = d.size()
        pieces += operand(d, shape, dtype)
    return within_a_step(d.node(*coding(d, dtype), *pieces, axis=axis))


@microsoft("QLinearWhere")
def where(d):
    shape, dtype = d.shape(empty=0), d.choice(*BYTES)
    sides = [x for _ in range(2) for x in operand(d, d.broadcastable(shape), dtype)]
    return within_a_step(d.node(d.array(shape, bool), *sides, *coding(d, dtype)))

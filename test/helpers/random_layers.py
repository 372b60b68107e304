"""What a random graph is made of: single operators, and the groups that passes look for."""

import math

import numpy as np
from onnx import helper
from random_graphs import FLOATS, INTEGERS, Unsuitable

NUMBERS = FLOATS + INTEGERS
ANY = (*NUMBERS, np.bool_)
LAYERS = []


def layer(weight=1):
    return lambda function: LAYERS.extend([function] * weight) or function


def integers(g, values):
    return g.constant(values, np.int64)


@layer(3)
def activation(g, x=None):
    x = x or g.operand()
    if g.chance(0.4):
        return g.add(g.one_of("Relu", "Abs", "Neg", "Identity"), x, exact=True)
    if g.chance(0.15):
        low = g.one_of(0, -1) * (x.dtype.kind != "u")
        return g.add("Clip", x, g.constant(low, x.dtype), g.constant(2, x.dtype), exact=True)
    if g.chance(0.2):
        positive = g.add("Add", g.add("Abs", x, exact=True), g.constant(0.5, x.dtype))
        return g.add(g.one_of("Sqrt", "Log", "Reciprocal"), positive)
    smooth = "Sigmoid Tanh Erf Exp Sin Softplus LeakyRelu Elu HardSigmoid HardSwish Gelu Atan Mish"
    return g.add(g.one_of(*smooth.split()), x)


@layer(4)
def binary(g, x=None):
    x = x or g.operand(dtypes=NUMBERS)
    op, y = g.one_of("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Div"), g.partner(x)
    if op == "Div":
        return g.add(op, x, g.constant(np.abs(y.array) + 1, x.dtype))
    return g.add(op, *g.one_of((x, y), (y, x)), exact=op in ("Max", "Min"))


@layer(2)
def stepwise(g):
    x = g.operand(dtypes=NUMBERS, exact=True)
    match g.choices.randrange(4):
        case 0:
            test = g.add(g.one_of("Less", "GreaterOrEqual", "Equal"), x, g.partner(x, exact=True))
            g.add("Where", test, g.partner(x), g.partner(x), exact=True)
        case 1:
            g.add(g.one_of("Floor", "Ceil", "Round", "Sign"), x, exact=True)
        case 2:
            dtype = np.dtype(g.one_of(*ANY))
            x = g.add("Abs", x, exact=True) if dtype.kind == "u" else x
            if np.abs(x.array.astype(float)).max(initial=0) < 127:
                g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))
        case _:
            op, flags = g.one_of("ArgMax", "ArgMin"), ("keepdims", "select_last_index")
            g.add(op, x, axis=g.axis(x), **{flag: int(g.chance()) for flag in flags})


@layer(3)
def transpose(g):
    x = g.operand(range(2, 6), ANY)
    g.add("Transpose", x, perm=g.choices.sample(range(x.rank), x.rank), exact=True)


@layer(3)
def reshape(g):
    x = g.operand(range(6), ANY)
    shape, rest = [], max(x.array.size, 1)
    for _ in range(g.choices.randint(0, 3)):
        shape.append(g.one_of(*(n for n in range(1, 65) if rest % n == 0)))
        rest //= shape[-1]
    shape.insert(g.choices.randint(0, len(shape)), -1)
    g.add("Reshape", x, integers(g, shape), exact=True)


@layer(3)
def cut_and_join(g):
    x = g.operand(range(1, 5), ANY)
    size = x.shape[axis := g.axis(x)]
    if g.chance(0.35):
        start, end = (g.choices.randint(-size - 1, size + 1) for _ in range(2))
        step = g.one_of(1, 1, 2, 3) * (1 if start % (size + 2) <= end % (size + 2) else -1)
        g.add("Slice", x, *(integers(g, [n]) for n in (start, end, axis, step)), exact=True)
        return
    if g.chance():
        first = g.choices.randint(0, size)
        pieces = g.add(
            "Split", x, integers(g, [first, size - first]), axis=axis, outputs=2, exact=True
        )
        pieces = [activation(g, piece) if g.chance() else piece for piece in pieces]
    else:
        shape = [g.size() if n == axis % x.rank else each for n, each in enumerate(x.shape)]
        pieces = [x, g.fresh(shape, x.dtype), *[x] * g.chance(0.3)]
    g.add("Concat", *g.one_of(pieces, pieces[::-1]), axis=axis, exact=True)


@layer(2)
def grow(g):
    x = g.operand(range(1, 5), NUMBERS)
    if g.chance(0.3):
        g.add("Tile", x, integers(g, [g.one_of(1, 1, 2) for _ in x.shape]), exact=True)
    elif g.chance(0.3):
        shape = [g.one_of(1, 3), *(g.size() if n == 1 else 1 for n in x.shape)]
        g.add("Expand", x, integers(g, shape), exact=True)
    elif x.array.size:
        mode = g.one_of("constant", "constant", "edge", "reflect")
        widths = [min(g.one_of(0, 0, 1, 2), size - 1) for size in x.shape * 2]
        g.add(
            "Pad",
            x,
            integers(g, widths),
            g.constant(g.one_of(0, 1), x.dtype),
            mode=mode,
            exact=True,
        )


@layer()
def index(g):
    x = g.operand(range(1, 4), NUMBERS)
    if not x.array.size:
        return
    size = x.shape[axis := g.axis(x)]
    if g.chance():
        positions = g.data.integers(-size, size, [g.size() for _ in range(g.one_of(0, 1, 2))])
        g.add("Gather", x, integers(g, positions), axis=axis, exact=True)
        return
    positions = integers(g, g.data.integers(size, size=x.shape))
    if g.chance():
        g.add("GatherElements", x, positions, axis=axis, exact=True)
    else:
        g.add(
            "ScatterElements", x, positions, g.fresh(x.shape, x.dtype), axis=axis, reduction="add"
        )


@layer(3)
def reduce(g):
    x = g.operand(range(1, 5), (*FLOATS, np.int32))
    if not x.array.size:
        return
    axes = g.choices.sample(range(x.rank), g.choices.randint(1, x.rank))
    kinds = ["Sum", "Max", "Min", "SumSquare", *["Mean", "L2", "LogSumExp"] * (x.dtype.kind == "f")]
    if g.chance(0.1):
        g.add("CumSum", x, integers(g, axes[0]), exclusive=int(g.chance()), reverse=int(g.chance()))
    elif g.chance(0.1) and x.is_exact:
        count = integers(g, [g.choices.randint(1, x.shape[axes[0]])])
        g.add("TopK", x, count, axis=axes[0], largest=int(g.chance()), outputs=2, exact=True)
    else:
        g.add(f"Reduce{g.one_of(*kinds)}", x, integers(g, axes), keepdims=int(g.chance()))


@layer(2)
def normalise(g):
    x = g.operand(range(1, 5))
    if not x.array.size:  # onnxruntime takes the mean of nothing to be zero
        return
    if g.chance(0.4):
        g.add(g.one_of("Softmax", "LogSoftmax"), x, axis=g.one_of(-1, g.axis(x)))
    elif g.chance():
        g.add(
            "LayerNormalization",
            x,
            *(g.fresh(x.shape[-1:], x.dtype, 0.9) for _ in "ab"),
            epsilon=0.01,
        )
    else:
        last = integers(g, [-1])
        x = g.add("Sub", x, g.add("ReduceMean", x, last)) if g.chance() else x
        variance = g.add("ReduceMean", g.add("Pow", x, g.constant(2, x.dtype)), last)
        g.add("Div", x, g.add("Sqrt", g.add("Add", variance, g.constant(0.01, x.dtype))))


def weights(g, shape, dtype, depth):
    found = g.fresh(shape, dtype, 0.8)
    if found.dtype.kind == "f":
        found.array *= found.dtype.type(max(depth, 1) ** -0.5)
    return found


@layer(4)
def product(g):
    x = g.operand(range(1, 5), (*FLOATS, np.int32))
    depth = x.shape[-1]
    for _ in range(g.one_of(1, 1, 1, 2, 3)):
        batch = x.shape[:-2] if g.chance(0.2) else ()
        shape = (*batch, depth, g.one_of(g.size(), g.size(), 64, 100))
        if x.rank == 2 and g.chance():
            other = weights(g, shape[::-1], x.dtype, depth)
            y = g.add(
                "Gemm", x, other, g.fresh(shape[-1:], x.dtype), transB=1, alpha=g.one_of(1.0, 0.5)
            )
        else:
            y = g.add("MatMul", x, weights(g, shape, x.dtype, depth))
        if g.chance():
            binary(g, y)


@layer()
def attention(g):
    query = g.operand(range(2, 5))
    (*batch, rows, depth), keys = query.shape, g.one_of(g.size(), 300)
    scores = g.add("MatMul", query, weights(g, (*batch, depth, keys), query.dtype, depth))
    scores = g.add("Mul", scores, g.constant(0.5, query.dtype)) if g.chance() else scores
    if g.chance():
        scores = g.add("Add", scores, g.fresh((g.one_of(1, rows), keys), query.dtype))
    g.add("MatMul", g.add("Softmax", scores), g.fresh((*batch, keys, g.size()), query.dtype, 0.1))


def image(g, dtypes=FLOATS[:-1]):
    if g.chance(0.4):
        shape = g.one_of(1, 1, 2), g.one_of(3, 16, 20, 32), g.one_of(7, 14, 19), g.one_of(6, 16, 21)
        g.values.append(g.fresh(shape, g.one_of(*dtypes), 0))
    x = g.operand(range(3, 6), dtypes)
    if not x.array.size:
        raise Unsuitable
    return x


def window(g, x):
    sizes = [g.one_of(1, 2, 3, 3, 5) for _ in x.shape[2:]]
    if g.chance(0.3):
        return {"kernel_shape": [3] * len(sizes), "pads": [1] * 2 * len(sizes)}
    pads = [min(g.one_of(0, 1, 2), size - 1) for size in sizes * 2]
    if any(
        n + low + high < size
        for n, low, high, size in zip(x.shape[2:], pads, pads[len(sizes) :], sizes)
    ):
        raise Unsuitable
    return {"kernel_shape": sizes, "pads": pads, "strides": [g.one_of(1, 1, 2, 3) for _ in sizes]}


@layer(6)
def convolution(g):
    x = image(g)
    channels, settings = x.shape[1], window(g, x)
    groups = g.one_of(1, 1, 1, channels, math.gcd(channels, 4))
    outputs = groups * (g.one_of(1, 1, 2) if groups == channels > 1 else g.size())
    shape = outputs, channels // groups, *settings["kernel_shape"]
    if is_transposed := g.chance(0.12):
        shape = channels, outputs // groups, *shape[2:]
    operands = weights(g, shape, x.dtype, math.prod(shape[1:])), g.fresh([outputs], x.dtype, 0.9)
    y = g.add(
        "Conv" + "Transpose" * is_transposed,
        x,
        *operands[: g.one_of(1, 2)],
        group=groups,
        **settings,
    )
    if g.chance(0.3):
        statistics = (
            g.constant(np.abs(g.random([outputs], x.dtype)) + 0.5, x.dtype) for _ in range(4)
        )
        y = g.add("BatchNormalization", y, *statistics)
    if g.chance():
        g.one_of(activation, binary)(g, y)


@layer(2)
def pool_or_resize(g):
    x = image(g)
    if g.chance(0.3):
        scales = g.constant(
            [1, 1, *(g.one_of(1, 2, 0.5) if n > 1 else 2 for n in x.shape[2:])], np.float32
        )
        g.add("Resize", x, None, scales, mode=g.one_of("nearest", "linear"))
    elif g.chance():
        g.add("MaxPool", x, exact=True, **window(g, x))
    else:
        g.add("AveragePool", x, count_include_pad=int(g.chance()), **window(g, x))


@layer(2)
def quantised_layer(g):
    def real(codes, count):
        scale = g.constant(g.data.uniform(0.005, 0.02, count), np.float32)
        zero = g.constant(g.data.integers(0, 9, count) * g.chance(), codes.dtype)
        return g.add("DequantizeLinear", codes, scale, zero, axis=0 if is_conv else -1)

    is_conv = g.chance()
    shape = (1, g.size(), g.size(), g.size()) if is_conv else (g.size(), g.size())
    x = (
        real(g.fresh(shape, g.one_of(np.uint8, np.int8), 0), ())
        if g.chance(0.8)
        else g.fresh(shape, np.float32, 0)
    )
    settings, outputs = window(g, x) if is_conv else {}, g.size()
    shape = (outputs, shape[1], *settings["kernel_shape"]) if is_conv else (shape[1], outputs)
    codes = g.constant(g.data.integers(0, 256, shape).astype(g.one_of(np.int8, np.uint8)))
    g.add("Conv" if is_conv else "MatMul", x, real(codes, g.one_of((), outputs)), **settings)

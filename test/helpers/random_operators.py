"""The rarer families of operators in a random graph, and branches and loops."""

import numpy as np
from onnx import helper
from onnx_models import declare, node
from random_graphs import FLOATS, INTEGERS, Unsuitable
from random_layers import ANY, NUMBERS, image, integers, layer, weights, window


def filled(g, ranks, dtypes=FLOATS, exact=False):
    if not (x := g.operand(ranks, dtypes, exact)).array.size:
        raise Unsuitable
    return x


@layer(2)
def integer_arithmetic(g):
    x = g.operand(dtypes=INTEGERS)
    y = g.partner(x)
    if g.chance(0.3):
        divisor = np.where(np.isin(y.array, [0, -1]), 3, y.array)
        g.add(g.one_of("Mod", "Div"), x, g.constant(divisor, x.dtype))
    elif x.dtype.kind == "u" and g.chance():
        places = g.constant(y.array % 7, x.dtype)
        g.add("BitShift", x, places, direction=g.one_of("LEFT", "RIGHT"))
    elif g.chance(0.3):
        g.add(g.one_of("BitwiseNot", "Neg", "Abs", "Sign"), x)
    else:
        g.add(g.one_of("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, y)


@layer()
def logic(g):
    x = g.operand(dtypes=[np.bool_])
    x = g.add("Not", x) if g.chance() else x
    test = g.add(g.one_of("And", "Or", "Xor"), x, g.partner(x))
    y = g.fresh(x.shape, g.one_of(*NUMBERS))
    g.add("Where", test, y, g.partner(y), exact=True)


@layer(2)
def powers(g):
    x = g.operand()
    if g.chance():
        g.add("Pow", x, g.constant(g.one_of(0, 1, 2, 3, 4), g.one_of(x.dtype, np.int64)))
        return
    x = g.add("Add", g.add("Abs", x, exact=True), g.constant(0.5, x.dtype))
    x = g.add("Pow", x, g.constant(g.one_of(0.5, -0.5, -1, -2, 1.5), x.dtype))
    g.add("Div", g.partner(x), g.add("Sqrt", x) if g.chance() else x)


@layer(2)
def spelled_gelu(g):
    """Some have a constant that is not quite GELU's, and must stay as they are."""
    x = g.operand()

    def number(value):
        return g.constant(value * g.one_of(*[1] * 8, 1.1), x.dtype)

    if g.chance():
        inner = g.add("Erf", g.add("Div", x, number(2**0.5)))
    else:
        cube = g.add("Mul", g.add("Pow", x, g.constant(3, x.dtype)), number(0.044715))
        inner = g.add("Tanh", g.add("Mul", g.add("Add", x, cube), number((2 / np.pi) ** 0.5)))
    factors = g.choices.sample([x, g.add("Add", inner, number(1)), number(0.5)], 3)
    g.add("Mul", g.add("Mul", *factors[:2]), factors[2])


@layer()
def spelled_softmax(g):
    x = filled(g, range(1, 5))
    axes = [integers(g, [g.one_of(-1, -1, g.axis(x))]) for _ in range(2)]
    x = g.add("Exp", g.add("Sub", x, g.add("ReduceMax", x, axes[0], exact=True)))
    g.add("Div", x, g.add("ReduceSum", x, g.one_of(axes[0], *axes)))


@layer(2)
def masked_attention(g):
    batch, length, heads, depth = g.one_of(1, 2), g.size(), g.one_of(1, 2, 3), g.one_of(5, 16, 32)
    x = g.fresh((batch, length, heads * depth), g.one_of(*FLOATS), 0)

    def head(order):
        y = g.add("MatMul", x, weights(g, (heads * depth,) * 2, x.dtype, heads * depth))
        y = g.add("Reshape", y, integers(g, [0, 0, heads, depth]), exact=True)
        return g.add("Transpose", y, perm=order, exact=True)

    scores = g.add("MatMul", head([0, 2, 1, 3]), head([0, 2, 3, 1]))
    scores = g.add("Div", scores, g.constant(depth**0.5, x.dtype))
    if g.chance():
        mask = g.fresh(g.one_of((length, length), (batch, 1, 1, length)), np.bool_)
        scores = g.add("Where", mask, scores, g.constant(g.one_of(-30, 0), x.dtype), exact=True)
    y = g.add("MatMul", g.add("Softmax", scores), head([0, 2, 1, 3]))
    y = g.add("Transpose", y, perm=[0, 2, 1, 3], exact=True)
    g.add("Reshape", y, integers(g, [0, 0, -1]), exact=True)


@layer(3)
def padded_window(g):
    """A pad, which may fold into what follows, and the rarer ways of placing a window."""
    x = image(g)
    if g.chance():
        widths = [n * g.one_of(0, 1, 2) for n in [0, 0, *[1] * (x.rank - 2)] * 2]
        x = g.add("Pad", x, integers(g, widths), g.constant(g.one_of(0, 0, 1), x.dtype), exact=True)
    settings, op = window(g, x), g.one_of("Conv", "Conv", "MaxPool", "AveragePool", "LpPool")
    sizes = settings["kernel_shape"]
    if g.chance(0.3) and all(n >= step for n, step in zip(sizes, settings.get("strides", ()))):
        settings["auto_pad"], _ = g.one_of("SAME_UPPER", "SAME_LOWER"), settings.pop("pads")
    elif g.chance() and all(n > 2 * size for n, size in zip(x.shape[2:], sizes)):
        settings["dilations"] = [g.one_of(1, 2) for _ in sizes]
    elif op in ("MaxPool", "AveragePool"):
        settings["ceil_mode"] = 1
    if op != "Conv":
        g.add(op, x, exact=op == "MaxPool", **settings)
        return
    for _ in range(g.one_of(1, 2)):  # two on one input may merge
        shape = g.size(), x.shape[1], *sizes
        g.add(op, x, weights(g, shape, x.dtype, np.prod(shape[1:])), **settings)


@layer(2)
def image_function(g):
    x = image(g)
    channels = [g.fresh(x.shape[1:2], x.dtype, 0.9) for _ in range(2)]
    match g.choices.randrange(6):
        case 0:
            g.add("InstanceNormalization", x, *channels, epsilon=0.01)
        case 1:
            g.add("LRN", x, size=g.one_of(1, 3, 5), alpha=0.1)
        case 2:
            gate = g.add("Sigmoid", g.add(g.one_of("GlobalAveragePool", "GlobalMaxPool"), x))
            g.add("Mul", x, gate)
        case 3:
            g.add("DepthToSpace", x, blocksize=2, mode=g.one_of("DCR", "CRD"), exact=True)
        case 4:
            g.add("SpaceToDepth", x, blocksize=2, exact=True)
        case _:
            g.add("PRelu", x, g.fresh((x.shape[1], *[1] * (x.rank - 2)), x.dtype))


@layer(2)
def rearrange(g):
    x = g.operand(range(1, 5), ANY)
    match g.choices.randrange(5):
        case 0:
            g.add("Unsqueeze", x, integers(g, [g.axis(x)]), exact=True)
        case 1:
            g.add("Squeeze", x, exact=True)
        case 2:
            g.add("Flatten", x, axis=g.axis(x), exact=True)
        case 3:
            diagonal = integers(g, g.choices.randint(-3, 3))
            g.add("Trilu", x, diagonal, upper=int(g.chance()), exact=True)
        case _:
            widths = [g.one_of(0, 0, 1, -1) * (size > 2) for size in x.shape * 2]
            g.add("Pad", x, integers(g, widths), exact=True)


@layer(2)
def index_by_data(g):
    x = filled(g, range(1, 4), NUMBERS)
    depth = g.choices.randint(1, x.rank)
    places = np.argwhere(np.ones(x.shape[:depth]))
    places = g.data.permutation(places)[: g.size()]
    match g.choices.randrange(4):
        case 0:
            g.add("GatherND", x, g.given(places), exact=True)
        case 1:
            updates = g.fresh((len(places), *x.shape[depth:]), x.dtype)
            kind = g.one_of("none", "max", "add", "mul")
            g.add("ScatterND", x, g.given(places), updates, reduction=kind)
        case 2:
            g.add("Gather", x, g.given(places[:, 0].astype(np.int32) - len(x.array)), exact=True)
        case _:
            values, size = g.constant([0, 2], np.float32), integers(g, g.size())
            g.add("OneHot", g.given(places), size, values, axis=g.one_of(-1, 0, 1), exact=True)


@layer()
def einstein_sum(g):
    x = filled(g, range(1, 5))
    sizes = dict(zip("abcd", x.shape)) | {"e": g.size(), "f": g.one_of(1, 3)}
    own, other = "abcd"[: x.rank], g.choices.sample(list(sizes), g.choices.randint(1, 3))
    letters = sorted({*own, *other})
    kept = g.choices.sample(letters, g.choices.randint(0, len(letters)))
    depth = np.prod([sizes[letter] for letter in letters if letter not in kept])
    y = weights(g, [sizes[letter] for letter in other], x.dtype, depth)
    g.add("Einsum", x, y, equation=f"{own},{''.join(other)}->{''.join(kept)}")


@layer()
def recurrent(g):
    x = filled(g, [3], [np.float32])
    op, gates = g.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, hidden = g.one_of("forward", "reverse", "bidirectional"), g.size()
    rows = 1 + (direction == "bidirectional"), gates * hidden
    matrices = [weights(g, (*rows, depth), x.dtype, 4 * depth) for depth in (x.shape[2], hidden)]
    bias = g.fresh((rows[0], 2 * rows[1]), x.dtype)
    lengths = g.given(g.data.integers(1, len(x.array) + 1, x.shape[1], np.int32))
    operands = x, *matrices, *[bias, lengths][: g.choices.randint(0, 2)]
    g.add(op, *operands, hidden_size=hidden, direction=direction, outputs=2)


@layer()
def quantise(g):
    x = g.operand(range(1, 4), [np.float32], exact=True)
    scale = g.constant(g.one_of(0.25, 2**-6), np.float32)
    zero = g.constant(g.one_of(0, 7), g.one_of(np.uint8, np.int8))
    codes = g.add("QuantizeLinear", x, scale, zero)
    if g.chance():
        g.add("DequantizeLinear", codes, scale, zero, exact=True)
    else:  # small, since onnxruntime saturates pairs of products on some processors
        table = g.constant(g.data.integers(-2, 3, (x.shape[-1], g.size())), np.int8)
        g.add("MatMulInteger", codes, table, zero)


def subgraph(g, nodes, inputs, outputs):
    infos = [declare(name, np.asarray(array)) for name, array in inputs.items()]
    return helper.make_graph(nodes, g.name(), infos, [declare(*each) for each in outputs])


@layer()
def branch(g):
    x = g.operand()
    y, flag = g.fresh(x.shape, x.dtype), g.fresh((), np.bool_, 0.2)
    branches = {}
    for side in "then_branch", "else_branch":
        op, result = g.one_of("Add", "Max", "Mul", "Sub"), g.name()
        nodes = [node(op, [x.name, g.one_of(x, y).name], [result])]
        branches[side] = subgraph(g, nodes, {}, [(result, x.array)])
    g.add("If", flag, captured=[x, y], **branches)


@layer()
def loop(g):
    """Its two states may swap, and a condition may end it early."""
    x = filled(g, range(4))
    count, on, a, b, again, new, kept, row = (g.name() for _ in range(8))
    stop = integers(g, g.one_of(0, 2, 9))
    nodes = [
        node("Less", [count, stop.name], [again])
        if g.chance()
        else node("Identity", [on], [again]),
        node(g.one_of("Add", "Max", "Sub"), [a, b], [new]),
        node("Identity", [a], [kept]),
        node("Tanh", [new], [row]),
    ]
    inputs = {count: stop.array, on: True}
    stacks = [row] * (nodes[0].op_type == "Identity" and g.chance())
    results = [(name, x.array) for name in (*g.one_of((new, kept), (kept, new)), *stacks)]
    body = subgraph(
        g, nodes, inputs | {a: x.array, b: x.array}, [(again, np.array(True)), *results]
    )
    operands = integers(g, g.one_of(1, 2, 5)), g.constant(True), x, g.fresh(x.shape, x.dtype)
    g.add("Loop", *operands, body=body, captured=[stop], outputs=len(results))

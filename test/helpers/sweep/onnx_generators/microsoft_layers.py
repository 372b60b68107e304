"""The fused activations, norms, products and convolutions of com.microsoft."""

import math

import numpy as np

from ..onnx_cases import generator
from ..unfused import ints, judged_by, listed
from .quantized import BYTES, codes, convolution, microsoft, scale

REAL = "float32", "float16"
CONV_ACTIVATIONS = {
    **dict.fromkeys([None, "Relu", "Tanh", "Sigmoid"]),
    "LeakyRelu": [0.2],
    "Clip": [-0.5, 2.0],
    "HardSigmoid": [0.3, 0.4],
}
GEMM_ACTIVATIONS = {
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"], ()),
    **dict.fromkeys(["Elu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)),
    **dict.fromkeys(["HardSigmoid", "ScaledTanh", "ParametricSoftplus"], ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
}


@microsoft("Gelu", "QuickGelu")
def gelu(d):
    attributes = {"alpha": d.option(1.0, -0.5)} if "Quick" in d.operator else {}
    return d.node(d.array(d.shape(), d.dtype(among=REAL), -6, 6), **attributes)


@microsoft("BiasGelu", "FastGelu")
def biased_gelu(d):
    x = d.array(d.shape(1, empty=0), d.dtype(among=REAL))
    return d.node(x, d.maybe(d.array(x.shape[-1:], x.dtype), 0.5 if "Fast" in d.operator else 1))


@microsoft("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_layer_normalization(d):
    dtype, shape = d.dtype(among=REAL), [*d.integers(d.integer(1, 2), 1, 4), d.choice(4, 9, 16)]
    skip = d.array(d.choice(shape, shape[-2:], [1, *shape[1:]] if shape[2:] else shape), dtype)
    vectors = [d.maybe(d.array(shape[-1:], dtype)) for _ in range(2 - ("Simplified" in d.operator))]
    outputs = d.choice(1, [True, False, False, True], 4)
    inputs = d.array(shape, dtype), skip, d.array(shape[-1:], dtype), *vectors
    return d.node(*inputs, outputs=outputs, epsilon=d.option(1e-5, 0.5))


def _tokens(d):
    """Words, and perhaps their segments and their mask."""
    shape = d.integers(2, 1, 4)
    mask = np.int32(np.arange(shape[1]) < d.array([shape[0], 1], np.int32, 0, shape[1]))
    return d.array(shape, np.int32, 0, 6), d.maybe(d.array(shape, np.int32, 0, 1)), d.maybe(mask)


@microsoft("EmbedLayerNormalization")
def embed_layer_normalization(d):
    (words, segments, mask), dtype = _tokens(d), d.dtype("T", REAL)
    tables = [d.array([rows, 8], dtype) for rows in (7, 5, 2)]
    positions = d.maybe(d.array([d.choice(1, len(words)), words.shape[1]], np.int32, 0, 4))
    return d.node(
        *(words, segments, *tables[:2], None if segments is None else tables[2]),
        *(d.array([8], dtype), d.array([8], dtype), mask, positions),
        outputs=d.integer(2, 3),
        epsilon=d.option(1e-5, 0.5),
        mask_index_type=d.flag(),
    )


@microsoft("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(d):
    (words, segments, mask), dtype = _tokens(d), d.choice(*BYTES)
    shapes = [7, 8], [5, 8], None if segments is None else [2, 8], [8], [8]
    tables = [shape and codes(d, shape, dtype) for shape in shapes]
    steps = [shape and scale(d) for shape in shapes]
    zeros = [shape and codes(d, [], dtype) for shape in shapes]
    return d.node(words, segments, *tables, mask, *steps, *zeros, outputs=2, epsilon=d.option(0.5))


@microsoft("FusedMatMul", "TransposeMatMul")
def fused_matmul(d):
    batch, (rows, depth, columns) = d.integers(d.integer(0, 2), 1, 3), d.integers(3, 1, 5)
    moves_batch = batch and "Fused" in d.operator and d.chance()
    operands, attributes = [], {"alpha": d.option(0.5)}
    for side, shape in ("A", [rows, depth]), ("B", [depth, columns]):
        x = d.array([*(batch if moves_batch else d.broadcastable(batch)), *shape])
        if d.chance():
            x, attributes[f"trans{side}"] = x.mT, 1
        if moves_batch and d.chance():
            x, attributes[f"transBatch{side}"] = np.moveaxis(x, -2, 0), 1
        operands.append(x.copy())
    return d.node(*operands, **attributes)


@microsoft("FusedGemm")
def fused_gemm(d):
    (rows, depth, columns), name = d.integers(3, 1, 5), d.choice(*GEMM_ACTIVATIONS)
    flags = {"transA": d.flag(), "transB": d.flag()}
    x = d.array([depth, rows] if flags["transA"] else [rows, depth], np.float32, -1, 1)
    w = d.array([columns, depth] if flags["transB"] else [depth, columns])
    parameters = {f"activation_{each}": d.choice(0.3, 1.5) for each in GEMM_ACTIVATIONS[name]}
    bias = d.maybe(d.array(d.broadcastable([rows, columns])))
    factors = {"alpha": d.option(0.5), "beta": d.option(0.0, 2.0)}
    return d.node(x, w, bias, activation=name, **parameters, **factors, **flags)


@microsoft("FusedConv")
def fused_conv(d):
    (shape, weights, attributes), name = (
        convolution(d, d.integer(1, 3)),
        d.choice(*CONV_ACTIVATIONS),
    )
    inputs = d.array(shape), d.array(weights, np.float32, -0.3, 0.3), d.maybe(d.array(weights[:1]))
    skip = d.maybe(d.array(d.node(*inputs, **attributes).expected()[0].shape))
    parameters = CONV_ACTIVATIONS[name]
    return d.node(*inputs, skip, activation=name, activation_params=parameters, **attributes)


@microsoft("NhwcConv", "NhwcFusedConv")
def channels_last_conv(d):
    (shape, weights, attributes), is_fused = convolution(d, 2), "Fused" in d.operator
    x, w = (
        np.moveaxis(d.array(each, np.float32, -1, 1), 1, -1).copy() for each in (shape, weights)
    )
    settings = listed(attributes)
    if is_fused:
        w, attributes["activation"] = np.moveaxis(w, -1, 1).copy(), "Relu"
    return judged_by(
        d.node(x, w, d.array(weights[:1]), **attributes),
        f"""x = Transpose<perm = [0, 3, 1, 2]>(x0)
        w = {"Identity" if is_fused else "Transpose<perm = [0, 3, 1, 2]>"}(x1)
        sums = Conv<{settings}>(x, w, x2)
        y = {"Relu" if is_fused else "Identity"}(sums)
        y0 = Transpose<perm = [0, 2, 3, 1]>(y)""",
    )


@microsoft("GemmFastGelu")
def gemm_fast_gelu(d):
    x = d.array(d.shape(2, 3, empty=0), np.float32, -1, 1)
    case = d.node(x, d.array([x.shape[-1], 5]), d.array([5]))
    return judged_by(case, "p = MatMul(x0, x1)  y0 = com.microsoft.FastGelu(p, x2)")


@microsoft("BiasAdd")
def bias_add(d):
    shape = d.shape(3, 3)
    case = d.node(d.array(shape), d.array(shape[-1:]), d.array(shape))
    return judged_by(case, "y0 = Sum(x0, x1, x2)")


@microsoft("BiasSplitGelu")
def bias_split_gelu(d):
    shape = [*d.shape(2, 2, empty=0), 2 * d.size()]
    return judged_by(
        d.node(d.array(shape), d.array(shape[-1:])),
        """x = Add(x0, x1)
        values, gates = Split<axis = 2, num_outputs = 2>(x)
        open = Gelu(gates)
        y0 = Mul(values, open)""",
    )


@microsoft("BiasSoftmax")
def bias_softmax(d):
    shape, axis, is_inner = d.integers(4, 1, 4), d.integer(2, 3), d.choice(0, 1)
    cut = d.integer(0, axis)
    repeated = range(cut, axis) if is_inner else range(cut)
    bias = d.array([1 if n in repeated else size for n, size in enumerate(shape)])
    return judged_by(
        d.node(d.array(shape), bias, axis=axis, is_inner_broadcast=is_inner),
        f"""x = Add(x0, x1)
        rows = Flatten<axis = {axis}>(x)
        y = Softmax(rows)
        shape = Shape(x0)
        y0 = Reshape(y, shape)""",
    )


@generator("com.microsoft.GroupNorm", "com.microsoft.SkipGroupNorm")
def group_norm(d):
    (batch, groups, each), has_skip, activation = (
        d.integers(3, 1, 3),
        "Skip" in d.operator,
        d.choice(0, 1),
    )
    are_last, channels = 1 if has_skip else d.flag(), groups * each
    shape = [batch, channels, 3, 2] if are_last == 0 else [batch, 3, 2, channels]
    inputs, text = [d.array(shape), d.array([channels]), d.array([channels])], "y1 = Identity(x0)"
    if has_skip:
        skip = d.array(d.choice(shape, [batch, 1, 1, channels], [batch, channels]))
        inputs += [skip, d.array([channels])]
        pixels = shape[1:3] if skip.size == math.prod(shape) else [1, 1]
        text = (
            ints("to", batch, *pixels, channels) + "skip = Reshape(x3, to)  y1 = Sum(x0, skip, x4)"
        )
    attributes = {"groups": groups, "activation": activation, "channels_last": are_last}
    there, back = ([0, 1, 2, 3],) * 2 if are_last == 0 else ([0, 3, 1, 2], [0, 2, 3, 1])
    return judged_by(
        d.node(*inputs, outputs=1 + has_skip, epsilon=0.01, **attributes),
        f"""{text}
        x = Transpose<perm = {there}>(y1)
        normal = GroupNormalization<num_groups = {groups}, epsilon = 0.01>(x, x1, x2)
        y = {"com.microsoft.QuickGelu<alpha = 1.0>" if activation else "Identity"}(normal)
        y0 = Transpose<perm = {back}>(y)""",
    )

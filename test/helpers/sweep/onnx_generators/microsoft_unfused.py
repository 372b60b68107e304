"""Packed batches, relative positions and ordered int8, which onnxruntime runs only on a GPU."""

import numpy as np

from ..onnx_cases import Constant
from ..unfused import floats, ints, judged_by
from .quantized import codes, microsoft, scale, within_a_step


class Packing:
    """A batch of sequences of different lengths."""

    def __init__(self, d):
        self.shape = d.integers(2, 1, 4)
        self.lengths = d.array(self.shape[:1], np.int32, 1, self.shape[1])
        is_real = np.arange(self.shape[1]) < self.lengths[:, None]
        self.real, self.tokens = np.flatnonzero(is_real), is_real.sum()
        self.offsets = np.int32([*self.real, *np.flatnonzero(~is_real)]).reshape(self.shape)
        self.starts = np.int32([0, *self.lengths.cumsum()])

    def padded(self, result, source):
        """Text, in which padding is zero."""
        places = np.full(self.offsets.size, self.tokens)
        places[self.real] = range(self.tokens)
        return f"""{ints(f"{result}_places", *places)} {ints(f"{result}_pads", 0, 0, 1, 0)}
        {ints(f"{result}_shape", *self.shape, -1)}
        {result}_more = Pad({source}, {result}_pads)
        {result}_rows = Gather({result}_more, {result}_places)
        {result} = Reshape({result}_rows, {result}_shape)\n"""

    def packed(self, result, source):
        return f"""{ints("real", *self.real)} rows = Flatten<axis = 2>({source})
        {result} = Gather(rows, real)\n"""


def _int32(name, array):
    return floats(f"{name}_real", array) + f"{name} = Cast<to = 6>({name}_real)\n"


@microsoft("RemovePadding")
def remove_padding(d):
    batch = Packing(d)
    rest = batch.offsets, batch.starts, batch.lengths.max(keepdims=True)
    text = batch.packed("y0", "x0") + "".join(_int32(f"y{n}", x) for n, x in enumerate(rest, 1))
    return judged_by(d.node(d.array([*batch.shape, 3]), batch.lengths, outputs=4), text)


@microsoft("RestorePadding")
def restore_padding(d):
    batch = Packing(d)
    return judged_by(d.node(d.array([batch.tokens, 3]), batch.offsets), batch.padded("y0", "x0"))


@microsoft("PackedAttention", "PackedMultiHeadAttention")
def packed_attention(d):
    batch, op_type = Packing(d), d.op_type.removeprefix("Packed")
    if op_type == "Attention":
        shapes = [batch.tokens, 5], [5, 24], [24]
        text = batch.padded("x", "x0")
        operands = 'x, x1, x2, lengths, "", x5'
    else:
        shapes = *[[batch.tokens, 8]] * 3, [24]
        text = "".join(batch.padded(name, f"x{n}") for n, name in enumerate("qkv"))
        operands = "q, k, v, x3, lengths, x6"
    inputs = [d.array(shape, np.float32, -1, 1) for shape in shapes]
    bias = d.array([1, 2, batch.shape[1], batch.shape[1]])
    return judged_by(
        d.node(*inputs, batch.offsets, batch.starts, bias, num_heads=2),
        f"""{text} {_int32("lengths", batch.lengths)}
        y = com.microsoft.{op_type}<num_heads = 2>({operands})
        {batch.packed("y0", "y")}""",
    )


@microsoft("RelativePositionBias")
def relative_position_bias(d):
    """As PyTorch exports T5's."""
    length, farthest, is_bidirectional = d.choice(3, 40, 150), d.choice(64, 128), d.choice(0, 1)
    buckets = 16 if is_bidirectional else 32
    exact, ahead = buckets // 2, np.arange(length) - np.arange(length)[:, None]
    distances = abs(ahead) if is_bidirectional else np.maximum(-ahead, 0)
    ratios = np.log(np.float32(np.maximum(distances, 1)) / exact) / np.float32(
        np.log(farthest / exact)
    )
    far = np.minimum(exact + (ratios * (buckets - exact)).astype(int), buckets - 1)
    chosen = np.where(distances < exact, distances, far) + is_bidirectional * (ahead > 0) * buckets
    inputs = d.array([32, 3]), np.int64(length), np.int64(length)
    return judged_by(
        d.node(*inputs, max_distance=farthest, is_bidirectional=is_bidirectional),
        f"""{ints("stored", 1, 3, 32)} {_int32("buckets", chosen)}
        table = Reshape(x0, stored)
        y0 = Gather<axis = 2>(table, buckets)""",
    )


@microsoft("GatedRelativePositionBias")
def gated_relative_position_bias(d):
    batch, is_packed = Packing(d), d.chance()
    rows = batch.shape[1]
    query = d.array([batch.tokens, 8] if is_packed else [*batch.shape, 8], np.float32, -1, 1)
    shapes = [8], [1, 2, rows, rows], [4, 6], [6], [1, 2, 1, 1]
    inputs = query, *(d.array(shape, np.float32, -1, 1) for shape in shapes)
    return judged_by(
        d.node(*inputs, batch.offsets if is_packed else None, num_heads=2),
        f"""{ints("apart", 0, 0, 2, 4)} {ints("halves", 0, 0, 0, 2, 3)} {ints("last", 4)}
        {floats("one", np.ones(1))} sum = Add(x0, x1)
        {batch.padded("query", "sum") if is_packed else "query = Identity(sum)"}
        split = Reshape(query, apart)
        heads = Transpose<perm = [0, 2, 1, 3]>(split)
        product = MatMul(heads, x3)
        linear = Add(product, x4)
        parts = Reshape(linear, halves)
        logits = ReduceSum<keepdims = 0>(parts, last)
        gates = Sigmoid(logits)
        u, r = Split<axis = 3, num_outputs = 2>(gates)
        scaled = Mul(r, x5)
        less = Sub(scaled, one)
        gated = Mul(u, less)
        gate = Sum(gated, one, one)
        y0 = Mul(gate, x2)""",
    )


def _linear(result, weights, steps, bias, depth, columns):
    """Text for a layer on `x`, whose weights lie column by column."""
    return f"""{ints(f"{result}_shape", columns, depth)}
    {result}_codes = Reshape({weights}, {result}_shape)
    {result}_columns = DequantizeLinear<axis = 0>({result}_codes, {steps})
    {result}_weights = Transpose({result}_columns)
    {result}_product = MatMul(x, {result}_weights)
    {result} = Add({result}_product, {bias})\n"""


def _coded(result, source, step):
    return f"{result} = QuantizeLinear<output_dtype = 3>({source}, {step})\n"


def _rounded(result, source, step):
    return (
        _coded(f"{result}_int8", source, step)
        + f"{result} = DequantizeLinear({result}_int8, {step})\n"
    )


@microsoft("QOrderedGelu", "QOrderedLayerNormalization", "QOrderedMatMul")
def ordered_layer(d):
    inputs, orders = [codes(d, [2, d.size(), 8], np.int8), scale(d)], {"order_X": 1, "order_Y": 1}
    if d.op_type == "QOrderedGelu":
        inputs, text = [*inputs, scale(d)], "y = Gelu(x)\n" + _coded("y0", "y", "x2")
    elif d.op_type == "QOrderedLayerNormalization":
        inputs += [d.array([8]), d.array([8]), scale(d)]
        text = "y = LayerNormalization(x, x2, x3)\n" + _coded("y0", "y", "x4")
    else:
        inputs += [
            codes(d, [8, 4], np.int8),
            scale(d, d.choice([], [4])) / 9,
            scale(d),
            d.array([4]),
        ]
        inputs += [codes(d, [*inputs[0].shape[:2], 4], np.int8), scale(d)]
        orders = {"order_A": 1, "order_B": 0, "order_Y": 1}
        text = _linear("sums", "x2", "x3", "x5", 8, 4)
        text += "skip = DequantizeLinear(x6, x7)  y = Add(sums, skip)\n" + _coded("y0", "y", "x4")
    case = within_a_step(d.node(*inputs, **orders))
    return judged_by(case, f"x = DequantizeLinear(x0, x1)\n{text}")


@microsoft("QOrderedAttention")
def ordered_attention(d):
    batch, rows = d.integers(2, 1, 4)
    mask = d.array([batch, rows], np.int32, 0, 1)
    mask[:, 0] = 1
    inputs = [codes(d, [batch, rows, 6], np.int8), *(scale(d) for _ in range(4))]
    inputs += [codes(d, [6, 8], np.int8) for _ in range(3)] + [scale(d, [8]) / 20 for _ in range(3)]
    inputs += [d.array([8], np.float32, -1, 1) for _ in range(3)]
    inputs += [scale(d), np.float32(1 / 127), scale(d), Constant(mask)]
    text = f"""{ints("apart", 0, 0, 2, 4)} {ints("together", 0, 0, 8)}
    {floats("half", np.full(1, 0.5))}
    {floats("mask", (mask[:, None, None] - 1) * 10000)} x = DequantizeLinear(x0, x1)\n"""
    for n, name in enumerate("qkv"):
        text += _linear(f"{name}1", f"x{5 + n}", f"x{8 + n}", f"x{11 + n}", 6, 8)
        text += (
            _rounded(f"{name}2", f"{name}1", f"x{2 + n}") + f"{name}3 = Reshape({name}2, apart)\n"
        )
        text += (
            f"{name} = Transpose<perm = {[0, 2, 3, 1] if name == 'k' else [0, 2, 1, 3]}>({name}3)\n"
        )
    orders = {"order_input": 1, "order_weight": 0, "order_output": 1}
    return judged_by(
        within_a_step(d.node(*inputs, num_heads=2, qkv_hidden_sizes=[8] * 3, **orders)),
        f"""{text} products = MatMul(q, k) {_rounded("scores", "products", "x14")}
        scaled = Mul(scores, half)
        masked = Add(scaled, mask)
        exact = Softmax(masked) {_rounded("weights", "exact", "x15")}
        mixed = MatMul(weights, v)
        by_row = Transpose<perm = [0, 2, 1, 3]>(mixed)
        y = Reshape(by_row, together) {_coded("y0", "y", "x16")}""",
    )

"""Matrix products, and the losses."""

import numpy as np

from ..onnx_cases import generator


@generator("MatMul", weight=2)
def matmul(d):
    (rows, inner, columns), batch, dtype = d.shape(3, 3), d.integers(2, 1, 3), d.dtype()
    left = [*d.broadcastable(batch), rows, inner] if d.chance(0.8) else [inner]
    right = [*d.broadcastable(batch), inner, columns] if d.chance(0.8) else [inner]
    return d.node(d.array(left, dtype, -1, 1), d.array(right, dtype, -1, 1))


@generator("Gemm", weight=2)
def gemm(d):
    (rows, inner, columns), dtype, flips = d.shape(3, 3), d.dtype(), (d.flag(), d.flag())
    shapes = [rows, inner], [inner, columns]
    a, b = (d.array(s[::-1] if flip else s, dtype, -1, 1) for s, flip in zip(shapes, flips))
    bias = d.maybe(d.array(d.broadcastable([rows, columns]), dtype), 0.7 if d.opset >= 11 else 1)
    alpha, beta = d.option(0.5, -2.0, 0.0), d.option(0.5, -2.0, 0.0)
    return d.node(a, b, bias, transA=flips[0], transB=flips[1], alpha=alpha, beta=beta)


@generator("Einsum", weight=4)
def einsum(d):
    sizes, dtype = dict(zip("abcD", [d.batch(), *d.integers(3, 1, 4)])), d.dtype()
    batch = d.maybe(d.integers(d.integer(0, 2), 1, 3), 0.3)
    terms, operands = [], []
    for _ in range(d.integer(1, 3)):
        labels = [d.choice(*sizes) for _ in range(d.integer(0, 3))]
        shape = [sizes[label] for label in labels]
        if batch is not None:
            at = d.integer(0, len(labels))
            labels[at:at], shape[at:at] = ["..."], [d.choice(1, size, size) for size in batch]
        terms.append("".join(labels))
        operands.append(d.array(shape, dtype, -1, 1))
    kept = [label for label in sizes if label in "".join(terms) and d.chance()]
    output = "->" + "".join(d.shuffled(kept + ["..."] * (batch is not None)))
    return d.node(*operands, equation=d.choice(",", ", ").join(terms) + output * d.chance(0.7))


@generator("LinearAttention")
def linear_attention(d):
    (batch, steps, depth, width), (heads, group) = d.integers(4, 1, 4), d.integers(2, 1, 2)
    rule = d.choice("linear", "gated", "delta", "gated_delta")

    def packed(size, low=-1, high=1):
        return d.array([batch, steps, size], low=low, high=high)

    return d.node(
        *(packed(heads * group * depth), packed(heads * depth), packed(heads * width)),
        d.maybe(d.array([batch, heads, depth, width])),
        packed(d.choice(heads, heads * depth), high=0) if "gated" in rule else None,
        packed(d.choice(heads, 1), low=0) if "delta" in rule else None,
        q_num_heads=heads * group,
        kv_num_heads=heads,
        update_rule=rule,
        scale=d.option(0.5),
        chunk_size=d.option(2),
        outputs=2,
    )


@generator("Det")
def determinant(d):
    size = d.integer(1, 4)
    return d.node(d.array([*d.shape(0, 2), size, size], d.dtype(), -1, 1))


@generator("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(d):
    x = d.array(d.shape(2, 4, empty=0), d.dtype())
    batch, classes, *image = x.shape
    labels = d.array([batch, *image], d.choice(np.int32, np.int64), 0, classes - 1)
    if (ignored := d.option(0, -100)) is not None:
        labels[d.array(labels.shape, bool)] = ignored
    return d.node(
        *(x, labels, d.maybe(d.array([classes], x.dtype, 0.5, 2))),
        ignore_index=ignored,
        reduction=d.option("none", "sum", "mean"),
        outputs=d.integer(1, len(d.schema.outputs)),
    )

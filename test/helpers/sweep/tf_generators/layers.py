"""Products, norms and resizing."""

import numpy as np

from ..tf_cases import FLOATS, generator, raw_op
from .layouts import in_either_layout


def terms(d, shape, dtype):
    """Whole numbers keep the sums of a half type exact, in whichever type they are added up."""
    return d.tied(shape, dtype) if dtype.itemsize == 2 else d.array(shape, dtype)


@generator("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def matmul(d):
    dtype = d.dtype("Tout" if d.operator == "BatchMatMulV3" else "T")
    (rows, depth, columns), flags = d.shape(3, 3, empty=0.15), [d.switch(), d.switch()]
    batches = [[] if d.operator == "MatMul" else d.shape(0, 2)] * 2
    if d.operator in ("BatchMatMulV2", "BatchMatMulV3"):
        batches = [d.broadcastable(batch) for batch in batches]
    a, b = (
        terms(d, [*batch, *(sizes[::-1] if flag else sizes)], dtype)
        for batch, sizes, flag in zip(batches, [(rows, depth), (depth, columns)], flags)
    )
    if d.operator == "MatMul":
        return d.node(a, b, transpose_a=flags[0], transpose_b=flags[1], grad_a=d.switch())
    attributes = {"adj_x": flags[0], "adj_y": flags[1], "grad_y": d.switch()}
    if d.operator == "BatchMatMulV3" and d.chance(0.3):
        a, b = (d.extreme(x.shape, d.choice(np.int8, np.uint8)) for x in (a, b))
        dtype = np.int32
    return d.node(a, b, **attributes, Tout=dtype if d.operator == "BatchMatMulV3" else None)


@generator("Einsum", weight=3)
def einsum(d):
    dtype, batch = d.dtype(), d.maybe(d.shape(0, 2), 0.4)
    sizes = {label: d.choice(0, *[1, 2, 3, 4] * 8) for label in "abcDE"}

    def with_ellipsis(labels):
        at = d.integer(0, len(labels))
        return [*labels[:at], "...", *labels[at:]]

    inputs = [d.random.choices(list(sizes), k=d.integer(0, 3)) for _ in range(d.integer(1, 2))]
    output = [label for label in d.shuffled(sorted(set().union(*inputs))) if d.chance(0.6)]
    if output and d.chance(0.1):
        output.append(output[0])
    if batch is not None:
        inputs, output = list(map(with_ellipsis, inputs)), with_ellipsis(output)
    shapes = [
        [n for c in labels for n in (d.broadcastable(batch) if c == "..." else [sizes[c]])]
        for labels in inputs
    ]
    equation = f"{','.join(map(''.join, inputs))}->{''.join(output)}"
    return d.node([terms(d, shape, dtype) for shape in shapes], equation=equation)


@generator("BiasAdd", "BiasAddV1")
def bias_add(d):
    x = d.array(d.shape(2, 5), d.dtype())
    layout = d.option("NHWC", "NCHW") if d.operator == "BiasAdd" else None
    return d.node(x, d.array([x.shape[1 if layout == "NCHW" else -1]], x.dtype), data_format=layout)


@generator("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", weight=2)
def batch_norm(d):
    """The outputs after the third are for gradients."""
    rank = d.choice(4, 4, 5) if d.operator == "FusedBatchNormV3" else 4
    x, is_training = d.array(d.shape(rank, rank), d.dtype()), d.option(False, False, True)
    scale, offset, mean = (d.array(x.shape[-1:]) for _ in range(3))
    variance, factor = d.array(x.shape[-1:], low=0.1), d.option(1.0, 0.1)
    if is_training is not False and factor != 0.1 and d.chance():
        mean = variance = np.float32([])
    attributes = {"is_training": is_training, "exponential_avg_factor": factor}
    attributes |= {"epsilon": d.option(1e-3, 0.5), "outputs": d.choice(1, 3)}
    return in_either_layout(d, x, scale, offset, mean, variance, **attributes)


def in_float32(d, **attributes):
    """TensorFlow rounds after each step in a half type, and Clave only at the end."""

    def build(x):
        return d.tf.cast(raw_op(d.operator, d.tf.cast(x, "float32"), **attributes), x.dtype)

    return build


@generator("Softmax", "LogSoftmax")
def softmax(d):
    x = d.any_values(d.shape(1), d.dtype())
    return d.node(x, judged_as=in_float32(d) if x.itemsize == 2 else None)


@generator("LRN")
def local_response_norm(d):
    x = d.array(d.shape(4, 4), d.dtype())
    attributes = {"depth_radius": d.option(0, 1, 2, 20), "bias": d.option(2.0, 0.5)}
    attributes |= {"alpha": d.option(1e-4, 0.3), "beta": d.option(0.75, 1.0, 0.0)}
    judged_as = in_float32(d, **attributes) if x.itemsize == 2 else None
    return d.node(x, judged_as=judged_as, **attributes)


@generator("ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor", weight=4)
def resize(d):
    image = [d.choice(d.size(), d.integer(1, 50)) for _ in range(2)]
    sizes = [d.choice(1, old, 2 * old, -(-old // 3), d.integer(1, 70)) for old in image]
    shape, dtype = [d.choice(0, *[1, 2] * 9), *image, d.integer(1, 3)], d.dtype()
    x = d.array(shape, dtype)
    if dtype.name in FLOATS and d.chance(0.15):
        x = np.where(d.array(shape) > 2.9, np.inf, x).astype(dtype)
    corners, centres = d.choice((None, None), (False, False), (True, None), (None, True))
    return d.node(x, np.int32(sizes), align_corners=corners, half_pixel_centers=centres)

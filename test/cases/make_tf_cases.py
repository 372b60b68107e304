"""Writes the cases under `tf/` that cover whole families of operators. It needs TensorFlow."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

ops, random = tf.raw_ops, np.random.default_rng(0)


def weights(*shape):
    return random.standard_normal(shape, np.float32)


def arithmetic(x):
    y, n = x[::-1], tf.cast(x * 9, tf.int32)
    unary = """Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Neg Rint Round Sigmoid Sign Sin
    Sinh Tan Tanh Reciprocal Inv Square IsNan IsInf IsFinite"""
    yield from (getattr(ops, name)(x=x) for name in unary.split())
    yield from (
        getattr(ops, name)(x=abs(x) + 1) for name in ["Acosh", "Log", "Log1p", "Rsqrt", "Sqrt"]
    )
    yield from (getattr(ops, name)(x=tf.tanh(x)) for name in ["Acos", "Asin", "Atanh"])
    for name in "Elu", "Selu", "Relu", "Relu6", "Softplus", "Softsign", "LeakyRelu":
        yield getattr(ops, name)(features=x * 4)
    binary = """Add AddV2 Sub Mul Div Mod TruncateMod FloorMod FloorDiv Maximum Minimum Equal
    NotEqual Less LessEqual Greater GreaterEqual SquaredDifference"""
    for name in binary.split():
        yield from (getattr(ops, name)(x=x, y=y), getattr(ops, name)(x=n, y=[3, -4, 5, 2, -1]))
    for name in "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift":
        yield getattr(ops, name)(x=n, y=2)
    zeros = tf.nn.relu(y)
    yield from (ops.DivNoNan(x=x, y=zeros), ops.MulNoNan(x=x / zeros, y=zeros), abs(x) ** y, ~n)
    yield from (tf.add_n([x, y, x]), ops.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=1))
    yield from (
        tf.where((x > 0) & ~(y > 1) | (y < -1), x, 2.0),
        ops.Select(condition=x[:, 0] > 0, x=x, y=y),
    )


def layers(x):
    for padding in "SAME", "VALID", [[0, 0], [1, 0], [2, 1], [0, 0]]:
        yield tf.nn.conv2d(x, weights(3, 2, 2, 6), [2, 1], padding)
    yield tf.nn.conv2d(x, weights(2, 2, 4, 3), 1, "SAME", dilations=2)
    yield tf.nn.atrous_conv2d(x, weights(3, 3, 4, 2), 2, "SAME")
    yield tf.nn.conv3d(x[:, None], weights(1, 2, 2, 4, 3), [1, 1, 2, 1, 1], "SAME")
    yield tf.nn.conv2d_transpose(x, weights(3, 4, 3, 4), [2, 11, 12, 3], 2, "SAME")
    yield tf.nn.conv2d_transpose(x, weights(3, 2, 3, 4), [2, 14, 12, 3], 2, "VALID")
    yield from (
        tf.nn.avg_pool2d(x, 3, 2, "SAME"),
        tf.nn.max_pool3d(x[:, None], [1, 2, 3], 2, "SAME"),
    )
    yield from (tf.nn.avg_pool3d(x[:, None], [1, 2, 2], 1, "VALID"), tf.nn.lrn(x, 1, 2, 0.3, 0.7))
    yield from (tf.nn.log_softmax(x), tf.einsum("bhwc,cd->bdh", x, weights(4, 3)), tf.nn.gelu(x))
    yield tf.compat.v1.nn.fused_batch_norm(x, weights(4), weights(4))[0]
    for kind in ops.ResizeBilinear, ops.ResizeBicubic, ops.ResizeNearestNeighbor:
        for corners, centres in (False, False), (True, False), (False, True):
            yield kind(images=x, size=[11, 4], align_corners=corners, half_pixel_centers=centres)


def shapes(x):
    yield from (x[..., None, 1::2, -1], x[1, ::-2], tf.slice(x, [0, 1, 2, 0], [1, -1, 3, 2]))
    yield from (*tf.split(x, [1, -1, 2], 1), *tf.split(x, 2, -1), *tf.unstack(x), tf.squeeze(x[:1]))
    yield from (
        tf.tile(x[0, 0], [2, 3]),
        tf.reverse(x, [-1, 1]),
        tf.broadcast_to(x[0, 0], [3, 6, 4]),
    )
    for mode in "REFLECT", "SYMMETRIC":
        yield tf.pad(x[0, 0], [[2, 1], [0, 3]], mode)
    yield from (tf.pad(x[0, 0], [[1, 0], [0, 2]], constant_values=3), tf.concat([x, x * 2], -2))
    yield from (tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 3), tf.expand_dims(x, -1))
    yield from (
        tf.fill(tf.shape(x)[:2], x[0, 0, 0, 0]),
        tf.range(tf.size(x), 280, -3),
        ops.OnesLike(x=x),
    )
    yield tf.batch_to_space(
        tf.space_to_batch(x, [2, 4], [[0, 0], [1, 1]]) * 2, [2, 4], [[1, 0], [0, 2]]
    )


def indexing(x):
    n = tf.argmax(x, 2, tf.int32)
    for name in "sum", "prod", "max", "min", "mean":
        yield getattr(tf, f"reduce_{name}")(x, [0, -1], keepdims=name == "mean")
    yield from (
        tf.reduce_any(x > 2, 1),
        tf.reduce_all(x > -2),
        tf.argmin(x, 1),
        *tf.math.top_k(x, 2),
    )
    yield from (tf.cumsum(x, 1, exclusive=True), tf.math.cumprod(x, -1, reverse=True))
    yield from (
        tf.gather(x, n, axis=1),
        ops.GatherV2(params=x, indices=n[:, 0], axis=2, batch_dims=1),
    )
    yield from (tf.gather_nd(x, [[1, 2], [0, 5]]), tf.one_hot(n[0], 6, 2.0, -1.0, axis=1))
    yield tf.tensor_scatter_nd_update(x, [[1, 2], [0, 5]], x[0, :2])
    yield from (tf.scatter_nd(n[0, 0, :, None], x[0, 0, :4], [6, 4]), tf.linalg.band_part(x, 1, 0))


def control(x):
    @tf.function(experimental_attributes={"_noinline": True})
    def twice(a):
        values, indices = tf.math.top_k(a, 2)
        return values * 2, indices

    yield from twice(x)
    for sign in 1, -1:
        yield tf.cond(tf.reduce_sum(x) * sign > 0, lambda: x + 1, lambda: tf.sin(x))
    yield from tf.while_loop(
        lambda _, y: tf.reduce_sum(y) < 99, lambda n, y: (n + 1, y * 1.5), (0, abs(x))
    )


def write(family, *shape):
    x = weights(*shape)

    @tf.function
    def outputs(x):
        return [tf.identity(y, f"y{number}") for number, y in enumerate(family(x))]

    traced = outputs.get_concrete_function(tf.TensorSpec(shape, name="x"))
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    (folder := Path(__file__).parent / "tf" / f"family_{family.__name__}").mkdir(exist_ok=True)
    (folder / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    np.savez_compressed(folder / "inputs.npz", x=x)
    results = {y.op.name: value for y, value in zip(frozen.outputs, frozen(tf.constant(x)))}
    np.savez_compressed(folder / "outputs.npz", **results)


if __name__ == "__main__":
    write(arithmetic, 2, 5)
    write(control, 2, 5)
    for each in layers, shapes, indexing:
        write(each, 2, 6, 6, 4)

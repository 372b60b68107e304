"""Calls, branches, loops, and the operators that only pass values on."""

import numpy as np

from ..tf_cases import generator, raw_op


@generator("Identity", "Snapshot", "StopGradient")
def identity(d):
    return d.node(d.any_values(d.shape(), d.dtype()))


@generator("PreventGradient", "CheckNumerics")
def with_message(d):
    return d.node(d.array(d.shape(), d.dtype()), message="a message")


@generator("EnsureShape", "PlaceholderWithDefault")
def with_shape(d):
    x = d.array(d.shape(), d.plain_type())
    return d.node(x, shape=[d.maybe(size) for size in x.shape])


@generator("IdentityN")
def identities(d):
    return d.node([d.array(d.shape(), d.plain_type()) for _ in range(d.integer(1, 3))])


def function(d, body, *arguments):
    specs = (d.tf.TensorSpec(x.shape, x.dtype) for x in arguments)
    return d.tf.function(body, autograph=False).get_concrete_function(*specs)


def body_with_several_outputs(d):
    """Inside a function, an edge names the output that it reads."""
    tf = d.tf

    def norm(x):
        ones = tf.ones(x.shape[-1:])
        return raw_op("FusedBatchNormV3", x[None, None], ones, ones, ones, ones)[:3]

    def pair(x):
        return x + 1, x * 2

    def inlined(x):
        callee = function(d, pair, x)
        graph = tf.compat.v1.get_default_graph()
        callee.add_to_graph(graph)
        return graph.create_op(callee.name.decode(), [x], [x.dtype] * 2).outputs

    return d.choice(
        norm,
        inlined,
        lambda x: tuple(tf.math.top_k(x, 1)),
        lambda x: tf.unstack(x)[::-1],
        lambda x: tf.function(lambda y: (-y, y * y), autograph=False)(x)[::-1],
    )


@generator("PartitionedCall", "StatefulPartitionedCall")
def call(d):
    body = body_with_several_outputs(d)

    def build(x):
        callee = function(d, body, x)
        callee.add_to_graph(x.graph)
        return raw_op(d.operator, [x], Tout=[y.dtype for y in callee.outputs], f=callee)

    return d.graph(build, d.array(d.shape(2, 2, empty=0)))


@generator("If", "StatelessIf")
def branch(d):
    """The condition may have any type and shape, and the branches' results may differ in shape."""
    condition = d.tied(d.choice([], [], [], [0], [2]), d.choice(bool, np.int32, np.float32))
    other = d.choice(lambda x: -x, lambda x: x, lambda x: x[:1])

    def build(condition, x):
        branches = {"then_branch": lambda x: x * x, "else_branch": other}
        branches = {name: function(d, body, x) for name, body in branches.items()}
        return raw_op(d.operator, condition, [x], Tout=[x.dtype], **branches)

    return d.graph(build, condition, d.array(d.shape(1), d.choice(np.float32, np.int64)))


@generator("While", "StatelessWhile")
def loop(d):
    """The state may grow."""
    step = d.choice(lambda x: x * 2 - 1, lambda x: x[::-1], lambda x: d.tf.concat([x, x[:1]], 0))
    holds = d.choice(lambda n, x: n > 0, lambda n, x: d.tf.maximum(n, 0))
    at_once = d.choice(1, 10)

    def build(n, x):
        state = n, d.tf.TensorSpec(None, x.dtype)
        cond, body = function(d, holds, *state), function(d, lambda n, x: (n - 1, step(x)), *state)
        return raw_op(d.operator, [n, x], cond=cond, body=body, parallel_iterations=at_once)

    x = d.array(d.shape(1), d.choice(np.float32, np.int64))
    return d.graph(build, np.int32(d.integer(-1, 4)), x)


@generator("Switch", "Merge")
def branch_of_tensorflow_1(d):
    outputs = d.integer(1, 2)

    def build(condition, x):
        on_false, on_true = raw_op("Switch", x, condition)
        with d.tf.control_dependencies([d.tf.identity(on_false)]):
            constant = d.tf.constant(7, x.dtype, x.shape)
        return raw_op("Merge", [constant, -on_true])[:outputs]

    return d.graph(build, d.array([], bool), d.array(d.shape(), d.choice(np.float32, np.int32)))


@generator(
    *(
        f"TensorList{x}"
        for x in ["FromTensor", "Reserve", "Length", "GetItem", "Gather", "SetItem", "Stack"]
    )
)
def tensor_lists(d):
    """A loop reads one list and fills another, in order or not, and wholly or not."""
    tf, x = d.tf, d.array([d.integer(1, 4), *d.shape(0, 2)], d.choice(np.float32, np.int32))
    steps, spare, backwards = d.integer(1, len(x)), d.integer(0, 1), d.choice(False, False, True)
    stated, first = d.choice(x.shape[1:], [None] * (x.ndim - 1), None), d.choice(0, 0, steps - 1)

    def run(x):
        rows = tf.TensorArray(x.dtype, x.shape[0]).unstack(x)

        def step(n, total, found):
            total += rows.read(n)
            return n + 1, total, found.write(steps - 1 - n if backwards else n, total)

        start = first, x[0], tf.TensorArray(x.dtype, steps + spare, element_shape=stated)
        last, total, found = tf.while_loop(lambda n, *_: n < steps, step, start)
        return last, total, found.stack(), found.size(), rows.gather([0, steps - 1])

    def build(x):
        callee = function(d, run, x)
        callee.add_to_graph(x.graph)
        return raw_op("PartitionedCall", [x], Tout=[y.dtype for y in callee.outputs], f=callee)

    return d.graph(build, x)

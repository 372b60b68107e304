"""Random graphs with caches: steps of a state, beside onnxruntime with caches that it is given."""

import os
import random

import numpy as np
import pytest
from graphs import kind_for, scheduled
from onnx import TensorProto, helper, numpy_helper
from random_graphs import SIZES, session

import clave
from clave.support.device import NAMED_DEVICES

COUNT = int(os.environ.get("CLAVE_FUZZ_GRAPHS", 0)) // 5
SEED = int(os.environ.get("CLAVE_FUZZ_SEED", 0))
SHARES = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) if COUNT else 1

pytestmark = pytest.mark.kernel


class Layers:
    """Each extends a cache by a function of x, reads it in some way, and adds that to x."""

    def __init__(self, choices):
        self.choices, self.data = choices, np.random.default_rng(choices.randrange(100))
        self.nodes, self.constants, self.pasts, self.presents = [], [], {}, {}
        self.heads, self.depth = choices.choice([1, 2, 3]), choices.choice(SIZES)
        x = "x"
        for _ in range(choices.randint(1, 3)):
            read = choices.choice([self.attended, self.reduced, self.last_row, self.summed_up])
            x = self.op("Tanh", self.op("Add", x, read(x)))
            x = self.shifted(x) if choices.random() < 0.15 else x
        self.y = x

    def op(self, kind, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, values):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def cached(self, x):
        """All rows so far, as [heads, rows, depth]. The cache has its axes in any order."""
        weights = self.data.standard_normal((self.depth,) * 2, np.float32) / np.float32(self.depth)
        new = self.op("MatMul", x, weights) if self.choices.random() < 0.6 else self.op("Neg", x)
        order, past = self.choices.sample(range(3), 3), f"past{len(self.pasts)}"
        rows = self.op("Transpose", new, perm=order)
        present = self.op("Concat", past, rows, axis=order.index(1))
        self.pasts[past] = [(self.heads, "past", self.depth)[axis] for axis in order]
        self.presents[past] = present
        return self.op("Transpose", present, perm=np.argsort(order).tolist())

    def attended(self, x):
        scores = self.op("MatMul", x, self.op("Transpose", self.cached(x), perm=[0, 2, 1]))
        return self.op("MatMul", self.op("Softmax", scores, axis=-1), self.cached(x))

    def reduced(self, x):
        return self.op(self.choices.choice(["ReduceMax", "ReduceMean"]), self.cached(x), axes=[1])

    def last_row(self, x):
        return self.op("Slice", self.cached(x), [-1], [2**31], [1])

    def summed_up(self, x):
        sums = self.op("CumSum", self.cached(x), 1, reverse=self.choices.randint(0, 1))
        return self.op("ReduceMean", self.op("Tanh", sums), axes=[1])

    def shifted(self, x):
        """Passes through a tensor that is empty for one token."""
        first, rest = (self.op("Slice", x, [a], [b], [1]) for a, b in ((0, 1), (1, 2**31)))
        rest = self.op(self.choices.choice(["Neg", "Softmax"]), rest)
        if self.choices.random() < 0.5:
            return self.op("Concat", rest, first, axis=1)
        return self.op("Add", x, self.op("Pad", rest, [0, 0, 0, 0, 1, 0]))

    def model(self):
        def floats(name, shape=None):
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        inputs = {"x": [self.heads, "new", self.depth], **self.pasts}
        outputs = map(floats, [self.y, *self.presents.values()])
        graph = helper.make_graph(
            self.nodes, "layers", map(floats, inputs, inputs.values()), outputs, self.constants
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def check(seed):
    choices = random.Random(seed)
    layers, like = Layers(choices), choices.choice([*[None] * 12, "naive", *NAMED_DEVICES])
    program = clave.parse_onnx(layers.model(), open_sizes={"past": (0, None), "new": (1, None)})
    program = program.run_passes("optimize,make-state")
    program = program if like is None else scheduled(program, like)
    state = program.compile((like and kind_for(like)) or "auto", optimize=False).new_state()
    peer = session(layers.model())
    pasts = {
        name: np.zeros([0 if size == "past" else size for size in shape], np.float32)
        for name, shape in layers.pasts.items()
    }
    for count in choices.choices([1, 1, 1, 2, 17, 130], k=5):
        x = layers.data.standard_normal((layers.heads, count, layers.depth), np.float32)
        expected, *presents = peer.run(None, {"x": x, **pasts})
        pasts = dict(zip(pasts, presents))
        actual = state.step({"x": x})[layers.y]
        np.testing.assert_allclose(actual, expected, 0, 1e-4, err_msg=f"seed {seed}, like {like}")


@pytest.mark.long
@pytest.mark.parametrize("share", range(SHARES))
def test_random_graphs_with_state(share):
    for seed in range(SEED + share, SEED + (COUNT or 2), SHARES):
        check(seed)

"""Random, valid ONNX graphs. onnxruntime computes each node as it is added.

A second copy of every value takes rounding noise along, which says how far answers may differ.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx_models import make_model, node

SIZES = 1, 1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 24, 32, 37
MOST_ELEMENTS = 60_000
FLOATS = np.float32, np.float32, np.float32, np.float32, np.float16, np.float64
INTEGERS = np.int32, np.int64, np.uint8, np.int8, np.int16, np.uint32


class Unsuitable(Exception):
    """onnxruntime refuses the node, or its result would say little."""


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    noisy: np.ndarray
    is_exact: bool = True

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim

    @property
    def dtype(self):
        return self.array.dtype

    @property
    def tolerance(self):
        noise = np.abs(self.noisy.astype(float) - self.array.astype(float)).max(initial=0)
        if self.is_exact:
            return 0
        largest = float(np.abs(self.array).max(initial=1))
        return 8 * max(noise, largest * float(np.finfo(self.dtype).eps))  # noise may cancel


def session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _cancels(terms, sums):
    """Whether long sums all end below their partial sums, whose rounding the noise leaves out."""
    squares = np.square(terms.astype(float)).sum() / max(sums.size, 1)
    return terms.size > 256 * sums.size > 0 and np.square(sums.astype(float)).max() < squares


def _by_onnxruntime(one_node, arrays):
    return session(make_model([one_node], arrays, one_node.output)).run(None, arrays)


def _by_onnx(one_node, arrays):
    return ReferenceEvaluator(make_model([one_node], arrays, one_node.output)).run(None, arrays)


class RandomGraph:
    """`choices` is a `random.Random`. One from Hypothesis lets a failing graph shrink."""

    def __init__(self, choices):
        self.choices, self.data = choices, np.random.default_rng(choices.randrange(100))
        self.nodes, self.inputs, self.constants, self.values = [], {}, {}, []
        self._count, self._operands = 0, {}

    def one_of(self, *options):
        return options[self.choices.randrange(len(options))]

    def chance(self, share=0.5):
        return self.choices.random() > 1 - share

    def size(self):
        return self.one_of(*SIZES)

    def axis(self, x):
        if not x.rank:
            raise Unsuitable
        axis = self.choices.randrange(-x.rank, x.rank)
        return axis if x.array.size else axis % x.rank  # onnxruntime 1.30 gets those shapes wrong

    def constant(self, array, dtype=None):
        self.constants[name := self.name()] = array = np.asarray(array, dtype)
        return Value(name, array, array)

    def random(self, shape, dtype):
        if math.prod(shape) > 4 * MOST_ELEMENTS:
            raise Unsuitable
        values = np.asarray(self.data.standard_normal(shape))
        kind = np.dtype(dtype).kind
        values = values > 0 if kind == "b" else values if kind == "f" else np.rint(values * 4)
        return np.asarray(np.abs(values) if kind == "u" else values).astype(dtype)

    def fresh(self, shape, dtype, constant_share=0.5):
        array = self.random(shape, dtype)
        return self.constant(array) if self.chance(constant_share) else self.given(array)

    def given(self, array):
        self.inputs[name := self.name()] = array
        return Value(name, array, array)

    def operand(self, ranks=range(5), dtypes=FLOATS, exact=False):
        """Mostly one of the latest values that fit, so that chains and shared values arise."""
        fitting = [
            x for x in self.values if x.rank in ranks and x.dtype in dtypes and x.is_exact >= exact
        ]
        if fitting and self.chance(0.85):
            return self.one_of(fitting[-1], fitting[-1], *fitting[-4:])
        shape = [0 if self.chance(0.01) else self.size() for _ in range(self.one_of(*ranks))]
        while math.prod(shape) > MOST_ELEMENTS // 4:
            shape[shape.index(max(shape))] //= 2
        self.values.append(self.fresh(shape, self.one_of(*dtypes), constant_share=0))
        return self.values[-1]

    def partner(self, x, exact=False):
        """One that broadcasts against `x`."""
        alike = [y for y in self.values if (y.shape, y.dtype) == (x.shape, x.dtype)]
        if (alike := [y for y in alike if y.is_exact >= exact]) and self.chance(0.4):
            return self.one_of(*alike)
        shape = [self.one_of(1, size) for size in x.shape][self.choices.randint(0, x.rank) :]
        if self.chance(0.15):
            return self.constant(np.full(shape, self.one_of(0, 1, 2, 0.5)), x.dtype)
        return self.fresh(shape, x.dtype, 0.7)

    def add(self, op, *operands, exact=False, outputs=1, captured=(), **attributes):
        """`exact` says that the op itself rounds nothing. Its subgraphs use what is `captured`."""
        names = [self.name() for _ in range(outputs)]
        new = node(op, [x.name if x else "" for x in operands], names, **attributes)
        given = {x.name: x for x in (*operands, *captured) if x}
        try:
            alone = session(make_model([new], {n: x.array for n, x in given.items()}, names))
            results = alone.run(None, {name: x.array for name, x in given.items()})
            noisy = alone.run(None, {name: x.noisy for name, x in given.items()})
        except Exception as error:  # its errors have no base of their own
            raise Unsuitable from error
        values = []
        for name, array, twin in zip(names, results, noisy):
            is_float = array.dtype.kind == "f"
            largest = np.abs(array.astype(float)).max(initial=0)
            if array.size > MOST_ELEMENTS or not largest < 3000:
                raise Unsuitable
            if is_float and op in ("ReduceSum", "Einsum") and _cancels(operands[0].array, array):
                raise Unsuitable
            if is_float and not exact:
                terms = (
                    np.abs(x.array).max(initial=0) for x in given.values() if x.dtype.kind == "f"
                )
                scale = max(np.finfo(array.dtype).eps * 2, 1e-7) * max(
                    largest, 1, *map(float, terms)
                )
                twin = np.asarray(twin + scale * self.data.choice([-1, 1], twin.shape), array.dtype)
            is_exact = not is_float or (exact and all(x.is_exact for x in given.values()))
            values.append(Value(name, array, twin, is_exact))
            if not values[-1].tolerance <= 0.2 * max(largest, 1):
                raise Unsuitable
        self.nodes.append(new)
        self._operands[names[0]] = list(given)
        self.values += values
        return values[0] if outputs == 1 else values

    def finish(self):
        """The model, and the values that it gives: those that nothing reads, and some others."""
        read = {name for each in self.nodes for name in each.input}
        outputs = [x for x in self.values if x.name not in read or self.chance(0.08)]
        if self.chance(0.1):
            outputs.append(self.add("Identity", self.one_of(*outputs), exact=True))
        outputs += [self.one_of(*outputs)] * self.chance(0.05)
        names = [x.name for x in outputs]
        return make_model(self.nodes, self.inputs, names, self.constants), outputs

    def in_float64(self):
        """All values, with each float32 node computed in float64 and then rounded."""
        arrays = self.inputs | self.constants
        for each in self.nodes:
            given = {name: arrays[name] for name in self._operands[each.output[0]]}
            plain = _by_onnxruntime(each, given)
            wide = {n: x.astype(float) if x.dtype == np.float32 else x for n, x in given.items()}
            precise = plain
            for run in _by_onnx, _by_onnxruntime:
                with suppress(Exception):  # each lacks float64 for some operators
                    precise = run(each, wide)
            arrays |= {n: np.asarray(x, y.dtype) for n, x, y in zip(each.output, precise, plain)}
        return arrays

    def name(self):
        self._count += 1
        return f"v{self._count}"

"""Small GraphDefs, with TensorFlow's CPU kernels as their judge.

Only drawing a case loads TensorFlow, so that the other suites are collected without it.
"""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import ml_dtypes
import numpy as np

import clave

from .comparing import TOLERANCES, assert_same
from .drawing import Draw
from .running import Case, RefusedError, Sweep

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
PLAIN_TYPES = ("bool", *INTEGERS, *FLOATS)


@cache
def tensorflow():
    """With its own kernels, which are the same on every processor, in place of oneDNN's."""
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
    import tensorflow as tf

    return tf


@dataclass
class TensorFlowCase(Case):
    operator: str
    build: Callable
    """Takes a tensor for each input, adds nodes to the default graph, and gives the results."""
    inputs: list
    fed: list
    """Whether each input is a placeholder, or else a constant."""
    attributes: dict = field(default_factory=dict)
    is_text: bool = False
    has_shapes: bool = True
    """Without them, TensorFlow's kernels decide alone what is valid."""
    has_defaults: bool = True
    """Whether the file spells out attributes that have their default value."""
    judged_as: Callable | None = None
    """Stands in for `build`, where TensorFlow has no CPU kernel for that form."""
    edit: Callable = lambda proto: None
    """Changes the GraphDef that Clave reads."""
    is_relative: bool = False
    """Whether even the smallest results have to be right in their leading digits."""
    is_exact: bool = False
    least_padding: int = 0
    """What SAME would need on the axis that needs least, if it could be negative."""

    @property
    def feed(self):
        return {f"x{n}": x for n, x in enumerate(self.inputs) if self.fed[n]}

    def expected(self):
        tf = tensorflow()
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
        )
        config.graph_options.optimizer_options.opt_level = -1
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        try:
            graph, outputs = self.graph_of(self.build)
            if self.judged_as:
                graph, outputs = self.graph_of(self.judged_as)
            with tf.compat.v1.Session(graph=graph, config=config) as session:
                return session.run(outputs, {f"{name}:0": x for name, x in self.feed.items()})
        except (ValueError, TypeError, tf.errors.OpError) as error:
            raise RefusedError(f"{self}: {error}") from None

    def actual(self, target, optimize):
        graph, outputs = self.graph_of(self.build)
        proto = graph.as_graph_def(add_shapes=not self.is_text)
        self.edit(proto)
        if not self.has_defaults:
            _strip_defaults(proto)
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.pbtxt" if self.is_text else "model.pb")
            path.write_bytes(str(proto).encode() if self.is_text else proto.SerializeToString())
            names = [name.removesuffix(":0") for name in outputs]
            session = clave.InferenceSession(path, target, optimize=optimize, outputs=names)
            return session.run(names, self.feed)

    def compare(self, actual, expected):
        assert_same(actual, expected, self.tolerance)
        for got, wanted in zip(actual, expected):
            if self.is_exact and wanted.dtype.name in FLOATS:
                np.testing.assert_array_equal(np.float64(got), np.float64(wanted))
            elif self.is_relative and wanted.dtype.name in FLOATS:
                _assert_same_digits(got, wanted)

    def graph_of(self, build):
        tf = tensorflow()
        with tf.Graph().as_default() as graph:
            tensors = [
                tf.compat.v1.placeholder(x.dtype, x.shape if self.has_shapes else None, f"x{n}")
                if is_fed
                else tf.constant(x)
                for n, (x, is_fed) in enumerate(zip(self.inputs, self.fed))
            ]
            return graph, [y.name for y in tf.nest.flatten(build(*tensors))]

    def __str__(self):
        inputs = ", ".join(
            f"{x.dtype}{list(x.shape)}" + f"={x.tolist()}" * (0 < x.size <= 8) for x in self.inputs
        )
        return f"{self.operator}({inputs}) {self.attributes}, fed {list(self.feed)}"


def _assert_same_digits(actual, expected):
    """Either side may flush what is near the subnormal numbers to zero."""
    tolerance = 1e-12 if expected.dtype == np.float64 else TOLERANCES[expected.dtype.name]
    flushed = 4 * float(ml_dtypes.finfo(expected.dtype).tiny)
    np.testing.assert_allclose(np.float64(actual), np.float64(expected), tolerance, flushed)


def _strip_defaults(proto):
    for node in proto.node:
        for attribute in getattr(_definition(node.op), "attr", ()):
            if attribute.HasField("default_value") and (
                node.attr.get(attribute.name) == attribute.default_value
            ):
                del node.attr[attribute.name]


class TensorFlowDraw(Draw):
    @property
    def tf(self):
        return tensorflow()

    def dtype(self, attribute="T", among=PLAIN_TYPES):
        """A type for which the operator has a CPU kernel."""
        names = sorted(_kernel_types(self.operator, attribute) & set(among))
        is_usual = "float32" in names and self.chance(0.25)
        return np.dtype("float32" if is_usual else self.choice(*names))

    def plain_type(self):
        return np.dtype(self.choice(*PLAIN_TYPES))

    def index_type(self):
        return self.choice(np.int32, np.int64)

    def indices(self, values):
        return np.array(values, self.index_type())

    def switch(self):
        return self.option(False, True, True)

    def any_values(self, shape, dtype):
        """Ordinary ones, ties, or extremes."""
        kind = self.choice(self.array, self.tied, self.extreme)
        x = kind(shape, dtype)
        if kind == self.extreme and x.dtype.kind in "iu":
            limits = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
            return np.where(self.array(shape, bool), self.numpy.choice(limits, x.shape), x)
        return x

    def node(self, *inputs, outputs=None, judged_as=None, **attributes):
        """A case of one node, or of its first few `outputs`.

        An input is an array, or a list of arrays. Attributes that are None are left out.
        """
        attributes = {name: value for name, value in attributes.items() if value is not None}

        def build(*tensors):
            arguments = self.tf.nest.pack_sequence_as(inputs, tensors)
            return self.tf.nest.flatten(raw_op(self.operator, *arguments, **attributes))[:outputs]

        case = self.graph(build, *self.tf.nest.flatten(inputs))
        case.attributes, case.judged_as = attributes, judged_as
        case.has_shapes = self.chance(0.7)
        return case

    def graph(self, build, *inputs):
        """A case of any nodes."""
        fed = [self.chance(0.4 if n else 0.85) for n in range(len(inputs))]
        case = TensorFlowCase(self.operator, build, list(map(np.asarray, inputs)), fed)
        case.is_text, case.has_defaults = self.chance(0.2), self.chance(0.7)
        return case


def raw_op(operator, *inputs, **attributes):
    function = getattr(tensorflow().raw_ops, operator)
    return function(**dict(zip(inspect.signature(function).parameters, inputs)), **attributes)


def _definition(operator):
    from tensorflow.python.framework import op_def_registry

    return op_def_registry.get(operator)


@cache
def _kernel_types(operator, attribute):
    tf = tensorflow()
    from tensorflow.python.framework import kernels

    def names(codes):
        return {tf.as_dtype(code).name for code in codes} or set(PLAIN_TYPES)

    (declared,) = (each for each in _definition(operator).attr if each.name == attribute)
    registered = set()
    for kernel in kernels.get_registered_kernels_for_op(operator).kernel:
        if kernel.device_type == "CPU":
            own = (c.allowed_values.list.type for c in kernel.constraint if c.name == attribute)
            registered |= names(next(own, ()))
    return registered & names(declared.allowed_values.list.type)


SWEEP = Sweep("TensorFlow", TensorFlowDraw)
generator = SWEEP.generator

"""Small ONNX models, with onnxruntime's CPU provider as their judge."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.capi import _pybind_state as registry
from open_models import run_open

import clave

from .drawing import Draw
from .running import Case, RefusedError, Sweep

OLDEST_OPSET = 7
FLOATS = ("float16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
PLAIN_TYPES = ("bool", *INTEGERS, *FLOATS)
"""Those that onnxruntime takes and gives as NumPy arrays."""


@dataclass
class Constant:
    """An input that is always an initializer. A bare array is one now and then."""

    array: np.ndarray


@dataclass
class Fed:
    """An input that is never an initializer."""

    array: np.ndarray


@dataclass
class OnnxCase(Case):
    operator: str
    opset: int
    model: onnx.ModelProto
    feed: dict
    inputs: list
    """The values, fed or constant, in their order. One that is left out is None."""
    attributes: dict = field(default_factory=dict)

    def input(self, position):
        return self.inputs[position] if position < len(self.inputs) else None

    def get(self, attribute, default=None):
        return self.attributes.get(attribute, default)

    @cached_property
    def output(self):
        """The judge's first."""
        return self.expected()[0]

    def expected(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            session = onnxruntime.InferenceSession(
                self.model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
            )
            return session.run(None, self.feed)
        except Exception as error:  # its errors have no other base in common
            raise RefusedError(f"{self}: {error}") from None

    def actual(self, target, optimize):
        if self.has_open_sizes and not any(isinstance(x, list) for x in self.feed.values()):
            with suppress(clave.Error):  # a session too would then compile for these sizes
                return run_open(self.model, self.feed, target, optimize)[0]
        return clave.InferenceSession(self.model, target, optimize=optimize).run(None, self.feed)

    def __str__(self):
        settings = {k: v for k, v in self.attributes.items() if not isinstance(v, onnx.GraphProto)}
        inputs = ", ".join(map(_described, self.inputs))
        fed = f"fed {list(self.feed)}" + " with open sizes" * self.has_open_sizes
        return f"{self.operator}-{self.opset}({inputs}) {settings}, {fed}"


def _described(value):
    if not isinstance(value, np.ndarray):
        return "None" if value is None else f"[{', '.join(map(_described, value))}]"
    return f"{value.dtype}{list(value.shape)}" + (f"={value.ravel()}" * (0 < value.size <= 8))


class OnnxDraw(Draw):
    """Also has an opset, in which each version of the operator is as likely as any other.

    A generator may set `opset` before it draws anything else.
    """

    def __init__(self, operator, seed):
        super().__init__(operator, seed)
        self.domain, _, self.op_type = operator.rpartition(".")
        self.opset = self.choice(*self.choice(*_opsets_by_version(operator)))

    @property
    def schema(self):
        return _schema(self.operator, self.opset)

    def dtype(self, constraint=None, among=PLAIN_TYPES):
        """A type that onnxruntime runs for a constraint, by default that of the first input."""
        constraint = constraint or self.schema.inputs[0].typeStr
        (allowed,) = (c for c in self.schema.type_constraints if c.type_param_str == constraint)
        names = _type_names(allowed.allowed_type_strs) & set(among)
        run = _type_names(
            name
            for kernel in _kernels_for(self.operator, self.schema.since_version)
            for name in kernel.type_constraints.get(constraint, allowed.allowed_type_strs)
        )
        run = run or {"float32"}  # it has no kernel, and inlines the definition
        if "float32" in run:
            run.add("float16")  # it inserts casts
        names = sorted(names & run or names)
        return np.dtype(
            "float32" if "float32" in names and self.chance(0.3) else self.choice(*names)
        )

    def node(self, *inputs, outputs=1, read_as=None, **attributes):
        """A case of one node.

        An input is an array, a `Constant`, a `Fed`, a list of arrays for a sequence, or None.
        Attributes that are None, or that only other opsets have, are left out. `outputs` is their
        number, or a flag for each. `read_as` casts the first, from a type that NumPy lacks.
        """
        lacking = _attribute_names(self.operator) - self.schema.attributes.keys()
        attributes = {k: v for k, v in attributes.items() if v is not None and k not in lacking}
        inputs = list(inputs)
        while inputs and inputs[-1] is None:
            inputs.pop()
        names = [f"x{n}" * (value is not None) for n, value in enumerate(inputs)]
        wanted = [True] * outputs if isinstance(outputs, int) else outputs
        results = [f"y{n}" * bool(is_wanted) for n, is_wanted in enumerate(wanted)]
        nodes = [helper.make_node(self.op_type, names, results, domain=self.domain)]
        nodes[0].attribute.extend(_attribute(*item) for item in attributes.items())
        if self.chance(0.2):  # as in the files that onnxruntime saves
            nodes[0].attribute.extend(a for a in self._defaults() if a.name not in attributes)
        if read_as:
            nodes.append(helper.make_node("Cast", ["y0"], ["read"], to=type_code(read_as)))
            results[0] = "read"
        given = {name: value for name, value in zip(names, inputs) if name}
        case = self.graph(nodes, given, list(filter(None, results)))
        case.inputs, case.attributes = list(map(_value, inputs)), attributes
        return case

    def graph(self, nodes, inputs, outputs):
        """A case of several nodes. `inputs` holds by name what `node` takes."""
        feed, constants = {}, []
        for name, given in inputs.items():
            value = _value(given)
            if isinstance(given, Fed | list) or (
                not isinstance(given, Constant)
                and value.dtype.name in PLAIN_TYPES
                and self.chance(0.6 if feed else 0.9)
            ):
                feed[name] = value
            else:
                constants.append(numpy_helper.from_array(value, name))
        declared = [_declaration(*item) for item in feed.items()]
        results = map(helper.make_empty_tensor_value_info, outputs)
        graph = helper.make_graph(nodes, "sweep", declared, results, constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return OnnxCase(self.operator, self.opset, model, feed, list(map(_value, inputs.values())))

    def _defaults(self):
        encoded = (attribute._default_value for attribute in self.schema.attributes.values())
        return [onnx.AttributeProto.FromString(each) for each in encoded if each]


def type_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def int64(values):
    return None if values is None else np.array(values, np.int64)


def _value(given):
    given = given.array if isinstance(given, Constant | Fed) else given
    return given if given is None or isinstance(given, list) else np.asarray(given)


def _attribute(name, value):
    if isinstance(value, np.ndarray):
        return helper.make_attribute(name, numpy_helper.from_array(value))
    is_empty = isinstance(value, list) and not value
    return helper.make_attribute(name, value, None, onnx.AttributeProto.INTS if is_empty else None)


def _declaration(name, value):
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, type_code(value[0].dtype), None)
    return helper.make_tensor_value_info(name, type_code(value.dtype), value.shape)


def _type_names(types):
    """From `tensor(float)` or `seq(tensor(float))` to `float32`."""
    elements = (name.rpartition("(")[2].rstrip(")") for name in types)
    return {{"float": "float32", "double": "float64"}.get(name, name) for name in elements}


def _by_operator(items, name):
    grouped = defaultdict(list)
    for item in items:
        grouped[f"{item.domain}.{name(item)}".lstrip(".")].append(item)
    return grouped


@cache
def kernels():
    """Those of onnxruntime's CPU provider, by operator."""
    found = [k for k in registry.get_all_opkernel_def() if k.provider == "CPUExecutionProvider"]
    return _by_operator(found, lambda kernel: kernel.op_name)


@cache
def schemas():
    """onnxruntime's own, by operator, the oldest first."""
    found = sorted(registry.get_all_operator_schema(), key=lambda schema: schema.since_version)
    return _by_operator(found, lambda schema: schema.name)


@cache
def newest_opset():
    """The newest for which onnxruntime has a kernel."""
    return max(k.version_range[0] for own in kernels().values() for k in own if not k.domain)


def _schema(operator, opset):
    return next((s for s in schemas()[operator][::-1] if s.since_version <= opset), None)


@cache
def _opsets_by_version(operator):
    if "." in operator:  # the standard opset is only that of the nodes around it
        return [[21]]
    opsets = defaultdict(list)
    for opset in range(OLDEST_OPSET, newest_opset() + 1):
        if (schema := _schema(operator, opset)) and not schema.deprecated:
            opsets[schema.since_version].append(opset)
    with_kernels = [own for version, own in opsets.items() if _kernels_for(operator, version)]
    return with_kernels or list(opsets.values())


def _kernels_for(operator, version):
    """A kernel whose range has no end serves only its first version."""
    ranges = ((kernel, *kernel.version_range) for kernel in kernels()[operator])
    return [k for k, first, last in ranges if first == version or first < version <= last < 1000]


@cache
def _attribute_names(operator):
    return {name for schema in schemas()[operator] for name in schema.attributes}


onnxruntime.set_default_logger_severity(4)
SWEEP = Sweep("onnxruntime", OnnxDraw)
generator = SWEEP.generator

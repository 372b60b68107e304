"""A C++ program that builds a graph again, through the C API."""

import json
from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.graph.arrays import compact
from ...dialects.locations import describe
from ...support.dtypes import Array, TensorSpec, as_bytes
from ...support.errors import ModelError
from .spelling import braced, indented, string_literal

LARGEST_INLINE = 64
"""Bytes of a constant that is spelled in the source."""

_PROGRAM = """\
// Builds a graph through Clave's C API, and prints it, or saves it in the file that you name.
// c++ -std=c++17 this.cpp $(clave library)
#include <clave.hpp>
#include <fstream>
#include <iostream>

static std::ifstream weights;

[[maybe_unused]]
static clave::Value stored(clave::Builder& b, const clave::Shape& shape, long long at) {{
  std::vector<char> bytes(shape.bytes());
  if (!weights.seekg(at).read(bytes.data(), static_cast<std::streamsize>(bytes.size())))
    throw std::runtime_error("cannot read the weights: name their file after the output's");
  return b.add_constant({{shape, bytes.data()}});
}}

static clave::Program build() {{
  clave::Builder b;
{body}
  return b.finish();
}}

int main(int count, char** arguments) try {{
  weights.open(count > 2 ? arguments[2] : {weights}, std::ios::binary);
  if (count > 1) build().save(arguments[1]);
  else build().print();
}} catch (const std::exception& error) {{
  std::cerr << error.what() << "\\n";
  return 1;
}}
"""


class Rebuilder:
    """`weights` are the large constants, which the program reads from one file, in this order."""

    def __init__(self, module: ModuleOp) -> None:
        self.weights: list[Array] = []
        self._names: dict[SSAValue, str] = {}
        self._offset = 0
        self._body = "\n".join(indented(self._statements(module)))

    def text(self, weights_path: bytes) -> str:
        return _PROGRAM.format(body=self._body, weights=string_literal(weights_path))

    def _statements(self, module: ModuleOp) -> Iterator[str]:
        function = graph.main_function(module)
        graph.runnable_specs(function)
        if symbols := graph.symbols(module):
            raise ModelError(
                f"dimension {symbols[0].name!r} is open, but the C API builds only fixed shapes"
            )
        defaults = graph.input_defaults(function)
        for name, value in graph.named_inputs(function).items():
            parameter = f"b.add_parameter({string_literal(name)}, {_shape(graph.spec_of(value))})"
            yield self._define(
                value, self._constant(defaults[name].array) if name in defaults else parameter
            )
        for op in list(function.body.ops)[:-1]:
            yield self._instruction(op)
        for name, value in graph.named_outputs(function).items():
            yield f"b.add_result({string_literal(name)}, {self._names[value]});"

    def _instruction(self, op: Operation) -> str:
        inputs = braced(self._names[x] for x in op.operands)
        if isinstance(op, graph.ConstantOp):
            return self._define(op.result, self._constant(op.array))
        if isinstance(op, graph.GraphOp):
            settings = json.dumps({name: getattr(op, name) for name in op.SETTINGS})
            own = _op(op.name.removeprefix("graph."), settings)
            return self._define(op.result, f"b.add_instruction({own}, {inputs})")
        if not isinstance(op, graph.CustomOp):
            raise ModelError(f"{describe(op)} cannot be built through the C API")
        name, own = f"x{len(self._names)}", _op(op.operator.data, op.json)
        self._names |= {result: f"{name}[{result.index}]" for result in op.results}
        return f"const auto {name} = b.add_instructions({own}, {inputs}, {len(op.results)});"

    def _constant(self, array: Array) -> str:
        """Axes along which it repeats get a stride of zero."""
        stored = compact(array).copy()
        strides = (
            n // stored.itemsize if size > 1 else 0 for n, size in zip(stored.strides, stored.shape)
        )
        shape = _shape(
            TensorSpec.of(array), *([braced(strides)] if stored.size < array.size else [])
        )
        if stored.nbytes <= LARGEST_INLINE:
            data = string_literal(stored.tobytes())
            return f"b.add_constant({{{shape}, {data}}}) /* {stored.ravel().tolist()[:4]} */"
        self.weights.append(as_bytes(stored))
        self._offset += stored.nbytes
        return f"stored(b, {shape}, {self._offset - stored.nbytes})"

    def _define(self, value: SSAValue, expression: str) -> str:
        self._names[value] = name = f"x{len(self._names)}"
        return f"const auto {name} = {expression};"


def _shape(spec: TensorSpec, *strides: str) -> str:
    return f"clave::Shape(CLAVE_{spec.dtype.name}, {', '.join([braced(spec.shape), *strides])})"


def _op(name: str, settings: str) -> str:
    is_plain = ')json"' not in settings
    text = f'R"json({settings})json"' if is_plain else string_literal(settings)
    return f"clave::Op({string_literal(name)}{f', {text}' if settings != '{}' else ''})"

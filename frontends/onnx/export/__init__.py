"""Graph IR as a standard ONNX model."""

from pathlib import Path

import onnx
from onnx import helper
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects import graph
from ....support.errors import InputError
from ....support.files import replacing
from .blocks import convert_block, declaration
from .operators import WHOLE_COMPOSITES
from .writer import Writer

OPSET, IR_VERSION = 21, 10
MOST_BYTES = (1 << 31) - (1 << 24)
"""Of weights in one file, which is all that protobuf holds."""


def write_onnx(path: Path, module: ModuleOp) -> None:
    data = as_onnx(module).SerializeToString()
    with replacing(path) as draft:
        draft.write_bytes(data)


def as_onnx(module: ModuleOp) -> onnx.ModelProto:
    function = graph.main_function(module.clone())
    _decompose(function)
    inputs, outputs = graph.named_inputs(function), graph.named_outputs(function)
    writer = Writer(inputs, outputs)
    convert_block(writer, function.body.block)
    for name, default in graph.input_defaults(function).items():
        writer.arrays[name] = default.array
    nodes, arrays = writer.finish(outputs)
    if (size := sum(array.nbytes for array in arrays.values())) > MOST_BYTES:
        raise InputError(f"cannot write ONNX with {size:,} bytes of weights: the most is 2 GB")
    body = helper.make_graph(
        nodes,
        function.sym_name.data,
        [declaration(name, graph.spec_of(x)) for name, x in inputs.items()],
        [declaration(name, graph.spec_of(x)) for name, x in outputs.items()],
        [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(
        body, opset_imports=opsets, ir_version=IR_VERSION, producer_name="clave"
    )


def _decompose(function: FuncOp) -> None:
    """The composites that ONNX has no operator for. One may hold another."""
    while composites := [
        op
        for op in function.walk()
        if isinstance(op, graph.CompositeOp) and not isinstance(op, WHOLE_COMPOSITES)
    ]:
        for op in composites:
            spelled = graph.GraphBuilder(Builder(InsertPoint.before(op))).decompose(op)
            Rewriter.replace_op(op, [], [spelled.value])

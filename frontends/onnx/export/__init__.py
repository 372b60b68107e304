"""Graph IR as a standard ONNX model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import onnx
from onnx import external_data_helper, helper, numpy_helper
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects import graph
from ....dialects.graph.folding import fold
from ....support.dtypes import Array
from ....support.files import replacing
from ...simpler_ops import spell_out
from .blocks import convert_block, declaration
from .operators import is_native
from .unmerging import restore_averages, unmerge_convolutions
from .writer import Writer

OPSET, IR_VERSION = 21, 10
MOST_BYTES = (1 << 31) - (1 << 24)
"""Of weights in one file, which is all that protobuf holds."""
SMALLEST_EXTERNAL_BYTES = 1024
FOLDED_BYTES = 4 << 20
"""Clave computes masks and tables inside its kernels. Other runtimes would store them each time."""


def write_onnx(path: Path, module: ModuleOp) -> None:
    """Weights that protobuf cannot hold go into `<name>.data` beside it."""
    model, arrays = _model_and_weights(module)
    with replacing(path) as draft:
        if sum(array.nbytes for array in arrays.values()) <= MOST_BYTES:
            model.graph.initializer.extend(map(numpy_helper.from_array, arrays.values(), arrays))
            draft.write_bytes(model.SerializeToString())
            return
        beside = path.with_name(f"{path.name}.data")
        with replacing(beside) as data_draft, data_draft.open("wb") as file:
            model.graph.initializer.extend(_external(arrays, file, beside.name))
            draft.write_bytes(model.SerializeToString())


def _external(
    arrays: Mapping[str, Array], file: BinaryIO, location: str
) -> Iterator[onnx.TensorProto]:
    for name, array in arrays.items():
        tensor = numpy_helper.from_array(array, name)
        if array.nbytes >= SMALLEST_EXTERNAL_BYTES:
            offset, length = file.tell(), file.write(tensor.raw_data)
            external_data_helper.set_external_data(tensor, location, offset, length)
            tensor.ClearField("raw_data")
        yield tensor


def _model_and_weights(module: ModuleOp) -> tuple[onnx.ModelProto, dict[str, Array]]:
    function = graph.main_function(module.clone())
    unmerge_convolutions(function)
    restore_averages(function)
    spell_out(function, is_native)
    _fold_constants(function)
    inputs, outputs = graph.named_inputs(function), graph.named_outputs(function)
    writer = Writer(inputs, outputs)
    convert_block(writer, function.body.block)
    for name, default in graph.input_defaults(function).items():
        writer.arrays[name] = default.array
    nodes, arrays = writer.finish(outputs)
    body = helper.make_graph(
        nodes,
        function.sym_name.data,
        [declaration(name, graph.spec_of(x)) for name, x in inputs.items()],
        [declaration(name, graph.spec_of(x)) for name, x in outputs.items()],
    )
    versions = {"opset_imports": [helper.make_opsetid("", OPSET)], "ir_version": IR_VERSION}
    return helper.make_model(body, producer_name="clave", **versions), arrays


def _fold_constants(function: FuncOp) -> None:
    kept = graph.BroadcastOp | graph.UnpackOp | graph.DequantizeOp
    for op in [op for op in function.walk() if isinstance(op, graph.GraphOp)]:
        if not isinstance(op, kept) and (folded := fold(op, FOLDED_BYTES)) is not None:
            b = graph.GraphBuilder(Builder(InsertPoint.before(op)))
            Rewriter.replace_op(op, [], [b.constant(folded).broadcast_to(op.spec.shape).value])

"""The errors that `clave verify` sees in right programs, from which its tolerances are set."""

import onnx
from measuring import print_header, print_row
from onnx import helper, numpy_helper

import clave
from clave.api.verification.comparing import DEFAULT_TOLERANCES, Tolerance, difference
from clave.frontends.builtin import BUILTIN_MODELS, generate


def converted(model: onnx.ModelProto, dtype: clave.DType) -> onnx.ModelProto:
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            array = numpy_helper.to_array(tensor).astype(dtype.numpy)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for info in (*model.graph.input, *model.graph.output):
        info.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(dtype.numpy)
    return model


def rms_error(name: str, dtype: clave.DType) -> float:
    program = clave.parse_onnx(converted(generate(name), dtype))
    inputs = program.sample_inputs()
    (actual,) = program.compile().run(inputs).values()
    (expected,) = program.compile("ref", optimize=False).run(inputs).values()
    return difference(actual, expected, Tolerance()).rms


if __name__ == "__main__":
    print_header("Type", *BUILTIN_MODELS, "Default")
    for dtype, default in DEFAULT_TOLERANCES.items():
        errors = (f"{rms_error(name, dtype):,.1f}" for name in BUILTIN_MODELS)
        print_row(dtype.name.lower(), *errors, f"{default:,.0f}")

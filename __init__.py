"""Clave compiles neural networks to OpenCL kernels.

program = clave.parse_onnx("model.onnx", batch=1)
outputs = program.compile().run({"x": array})
"""

import importlib
import os
from typing import TYPE_CHECKING

__path__.append(os.path.join(__path__[0], "api", "aliases"))  # noqa: PTH118

if TYPE_CHECKING:
    from . import backend
    from .api.builder import Builder, Op
    from .api.cluster import run_many
    from .api.cluster.items import JobResult
    from .api.custom_ops import OpenCLKernel, register_op
    from .api.exporting import export_cpp
    from .api.generation import Generator
    from .api.int8 import quantize_int8, rank_int8_layers
    from .api.int8.ranking import LayerError
    from .api.loading import builtin_model, parse_mlir, parse_onnx, parse_tf
    from .api.program import Program
    from .api.pytorch import from_torch
    from .api.quantizing import quantize_bf16, quantize_fp16, quantize_int4
    from .api.saved_programs import load
    from .api.session import InferenceSession
    from .runtime.compiled import CompiledProgram
    from .runtime.state import State
    from .support.dtypes import DType, TensorSpec
    from .support.errors import (
        CustomOpError,
        DeviceError,
        DynamicShapeError,
        Error,
        FileError,
        InputError,
        IRError,
        ModelError,
        PatternError,
    )
    from .support.sizes import OpenSizeError

    __version__: str

# Each is imported on first use, since xdsl, onnx and pyopencl all take a while to load.
_MODULES = {
    "api.loading": ["builtin_model", "parse_mlir", "parse_onnx", "parse_tf"],
    "api.quantizing": ["quantize_bf16", "quantize_fp16", "quantize_int4"],
    "api.pytorch": ["from_torch"],
    "api.generation": ["Generator"],
    "api.builder": ["Builder", "Op"],
    "api.cluster": ["run_many"],
    "api.cluster.items": ["JobResult"],
    "api.custom_ops": ["OpenCLKernel", "register_op"],
    "api.exporting": ["export_cpp"],
    "api.int8": ["quantize_int8", "rank_int8_layers"],
    "api.int8.ranking": ["LayerError"],
    "api.saved_programs": ["load"],
    "api.session": ["InferenceSession"],
    "api.program": ["Program"],
    "runtime.compiled": ["CompiledProgram"],
    "runtime.state": ["State"],
    "support.dtypes": ["DType", "TensorSpec"],
    "support.errors": [
        "CustomOpError",
        "DeviceError",
        "DynamicShapeError",
        "Error",
        "FileError",
        "IRError",
        "InputError",
        "ModelError",
        "PatternError",
    ],
    "support.sizes": ["OpenSizeError"],
}

__all__ = [
    "Builder",
    "CompiledProgram",
    "CustomOpError",
    "DType",
    "DeviceError",
    "DynamicShapeError",
    "Error",
    "FileError",
    "Generator",
    "IRError",
    "InferenceSession",
    "InputError",
    "JobResult",
    "LayerError",
    "ModelError",
    "Op",
    "OpenCLKernel",
    "OpenSizeError",
    "PatternError",
    "Program",
    "State",
    "TensorSpec",
    "backend",
    "builtin_model",
    "export_cpp",
    "from_torch",
    "load",
    "parse_mlir",
    "parse_onnx",
    "parse_tf",
    "quantize_bf16",
    "quantize_fp16",
    "quantize_int4",
    "quantize_int8",
    "rank_int8_layers",
    "register_op",
    "run_many",
]


def __getattr__(name: str) -> object:
    if name in ("backend", "extend", "onnxruntime"):
        return importlib.import_module(f".{name}", __name__)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("clave")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

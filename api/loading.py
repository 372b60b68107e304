"""Reading models."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ..dialects.storage import read_ir
from ..frontends.builtin import generate
from ..support.errors import InputError, ModelError
from .program import Program

if TYPE_CHECKING:
    import onnx

InputShapes = Mapping[str, Sequence[int]]


def parse_onnx(
    model: "str | os.PathLike[str] | onnx.ModelProto",
    batch: int = 1,
    input_shapes: InputShapes | None = None,
) -> Program:
    """Imports a file or a `ModelProto`. `batch` and `input_shapes` fix its open dimensions."""
    import onnx

    from ..frontends.onnx import import_onnx, read_model

    if not isinstance(cast(object, model), str | os.PathLike | onnx.ModelProto):
        raise InputError(f"the model should be a path or a ModelProto, not {type(model).__name__}")
    proto = model if isinstance(model, onnx.ModelProto) else read_model(Path(model))
    return Program(import_onnx(proto, batch, input_shapes))


def parse_mlir(path: str | os.PathLike[str]) -> Program:
    """Reads IR of any stage, with the weights that are stored beside it."""
    return Program(read_ir(Path(path)))


def is_onnx_file(path: Path) -> bool:
    """Tells a model from IR, by the extension in any letter case."""
    if (suffix := path.suffix.lower()) in (".onnx", ".mlir", ".xdsl"):
        return suffix == ".onnx"
    if not path.exists():
        raise ModelError(f"cannot read {path}: No such file or directory")
    raise ModelError(f"cannot tell what {path} is: its name should end in .onnx or .mlir")


def builtin_model(name: str, batch: int = 1) -> Program:
    """`"resnet50"`, `"inceptionv3"` or `"alexnet"`, with seeded weights."""
    return parse_onnx(generate(name), batch)

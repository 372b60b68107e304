"""Loading the model that a command's arguments name."""

from argparse import Namespace
from pathlib import Path

from ..api.loading import parse_mlir, parse_onnx
from ..api.program import Program
from ..frontends.builtin import generate
from ..support.errors import InputError
from ..support.formats import format_of


def load_program(file: Path | None, arguments: Namespace) -> Program:
    if (file is None) == (arguments.model is None):
        raise InputError("name either a file or a built-in model, such as --model resnet50")
    shapes = dict(arguments.input_shape)
    if file is None or format_of(file) == "onnx":
        return parse_onnx(file or generate(arguments.model), arguments.batch, shapes)
    if shapes or arguments.batch != 1:
        raise InputError(f"{file} has fixed shapes: --batch and --input-shape are for ONNX files")
    return parse_mlir(file)

"""Loading the model that a command's arguments name. A compiled one loads no compiler."""

import warnings
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ..api.saving import program_of
from ..runtime.saved import Executable, read_saved
from ..support.dtypes import Shape, TensorSpec
from ..support.errors import InputError
from ..support.formats import format_of

if TYPE_CHECKING:
    from ..api.program import Program
    from ..frontends.converting import ImportOptions
    from ..frontends.source import SourceModel

Opened: TypeAlias = "SourceModel | Program | Executable"


def open_file(file: Path | None, arguments: Namespace) -> Opened:
    if (file is None) == (arguments.model is None):
        raise InputError("name either a file or a built-in model, such as --model resnet50")
    kind = arguments.kind or format_of(file) if file else "onnx"
    if arguments.nhwc is not None and kind != "tf":
        warnings.warn("--nhwc and --nchw affect only TensorFlow graphs", stacklevel=1)
    if file and kind in ("clave", "json"):
        saved = read_saved(file, is_json=kind == "json")
        return saved if isinstance(saved, Executable) else program_of(saved, str(file))

    from ..api.loading import open_model, parse_mlir
    from ..frontends.builtin import generate

    if file and kind == "mlir":
        return parse_mlir(file)
    model = file or generate(arguments.model)
    return open_model(model, "tf" if kind == "tf" else "onnx", arguments.nhwc is not False)


def input_names(opened: Opened) -> list[str]:
    """In the model's order, with those that have defaults last if it is not imported yet."""
    if isinstance(opened, Executable):
        return list(opened.manifest.inputs)
    return [*opened.inputs, *getattr(opened, "defaulted_inputs", ())]


def import_options(arguments: Namespace, shapes: Mapping[str, Shape]) -> "ImportOptions":
    """The flags outrank `shapes`."""
    from ..frontends.converting import ImportOptions

    return ImportOptions(
        arguments.batch or 1,
        {**shapes, **dict(arguments.input_shape)},
        dict(arguments.dim),
        arguments.output_name or None,
        arguments.skip_unknown_operators,
        arguments.loop_limit or ImportOptions.loop_limit,
    )


def imported(
    opened: Opened, arguments: Namespace, shapes: Mapping[str, Shape] | None = None
) -> "Program | Executable":
    if isinstance(opened, Executable):
        _require_as_stored(opened.manifest.signature.inputs, arguments)
        return opened

    from ..api.loading import import_model
    from ..api.program import Program

    if isinstance(opened, Program):
        _require_as_stored(opened.inputs, arguments)
        return opened
    return import_model(opened, import_options(arguments, shapes or {}))


def as_program(model: "Program | Executable") -> "Program":
    """Of a compiled program, the lowered IR."""
    return program_of(model, "the stored IR") if isinstance(model, Executable) else model


def _require_as_stored(inputs: Mapping[str, TensorSpec], arguments: Namespace) -> None:
    shapes = {name: spec.shape for name, spec in inputs.items()}
    changes = {
        "--batch": arguments.batch and (arguments.batch,) not in [s[:1] for s in shapes.values()],
        "--input-shape": any(shapes.get(name) != shape for name, shape in arguments.input_shape),
        "--dim": arguments.dim,
        "--output-name": arguments.output_name,
        "--loop-limit": arguments.loop_limit,
    }
    for flag in (flag for flag, is_changed in changes.items() if is_changed):
        raise InputError(f"{flag} is for ONNX and TensorFlow files; in this one, that is fixed")

"""Loading the model that a command's arguments name. A compiled one loads no compiler."""

import warnings
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ..api.saved_programs import program_of
from ..runtime.saved import Executable, read_saved
from ..support.dtypes import Shape
from ..support.errors import DynamicShapeError, InputError
from ..support.formats import format_of
from ..support.model_folders import model_file
from .size_flags import dimensions, flagged_sizes, ranges, require_as_stored

if TYPE_CHECKING:
    from ..api.program import Program
    from ..frontends.converting import ImportOptions
    from ..frontends.source import SourceModel

Opened: TypeAlias = "SourceModel | Program | Executable"


def open_file(file: Path | None, arguments: Namespace) -> Opened:
    if (file is None) == (arguments.model is None):
        raise InputError("name either a file or a built-in model, such as --model resnet50")
    file = file and model_file(file)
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
    """For fixed sizes. The flags outrank `shapes`."""
    from ..frontends.converting import ImportOptions

    return ImportOptions(
        arguments.batch or 1,
        {**shapes, **dict(arguments.input_shape)},
        dimensions(arguments),
        arguments.output_name or None,
        arguments.skip_unknown_operators,
        arguments.loop_limit or ImportOptions.loop_limit,
    )


def imported(
    opened: Opened, arguments: Namespace, shapes: Mapping[str, Shape] = {}
) -> "Program | Executable":
    """`shapes` fix open dimensions or, where those are to stay open, are their typical sizes."""
    if isinstance(opened, Executable):
        require_as_stored(opened.manifest.signature.inputs, opened.manifest.is_open, arguments)
        return opened

    from ..api.loading import import_model
    from ..api.program import Program

    if isinstance(opened, Program):
        require_as_stored(opened.inputs, opened.is_open, arguments)
        return opened
    if ranges(arguments) is not None:
        return import_model(opened, _open_options(opened, arguments, shapes))
    try:
        return import_model(opened, import_options(arguments, shapes))
    except DynamicShapeError as error:
        raise DynamicShapeError(f"{error}\nTo try open sizes, add --open-sizes") from None


def with_flagged_sizes(
    opened: Opened, arguments: Namespace, shapes: Mapping[str, Shape] = {}
) -> "Program | Executable":
    """Like `imported`, for a command that draws no inputs. There the flags fix a file's sizes."""
    model = imported(opened, arguments, shapes)
    if model is not opened or not (arguments.batch or arguments.dim or arguments.input_shape):
        return model
    if isinstance(model, Executable):
        if flagged_sizes(model.manifest.signature.inputs, arguments):
            raise InputError("the program is compiled already, so its open sizes cannot be fixed")
        return model
    sizes = flagged_sizes(model.inputs, arguments)
    return model.bind_sizes(**sizes) if sizes else model


def warn_of_fixed_batch(opened: Opened, arguments: Namespace) -> None:
    """Before a program is written. The importer warns of the other dimensions itself."""
    from ..api.program import Program

    if isinstance(opened, Executable | Program) or arguments.batch or ranges(arguments) is not None:
        return
    chosen, shaped = set(dimensions(arguments)), dict(arguments.input_shape)
    chosen |= {n for name, x in opened.inputs.items() if name in shaped for n in x.shape or () if n}
    for name, declared in opened.inputs.items():
        first = declared.shape[0] if declared.shape else None
        if isinstance(first, str) and first not in chosen and name not in shaped:
            warnings.warn(
                f"the open first dimension of input {name!r} is fixed at 1, so the program takes "
                "no other size; --open-sizes keeps it open, and --batch chooses it",
                stacklevel=1,
            )
            return


def as_program(model: "Program | Executable") -> "Program":
    """Of a compiled program, the lowered IR."""
    return program_of(model, "the stored IR") if isinstance(model, Executable) else model


def _open_options(
    model: "SourceModel", arguments: Namespace, shapes: Mapping[str, Shape]
) -> "ImportOptions":
    """A sequence, an optional and an input with a default are imported only by their shapes."""
    plain = {name for name, x in model.inputs.items() if not (x.is_sequence or x.is_optional)}
    options = import_options(arguments, {n: x for n, x in shapes.items() if n not in plain})
    typical = {name: shape for name, shape in shapes.items() if name in plain}
    return replace(options, open_sizes=ranges(arguments), typical_shapes=typical)

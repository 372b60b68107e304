"""Reading models."""

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from xdsl.dialects.builtin import ModuleOp

from ..dialects.storage import read_ir
from ..frontends.builtin import generate
from ..frontends.control_flow import DEFAULT_LOOP_LIMIT
from ..frontends.converting import ImportOptions
from ..frontends.pieces import import_open, import_whole
from ..frontends.source import SourceModel
from ..support.errors import DynamicShapeError, InputError
from ..support.formats import format_of
from ..support.held_files import HeldFiles
from ..support.model_folders import model_file
from .program import Program

if TYPE_CHECKING:
    import onnx

InputShapes = Mapping[str, Sequence[int]]
OpenSizes = bool | Mapping[str, Sequence[int | None]]
ModelLike: TypeAlias = "str | os.PathLike[str] | bytes | onnx.ModelProto"

CACHE_FLAG = "use_cache_branch"
"""The input with which a merged decoder chooses between its first step and its later ones."""


def parse_onnx(
    model: ModelLike,
    batch: int = 1,
    input_shapes: InputShapes | None = None,
    *,
    dimensions: Mapping[str, int] | None = None,
    outputs: Sequence[str] | None = None,
    skip_unknown_operators: bool = False,
    loop_limit: int = DEFAULT_LOOP_LIMIT,
    open_sizes: OpenSizes = False,
    fixed_inputs: Mapping[str, Any] | None = None,
) -> Program:
    """Imports a file, its bytes or a `ModelProto`.

    `batch`, `input_shapes` and `dimensions`, which goes by their names, fix the open dimensions.
    With `open_sizes`, the others stay open. It may give ranges by name, as `{"seq": (1, 512)}`.
    `fixed_inputs` become constants. So does a merged decoder's `use_cache_branch`, if it must.
    """
    shapes = batch, input_shapes or {}, dimensions or {}
    options = ImportOptions(
        *shapes,
        outputs,
        skip_unknown_operators,
        loop_limit,
        _ranges(open_sizes),
        fixed_inputs=fixed_inputs or {},
    )
    source = open_model(model, "onnx")
    try:
        return import_model(source, options)
    except DynamicShapeError:
        if not open_sizes or CACHE_FLAG not in source.inputs.keys() - options.fixed_inputs.keys():
            raise
    message = f"input {CACHE_FLAG!r} is fixed as true and left out, since the two branches differ"
    warnings.warn(message, stacklevel=2)
    fixed = {**options.fixed_inputs, CACHE_FLAG: True}
    return import_model(source, dataclasses.replace(options, fixed_inputs=fixed))


def parse_tf(
    path: str | os.PathLike[str],
    batch: int = 1,
    nhwc: bool = True,
    input_shapes: InputShapes | None = None,
    outputs: Sequence[str] | None = None,
    *,
    skip_unknown_operators: bool = False,
    loop_limit: int = DEFAULT_LOOP_LIMIT,
    open_sizes: OpenSizes = False,
) -> Program:
    """Imports a frozen GraphDef or, where TensorFlow is installed, a SavedModel or a Keras file.

    Without `nhwc`, four-dimensional arrays have channels first.
    """
    options = ImportOptions(
        batch,
        input_shapes or {},
        {},
        outputs,
        skip_unknown_operators,
        loop_limit,
        _ranges(open_sizes),
    )
    return import_model(open_model(path, "tf", nhwc), options)


def parse_mlir(path: str | os.PathLike[str]) -> Program:
    """Reads IR of any stage, with the weights that are stored beside it."""
    return Program(read_ir(Path(path)))


def builtin_model(name: str, batch: int = 1) -> Program:
    """`"resnet50"`, `"inceptionv3"` or `"alexnet"`, with seeded weights."""
    return parse_onnx(generate(name), batch)


def import_model(model: SourceModel, options: ImportOptions) -> Program:
    importer = partial(model.build, options)
    if options.open_sizes is None:
        return Program(import_whole(importer))
    piece = import_open(importer)
    piece.warn()
    return Program(cast(ModuleOp, piece.module))


def _ranges(open_sizes: OpenSizes) -> Mapping[str, Sequence[int | None]] | None:
    if isinstance(open_sizes, bool):
        return {} if open_sizes else None
    if not isinstance(cast(object, open_sizes), Mapping):
        raise InputError(
            "open_sizes should be True, or a dict from a dimension's name to its range, "
            f"not {open_sizes!r:.40}"
        )
    return open_sizes


def open_model(
    model: "ModelLike | SourceModel", kind: Literal["onnx", "tf"] | None = None, nhwc: bool = True
) -> SourceModel:
    """Without a `kind`, a file's name tells what it is. Each frontend loads only when needed."""
    if isinstance(model, SourceModel):
        return model
    path = model_file(Path(model)) if isinstance(model, str | os.PathLike) else None
    found = kind or (format_of(path) if path else "onnx")
    if path and found == "tf":
        from ..frontends.tf import TensorFlowModel, read_graph

        return TensorFlowModel(read_graph(path), nhwc)
    import onnx

    from ..frontends.onnx import OnnxModel, decode_model, read_model
    from ..frontends.onnx.held import lean_model

    if found != "onnx":
        raise InputError(
            f"expected the path of an ONNX or a TensorFlow model, not {str(model)[:80]}"
        )
    if path:
        (files := HeldFiles(path)).weigh([path.name])
        return lean_model(path, files) if files.is_lean else OnnxModel(read_model(path), path)
    if isinstance(model, bytes):
        return OnnxModel(decode_model(model, "the buffer"))
    if hasattr(model, "state_dict"):
        raise InputError("this is a PyTorch module: use clave.from_torch(module, example_inputs)")
    if not isinstance(cast(object, model), onnx.ModelProto):
        raise InputError(f"the model should be a path or a ModelProto, not {type(model).__name__}")
    return OnnxModel(cast(onnx.ModelProto, model))

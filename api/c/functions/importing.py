"""Reading models."""

from dataclasses import dataclass, field
from typing import Any

from ....frontends.control_flow import DEFAULT_LOOP_LIMIT
from ....frontends.converting import ImportOptions
from ....frontends.source import SourceModel
from ....support.errors import InputError
from ...loading import import_model, open_model
from ..handles import ffi
from .programs import Held

_UNSET = int(ffi.cast("size_t", -1))


@dataclass
class Options:
    dimension: int | None = None
    shapes: dict[str, list[int]] = field(default_factory=dict[str, list[int]])
    loop_limit: int = DEFAULT_LOOP_LIMIT
    nhwc: bool = True
    outputs: list[str] = field(default_factory=list[str])
    open_sizes: dict[str, tuple[int | None, ...]] | None = None


def import_options_create() -> Options:
    return Options()


def import_options_set_default_dimension(options: Options, size: int) -> None:
    options.dimension = size


def import_options_set_input_shape(options: Options, name: str, lengths: list[int]) -> None:
    options.shapes[name] = lengths


def import_options_set_loop_limit(options: Options, limit: int) -> None:
    options.loop_limit = limit


def import_options_set_nhwc(options: Options, nhwc: int) -> None:
    options.nhwc = bool(nhwc)


def import_options_add_output(options: Options, name: str) -> None:
    options.outputs.append(name)


def import_options_set_open_sizes(options: Options, value: int) -> None:
    options.open_sizes = (options.open_sizes or {}) if value else None


def import_options_set_dimension_range(
    options: Options, name: str, lowest: int, highest: int, typical: int
) -> None:
    ends = lowest, None if highest == _UNSET else highest
    given = ends if typical == _UNSET else (*ends, typical)
    options.open_sizes = (options.open_sizes or {}) | {name: given}


def parse_onnx(path: str, options: Options | None = None) -> Held:
    return _imported(open_model(path, "onnx"), options or Options())


def parse_onnx_buffer(data: Any, size: int, options: Options | None = None) -> Held:
    if data == ffi.NULL:
        raise InputError("data is a null pointer")
    return _imported(open_model(bytes(ffi.buffer(data, size)), "onnx"), options or Options())


def parse_tf(path: str, options: Options | None = None) -> Held:
    options = options or Options()
    return _imported(open_model(path, "tf", options.nhwc), options)


def _imported(model: SourceModel, options: Options) -> Held:
    if options.dimension is not None and options.open_sizes is not None:
        raise InputError("a default dimension leaves no size open: set one or the other")
    defaults = {
        name: [size if isinstance(size, int) else options.dimension for size in declared.shape]
        for name, declared in model.inputs.items()
        if options.dimension is not None and declared.shape and not declared.is_sequence
        if not all(isinstance(size, int) for size in declared.shape)
    }
    chosen = ImportOptions(
        input_shapes=defaults | options.shapes,
        outputs=options.outputs or None,
        loop_limit=options.loop_limit,
        open_sizes=options.open_sizes,
    )
    return Held(import_model(model, chosen))

"""A model, as the flags shape it, with the inputs to run it on."""

import warnings
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias, TypeVar, cast

import numpy as np

from ...api.array_files import narrowed, read_arrays
from ...api.saved_programs import start
from ...runtime.compiled import CompiledProgram
from ...runtime.saved import Executable
from ...support.dtypes import Array, DType, Shape
from ...support.errors import DynamicShapeError, InputError
from ...support.inputs import checked_inputs
from ..models import Opened, imported, input_names, open_file
from ..size_flags import ranges, signature_at, sizes_to_run

if TYPE_CHECKING:
    from ...api.program import Program
    from .chained import ChainedModel

Model: TypeAlias = "Program | Executable | ChainedModel"
ModelT = TypeVar("ModelT", bound=Model)

INT8_FLAGS = (
    "calibration",
    "calibration_method",
    "percentile",
    "static_dots",
    "min_similarity",
    "int8_report",
)


@dataclass(frozen=True)
class Job:
    model: Model
    inputs: dict[str, Array]
    source: Model
    """The model before it was quantised."""


def prepare(arguments: Namespace, input_files: Sequence[str]) -> Job:
    """Given arrays decide open dimensions. They are checked at once, before a long compile."""
    opened = open_file(arguments.file, arguments)
    given = read_arrays(input_files, input_names(opened), "input")
    shapes = {name: array.shape for name, array in given.items()}
    model = runnable(opened, arguments, shapes)
    specs = model.manifest.signature.inputs if isinstance(model, Executable) else model.inputs
    given = {name: narrowed(array, specs.get(name)) for name, array in given.items()}
    given = checked_inputs(given, specs, specs)
    sizes = sizes_to_run(specs, arguments, shapes)
    specs = {name: spec.bound(sizes) for name, spec in specs.items()}
    for value, names in enumerate([arguments.fill0, arguments.fill1]):
        for name in names:
            if name in given:
                raise InputError(f"input {name!r} is given twice")
            spec = specs.get(name)
            given[name] = np.full(spec.shape, value, spec.dtype.numpy) if spec else np.zeros(0)
    inputs = _samples(model, sizes, arguments.seed) | checked_inputs(given, specs, specs)
    return Job(_quantized(model, arguments), inputs, model)


def runnable(opened: Opened, arguments: Namespace, shapes: Mapping[str, Shape]) -> Model:
    """One program or, failing that, a chain of pieces."""
    try:
        return _shaped(imported(opened, arguments, shapes), arguments)
    except DynamicShapeError as error:
        stays_open = ranges(arguments) is not None
        flags = map(vars(arguments).get, ("per_instruction", "reduce"))
        if arguments.trim or (stays_open and (arguments.precision == "int8" or any(flags))):
            raise
        if stays_open:
            cause = str(error).partition(": run it with")[0]
            warnings.warn(f"running in pieces of fixed sizes, since {cause}", stacklevel=1)
        from .chained import chained

        return chained(opened, arguments, shapes)


def is_open(model: Model) -> bool:
    return model.manifest.is_open if isinstance(model, Executable) else model.is_open


def adjusted(model: "Program | Executable", arguments: Namespace) -> "Program | Executable":
    return _quantized(_shaped(model, arguments), arguments)


def after_passes(model: "Program | Executable", arguments: Namespace) -> "Program | Executable":
    """For a command that does not compile, which would run them."""
    if isinstance(model, Executable) or not arguments.passes:
        return model
    from ...passes.joining import START, joined_at

    return model.run_passes(*joined_at(START))


def compiled(model: Model, arguments: Namespace, optimize: bool = True) -> CompiledProgram:
    if isinstance(model, Executable):
        return start(model, arguments.target, arguments.device)
    return model.compile(
        arguments.target,
        optimize,
        fast_math=not arguments.disable_fast_math,
        device=arguments.device,
        tf32=arguments.tf32,
        portable=arguments.portable,
        tune=arguments.tune_seconds or arguments.tune,
        tuning_file=arguments.tuning_file,
    )


def rounded_to(arguments: Namespace) -> list[DType]:
    """The types whose precision the flags allow. TF32 has that of float16."""
    precision = vars(arguments).get("precision")
    allowed = {
        DType.FLOAT16: arguments.tf32 or precision == "fp16",
        DType.BFLOAT16: precision == "bf16",
    }
    return [dtype for dtype, is_allowed in allowed.items() if is_allowed]


def _samples(model: Model, sizes: Mapping[str, int], seed: int) -> dict[str, Array]:
    if isinstance(model, Executable):
        return signature_at(model.manifest.signature, sizes).sample_inputs(seed)
    if not sizes:
        return model.sample_inputs(seed)

    from ...dialects.graph import main_function
    from ...dialects.sampling import signature_of

    function = main_function(cast("Program", model).to_module())
    return signature_at(signature_of(function), sizes).sample_inputs(seed)


def _shaped(model: "Program | Executable", arguments: Namespace) -> "Program | Executable":
    if isinstance(model, Executable):
        names = (
            "passes",
            "trim",
            "disable_fast_math",
            "tf32",
            "portable",
            "tune",
            "tune_seconds",
            "tuning_file",
        )
        for name in filter(vars(arguments).get, names):
            raise _too_late(name, arguments)
        return model
    if arguments.disable_fast_math:
        model = model.run_passes("disable-fast-math")
    if arguments.tf32:
        model = model.run_passes("allow-tf32")
    return model.trim(arguments.trim) if arguments.trim else model


def _quantized(model: ModelT, arguments: Namespace) -> ModelT:
    if arguments.precision != "int8":
        for name in filter(vars(arguments).get, INT8_FLAGS):
            raise InputError(f"--{name.replace('_', '-')} needs --int8")
    if arguments.precision is None:
        if arguments.quantize_ops or arguments.keep_float32:
            raise InputError(
                "--quantize-ops and --keep-float32 need --fp16, --bf16, --int8 or --int4"
            )
        return model
    if isinstance(model, Executable):
        raise _too_late(arguments.precision, arguments)

    from ...api.program import Program
    from .precision import quantizer

    quantize = quantizer(arguments)
    if isinstance(model, Program):
        return quantize(model)
    if arguments.precision == "int8":
        raise DynamicShapeError(
            "--int8 needs one graph, but this model's sizes depend on data: try --open-sizes"
        )
    return cast(ModelT, replace(model, quantize=quantize))


def _too_late(name: str, arguments: Namespace) -> InputError:
    flag = "--" + name.replace("_", "-")
    return InputError(f"{arguments.file} is compiled already, so {flag} comes too late")

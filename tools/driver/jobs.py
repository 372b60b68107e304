"""A model, as the flags shape it, with the inputs to run it on."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ...api.saving import start
from ...runtime.compiled import CompiledProgram
from ...runtime.saved import Executable
from ...support.dtypes import Array, TensorSpec
from ...support.errors import DynamicShapeError, InputError
from ...support.inputs import checked_inputs
from ..models import imported, input_names, open_file
from .arrays import is_storable, read_arrays

if TYPE_CHECKING:
    from ...api.program import Program
    from .chained import ChainedModel

Model: TypeAlias = "Program | Executable | ChainedModel"


@dataclass(frozen=True)
class Job:
    model: Model
    inputs: dict[str, Array]


def prepare(arguments: Namespace, input_files: Sequence[str]) -> Job:
    """Given arrays fix open dimensions. They are checked at once, before a long compile."""
    opened = open_file(arguments.file, arguments)
    given = read_arrays(input_files, input_names(opened), "input")
    shapes = {name: array.shape for name, array in given.items()}
    try:
        model = adjusted(imported(opened, arguments, shapes), arguments)
    except DynamicShapeError:
        if arguments.trim:
            raise
        from .chained import chained

        model = chained(opened, arguments, shapes)
    signature = model.manifest.signature if isinstance(model, Executable) else model
    specs = signature.inputs
    given = {name: _narrowed(array, specs.get(name)) for name, array in given.items()}
    for value, names in enumerate([arguments.fill0, arguments.fill1]):
        for name in names:
            if name in given:
                raise InputError(f"input {name!r} is given twice")
            spec = specs.get(name)
            given[name] = np.full(spec.shape, value, spec.dtype.numpy) if spec else np.zeros(0)
    return Job(model, signature.sample_inputs(arguments.seed) | checked_inputs(given, specs, specs))


def adjusted(model: "Program | Executable", arguments: Namespace) -> "Program | Executable":
    if isinstance(model, Executable):
        if arguments.trim or arguments.disable_fast_math:
            flag = "--trim" if arguments.trim else "--disable-fast-math"
            raise InputError(f"{arguments.file} is compiled already, so {flag} comes too late")
        return model
    if arguments.disable_fast_math:
        model = model.run_passes("disable-fast-math")
    return model.trim(arguments.trim) if arguments.trim else model


def compiled(model: Model, arguments: Namespace, optimize: bool = True) -> CompiledProgram:
    if isinstance(model, Executable):
        return start(model, arguments.target, arguments.device)
    fast_math = not arguments.disable_fast_math
    return model.compile(arguments.target, optimize, fast_math, device=arguments.device)


def _narrowed(array: Array, spec: TensorSpec | None) -> Array:
    """A file holds the types that NumPy lacks in a wider one."""
    if spec and not is_storable(spec.dtype) and array.dtype == spec.dtype.widened.numpy:
        return array.astype(spec.dtype.numpy)
    return array

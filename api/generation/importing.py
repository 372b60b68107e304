"""From a recipe to a program. This is the part of a generator that needs xdsl and onnx."""

import numpy as np

from ...frontends.converting import ImportOptions
from ...frontends.input_shapes import Declaration
from ...frontends.source import SourceModel
from ...passes.keep_last_row import KeepLastRow
from ...support.dtypes import Array, DType
from ..loading import import_model
from ..program import Program
from .folder import Recipe

CROSS = ".encoder."
"""In the name of a cache that holds the keys or the values of an encoder's results."""


def imported(model: SourceModel, recipe: Recipe) -> Program:
    inputs, outputs = model.inputs, list(model.declared_outputs(ImportOptions()))
    fixed = {name: _filled(inputs[name], x) for name, x in recipe.flags.items() if name in inputs}
    if recipe.cross_caches_only:
        outputs = [name for name in outputs if CROSS in name]
        unused = (name for name in inputs if not name.startswith("encoder_") and name not in fixed)
        fixed |= {name: _filled(inputs[name], 0) for name in unused}
    elif recipe.one_token:  # a merged decoder also declares what only its first step has
        outputs = [name for name in outputs if CROSS not in name]
        fixed |= {n: _filled(x, 0) for n, x in inputs.items() if n == "encoder_hidden_states"}
    shapes = {name: x.shape for name, x in inputs.items() if x.shape and name not in fixed}
    ones = {shape[0] for shape in shapes.values() if len(shape) > 1}
    ones |= {shapes["input_ids"][-1]} if recipe.one_token and "input_ids" in shapes else set()
    dimensions = {name: 1 for name in ones if isinstance(name, str) and name}
    options = ImportOptions(
        dimensions=dimensions, outputs=outputs, open_sizes={}, fixed_inputs=fixed, whole_caches=True
    )
    program = import_model(model, options)
    return program.run_passes(KeepLastRow()) if "logits" in outputs else program


def _filled(declared: Declaration, value: int) -> Array:
    shape = [size if isinstance(size, int) else 1 for size in declared.shape or ()]
    return np.full(shape, value, (declared.dtype or DType.FLOAT32).numpy)

"""The programs with open sizes that a session compiles for itself."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph
from ..dialects.sampling import signature_of
from ..frontends.converting import ImportOptions
from ..frontends.open_shapes import typical_size
from ..frontends.pieces import Piece, import_open
from ..frontends.source import SourceModel
from ..runtime.compiled import CompiledProgram
from ..support.dtypes import Array, Shape
from ..support.errors import Error, InputError
from ..support.inputs import checked_inputs
from ..support.signature import Signature
from ..support.sizes import OpenSizeError
from .program import Program

MOST_PROGRAMS = 4
"""A further one is needed where the inputs break what the others assume, as a size of 0 may."""

Shapes = Mapping[str, Shape]


@dataclass(frozen=True)
class OpenProgram:
    compiled: CompiledProgram
    outputs: Mapping[str, str | list[str] | None]
    fed: frozenset[str]
    """The inputs that it was imported with, which decide what is optional and what a sequence."""
    signature: Signature


class OpenPrograms:
    def __init__(self, model: SourceModel, options: ImportOptions) -> None:
        self._model, self._options = model, options
        self.programs: list[OpenProgram] = []
        self._attempts = 0

    def fitting(self, arrays: Mapping[str, Array]) -> OpenProgram | None:
        found = (x for x in self.programs if x.fed == arrays.keys())
        return next((x for x in found if _misfit(x.signature, arrays) is None), None)

    def add(
        self,
        arrays: Mapping[str, Array],
        earlier: Shapes,
        compile_: Callable[[Program], CompiledProgram],
    ) -> OpenProgram | None:
        """Compiles one for these inputs, or else warns of what stands in the way."""
        if self._attempts == MOST_PROGRAMS:
            return None
        self._attempts += 1
        try:
            piece, signature = self._imported(arrays, earlier)
            compiled = compile_(Program(cast(ModuleOp, piece.module)))
        except Error as error:
            self._attempts = self._attempts if isinstance(error, InputError) else MOST_PROGRAMS
            node = f"{error.node}: " if isinstance(error, OpenSizeError) and error.node else ""
            warn_of_static(f"{node}{error}")
            return None
        piece.warn()
        self.programs.append(OpenProgram(compiled, piece.outputs, frozenset(arrays), signature))
        return self.programs[-1]

    def _imported(self, arrays: Mapping[str, Array], earlier: Shapes) -> tuple[Piece, Signature]:
        shapes, misfit = {name: array.shape for name, array in arrays.items()}, None
        for options in self._choices(shapes, earlier):
            piece = import_open(partial(self._model.build, options))
            signature = signature_of(graph.main_function(cast(ModuleOp, piece.module)))
            if (misfit := _misfit(signature, arrays)) is None:
                return piece, signature
        raise cast(InputError, misfit)

    def _choices(self, shapes: Shapes, earlier: Shapes) -> Iterator[ImportOptions]:
        """First with everything open. But a size of 1 that is broadcast has to be fixed."""
        declared = self._model.inputs
        plain = {
            name
            for name in shapes.keys() & declared.keys()
            if not (declared[name].is_sequence or declared[name].is_optional)
        }
        fixed = {name: shape for name, shape in shapes.items() if name not in plain}
        options = dataclasses.replace(self._options, input_shapes=fixed, open_sizes={})
        typical = {name: _typical(shapes[name], earlier.get(name)) for name in plain}
        yield dataclasses.replace(options, typical_shapes=typical)
        given = {name: shapes[name] for name in plain}
        yield dataclasses.replace(options, typical_shapes=given, fixes_trivial_sizes=True)


def warn_of_static(reason: str) -> None:
    warnings.warn(f"compiling for these sizes alone, since {reason}", stacklevel=1)


def _typical(shape: Shape, earlier: Shape | None) -> Shape:
    """A size that has changed, or has had no chance to, will not stay small."""
    others = earlier if earlier is not None and len(earlier) == len(shape) else (-1,) * len(shape)
    return tuple(
        size if size in (0, other) else max(size, other, typical_size(axis, len(shape)))
        for axis, (size, other) in enumerate(zip(shape, others))
    )


def _misfit(signature: Signature, arrays: Mapping[str, Array]) -> InputError | None:
    try:
        taken = {name: array for name, array in arrays.items() if name in signature.inputs}
        signature.sizes_for(checked_inputs(taken, signature.inputs, signature.optional))
    except InputError as error:
        return error
    return None

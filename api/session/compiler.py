"""Compiling a session's stages. This is the part of a session that needs xdsl and onnx."""

import dataclasses
import gc
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import cast

from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph
from ...dialects.graph.folding import stored_bytes
from ...dialects.sampling import signature_of
from ...frontends.converting import ImportOptions
from ...frontends.open_shapes import typical_size
from ...frontends.pieces import Piece, import_open, import_piece
from ...frontends.source import SourceModel
from ...support.dtypes import Array, Shape
from ...support.errors import InputError, ModelError
from ...support.signature import Signature
from ..program import Program
from .interface import ModelInterface
from .stages import OpenStage, SessionOptions, Shapes, Stage, misfit

COLLECTED_BYTES = 8 << 20
"""Garbage of this size is worth a collection, which is slow in a large process."""


class SessionCompiler:
    def __init__(self, model: SourceModel, options: SessionOptions) -> None:
        self._model, self._options = model, options
        self._importing = ImportOptions(outputs=options.outputs, loop_limit=options.loop_limit)
        self._garbage_bytes = 0

    def interface(self) -> ModelInterface:
        self._model.check_operators(self._importing)
        return ModelInterface.of(self._model, self._importing)

    def static(self, shapes: Shapes, answers: Sequence[Array], kept: Sequence[str]) -> Stage:
        return self._stage(self._piece(shapes, answers, kept))

    def whole(self, shapes: Shapes) -> Stage | None:
        """Unless a size depends on data."""
        piece = self._piece(shapes, [], [])
        return self._stage(piece) if piece.question is None else None

    def open(self, arrays: Mapping[str, Array], earlier: Shapes) -> OpenStage:
        """One that takes these inputs. `earlier` tells which sizes change."""
        shapes, error = {name: array.shape for name, array in arrays.items()}, None
        for options in self._choices(shapes, earlier):
            piece = import_open(partial(self._model.build, options))
            signature = signature_of(graph.main_function(cast(ModuleOp, piece.module)))
            if (error := misfit(signature, arrays)) is None:
                return self._open_stage(piece, signature, arrays)
        raise cast(InputError, error)

    def for_any_shapes(self, seen: Shapes) -> Stage:
        """With every open dimension open. `seen` are the shapes of a run, if there was one."""
        piece = import_open(partial(self._model.build, next(self._choices(seen, seen))))
        piece.warn()
        return self._stage(piece)

    def _open_stage(
        self, piece: Piece, signature: Signature, arrays: Mapping[str, Array]
    ) -> OpenStage:
        stage = self._stage(piece)
        if stage.compiled is not None:  # a pattern may have fixed a size since
            signature = dataclasses.replace(signature, inputs=stage.compiled.inputs)
        if error := misfit(signature, arrays):
            raise ModelError(f"a pattern has fixed a size: {error}")
        return OpenStage(stage, frozenset(arrays), signature)

    def collect(self) -> None:
        """IR is full of cycles, and holds a copy of the weights."""
        if self._garbage_bytes > COLLECTED_BYTES:
            gc.collect()
        self._garbage_bytes = 0

    def _piece(self, shapes: Shapes, answers: Sequence[Array], kept: Sequence[str]) -> Piece:
        options = dataclasses.replace(self._importing, input_shapes=shapes)
        return import_piece(partial(self._model.build, options), answers, kept)

    def _stage(self, piece: Piece) -> Stage:
        ops = piece.module.walk() if piece.module else ()
        constants = (op for op in ops if isinstance(op, graph.ConstantOp))
        self._garbage_bytes += sum(stored_bytes(op.result) for op in constants)
        compiled = None if piece.module is None else self._options.compiled(Program(piece.module))
        return Stage(compiled, piece.question, piece.outputs, piece.cautions)

    def _choices(self, shapes: Shapes, earlier: Shapes) -> Iterator[ImportOptions]:
        """First with everything open. But a size of 1 that is broadcast has to be fixed."""
        declared = self._model.inputs
        plain = {
            name
            for name in shapes.keys() & declared.keys()
            if not (declared[name].is_sequence or declared[name].is_optional)
        }
        fixed = {name: shape for name, shape in shapes.items() if name not in plain}
        options = dataclasses.replace(self._importing, input_shapes=fixed, open_sizes={})
        typical = {name: _typical(shapes[name], earlier.get(name)) for name in plain}
        yield dataclasses.replace(options, typical_shapes=typical)
        given = {name: shapes[name] for name in plain}
        yield dataclasses.replace(options, typical_shapes=given, fixes_trivial_sizes=True)


def _typical(shape: Shape, earlier: Shape | None) -> Shape:
    """A size that has changed, or has had no chance to, will not stay small."""
    others = earlier if earlier is not None and len(earlier) == len(shape) else (-1,) * len(shape)
    return tuple(
        size if size in (0, other) else max(size, other, typical_size(axis, len(shape)))
        for axis, (size, other) in enumerate(zip(shape, others))
    )

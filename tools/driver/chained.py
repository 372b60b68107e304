"""A model whose sizes depend on data, in the guise of a program."""

import os
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...api.program import Program
from ...api.session import InferenceSession
from ...frontends.converting import ImportOptions
from ...frontends.pieces import flattened, input_signature
from ...frontends.source import SourceModel
from ...runtime.compiled import CompiledProgram
from ...support.device import Target
from ...support.dtypes import Array, Shape, TensorSpec
from ...support.errors import DynamicShapeError
from ...support.signature import Signature
from ..models import Opened, import_options


@dataclass(frozen=True)
class ChainedModel:
    source: SourceModel
    options: ImportOptions
    signature: Signature
    quantize: Callable[[Program], Program] | None = None

    @property
    def is_open(self) -> bool:
        """Its inputs have the shapes that it was imported with."""
        return False

    @property
    def inputs(self) -> Mapping[str, TensorSpec]:
        return self.signature.inputs

    def sample_inputs(self, seed: int) -> dict[str, Array]:
        return self.signature.sample_inputs(seed)

    def compile(self, target: Target, optimize: bool, **options: Any) -> CompiledProgram:
        session = InferenceSession(
            self.source,
            target,
            optimize=optimize,
            outputs=self.options.outputs,
            loop_limit=self.options.loop_limit,
            quantize=self.quantize,
            **options,
        )
        return _Chain(session, self.signature)


def chained(source: Opened, arguments: Namespace, shapes: Mapping[str, Shape]) -> ChainedModel:
    assert isinstance(source, SourceModel)
    options = import_options(arguments, shapes)
    return ChainedModel(source, options, input_signature(partial(source.build, options)))


class _Chain(CompiledProgram):
    def __init__(self, session: InferenceSession, signature: Signature) -> None:
        super().__init__("", signature)
        self._session = session

    @property
    def device(self) -> str:
        """Known once it has run."""
        programs = self._session.programs
        return f"{programs[0].device}, in {len(programs)} pieces" if programs else ""

    def save(self, path: str | os.PathLike[str]) -> None:
        raise DynamicShapeError("a model whose sizes depend on data cannot be saved")

    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        names = [info.name for info in self._session.get_outputs()]
        return dict(flattened(dict(zip(names, self._session.run(names, inputs))))[0])

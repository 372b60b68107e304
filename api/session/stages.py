"""The programs that a session runs, and the options that it compiles them with."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...runtime.compiled import CompiledProgram
from ...support.device import Target
from ...support.dtypes import Array, Shape, TensorSpec
from ...support.errors import InputError
from ...support.inputs import checked_inputs
from ...support.signature import Signature

if TYPE_CHECKING:
    from ..pass_registry import PassLike
    from ..program import Program

MOST_OPEN_PROGRAMS = 4
"""A further one is needed where the inputs break what the others assume, as a size of 0 may."""

Shapes = Mapping[str, Shape]


@dataclass(frozen=True)
class SessionOptions:
    """See `InferenceSession`."""

    target: Target
    device: str | int | None
    optimize: bool
    fast_math: bool
    outputs: Sequence[str] | None
    loop_limit: int
    quantize: "Callable[[Program], Program] | None"
    tf32: bool
    portable: bool
    tune: bool | float
    tuning_file: str | os.PathLike[str] | None
    passes: "Sequence[PassLike]" = ()
    threads: int | None = None

    def compiled(self, program: "Program") -> CompiledProgram:
        return (self.quantize(program) if self.quantize else program).compile(
            self.target,
            self.optimize,
            self.fast_math,
            device=self.device,
            tf32=self.tf32,
            portable=self.portable,
            tune=self.tune,
            tuning_file=self.tuning_file,
            passes=self.passes,
            threads=self.threads,
        )


@dataclass(frozen=True)
class Stage:
    """A compiled `Piece`: the whole model, unless it ends in a question."""

    compiled: CompiledProgram | None
    question: str | None
    outputs: Mapping[str, str | list[str] | None]
    cautions: Sequence[str] = ()
    """What the user was warned of when it was compiled."""

    def run(self, values: Mapping[str, Array]) -> dict[str, Array]:
        if self.compiled is None:
            return {}
        return self.compiled.run({name: values[name] for name in self._inputs if name in values})

    @cached_property
    def _inputs(self) -> Mapping[str, TensorSpec]:
        return self.compiled.inputs if self.compiled else {}


@dataclass(frozen=True)
class OpenStage:
    """The whole model, with open sizes."""

    stage: Stage
    fed: frozenset[str]
    """The inputs that it was imported with, which decide what is optional and what a sequence."""
    signature: Signature

    def takes(self, arrays: Mapping[str, Array]) -> bool:
        return self.fed == frozenset(arrays) and misfit(self.signature, arrays) is None


def misfit(signature: Signature, arrays: Mapping[str, Array]) -> InputError | None:
    try:
        taken = {name: array for name, array in arrays.items() if name in signature.inputs}
        signature.sizes_for(checked_inputs(taken, signature.inputs, signature.optional))
    except InputError as error:
        return error
    return None

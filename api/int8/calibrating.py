"""Running calibration data through a program, on a device."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import graph
from ...dialects.locations import describe
from ...dialects.sampling import signature_of
from ...passes.matching import builder_at
from ...runtime.compiled import CompiledProgram
from ...support.dtypes import Array, DType
from ...support.errors import InputError
from ...support.inputs import checked_inputs
from ...support.progress import counted
from ..program import Program
from .ranges import GROUP, Histogram

Compile = Callable[[Program], CompiledProgram]
Sample = dict[str, Array]


def checked_samples(module: ModuleOp, calibration: object) -> Iterator[Sample]:
    if isinstance(calibration, Mapping | str | np.ndarray) or not isinstance(calibration, Iterable):
        raise InputError("calibration data should be an iterable of dicts, such as [{name: array}]")
    signature, number = signature_of(graph.main_function(module)), 0
    total = len(calibration) if isinstance(calibration, Sized) else None
    for number, given in enumerate(
        counted("Calibrating", cast(Iterable[object], calibration), total), 1
    ):
        try:
            sample = checked_inputs(given, signature.inputs, signature.optional)
            signature.sizes_for(sample)
        except InputError as error:
            raise InputError(f"calibration sample {number}: {error}") from None
        for name, array in sample.items():
            if DType.of(array.dtype).is_float and np.isnan(array).any():
                raise InputError(f"calibration sample {number}: input {name!r} holds a NaN")
        yield sample
    if not number:
        raise InputError("the calibration data is empty")


class Observer:
    """Turns the module into one that gives only what the histograms of some values need."""

    def __init__(self, module: ModuleOp, values: Sequence[SSAValue], compile_: Compile) -> None:
        self.histograms = [Histogram() for _ in values]
        self._sources = [_source(value) for value in values]
        function = graph.main_function(module)
        names, defaults = list(graph.named_inputs(function)), graph.input_defaults(function)
        body = function.body.detach_block(0)
        body.erase_op(cast(Operation, body.last_op))
        b = builder_at(InsertPoint.at_end(body), None)
        summaries = [summary for value in values for summary in _summaries(b.tensor(value))]
        outputs = [(str(number), x.value) for number, x in enumerate(summaries)]
        observing = graph.model_module(body, names, outputs, defaults)
        observing.attributes.update(module.attributes)
        self._program, self._compile = Program(observing), compile_
        self._compiled: CompiledProgram | None = None

    def add(self, sample: Sample) -> None:
        """Compiling waits for a first sound sample, so that faulty data fails at once."""
        if not self.histograms:
            return
        self._compiled = self._compiled or self._compile(self._program)
        outputs = iter(self._compiled.run(sample).values())
        for histogram, source in zip(self.histograms, self._sources):
            lows, highs, nonzero = next(outputs), next(outputs), next(outputs)
            if not (np.isfinite(lows).all() and np.isfinite(highs).all()):
                raise InputError(f"calibration data gives a NaN or an infinity in {source}")
            histogram.add(lows, highs, nonzero)


def _summaries(x: graph.Tensor) -> list[graph.Tensor]:
    """A group's values lie far apart, and so are seldom large together."""
    flat = x.reshape([-1])
    groups = flat.pad([(0, -flat.shape[0] % GROUP)]).reshape([GROUP, -1])
    nonzero = flat.compare("ne", 0).cast(DType.FLOAT32).reduce("add", [0])
    return [groups.reduce("min", [0]), groups.reduce("max", [0]), nonzero]


def _source(value: SSAValue) -> str:
    return describe(value.owner) if isinstance(value.owner, Operation) else "an input"

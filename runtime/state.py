"""Running a model step by step, with caches that last from one step to the next."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ..support.dtypes import Array, TensorSpec
from ..support.errors import InputError, ModelError
from ..support.inputs import KnownForms, checked_inputs, is_device_array
from ..support.signature import Signature
from ..support.sizes import symbols_of
from ..support.sizes.matching import measure, solve
from ..support.sizes.values import SizeValues

POSITIONS = "position_ids", "cache_position"
MASKS = "attention_mask", "decoder_attention_mask"
_IMPLIED = frozenset((*POSITIONS, *MASKS))


@dataclass(frozen=True)
class PlannedStep:
    inputs: dict[str, Array]
    """All of them, checked."""
    sizes: SizeValues
    unwanted: set[str]
    """Outputs that need not be read."""

    def equals(self, other: "PlannedStep") -> bool:
        return (
            self.sizes.symbols == other.sizes.symbols
            and self.unwanted == other.unwanted
            and self.inputs.keys() == other.inputs.keys()
            and all(x.tobytes() == other.inputs[n].tobytes() for n, x in self.inputs.items())
        )


class State(ABC):
    """One sequence's caches, from `CompiledProgram.new_state`. It takes one step at a time."""

    def __init__(self, signature: Signature, constants: Mapping[str, npt.ArrayLike]) -> None:
        if not signature.caches:
            raise ModelError(
                "the program has no state, which needs open sizes, and an output that is an input "
                "with more rows joined to it"
            )
        first, pasts = signature.caches[0], {cache.past for cache in signature.caches}
        specs = {name: spec for name, spec in signature.inputs.items() if name not in pasts}
        self._constants: dict[str, Array] = _on_host(checked_inputs(constants, specs, specs))
        self._inputs = {name: x for name, x in specs.items() if name not in self._constants}
        presents = {cache.present for cache in signature.caches}
        self._outputs = {name: x for name, x in signature.outputs.items() if name not in presents}
        self._optional = {*signature.optional, *_IMPLIED}
        (self._past,) = symbols_of([signature.inputs[first.past].shape[first.axis]])
        self._total = signature.outputs[first.present].shape[first.axis]
        self._sizes = signature.sizes_for(self._constants)
        cached = symbols_of(size for name in pasts for size in signature.inputs[name].shape)
        self._cached_symbols = [symbol.name for symbol in cached if symbol != self._past]
        self._symbols = signature.symbols
        self._last_sizes: Mapping[str, int] = {}
        self._length, self._step_sizes = 0, KnownForms[tuple[dict[str, int], list[str]]]()

    @property
    def length(self) -> int:
        """The rows in each cache, which for a language model is the number of tokens so far."""
        return self._length

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        """What a step takes."""
        return dict(self._inputs)

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return dict(self._outputs)

    def step(
        self,
        inputs: Mapping[str, npt.ArrayLike],
        outputs: Sequence[str] | None = None,
        *,
        feedback: Mapping[str, str] = {},
    ) -> dict[str, Array]:
        """Runs once, and gives these outputs, or all that are not caches. An error changes nothing.

        Positions that are left out count on from `length`, and a mask that is left out is all ones.
        `feedback` is a hint that changes no result: the next step's inputs will be just its keys,
        each with the value of the output that it names. A GPU may then start that step early.
        """
        names = [outputs] if isinstance(outputs, str) else outputs
        names = list(self._outputs if names is None else names)
        for name in (name for name in names if name not in self._outputs):
            raise InputError(f"a step has no output {name!r}; it has {', '.join(self._outputs)}")
        for name, output in feedback.items():
            if name not in self._inputs or output not in names:
                raise InputError(
                    f"feedback from {output!r} to {name!r}: give a wanted output and an input"
                )
        step = self._planned(inputs, self._outputs.keys() - names, self._last_sizes, self._length)
        found = self._advance(step, feedback)
        self._length, self._last_sizes = step.sizes(self._total), step.sizes.symbols
        return {name: found[name] for name in names}

    def truncate(self, length: int) -> None:
        """Forgets all but the first `length` rows."""
        if not hasattr(length, "__index__") or not 0 <= length <= self._length:
            raise InputError(f"the length should be from 0 to {self._length}, not {length!r:.40}")
        self._length = operator.index(length)

    def reset(self) -> None:
        self.truncate(0)

    @abstractmethod
    def _advance(self, step: PlannedStep, feedback: Mapping[str, str]) -> dict[str, Array]:
        """Extends the caches, from their first `length` rows."""

    def _guess(self, step: PlannedStep, feedback: Mapping[str, str]) -> PlannedStep | None:
        """The step after it, with zeros for what is fed back. None if that would be refused."""
        try:
            specs = {name: self._outputs[output] for name, output in feedback.items()}
            if any(spec.dtype is not self._inputs[name].dtype for name, spec in specs.items()):
                return None
            fed = {
                n: np.zeros([*map(step.sizes, x.shape)], x.dtype.numpy) for n, x in specs.items()
            }
            return self._planned(fed, step.unwanted, step.sizes.symbols, step.sizes(self._total))
        except InputError:
            return None

    def _planned(
        self, inputs: Mapping[str, Any], unwanted: set[str], last: Mapping[str, int], length: int
    ) -> PlannedStep:
        """`last` has the sizes of the step that left the caches with this length."""
        given, sizes = self._checked(inputs, last if length else {}, length)
        for name, spec in self._inputs.items():
            if name not in given and name in _IMPLIED:
                given[name] = array = np.ones([*map(sizes, spec.shape)], spec.dtype.numpy)
                if name in POSITIONS:
                    array[...] = np.arange(length, sizes(self._total))
        return PlannedStep(given, sizes, unwanted)

    def _checked(
        self, inputs: Mapping[str, Any], last: Mapping[str, int], length: int
    ) -> tuple[dict[str, Array], SizeValues]:
        """A step like an earlier one has the same sizes, apart from the past."""
        past, cached = self._past, {x: last[x] for x in self._cached_symbols if x in last}
        if not past.low <= length <= past.high:
            raise InputError(
                f"the state has {length} rows, but dimension {past.name!r} should be {past.range}"
            )
        known = self._step_sizes.get(inputs)
        if known and cached.items() <= known[0].items():
            given = dict(inputs)
        else:
            given = _on_host(checked_inputs(inputs, self._inputs, self._optional))
            known = self._sizes_for(given, self._sizes | cached | {past.name: length})
            if not any(past in symbols_of(self._inputs[name].shape) for name in given):
                self._step_sizes.add(inputs, given, known)
        told, free = known
        values = told | {past.name: length}
        values |= dict.fromkeys(free, SizeValues(values)(self._total))
        return given, SizeValues(values)

    def _sizes_for(
        self, inputs: Mapping[str, Array], known: Mapping[str, int]
    ) -> tuple[dict[str, int], list[str]]:
        """Those that are told, and the names of those that a model leaves free in its masks."""
        measured = (measure(name, self._inputs[name].shape, x.shape) for name, x in inputs.items())
        values = solve((each for sizes in measured for each in sizes), known)
        masks = (spec for name, spec in self._inputs.items() if name in MASKS)
        free = [x.name for x in symbols_of(x.shape[-1] for x in masks) if x.name not in values]
        for symbol in self._symbols:
            if symbol.name not in values and (
                symbol.name not in free or symbol in symbols_of([self._total])
            ):
                raise InputError(f"no input of this step tells the dimension {symbol.name!r}")
        return values, free


class HostState(State):
    """It keeps the caches as arrays, and passes them through an ordinary run."""

    def __init__(
        self,
        signature: Signature,
        constants: Mapping[str, npt.ArrayLike],
        run: Callable[[dict[str, Array]], dict[str, Array]],
    ) -> None:
        super().__init__(signature, constants)
        self._constants = {name: array.copy() for name, array in self._constants.items()}
        self._signature, self._run, self._kept = signature, run, dict[str, Array]()

    def _advance(self, step: PlannedStep, feedback: Mapping[str, str]) -> dict[str, Array]:
        caches, pasts = self._signature.caches, dict[str, Array]()
        for cache in caches:
            spec = self._signature.inputs[cache.past].bound(step.sizes.symbols)
            kept = self._kept[cache.past] if self.length else np.empty(spec.shape, spec.dtype.numpy)
            pasts[cache.past] = kept[tuple(map(slice, spec.shape))]
        outputs = self._run(step.inputs | self._constants | pasts)
        self._kept = {cache.past: outputs.pop(cache.present) for cache in caches}
        return outputs


def _on_host(arrays: dict[str, Array]) -> dict[str, Array]:
    for name, array in arrays.items():
        if is_device_array(array):
            raise InputError(f"input {name!r} is a device array, which a state does not take")
    return arrays

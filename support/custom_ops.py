"""The operators that users have registered."""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .dtypes import Array, TensorSpec
from .errors import CustomOpError, Error
from .sizes import Dim, OpenSizeError, Symbol, required, strict, symbols_of

Function = Callable[..., Any]


@dataclass(frozen=True)
class CustomOperator:
    """See `clave.register_op`. `attributes` are always the text of a JSON object."""

    name: str
    onnx: str
    shape: Function
    reference: Function
    """On host arrays."""
    on_device: Function | None = None
    decompose: Function | None = None

    def result_specs(self, inputs: Sequence[TensorSpec], attributes: str) -> list[TensorSpec]:
        """With open sizes, any failure is an `OpenSizeError`, on which an importer fixes them."""
        if not (symbols := symbols_of(size for spec in inputs for size in spec.shape)):
            with self.blamed("shape function"):
                return self._specs(inputs, attributes)
        try:
            with strict():
                specs = self._specs(inputs, attributes)
            # `isinstance`, `str` and a dict's keys all tell an open size from a number.
            for values in _probes(symbols):
                numbers = self._specs([spec.bound(values) for spec in inputs], attributes)
                if numbers != [spec.bound(values) for spec in specs]:
                    raise ValueError("it gives other shapes for numbers")
        except OpenSizeError:
            raise
        except Exception as error:
            message = f"the shape function of {self.name!r} cannot take open sizes: {error}"
            raise OpenSizeError(message, sum(symbol.size for symbol in symbols)) from error
        return specs

    def _specs(self, inputs: Sequence[TensorSpec], attributes: str) -> list[TensorSpec]:
        specs = as_list(self.shape(*inputs, **json.loads(attributes)))
        if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
            raise TypeError("it should give a TensorSpec, or a list of them")
        return [TensorSpec(tuple(map(_length, spec.shape)), spec.dtype) for spec in specs]

    def computed(
        self, inputs: Sequence[Array], attributes: str, specs: Sequence[TensorSpec]
    ) -> list[Array]:
        frozen = [np.broadcast_to(x, x.shape) for x in inputs]
        with self.blamed("compute function"):
            results = list(
                map(np.asarray, as_list(self.reference(*frozen, **json.loads(attributes))))
            )
            found = ", ".join(f"{x.dtype.name}{list(x.shape)}" for x in results)
            if found != (expected := ", ".join(map(str, specs))):
                raise TypeError(f"it gave {found}, but the shape function said {expected}")
        return results

    @contextmanager
    def blamed(self, part: str) -> Generator[None]:
        try:
            yield
        except CustomOpError:
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            raise CustomOpError(f"the {part} of {self.name!r} failed: {reason}") from error


REGISTERED: dict[str, CustomOperator] = {}


def registered(name: str) -> CustomOperator:
    if name not in REGISTERED:
        raise CustomOpError(
            f"the program needs the custom operator {name!r}: "
            "register it with clave.register_op, or name its file with --load"
        )
    return REGISTERED[name]


def bound_to(onnx_operator: str) -> CustomOperator | None:
    return next(
        (each for each in reversed(REGISTERED.values()) if each.onnx == onnx_operator), None
    )


def as_list(results: object) -> list[Any]:
    return list(cast(Sequence[Any], results)) if isinstance(results, list | tuple) else [results]


def _probes(symbols: Sequence[Symbol]) -> list[dict[str, int]]:
    """The typical sizes, the least, and ones that differ from those and from each other."""
    return [
        {symbol.name: symbol.like for symbol in symbols},
        {symbol.name: symbol.low for symbol in symbols},
        {x.name: min(x.like + 1 + n, x.high) for n, x in enumerate(symbols)},
    ]


def _length(size: int) -> int:
    length = size if isinstance(size, Dim) else int(size)
    with required():
        if length == size and size >= 0:
            return length
    raise ValueError(f"{size} is not the length of an axis")

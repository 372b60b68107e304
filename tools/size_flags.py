"""`--open-sizes`, `--dim`, `--input-shape` and `--batch`, where a model's sizes are open."""

import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from ..support.dtypes import Shape, TensorSpec
from ..support.errors import InputError
from ..support.signature import Signature
from ..support.sizes import LARGEST, Dim, Symbol, bound, symbols_of, typical
from ..support.sizes.matching import Measured, is_solvable, measure, solve

Range: TypeAlias = tuple[int | None, ...]
Specs: TypeAlias = Mapping[str, TensorSpec]

_RANGE = re.compile(
    r"(?P<low>\d+)?\s*(?:\.{2,3}|[…:]|(?<=\d)\s*[-–])\s*(?P<high>\d+)?"
    r"(?:\s*(?:@|like)\s*(?P<typical>\d+))?",
    re.IGNORECASE,
)


def named_size(text: str) -> tuple[str, int | Range]:
    """As in `seq=128`, `seq=1..512`, `seq=1..` or `seq=1..512@128`."""
    name, _, size = (part.strip() for part in text.rpartition("="))
    if name and size.isdecimal():
        return name, int(size)
    if not name or (found := _RANGE.fullmatch(size)) is None:
        raise ArgumentTypeError(
            f"{text!r} should look like NAME=128, NAME=1..512, NAME=1.. or NAME=1..512@128"
        )
    low, high = int(found["low"] or 1), int(found["high"] or LARGEST)
    like = [int(found["typical"])] if found["typical"] else []
    if not low <= min(like, default=low) <= high <= LARGEST:
        raise ArgumentTypeError(
            f"{text!r} should rise, through its typical size, to at most {LARGEST:,}"
        )
    return name, (low, high, *like)


def dimensions(arguments: Namespace) -> dict[str, int]:
    return {name: size for name, size in arguments.dim if isinstance(size, int)}


def ranges(arguments: Namespace) -> dict[str, Range] | None:
    """None unless sizes are to stay open."""
    given = {name: size for name, size in arguments.dim if not isinstance(size, int)}
    return given if given or arguments.open_sizes else None


def open_symbols(specs: Specs) -> tuple[Symbol, ...]:
    return symbols_of(size for spec in specs.values() for size in spec.shape)


def require_as_stored(specs: Specs, is_open: bool, arguments: Namespace) -> None:
    """For a model that is imported already, the flags may choose only what it has left open."""
    firsts = [spec.shape[0] for spec in specs.values() if spec.shape]
    changes = {
        "--batch": arguments.batch and not any(allows([n], [arguments.batch]) for n in firsts),
        "--input-shape": not all(
            name in specs and allows(specs[name].shape, shape)
            for name, shape in arguments.input_shape
        ),
        "--dim": arguments.dim and not is_open,
        "--dim with a range": ranges(arguments),
        "--open-sizes": arguments.open_sizes and not is_open,
        "--output-name": arguments.output_name,
        "--loop-limit": arguments.loop_limit,
    }
    for flag in (flag for flag, is_changed in changes.items() if is_changed):
        raise InputError(f"{flag} is for ONNX and TensorFlow files; in this one, that is fixed")
    known = [symbol.name for symbol in open_symbols(specs)]
    for name in (name for name in dimensions(arguments) if name not in known):
        listed = ", ".join(map(repr, known)) or "none"
        raise InputError(f"no input has an open dimension {name!r}; there are {listed}")


def flagged_sizes(
    specs: Specs, arguments: Namespace, shapes: Mapping[str, Shape] = {}
) -> dict[str, int]:
    """The open sizes that the flags and these shapes of inputs decide. `--batch` comes last."""
    values = _solved(_measured(specs, arguments, shapes), {})
    for name, spec in specs.items():
        if arguments.batch and spec.shape and isinstance(bound(spec.shape[0], values), Dim):
            place = f"--batch gives input {name!r} {arguments.batch} on axis 0"
            values = _solved([Measured(spec.shape[0], arguments.batch, place)], values)
    return values


def sizes_to_run(specs: Specs, arguments: Namespace, shapes: Mapping[str, Shape]) -> dict[str, int]:
    """Every open size of the inputs. Those that nothing decides are typical."""
    values, measured = flagged_sizes(specs, arguments, shapes), _measured(specs, arguments, shapes)
    for symbol in open_symbols(specs):
        values = _solved(measured, {symbol.name: symbol.like} | values)
    return values


def signature_at(signature: Signature, values: Mapping[str, int]) -> Signature:
    """For drawing inputs of these sizes. The limit of an index is known only as a number, so one
    that equals the typical size of an open axis is taken to shrink with that axis."""
    axes = [size for spec in signature.inputs.values() for size in spec.shape]
    limits = {
        name: max(min([limit, *(bound(n, values) for n in axes if typical(n) == limit)]), 1)
        for name, limit in signature.index_limits.items()
    }
    inputs = {name: spec.bound(values) for name, spec in signature.inputs.items()}
    return replace(signature, inputs=inputs, index_limits=limits)


def allows(expected: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether the rank and the fixed sizes agree."""
    pairs = zip(expected, shape)
    return len(expected) == len(shape) and all(isinstance(n, Dim) or n == own for n, own in pairs)


def _measured(specs: Specs, arguments: Namespace, shapes: Mapping[str, Shape]) -> list[Measured]:
    given = dimensions(arguments)
    measured = [
        Measured(symbol.size, given[symbol.name], f"--dim gives {given[symbol.name]}")
        for symbol in open_symbols(specs)
        if symbol.name in given
    ]
    for name, shape in (*arguments.input_shape, *shapes.items()):
        measured += measure(name, specs[name].shape, shape) if name in specs else ()
    return measured


def _solved(measured: Sequence[Measured], known: dict[str, int]) -> dict[str, int]:
    """As far as they go: a size such as `past + seq` waits until one of the two is known."""
    values = solve([x for x in measured if is_solvable(bound(x.size, known))], known)
    return values if values == known else _solved(measured, values)

"""Leaving the open dimensions of a model's inputs open."""

import operator
from collections.abc import Mapping, Sequence

from ..support.dtypes import Shape
from ..support.errors import InputError
from ..support.sizes import LARGEST, Symbol
from .assumptions import Assumptions
from .converting import ImportOptions
from .input_shapes import Declaration, DeclaredShape, fix_shapes, given_sizes
from .model_builder import ModelBuilder

TYPICAL_LENGTH, TYPICAL_SIDE, TYPICAL_PAST = 128, 224, 64


def input_shapes(
    inputs: Mapping[str, Declaration], options: ImportOptions, b: ModelBuilder
) -> dict[str, Shape]:
    """Open or fixed, as the import is."""
    if b.assumptions is None:
        return fix_shapes(inputs, options)
    return _open_shapes(inputs, options, b.assumptions)


def _open_shapes(
    inputs: Mapping[str, Declaration], options: ImportOptions, assumptions: Assumptions
) -> dict[str, Shape]:
    """What `input_shapes` and `dimensions` name is fixed. Every other dimension gets a symbol."""
    examples, ranges = options.typical_shapes, options.open_sizes or {}
    declared = {name: _ranked(each.shape, examples.get(name)) for name, each in inputs.items()}
    names = _dimension_names(declared, examples)
    known = dict.fromkeys(name for own in names.values() for name in own.values())
    shapes, fixed = given_sizes(inputs, options, known)
    for name in ranges:
        if name not in known:
            listed = ", ".join(map(repr, known)) or "none"
            raise InputError(f"no input has an open dimension {name!r}; there are {listed}")
        if name in fixed:
            raise InputError(f"dimension {name!r} is given both a size and a range")

    def size(name: str, axis: int, rank: int) -> int:
        if (symbol := names[name][axis]) in fixed:
            return fixed[symbol]
        like = examples[name][axis] if name in examples else typical_size(axis, rank, options.batch)
        if options.fixes_trivial_sizes and like <= 1:
            return like
        if _is_a_past(symbol) and symbol not in ranges:
            like = like if name in examples and like else TYPICAL_PAST
            return assumptions.given(Symbol(symbol, 0, like=like))
        like = TYPICAL_PAST if _is_a_past(symbol) and name not in examples else like
        return assumptions.given(_symbol(symbol, ranges.get(symbol), like))

    for name, dims in declared.items():
        if name not in shapes and dims is None:
            raise InputError(f"the model does not state the shape of input {name!r}: give it")
        if name not in shapes and dims is not None:
            shapes[name] = tuple(
                dim if isinstance(dim, int) else size(name, axis, len(dims))
                for axis, dim in enumerate(dims)
            )
    return shapes


def _is_a_past(dimension: str) -> bool:
    """By the name that exporters give to the length of a cache, which starts empty."""
    return dimension.lower().startswith("past") and "+" not in dimension


def _ranked(declared: DeclaredShape, example: Shape | None) -> DeclaredShape:
    if example is not None and declared is not None and len(example) != len(declared):
        raise InputError(f"an input has {len(example)} axes, where the model has {len(declared)}")
    return [""] * len(example) if declared is None and example is not None else declared


def _dimension_names(
    declared: Mapping[str, DeclaredShape], examples: Mapping[str, Shape]
) -> dict[str, dict[int, str]]:
    """For each input, by axis. One that has no name is called `INPUT_AXIS`, or `batch` if it is the
    first to lead an input. So is one that the examples show to differ from its namesake."""
    taken = {size for dims in declared.values() for size in dims or ()}
    first_seen: dict[int | str, int] = {}
    found: dict[str, dict[int, str]] = {name: {} for name in declared}
    for name, dims in declared.items():
        for axis, dim in enumerate(dims or ()):
            if isinstance(dim, int):
                continue
            example = examples[name][axis] if name in examples else None
            if not dim or (example is not None and first_seen.setdefault(dim, example) != example):
                dim = "batch" if axis == 0 and "batch" not in taken else f"{name}_{axis}"
                while dim in taken:
                    dim += "_"
                taken.add(dim)
            found[name][axis] = dim
    return found


def typical_size(axis: int, rank: int, batch: int = 1) -> int:
    """What kernels are chosen for, unless the user says."""
    if axis == 0 and rank > 1:
        return batch
    return TYPICAL_SIDE if rank >= 4 else TYPICAL_LENGTH


def _symbol(name: str, given: Sequence[int | None] | None, like: int) -> Symbol:
    if given is None:
        return Symbol(name, min(like, 1), like=like)
    try:
        low, high, *typical = (LARGEST if x is None else operator.index(x) for x in given)
        (like,) = typical or [min(max(like, low), high)]
    except (TypeError, ValueError):
        raise InputError(
            f"the range of dimension {name!r} should be (low, high) or (low, high, typical), "
            f"in whole numbers, not {given!r}"
        ) from None
    if not 0 <= low <= like <= high <= LARGEST:
        raise InputError(
            f"the range of dimension {name!r} should rise from 0 or more, through its typical "
            f"size, to at most {LARGEST:,}, not {given!r}"
        )
    return Symbol(name, low, high, like)

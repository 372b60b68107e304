"""Fixing the open dimensions of a model's inputs."""

import operator
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..support.dtypes import DType, Shape
from ..support.errors import InputError
from .converting import ImportOptions

DeclaredShape = Sequence[int | str] | None
"""Sizes and, for open dimensions, names, which may be empty. None if even the rank is open."""


@dataclass(frozen=True)
class Declaration:
    """What a model says about an input or an output."""

    dtype: DType | None
    shape: DeclaredShape
    is_sequence: bool = False
    is_optional: bool = False


def fix_shapes(inputs: Mapping[str, Declaration], options: ImportOptions) -> dict[str, Shape]:
    """Open dimensions take their size from the options, where dimensions of one name share it.

    Failing that, a first dimension is `batch`, and any other is 1, with a warning.
    """
    declared = {name: each.shape for name, each in inputs.items()}
    symbols = {dim for dims in declared.values() for dim in dims or () if isinstance(dim, str)}
    shapes, given = given_sizes(inputs, options, symbols)
    batch = operator.index(options.batch)
    named = {dims[0]: batch for dims in declared.values() if dims and isinstance(dims[0], str)}
    if batch != 1 and not named and all(d and d[0] != batch for d in declared.values()):
        raise InputError(f"the batch size cannot be {batch}: no input has an open first dimension")
    named |= given
    named.pop("", None)

    guessed: list[str] = []
    for name, dims in declared.items():
        if name in shapes:
            continue
        if dims is None:
            raise InputError(f"the model does not state the shape of input {name!r}: give it")
        sizes = [named.get(dim) if isinstance(dim, str) else dim for dim in dims]
        if sizes and sizes[0] is None:
            sizes[0] = batch
        if None in sizes:
            guessed.append(f"{name!r} {_spelled(dims)}")
        shapes[name] = tuple(1 if size is None else size for size in sizes)
    if guessed:
        warnings.warn(
            f"open dimensions were set to 1 in {', '.join(guessed)}; "
            "--open-sizes keeps them open, and --input-shape or --dim chooses them "
            "(open_sizes and input_shapes in Python)",
            stacklevel=1,
        )
    return shapes


def given_sizes(
    inputs: Mapping[str, Declaration], options: ImportOptions, symbols: Collection[str]
) -> tuple[dict[str, Shape], dict[str, int]]:
    """The shapes that the options give, and the sizes of the dimensions that they decide."""
    declared, named = {name: each.shape for name, each in inputs.items()}, dict[str, int]()
    _sizes([options.batch], "the batch size")
    shapes = {name: _given_shape(name, x, declared) for name, x in options.input_shapes.items()}
    for name, shape in shapes.items():
        named |= {dim: n for dim, n in zip(declared[name] or (), shape) if isinstance(dim, str)}
    for symbol, size in options.dimensions.items():
        if symbol not in symbols:
            listed = ", ".join(map(repr, sorted(set(symbols) - {""}))) or "none"
            raise InputError(f"no input has a dimension {symbol!r}; there are {listed}")
        (named[symbol],) = _sizes([size], f"dimension {symbol!r}")
    return shapes, named


def _given_shape(name: str, shape: Sequence[int], declared: Mapping[str, DeclaredShape]) -> Shape:
    if name not in declared:
        names = ", ".join(map(repr, declared)) or "none"
        raise InputError(f"the model has no input {name!r}; its inputs are {names}")
    sizes, dims = _sizes(shape, f"the shape of input {name!r}"), declared[name]
    if dims is not None and (
        len(dims) != len(sizes)
        or any(isinstance(dim, int) and dim != size for dim, size in zip(dims, sizes))
    ):
        raise InputError(
            f"input {name!r} cannot have shape {list(sizes)}: the model declares {_spelled(dims)}"
        )
    return sizes


def _sizes(values: Sequence[int], what: str) -> Shape:
    try:
        sizes = tuple(map(operator.index, values))
    except TypeError:
        raise InputError(f"{what} should be given in whole numbers, not as {values!r}") from None
    if min(sizes, default=0) < 0:
        raise InputError(f"{what} should not be negative")
    return sizes


def _spelled(dims: Sequence[int | str]) -> str:
    return f"[{', '.join(str(dim) or '?' for dim in dims)}]"

"""The values at which rewrites tend to go wrong."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ...support.dtypes import Array, DType, Shape

Random = np.random.Generator
Draw = Callable[[Random, Shape, DType, Array], Array]
"""Draws numbers for a tensor. It is also given the `awkward` values of that type."""

MOST_CONSTANTS, MOST_COMBINED = 24, 5
_SMALL = 0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 7, 8, 16, 20, 32, 64, 100, 128, 256, 1e3, 1e-3, 1e-5


def awkward(dtype: DType, constants: Sequence[float]) -> Array:
    """Small numbers, the ends of the type, and a fragment's constants with what follows from them:
    each with its negation and its neighbours."""
    if dtype is DType.BOOL:
        return np.array([False, True])
    pairs = itertools.permutations(constants[:MOST_COMBINED], 2)
    own = np.array(constants[:MOST_CONSTANTS], np.float64)
    with np.errstate(all="ignore"):
        combined = [x for a, b in pairs for x in (a - b, a + b, np.divide(a, b))]
        seeds = np.concatenate([_SMALL, own, 1 / own, abs(own) ** 0.5, own / 2, combined])
        if dtype.is_integer:
            return _integers(dtype, seeds[np.isfinite(seeds)])
        limits = dtype.limits
        ends = [limits.largest**power for power in (1, 0.75, 0.51, 0.34, -0.34, -0.51, -0.75)]
        ends += [limits.smallest_normal, 1 / limits.epsilon, limits.epsilon / 4, np.inf, np.nan]
        return _with_neighbours(np.concatenate([seeds, ends]).astype(dtype.numpy))


def _integers(dtype: DType, seeds: Iterable[float]) -> Array:
    low, high = int(dtype.lowest), int(dtype.highest)
    centres = {*map(int, seeds), high, high // 2, 2**15, 2**16, 2**24, 2**31, 2**53, low}
    near = {sign * centre + step for centre in centres for sign in (1, -1) for step in (-1, 0, 1)}
    return np.array(sorted(x for x in near if low <= x <= high), dtype.widened.numpy).astype(
        dtype.numpy
    )


def _with_neighbours(values: Array) -> Array:
    bits = np.concatenate([values, -values]).view(f"u{values.itemsize}")
    finite = bits[np.isfinite(bits.view(values.dtype)) & (bits.view(values.dtype) != 0)]
    zeros = bits[bits.view(values.dtype) == 0]
    return np.unique(np.concatenate([bits, finite + 1, finite - 1, zeros + 1])).view(values.dtype)


def every_value(dtype: DType) -> Array:
    if dtype is DType.BOOL:
        return np.array([False, True])
    return np.arange(1 << dtype.bits).astype(f"u{dtype.itemsize}").view(dtype.numpy)


def as_type(values: Array, dtype: DType) -> Array:
    """Integers wrap around."""
    if values.dtype == dtype.numpy:
        return values
    if dtype is DType.BOOL:
        return np.asarray(values > 0)
    with np.errstate(all="ignore"):
        return np.asarray(values if dtype.is_float else values.astype(np.int64)).astype(dtype.numpy)


def scaled(scale: float, offset: float = 0) -> Draw:
    def draw(random: Random, shape: Shape, dtype: DType, _: Array) -> Array:
        spread = scale if dtype.is_float else 6 * scale
        return np.asarray(random.standard_normal(shape) * spread + offset)

    return draw


def extreme(power: float) -> Draw:
    """At a power of the type's largest number."""

    def draw(random: Random, shape: Shape, dtype: DType, _: Array) -> Array:
        largest = dtype.limits.largest if dtype.is_float else dtype.highest
        return np.asarray(random.uniform(-1, 1, shape) * float(largest) ** power)

    return draw


ordinary = scaled(1)


def negative(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
    return np.asarray(-abs(ordinary(random, shape, dtype, pool)))


def positive(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
    return np.asarray(abs(ordinary(random, shape, dtype, pool)))


def ties(random: Random, shape: Shape, dtype: DType, _: Array) -> Array:
    return np.asarray(random.integers(-3, 4, shape) / (2 if dtype.is_float else 1))


def all_equal(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
    return np.full(shape, random.choice(pool))


def any_awkward(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
    return np.asarray(random.choice(pool[np.isfinite(pool)], shape))


def with_zeros(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
    """Single ones, and whole lines along an axis."""
    lines = [1 if random.random() < 0.5 else size for size in shape]
    is_zero = (random.random(shape) < 0.25) | (random.random(lines) < 0.4)
    return np.where(is_zero, random.choice([0.0, -0.0]), ordinary(random, shape, dtype, pool))


def with_a_few(*specials: float) -> Draw:
    """Awkward values, by default. With more, a reduction would spread them over all its results."""

    def draw(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
        values = as_type(ordinary(random, shape, dtype, pool), dtype)
        given = as_type(np.array(specials), dtype) if specials and dtype.is_float else None
        for special in random.choice(pool, 2) if given is None else given:
            if values.size > 4 or (values.size and random.random() < 0.5):
                values.flat[random.integers(values.size)] = special
        return values

    return draw


FINITE: tuple[Draw, ...] = (
    ordinary,
    negative,
    positive,
    ties,
    with_zeros,
    any_awkward,
    *(scaled(scale) for scale in (6, 100, 1e4, 1e-2, 1e-4, 1e-7)),
    *(scaled(1, offset) for offset in (100, -100, 1e3, 1e4)),
    *(extreme(power) for power in (1, 0.75, 0.55, -0.55, -0.75)),
)


def mixed_rows(random: Random, shape: Shape, dtype: DType, pool: Array) -> Array:
    """Each row in another way, so that one trial of a large tensor covers them all."""
    values = np.zeros(shape, dtype.numpy)
    rows = values.reshape(-1, shape[-1] if shape and values.size else 1)
    for first, draw in enumerate(random.permutation(np.array(FINITE))):
        own = rows[first :: len(FINITE)]
        own[...] = as_type(draw(random, own.shape, dtype, pool), dtype)
    return values


DRAWS: tuple[Draw, ...] = (
    ordinary,
    mixed_rows,
    ties,
    with_a_few(np.inf, -np.inf),
    with_a_few(np.nan),
    *FINITE[1:],
    with_a_few(),
    with_a_few(-np.inf),
    all_equal,
)
"""The most telling come first, for a fragment that is too large for them all."""

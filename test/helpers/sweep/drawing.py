"""Random choices, shapes and arrays."""

import random

import numpy as np

SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 9, 17)
EXTREMES = (np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, 30.0, -30.0, 1e-4, 1e4)


class Draw:
    """What a generator draws one combination from. The seed decides everything."""

    def __init__(self, operator, seed):
        self.operator = operator
        self.random = random.Random(f"{operator} {seed}")
        self.numpy = np.random.default_rng(self.random.getrandbits(64))

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def choice(self, *options):
        return self.random.choice(options)

    def maybe(self, value, probability=0.5):
        """The value, or None, which leaves out an attribute or an input."""
        return value if self.chance(probability) else None

    def option(self, *options):
        """One of these, or None."""
        return self.choice(None, *options)

    def flag(self):
        return self.option(0, 1, 1)

    def integer(self, low, high):
        """Both ends are included."""
        return self.random.randint(low, high)

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def size(self):
        return self.choice(*SIZES)

    def batch(self):
        """A small size, which is 0 now and then."""
        return 0 if self.chance(0.06) else self.integer(1, 2)

    def shape(self, least=0, most=4, empty=0.06):
        """Of a rank between these. `empty` is the chance that a size is 0."""
        shape = [self.size() for _ in range(self.integer(least, most))]
        while np.prod(shape) > 2000:
            shape[np.argmax(shape)] //= 2
        if shape and self.chance(empty):
            shape[self.integer(0, len(shape) - 1)] = 0
        return shape

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.3):
            return list(shape)
        return [self.choice(1, size, size) for size in shape[self.integer(0, len(shape)) :]]

    def axis(self, rank, negative=True):
        return self.integer(-rank if negative else 0, rank - 1)

    def axes(self, rank, least=1, negative=True):
        """Distinct ones, in any order."""
        axes = self.shuffled(range(rank))[: self.integer(min(least, rank), rank)]
        return [axis - rank * (negative and self.chance(0.3)) for axis in axes]

    def array(self, shape, dtype=np.float32, low=None, high=None):
        """Uniform from `low` to `high`, both included: ±3 for floats, and ±9 for integers."""
        dtype, shape = np.dtype(dtype), tuple(shape)
        if dtype.kind == "b":
            return np.asarray(self.numpy.random(shape) < 0.5)
        bound = 9 if dtype.kind in "iu" else 3
        low, high = -bound if low is None else low, bound if high is None else high
        if dtype.kind not in "iu":
            return np.asarray(self.numpy.uniform(low, high, shape)).astype(dtype)
        low, high = max(int(low), np.iinfo(dtype).min), min(int(high), np.iinfo(dtype).max)
        return np.asarray(self.numpy.integers(low, high, shape, dtype, endpoint=True))

    def tied(self, shape, dtype=np.float32):
        """With few distinct values."""
        return self.array(shape, np.int8, 0 if np.dtype(dtype).kind == "u" else -2, 2).astype(dtype)

    def extreme(self, shape, dtype=np.float32):
        """Integers over their whole range, or floats with NaN, infinities, zeros and halves."""
        if np.dtype(dtype).kind in "iu":
            return self.array(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)
        extremes = self.numpy.choice(EXTREMES, tuple(shape))
        is_extreme = self.array(shape, bool)
        return np.where(is_extreme, extremes, self.array(shape, dtype)).astype(dtype)

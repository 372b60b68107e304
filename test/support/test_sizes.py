"""Open sizes against Python's own integers."""

import operator
import pickle
import random

import numpy as np
import pytest

from clave.support.sizes import (
    OpenSizeError,
    Span,
    Symbol,
    bound,
    highest,
    is_at_most,
    lowest,
    maximum,
    minimum,
    strict,
)
from clave.support.sizes.matching import SizeMismatchError, measure, solve

SYMBOLS = Symbol("batch"), Symbol("seq", 1, 512, 128), Symbol("past", 0, 9, 4)
batch, seq, past = (symbol.size for symbol in SYMBOLS)
OPERATIONS = [
    *[operator.add, operator.sub, operator.mul, minimum, maximum],
    lambda a, b: a // maximum(b, 1),
    lambda a, b: a % maximum(b, 1),
]


def random_formula(choices, depth):
    if not depth:
        name, number = choices.choice(["batch", "seq", "past", None]), choices.randint(-5, 12)
        return lambda values: values.get(name, number)
    if choices.random() < 0.3:
        inner, divisor = random_formula(choices, depth - 1), choices.choice([2, 3, 4, 6, -2])
        return lambda values: inner(values) // divisor
    operation = choices.choice(OPERATIONS)
    left, right = (random_formula(choices, choices.randrange(depth)) for _ in range(2))
    return lambda values: operation(left(values), right(values))


def test_arithmetic_and_bounds_agree_with_integers():
    choices = random.Random(0)
    for _ in range(1500):
        formula = random_formula(choices, 4)
        size = formula({"batch": batch, "seq": seq, "past": past})
        for _ in range(8):
            values = {
                x.name: choices.choice([x.low, x.high, choices.randint(x.low, 9)]) for x in SYMBOLS
            }
            assert lowest(size) <= bound(size, values) == formula(values) <= highest(size), size


def test_spellings_of_one_size_are_equal():
    assert (batch * seq * 384) // (batch * 12) == 32 * seq
    assert ((seq + 1) // 2 + 1) // 2 == (seq + 3) // 4
    assert (2 * seq + 5) // 4 == seq // 2 + 1
    assert -(-seq // 2) == (seq + 1) // 2
    assert seq // 7 * 7 + seq % 7 == seq
    assert (seq * seq - 1) // (seq + 1) == seq - 1
    assert minimum(seq, 512) == seq
    assert type(seq - seq) is int
    assert pickle.loads(pickle.dumps(seq // 3)) == seq // 3


@pytest.mark.parametrize(
    ("small", "large"),
    [
        (seq, (seq + 3) // 4 * 4),
        ((seq + 3) // 4, (seq + 1) // 2),
        (batch * seq, batch * 512),
        (seq, seq * seq),
        (minimum(batch, seq), batch),
        (seq % batch + 1, batch),
    ],
)
def test_what_can_be_proved(small, large):
    assert is_at_most(small, large)
    assert not is_at_most(large, small)


@pytest.mark.parametrize(
    "question",
    [
        lambda: seq < 5,
        lambda: bool(past),
        lambda: range(seq),
        lambda: seq * 0.5,
        lambda: seq / 2,
        lambda: np.asarray([batch, 3]),
        lambda: np.ones(3) * seq,
        lambda: [0] * seq,
        lambda: max(seq, batch),
    ],
)
def test_what_cannot_be_proved_raises(question):
    with pytest.raises(OpenSizeError):
        question()


def test_strict_equality():
    assert seq != 1
    with strict():
        assert seq != 0 and seq != 513 and seq == seq + 0
        with pytest.raises(OpenSizeError):
            assert seq != 1


def test_spans_are_pythons_slices():
    ends = [None, *range(-7, 8, 2), 0]
    for start, stop, step in ((a, b, c) for a in ends for b in ends for c in (1, 2, -1, -3)):
        span = Span.sliced(past, start, stop, step)
        for size in range(10):
            first, count = (bound(x, {"past": size}) for x in (span.start, span.count))
            assert Span(first, count, step).as_range() == range(size)[start:stop:step]


def test_symbols_are_found_from_shapes():
    mask = measure("mask", (batch, past + seq), (2, 9))
    assert solve(mask + measure("ids", (batch, seq), (2, 6))) == {"batch": 2, "seq": 6, "past": 3}


@pytest.mark.parametrize(
    ("expected", "shape", "message"),
    [
        ((seq,), (513,), "input 'x' has 513 on axis 0, but dimension 'seq' should be in 1..512"),
        ((seq, seq), (3, 4), "but dimension 'seq' is 3, since input 'x' has 3 on axis 0"),
        ((2 * batch,), (5,), r"it should be 2 \* batch, and dimension 'batch' should be >= 1"),
    ],
)
def test_a_shape_that_does_not_fit(expected, shape, message):
    with pytest.raises(SizeMismatchError, match=message):
        solve(measure("x", expected, shape))

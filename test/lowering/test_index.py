import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clave.lowering.codegen.coordinates import Mask, flatten, reshape, unflatten
from clave.lowering.codegen.index import Index, variable

SIZES = 4, 6, 3
i, j, k = VARIABLES = [variable(name, size) for name, size in zip("ijk", SIZES)]


@pytest.mark.parametrize(
    ("index", "simplified"),
    [
        ((i * 6 + j) // 6, "i"),
        ((i * 6 + j) % 6, "j"),
        ((i * 12 + j * 2) // 4, "3 * i + (j // 2)"),
        (j // 2 * 2 + j % 2, "j"),
        (j // 2 // 2, "(j // 4)"),
        (i.at_most(3) + (k - 3).at_least(0), "i"),
        (flatten(unflatten(i * 6 + j, [2, 4, 3]), [2, 4, 3]), "6 * i + j"),
    ],
)
def test_simplification(index, simplified):
    assert str(index) == simplified


def test_reshape_leaves_untouched_axes_alone():
    assert reshape((i, j, k), SIZES, (4, 1, 18)) == (i, Index(), j * 3 + k)


def test_ranges_decide_bounds_checks():
    assert Mask.within(i + k, 6).always
    assert Mask.within(i + 6, 6).never
    assert len(Mask.within(j - 1, 5).margins) == 1


def formulas(inner):
    """Functions that apply alike to three integers and to three variables."""
    number = st.integers(1, 12)
    return st.one_of(
        st.builds(lambda f, g: lambda v: f(v) + g(v), inner, inner),
        st.builds(lambda f, n: lambda v: f(v) * n + 1, inner, st.integers(-6, 12)),
        st.builds(lambda f, n: lambda v: f(v) // n, inner, number),
        st.builds(lambda f, n: lambda v: f(v) % n, inner, number),
        st.builds(lambda f, n: lambda v: f(v) // n * n + f(v) % n, inner, number),
        st.builds(lambda f, n: lambda v: at_most(f(v), n), inner, number),
    )


def at_most(value, bound):
    return value.at_most(bound) if isinstance(value, Index) else min(value, bound)


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.recursive(st.integers(0, 2).map(lambda n: lambda v: v[n]), formulas, max_leaves=8))
def test_against_brute_force(formula):
    index = formula(VARIABLES)
    for values in itertools.product(*map(range, SIZES)):
        result = index
        for unknown, value in zip(VARIABLES, values):
            result = result.substitute(*unknown.variables, value)
        assert result == Index(formula(values))
        assert index.low <= result.constant <= index.high

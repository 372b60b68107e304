from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from clave.lowering.plan_memory import Lifetime, assign_offsets

steps = st.builds(lambda a, n: range(a, a + n), st.integers(0, 20), st.integers(1, 8))


@settings(deadline=None, derandomize=True)
@given(st.lists(st.builds(Lifetime, steps, st.integers(1, 1000))))
def test_values_that_are_live_together_never_overlap(lifetimes):
    offsets = assign_offsets(lifetimes, 64)
    assert all(offset % 64 == 0 for offset in offsets)
    for (a, at_a), (b, at_b) in combinations(zip(lifetimes, offsets), 2):
        if set(a.steps) & set(b.steps):
            assert at_a + a.size <= at_b or at_b + b.size <= at_a

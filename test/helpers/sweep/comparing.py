"""When two results are the same."""

import numpy as np

TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-6}
"""Of a value's own size, plus the typical size in its tensor, since sums cancel. Attributes are
float32, which limits float64. Every other type is exact."""


def assert_same(actual, expected, tolerance=0):
    """Takes arrays, None, or lists of those. `tolerance` is a further, absolute one."""
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple), "a sequence was expected"
        assert len(actual) == len(expected), f"{len(actual)} results, not {len(expected)}"
        for got, wanted in zip(actual, expected):
            assert_same(got, wanted, tolerance)
    elif expected is None or actual is None:
        assert actual is expected, f"{actual}, not {expected}"
    else:
        _assert_same_array(np.asarray(actual), np.asarray(expected), tolerance)


def _assert_same_array(actual, expected, tolerance):
    got, wanted = (f"{x.dtype}{list(x.shape)}" for x in (actual, expected))
    assert got == wanted, f"{got}, not {wanted}"
    relative = TOLERANCES.get(expected.dtype.name, 0)
    if relative or tolerance:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        sizes = abs(expected[np.isfinite(expected)])
        typical = max(np.median(sizes) if sizes.size else 0, 0.1)
        is_same = np.isclose(actual, expected, relative, relative * typical + tolerance, True)
    else:
        is_same = (actual == expected) | ((actual != actual) & (expected != expected))
    if not is_same.all():
        at = tuple(np.argwhere(~is_same)[0].tolist())
        raise AssertionError(
            f"{np.sum(~is_same)} of {is_same.size} elements differ: "
            f"at {list(at)} it is {actual[at]}, not {expected[at]}"
        )

"""Where Clave differs from a judge on purpose, and the specification's reason.

A row excuses a combination only if its results do differ. Keep its condition as narrow as the
reason, and give the right value a test of its own in test/frontends.
"""

from collections.abc import Callable
from typing import NamedTuple


class Difference(NamedTuple):
    operators: str
    """Their names, with spaces between them."""
    applies: Callable
    """Takes the case."""
    reason: str
    is_refused: bool = False
    """Whether Clave raises an error, as opposed to giving other values."""


# fmt: off
DIFFERENCES = {
    "onnxruntime": [
        # Standard operators.

        # Attention, recurrent and quantised operators, and com.microsoft.

    ],
    "TensorFlow": [

    ],
}
# fmt: on


def reason_for(judge, case, is_refused):
    for row in DIFFERENCES[judge]:
        is_about_it = case.operator in row.operators.split() and row.is_refused == is_refused
        if is_about_it and row.applies(case):
            return row.reason
    return None

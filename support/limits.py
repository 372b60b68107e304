"""Bounds on what a model may ask for. They keep a small, wrong file from taking the machine."""

import math

from .dtypes import TensorSpec
from .errors import ModelError
from .sizes import lowest

MOST_TENSOR_BYTES = 256 << 30
MOST_AXES = 32
MOST_NODES = 1_000_000
"""With functions inlined, and again of the ops that they become."""
DEEPEST_NESTING = 48
"""Of functions, branches and loops inside each other."""
MOST_FOLDED_ELEMENTS = 1 << 26
"""Of a constant that an import has to compute, rather than read."""
MOST_PIECES = 1 << 14
"""Of a node that is spelled piece by piece, as a split or the taps of a filter are."""


def checked_spec(spec: TensorSpec) -> TensorSpec:
    """An empty axis counts as 1, since the others still decide strides."""
    if spec.rank > MOST_AXES:
        raise ModelError(f"a tensor has {spec.rank} axes; the limit is {MOST_AXES}")
    if (
        math.prod(lowest(size) or 1 for size in spec.shape) * spec.dtype.itemsize
        > MOST_TENSOR_BYTES
    ):
        raise ModelError(f"{spec} is over the limit of {MOST_TENSOR_BYTES >> 30} GiB for a tensor")
    return spec


def checked_depth(depth: int) -> int:
    if depth > DEEPEST_NESTING:
        raise ModelError(f"functions and subgraphs nest over the limit of {DEEPEST_NESTING} deep")
    return depth


def checked_nodes(count: int) -> int:
    return _at_most(MOST_NODES, count, "the model unfolds into {} nodes or more")


def checked_folding(elements: int) -> int:
    return _at_most(MOST_FOLDED_ELEMENTS, elements, "it takes a computed constant of {} elements")


def checked_pieces(count: int) -> int:
    return _at_most(MOST_PIECES, count, "it has to be spelled in {} pieces")


def _at_most(limit: int, count: int, finding: str) -> int:
    if count > limit:
        raise ModelError(f"{finding.format(f'{count:,}')}; the limit is {limit:,}")
    return count

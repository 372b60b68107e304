"""Einstein sums, as transposes and matrix products."""

import math
import string
from collections.abc import Sequence

from ...dialects.graph import Tensor
from ...support.errors import ModelError
from ...support.sizes import same


def einsum(equation: str, operands: Sequence[Tensor]) -> Tensor:
    terms, output = _parse_equation(equation, [x.rank for x in operands])
    (result, labels), *rest = map(_diagonals, operands, terms)
    while rest:
        (other, other_labels), *rest = rest
        needed = output + "".join(term for _, term in rest)
        result, labels = _contract(result, labels, other, other_labels, needed)
    return _arranged(result, labels, output)


def _parse_equation(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """One label for each axis. The axes under an ellipsis get digits, aligned at the end."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise ModelError(f"the equation {equation!r} does not have {len(ranks)} operands")
    spans = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    batch = string.digits[: max(spans)]
    terms = [term.replace("...", batch[len(batch) - span :]) for term, span in zip(terms, spans)]
    if list(map(len, terms)) != ranks:
        raise ModelError(f"the equation {equation!r} does not fit operands of ranks {ranks}")
    if not arrow:
        output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    return terms, output.replace("...", batch)


def _diagonals(x: Tensor, labels: str) -> tuple[Tensor, str]:
    """A label that repeats in one operand takes the diagonal."""
    distinct = "".join(dict.fromkeys(labels))
    if distinct != labels:
        shape = [x.shape[labels.index(label)] for label in distinct]
        x = x.gather(*(x.builder.iota(shape, distinct.index(label)) for label in labels))
    return x, distinct


def _arranged(x: Tensor, labels: str, wanted: str) -> Tensor:
    """Sums over the labels that are not wanted, and orders the others."""
    kept = [label for label in labels if label in wanted]
    x = x.reduce("add", [axis for axis, label in enumerate(labels) if label not in wanted])
    return x.transpose(kept.index(label) for label in wanted)


def _contract(a: Tensor, in_a: str, b: Tensor, in_b: str, needed: str) -> tuple[Tensor, str]:
    batch = "".join(c for c in in_a if c in in_b and c in needed)
    inner = "".join(c for c in in_a if c in in_b and c not in needed)
    rows = "".join(c for c in in_a if c not in in_b and c in needed)
    columns = "".join(c for c in in_b if c not in in_a and c in needed)
    sizes = dict(zip(in_a, a.shape))
    sizes |= {c: size for c, size in zip(in_b, b.shape) if same(sizes.get(c, 1), 1)}

    def matrices(x: Tensor, labels: str, *groups: str) -> Tensor:
        wanted = "".join(groups)
        x = _arranged(x, labels, wanted).broadcast_to([sizes[c] for c in wanted])
        return x.reshape([math.prod(sizes[c] for c in group) for group in groups])

    product = matrices(a, in_a, *batch, rows, inner) @ matrices(b, in_b, *batch, inner, columns)
    labels = batch + rows + columns
    return product.reshape([sizes[c] for c in labels]), labels

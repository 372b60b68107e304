"""Both GELUs."""

import math
from typing import Literal

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.graph.composites import GELU_TANH_CUBIC, GELU_TANH_SCALE
from ..matching import either_order, producer, replace, sole_user, tensor
from .terms import as_power, is_near, unscaled, unshifted

Polynomial = dict[float, float]


class RaiseGelu(RewritePattern):
    """0.5 * x * (1 + erf(x / √2)) -> gelu(x), in any order, and likewise the form with tanh."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.MulOp | graph.DivOp, rewriter: PatternRewriter) -> None:
        user = sole_user(op.result)
        if isinstance(user, graph.GraphOp) and unscaled(user.result)[0] is unscaled(op.result)[0]:
            return  # more of the product follows
        value, outer = unscaled(op.result)
        product = producer(value, graph.MulOp)
        for linear, gate in either_order(product) if product else ():
            gate, gate_factor = unscaled(gate)
            curve, one = unshifted(gate)
            for x, factor in dict.fromkeys(
                [(linear, 1.0), _unscaled_once(linear), unscaled(linear)]
            ):
                if one == 1 and (kind := _curve_kind(curve, x)):
                    gelu = tensor(rewriter, x).apply(graph.GeluOp, kind)
                    scale = 2 * outer * gate_factor * factor
                    replace(rewriter, op, gelu if scale == 1 else gelu * scale)
                    return


def _unscaled_once(value: SSAValue) -> tuple[SSAValue, float]:
    product = producer(value, graph.MulOp)
    pairs = either_order(product) if product else ()
    return next(((x, c) for x, k in pairs if (c := graph.splat_of(k)) is not None), (value, 1.0))


def _curve_kind(curve: SSAValue, x: SSAValue) -> Literal["erf", "tanh"] | None:
    op = curve.owner
    if not isinstance(op, graph.ErfOp | graph.TanhOp) or not (found := _polynomial(op.input, x)):
        return None
    is_erf = isinstance(op, graph.ErfOp)
    cubic: Polynomial = {1: GELU_TANH_SCALE, 3: GELU_TANH_SCALE * GELU_TANH_CUBIC}
    expected: Polynomial = {1: math.sqrt(0.5)} if is_erf else cubic
    if found.keys() == expected.keys() and all(is_near(found[n], expected[n], x) for n in found):
        return "erf" if is_erf else "tanh"
    return None


def _polynomial(value: SSAValue, x: SSAValue, depth: int = 5) -> Polynomial | None:
    """The coefficient of each power of x, if `value` is made of nothing else."""
    if monomial := as_power(value, x):
        return {monomial[1]: monomial[0]}
    op = value.owner
    if not depth or not isinstance(op, graph.AddOp | graph.MulOp):
        return None
    left, right = (_polynomial(side, x, depth - 1) for side in op.operands)
    if not left or not right:
        return None
    if isinstance(op, graph.AddOp):
        terms = [*left.items(), *right.items()]
    else:
        terms = [(m + n, a * b) for m, a in left.items() for n, b in right.items()]
    return {power: sum(c for n, c in terms if n == power) for power, _ in terms}

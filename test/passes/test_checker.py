"""The rewrite checker names each rule that is wrong on purpose, and no rule that is right."""

import pytest
from graphs import Graph
from xdsl.pattern_rewriter import RewritePattern

from clave import DType, PatternError
from clave.dialects import graph
from clave.passes import replace, tensor

F16, F32, I8, I32, U8 = DType.FLOAT16, DType.FLOAT32, DType.INT8, DType.INT32, DType.UINT8


def unary(op):
    return lambda x: x.apply(op)


exp, log, sqrt, relu = map(unary, (graph.ExpOp, graph.LogOp, graph.SqrtOp, graph.ReluOp))
absolute, tanh, sigmoid = map(unary, (graph.AbsOp, graph.TanhOp, graph.SigmoidOp))
floor, ceil = map(unary, (graph.FloorOp, graph.CeilOp))


def larger(x, y):
    return x.maximum(y)


def total(x):
    return x.reduce("add", [1], keep_axes=True)


def peak(x):
    return x.reduce("max", [1], keep_axes=True)


def mean(x):
    return total(x) / x.shape[1]


def softmax(x):
    return x.apply(graph.SoftmaxOp, 1)


def variance(x):
    return mean((x - mean(x)) * (x - mean(x)))


def short_variance(x):
    return mean(x * x) - mean(x) * mean(x)


def swap(x):
    return x.transpose([1, 0])


WRONG = {
    "at a tie": (F32, lambda x, y: ~(x < y), lambda x, y: x > y),
    "at a tie of integers": (I32, lambda x, y: x <= y, lambda x, y: x < y),
    "at a constant": (F32, lambda x, y: x >= 0.7312, lambda x, y: x > 0.7312),
    "at a whole constant": (I32, lambda x, y: x > 1234, lambda x, y: x >= 1234),
    "a negated order with NaN": (F32, lambda x, y: ~(x < y), lambda x, y: x >= y),
    "a far clip": (F32, lambda x, y: x.minimum(6e4) + y, lambda x, y: x + y),
    "a low clip": (F32, lambda x, y: larger(x, -500.0) * y, lambda x, y: x * y),
    "a dropped epsilon": (F32, lambda x, y: x / (absolute(y) + 1e-9), lambda x, y: x / absolute(y)),
    "another epsilon": (F32, lambda x, y: sqrt(x * x + 1e-12), lambda x, y: sqrt(x * x + 1e-10)),
    "a row of zeros": (
        F32,
        lambda x, y: x / sqrt(total(x * x) + 1e-20),
        lambda x, y: x / sqrt(total(x * x)),
    ),
    "far from a mean of zero": (F32, lambda x, y: variance(x), lambda x, y: short_variance(x)),
    "a softmax without its peak": (
        F32,
        lambda x, y: softmax(x),
        lambda x, y: exp(x) / total(exp(x)),
    ),
    "a sigmoid that overflows": (F32, lambda x, y: sigmoid(x), lambda x, y: exp(x) / (exp(x) + 1)),
    "tanh of tiny values": (F32, lambda x, y: tanh(x), lambda x, y: sigmoid(x * 2) * 2 - 1),
    "a root of a square": (F32, lambda x, y: absolute(x), lambda x, y: sqrt(x * x)),
    "a root's sign": (F32, lambda x, y: sqrt(x * x), lambda x, y: x * 1),
    "a product of roots": (F32, lambda x, y: sqrt(x * y), lambda x, y: sqrt(x) * sqrt(y)),
    "a sum of logarithms": (F32, lambda x, y: log(x * y), lambda x, y: log(x) + log(y)),
    "a product of powers": (F32, lambda x, y: exp(x + y), lambda x, y: exp(x) * exp(y)),
    "squares that cancel": (F32, lambda x, y: (x - y) * (x + y), lambda x, y: x * x - y * y),
    "a midpoint": (F16, lambda x, y: x * 0.5 + y * 0.5, lambda x, y: (x + y) * 0.5),
    "a NaN that vanishes": (F32, lambda x, y: x * 0.0 + y, lambda x, y: y * 1),
    "a quotient of equals": (F32, lambda x, y: x / x * y, lambda x, y: y * 1),
    "the sign of an infinity": (F32, lambda x, y: 1 / -(x - y), lambda x, y: -1 / absolute(x - y)),
    "a ceiling": (F32, lambda x, y: ceil(x), lambda x, y: floor(x) + 1),
    "a negated floor": (F32, lambda x, y: floor(-x), lambda x, y: -floor(x)),
    "a round trip through half": (
        F32,
        lambda x, y: x * y,
        lambda x, y: (x * y).cast(F16).cast(F32),
    ),
    "a round trip through float": (I32, lambda x, y: x.cast(F32).cast(I32), lambda x, y: x + 0),
    "a sum in half": (F32, lambda x, y: total(x), lambda x, y: total(x.cast(F16)).cast(F32)),
    "a successor": (I32, lambda x, y: x + 1 > y, lambda x, y: x >= y),
    "a difference's sign": (I32, lambda x, y: x < y, lambda x, y: x - y < 0),
    "a negated order": (I32, lambda x, y: -x < -y, lambda x, y: x > y),
    "the lowest byte": (I8, lambda x, y: absolute(x) >= 0, lambda x, y: x >= x),
    "a sum that wraps": (
        U8,
        lambda x, y: (x + y).cast(I32),
        lambda x, y: x.cast(I32) + y.cast(I32),
    ),
    "a maximum that wraps": (I8, lambda x, y: larger(x, y) + 1, lambda x, y: larger(x + 1, y + 1)),
    "a relu of a sum": (F32, lambda x, y: relu(x + y), lambda x, y: relu(x) + relu(y)),
    "a negative factor": (F32, lambda x, y: peak(x * -2.0), lambda x, y: peak(x) * -2.0),
    "a peak of sums": (F32, lambda x, y: peak(x + y), lambda x, y: peak(x) + peak(y)),
    "a transposed product": (F32, lambda x, y: swap(x @ y), lambda x, y: swap(x) @ swap(y)),
    "a rough constant": (F32, lambda x, y: x / 3.0, lambda x, y: x * 0.3333),
}
RIGHT = {
    "a negated difference": (F32, lambda x, y: -(x - y), lambda x, y: y - x),
    "a double": (F32, lambda x, y: x + x, lambda x, y: x * 2.0),
    "a reciprocal": (F32, lambda x, y: x / 3.0, lambda x, y: x * (1 / 3)),
    "a reciprocal in half": (F16, lambda x, y: x / 7.0, lambda x, y: x * (1 / 7)),
    "two factors": (F32, lambda x, y: x * 1.5 * 1.1, lambda x, y: x * 1.65),
    "two terms": (F32, lambda x, y: x + 0.1 + 0.2, lambda x, y: x + 0.3),
    "a swapped order": (F32, lambda x, y: x < y, lambda x, y: y > x),
    "a negated order of integers": (I32, lambda x, y: ~(x < y), lambda x, y: x >= y),
    "a successor of a constant": (I32, lambda x, y: x > 1234, lambda x, y: x >= 1235),
    "distribution over integers": (I8, lambda x, y: x * 3 + y * 3, lambda x, y: (x + y) * 3),
    "a wider round trip": (F16, lambda x, y: x.cast(F32).cast(F16), lambda x, y: x * 1),
    "a relu twice": (F32, lambda x, y: relu(relu(x)), lambda x, y: relu(x)),
    "a relu as a maximum": (F32, lambda x, y: larger(x, 0.0), lambda x, y: relu(x)),
    "a square's sign": (F32, lambda x, y: absolute(x) * absolute(x), lambda x, y: x * x),
    "a negated ceiling": (F32, lambda x, y: floor(-x), lambda x, y: -ceil(x)),
    "a positive factor": (F32, lambda x, y: peak(x * 2.0), lambda x, y: peak(x) * 2.0),
    "a peak of a relu": (F32, lambda x, y: peak(relu(x)), lambda x, y: relu(peak(x))),
    "a transposed product": (F32, lambda x, y: swap(x @ y), lambda x, y: swap(y) @ swap(x)),
    "a better sigmoid": (F32, lambda x, y: 1 / (exp(-x) + 1), lambda x, y: sigmoid(x)),
    "a better tanh": (F32, lambda x, y: sigmoid(x * 2) * 2 - 1, lambda x, y: tanh(x)),
    "a better variance": (F32, lambda x, y: short_variance(x), lambda x, y: variance(x)),
}


def check(dtype, before, after, **promises):
    class Rule(RewritePattern):
        has_fired = False

        def match_and_rewrite(self, op, rewriter):
            if op.next_op and op.next_op.name == "func.return" and not self.has_fired:
                self.has_fired = True
                inputs = (tensor(rewriter, x) for x in op.parent_block().args)
                replace(rewriter, op, after(*inputs))

    g, rule = Graph(dtype), Rule()
    vars(rule).update(promises)
    g.output(before(g.input(8, 8), g.input(8, 8)))
    g.program().run_passes(rule, check_rewrites=True)
    assert rule.has_fired


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rule_is_named(name):
    with pytest.raises(PatternError, match="Rule changed the meaning"):
        check(*WRONG[name])


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rule_passes(name):
    check(*RIGHT[name])


def test_an_exact_rule_keeps_the_sign_of_zero():
    with pytest.raises(PatternError, match="declared exact"):
        check(*RIGHT["a negated difference"], exact=True)


def test_a_rule_may_declare_that_it_overflows():
    check(*WRONG["a midpoint"], may_overflow=True)

"""The activations that recurrent and fused layers name in their attributes."""

import math
from collections.abc import Callable, Iterator, Sequence

from ...dialects import graph
from ...dialects.graph import Tensor
from ...support.errors import ModelError
from .functions import elu, selu, softplus

Function = Callable[[Tensor], Tensor]

# Each with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[[Tensor, float, float], Tensor], tuple[float, ...]]] = {
    "relu": (lambda x, a, b: x.apply(graph.ReluOp), ()),
    "tanh": (lambda x, a, b: x.apply(graph.TanhOp), ()),
    "sigmoid": (lambda x, a, b: x.apply(graph.SigmoidOp), ()),
    "affine": (lambda x, a, b: x * a + b, (1, 0)),
    "leakyrelu": (lambda x, a, b: (x < 0).select(x * a, x), (0.01,)),
    "thresholdedrelu": (lambda x, a, b: (x > a).select(x, 0), (1,)),
    "scaledtanh": (lambda x, a, b: (x * b).apply(graph.TanhOp) * a, (1, 1)),
    "hardsigmoid": (lambda x, a, b: (x * a + b).clamp(0, 1), (0.2, 0.5)),
    "elu": (lambda x, a, b: elu(x, a), (1,)),
    "softsign": (lambda x, a, b: x / (abs(x) + 1), ()),
    "softplus": (lambda x, a, b: softplus(x), ()),
    "parametricsoftplus": (lambda x, a, b: softplus(x * b) * a, (1, 1)),
    "selu": (selu, (1.6732632, 1.0507010)),
    "clip": (Tensor.clamp, (-math.inf, math.inf)),
    "hardswish": (lambda x, a, b: x * (x * (1 / 6) + 0.5).clamp(0, 1), ()),
}


def named_activation(name: str, parameters: Sequence[Iterator[float]]) -> Function:
    """It takes the next alpha and the next beta, if it has them."""
    if name.lower() not in _ACTIVATIONS:
        raise ModelError(f"the activation {name!r} is not supported")
    function, defaults = _ACTIVATIONS[name.lower()]
    alpha, beta, *_ = *map(next, parameters, defaults), 0, 0
    return lambda x: function(x, alpha, beta)

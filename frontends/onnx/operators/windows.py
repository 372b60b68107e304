"""Convolutions."""

from ....dialects import graph
from ....dialects.graph import Padding, Tensor
from ....support.dtypes import Shape
from ....support.sizes import is_open, maximum, required, same
from ...converting import matched, with_length, with_rank
from ...layers.windows import Axis, halves
from ..node import Node, converts


class Window:
    """The attributes that convolutions and pools share."""

    def __init__(self, node: Node, shape: Shape, image: Shape | None = None) -> None:
        image = image or node[0].shape[2:]
        self.shape = shape
        with required():
            node.expect("kernel_shape", list(shape))
        self.strides = tuple(node.attribute("strides", [1] * len(image)))
        self.dilations = tuple(node.attribute("dilations", [1] * len(image)))
        if not len(image) == len(shape) == len(self.strides) == len(self.dilations):
            raise ValueError(f"the window does not have the input's {len(image)} spatial axes")
        self.axes = list(map(Axis, image, shape, self.strides, self.dilations))
        modes = "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"
        self.auto_pad = (
            node.choice("auto_pad", *modes) if node.attribute("auto_pad", "") else modes[0]
        )
        self.is_same = self.auto_pad.startswith("SAME")
        pads = with_length(node.attribute("pads", [0] * 2 * len(image)), 2 * len(image), "pads")
        pads = [0] * len(pads) if self.auto_pad == "VALID" else pads
        self.explicit_padding = tuple(zip(pads, pads[len(image) :]))

    @property
    def padding(self) -> Padding:
        if not self.is_same:
            return self.explicit_padding
        return tuple(self.halves(axis.same_padding) for axis in self.axes)

    def halves(self, total: int) -> tuple[int, int]:
        small, large = halves(total)
        return (small, large) if self.auto_pad == "SAME_UPPER" else (large, small)


def with_bias(result: Tensor, bias: Tensor | None) -> Tensor:
    return result + bias.broadcast(result.shape, [1]) if bias else result


def convolve(node: Node, x: Tensor, weights: Tensor) -> Tensor:
    return node.builder.insert(convolution(node, x, weights))


def convolution(node: Node, x: Tensor, weights: Tensor) -> graph.ConvOp:
    window = Window(node, weights.shape[2:])
    return graph.ConvOp(
        x.value,
        weights.value,
        groups=node.attribute("group", 1),
        strides=window.strides,
        dilations=window.dilations,
        padding=window.padding,
    )


@converts("Conv")
def conv(node: Node) -> Tensor:
    return with_bias(convolve(node, node[0], node[1]), node.optional(2))


@converts("CausalConvWithState")
def causal_conv(node: Node) -> list[Tensor]:
    """A depthwise convolution, whose padding is the end of the previous call's input."""
    b, x, dilation = node.builder, node[0], node.attribute("dilation", 1)
    (batch, channels, length), weights = with_rank(x, 3).shape, node[1].widened()
    kept = (with_rank(weights, 3, "the weights").shape[2] - 1) * dilation
    past = with_rank(node.optional(3) or b.full([batch, channels, kept], 0, x.dtype), 3, "the past")
    with required():
        fits = dilation > 0 and weights.shape[:2] == (channels, 1) and past.shape[2] == kept
    if not fits:
        raise ValueError("its dilation, weights and past do not fit its input")
    history = b.concat([past, x], 2)
    if is_open(weights.shape) or same(length, 0):  # which `graph.conv` does not take
        starts, taps = (b.iota([length, weights.shape[2]], axis) for axis in range(2))
        windows = history.widened().gather(starts + taps * dilation, axis=2)
        result = (windows * weights).reduce("add", [3])
    else:
        result = history.widened().apply(
            graph.ConvOp, weights.value, groups=channels, dilations=(dilation,)
        )
    bias = node.optional(2)
    result = with_bias(result, bias and bias.widened())
    if node.choice("activation", "none", "silu", "swish") != "none":
        result *= result.apply(graph.SigmoidOp)
    return [result.cast(x.dtype), history.narrow(2, length, kept)]


@converts("ConvTranspose")
def conv_transpose(node: Node) -> Tensor:
    window = Window(node, node[1].shape[2:])
    extras = node.attribute("output_padding", [0] * len(window.axes))
    padding = window.explicit_padding
    if window.is_same or node.has("output_shape"):
        wanted = node.attribute("output_shape", [a.size * a.stride for a in window.axes])
        totals = [
            (a.size - 1) * a.stride + a.reach + extra - size
            for a, extra, size in matched(
                axes=window.axes, paddings=extras, sizes=wanted[-len(extras) :]
            )
        ]
        lows = [window.halves(maximum(total, 0))[0] for total in totals]
        padding = tuple((low, total - low) for low, total in zip(lows, totals))
    result = node[0].apply(
        graph.ConvTransposeOp,
        node[1].value,
        groups=node.attribute("group", 1),
        strides=window.strides,
        dilations=window.dilations,
        padding=tuple((low, high - extra) for (low, high), extra in zip(padding, extras)),
    )
    return with_bias(result, node.optional(2))

"""Convolutions."""

from ....dialects import graph
from ....dialects.graph import Padding, Tensor
from ....support.dtypes import Shape
from ....support.sizes import maximum, required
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
        pads = node.attribute("pads", [0] * 2 * len(image))
        pads = [0] * len(pads) if self.auto_pad == "VALID" else pads
        self.explicit_padding = tuple(zip(pads[: len(image)], pads[len(image) :], strict=True))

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


@converts("ConvTranspose")
def conv_transpose(node: Node) -> Tensor:
    window = Window(node, node[1].shape[2:])
    extras = node.attribute("output_padding", [0] * len(window.axes))
    padding = window.explicit_padding
    if window.is_same or node.has("output_shape"):
        wanted = node.attribute("output_shape", [a.size * a.stride for a in window.axes])
        totals = [
            (a.size - 1) * a.stride + a.reach + extra - size
            for a, extra, size in zip(window.axes, extras, wanted[-len(extras) :], strict=True)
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

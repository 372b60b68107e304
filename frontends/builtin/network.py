"""Writes the layers of an image classifier as ONNX."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...support.dtypes import Array

CLASSES = 1000


@dataclass(frozen=True)
class Features:
    name: str
    channels: int


class Network:
    """Weights are scaled so that activations keep their size, and outputs depend on the input."""

    def __init__(self, name: str, image_size: int) -> None:
        self.image = Features("image", 3)
        self._random = np.random.default_rng(0)
        self._counts: Counter[str] = Counter()
        shape = ["batch", 3, image_size, image_size]
        graph = helper.make_graph(
            [],
            name,
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", CLASSES])],
        )
        self._model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        )

    def conv(
        self,
        x: Features,
        channels: int,
        window: int | tuple[int, int],
        stride: int = 1,
        pad: int | None = None,
        bias: bool = False,
    ) -> Features:
        """Without `pad`, pads to keep the image's size."""
        window = (window, window) if isinstance(window, int) else window
        pads = [size // 2 if pad is None else pad for size in window] * 2
        weights = self._weights(channels, x.channels, *window)
        inputs = [x, weights, self._uniform(-0.1, 0.1, channels)] if bias else [x, weights]
        return self._node("Conv", inputs, channels, strides=[stride] * 2, pads=pads)

    def batch_norm(self, x: Features, gain: float = 1) -> Features:
        ranges = (0.8 * gain, 1.2 * gain), (-0.1, 0.1), (-0.1, 0.1), (0.8, 1.2)
        statistics = [self._uniform(low, high, x.channels) for low, high in ranges]
        return self._node("BatchNormalization", [x, *statistics], x.channels)

    def relu(self, x: Features) -> Features:
        return self._node("Relu", [x], x.channels)

    def dropout(self, x: Features) -> Features:
        return self._node("Dropout", [x], x.channels)

    def add(self, x: Features, y: Features) -> Features:
        return self._node("Add", [x, y], x.channels)

    def concat(self, *branches: Features) -> Features:
        return self._node("Concat", list(branches), sum(x.channels for x in branches), axis=1)

    def max_pool(self, x: Features, pad: int = 0) -> Features:
        window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [pad] * 4}
        return self._node("MaxPool", [x], x.channels, **window)

    def average_pool(self, x: Features) -> Features:
        window = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}
        return self._node("AveragePool", [x], x.channels, **window)

    def global_average(self, x: Features) -> Features:
        return self.flatten(self._node("GlobalAveragePool", [x], x.channels), 1)

    def flatten(self, x: Features, pixels: int) -> Features:
        return self._node("Flatten", [x], x.channels * pixels)

    def linear(self, x: Features, channels: int) -> Features:
        parameters = self._weights(channels, x.channels), self._uniform(-0.1, 0.1, channels)
        return self._node("Gemm", [x, *parameters], channels, transB=1)

    def classify(self, x: Features) -> onnx.ModelProto:
        self.linear(x, CLASSES)
        self._model.graph.node[-1].output[0] = "logits"
        return self._model

    def _weights(self, *shape: int) -> Array:
        limit = math.sqrt(6 / math.prod(shape[1:]))
        return self._uniform(-limit, limit, *shape)

    def _uniform(self, low: float, high: float, *shape: int) -> Array:
        return self._random.random(shape, np.float32) * (high - low) + low

    def _node(
        self, op_type: str, inputs: list[Features | Array], channels: int, **attributes: Any
    ) -> Features:
        self._counts[op_type] += 1
        name, graph = f"{op_type}_{self._counts[op_type]}", self._model.graph
        names: list[str] = []
        for position, value in enumerate(inputs):
            names.append(value.name if isinstance(value, Features) else f"{name}.{position}")
            if not isinstance(value, Features):
                graph.initializer.append(numpy_helper.from_array(value, names[-1]))
        graph.node.append(helper.make_node(op_type, names, [name], name, **attributes))
        return Features(name, channels)

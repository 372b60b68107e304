"""Small problems of awkward sizes, which between them reach every schedule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...dialects import graph
from ...frontends.model_builder import ModelBuilder
from ...support.dtypes import Array, DType, TensorSpec
from ..program import Program


class Sample:
    """A program under construction, with random values for its inputs and weights."""

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.builder, self.inputs = dtype, ModelBuilder(), dict[str, Array]()
        self._outputs: list[graph.Tensor] = []
        self._random = np.random.default_rng(0)

    def random(self, shape: tuple[int, ...], dtype: DType) -> Array:
        values = self._random.standard_normal(shape)
        return (values if dtype.is_float else (values * 5).astype(int)).astype(dtype.numpy)

    def given(self, array: Array) -> graph.Tensor:
        self.inputs[name := f"x{len(self.inputs)}"] = array
        return self.builder.input(name, TensorSpec.of(array))

    def input(self, *shape: int, dtype: DType | None = None) -> graph.Tensor:
        return self.given(self.random(shape, dtype or self.dtype))

    def constant(self, *shape: int, dtype: DType | None = None) -> graph.Tensor:
        return self.builder.constant(self.random(shape, dtype or self.dtype))

    def output(self, *tensors: graph.Tensor) -> None:
        self._outputs += tensors

    @cached_property
    def program(self) -> Program:
        return Program(self.builder.finish([(f"y{n}", y) for n, y in enumerate(self._outputs)]))


def contractions(g: Sample) -> None:
    image, weights = g.input(1, 5, 3, 8), g.constant(11, 8, 3, 2).value
    y = image.apply(graph.ConvOp, weights, strides=(2, 1), padding=((1, 1), (2, 0)), channel_axis=3)
    g.output(y + g.constant(11), g.input(67, 72) @ g.input(72, 19))


def byte_products(g: Sample) -> None:
    x, weights = g.input(13, 68, dtype=DType.UINT8), g.constant(68, 35, dtype=DType.INT8)
    g.output(x.apply(graph.DotOp, weights.value, integer=True))


def depthwise(g: Sample) -> None:
    image, weights = g.input(1, 19, 5, 11), g.constant(19, 1, 3, 3).value
    g.output(image.apply(graph.ConvOp, weights, groups=19, padding=((1, 1), (1, 1))))


def pooled_convolution(g: Sample) -> None:
    image = g.input(1, 3, 45, 47).apply(graph.ConvOp, g.constant(36, 3, 2, 2).value)
    g.output(image.apply(graph.PoolOp, "max", (2, 2), strides=(2, 2)))


def winograd(g: Sample) -> None:
    weights = g.input(36, 5, 7).value
    g.output(g.input(1, 7, 5, 5).apply(graph.WinogradConvOp, weights, ((0, 1), (1, 1))))


def attention(g: Sample) -> None:
    query, key, value = g.input(1, 67, 16), g.input(1, 37, 16), g.input(1, 37, 16)
    g.output(query.apply(graph.AttentionOp, key.value, value.value, scale=0.25))


def one_token(g: Sample) -> None:
    caches = [g.input(2, 34, 16).apply(graph.AppendOp, g.input(2, 1, 16).value, 1) for _ in "kv"]
    key, value = (cache.move_axis(0, 1).value for cache in caches)
    g.output(g.input(2, 1, 16).apply(graph.AttentionOp, key, value, scale=0.25))
    codes, scales = g.random((19, 32), DType.UINT8), g.random((19, 2), DType.FLOAT32)
    packed = graph.packed_matrix(g.builder, codes, scales, None, 4, False, DType.FLOAT32)
    g.output(g.input(3, 64) @ packed, g.input(1, 21) @ g.input(21, 5))


def group_norms(g: Sample) -> None:
    g.output(g.input(2, 37, 12).apply(graph.GroupNormOp, 3))
    g.output(g.input(1, 7001, 4).apply(graph.GroupNormOp, 2))


def suppression(g: Sample) -> None:
    """Edges are whole numbers, so that no overlap is rounded."""
    lows, sizes = (g.input(1, 2, 37, dtype=DType.INT32).cast(DType.FLOAT32) for _ in range(2))
    boxes = g.builder.concat([lows, lows + abs(sizes) + 1], 1)
    settings = np.array(0.3, np.float32), np.array(-0.5, np.float32), np.array(1000, np.int64)
    operands = (x.value for x in (g.input(1, 2, 37), *map(g.given, settings)))
    g.output(boxes.apply(graph.SuppressOp, *operands, shape=(1, 2, 11)))


def rows_and_indices(g: Sample) -> None:
    x = g.input(7, 131)
    g.output(x.apply(graph.SoftmaxOp, 1), x.reduce("add", [0]), x.move_axis(0, 1) * 3)
    g.output(g.input(2, 37).apply(graph.SortOp, "ascending", 1))
    g.output(g.input(5, 3).scatter(g.input(2, 3), g.given(np.array([4, 1]))))


_ALL_FLOATS = DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16
PROBLEMS: dict[Callable[[Sample], None], tuple[DType, ...]] = {
    contractions: _ALL_FLOATS,
    byte_products: (DType.UINT8,),
    depthwise: (DType.FLOAT32, DType.FLOAT16),
    pooled_convolution: (DType.FLOAT32,),
    winograd: (DType.FLOAT32,),
    attention: _ALL_FLOATS,
    one_token: (DType.FLOAT32,),
    group_norms: (DType.FLOAT32,),
    suppression: (DType.FLOAT32,),
    rows_and_indices: (DType.FLOAT32,),
}
"""With the types in which each is worth running."""

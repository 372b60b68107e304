"""Random operators. Without a seed, the node's name is one."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...layers import noise
from ..node import Node, converts


def _seed(node: Node) -> str:
    return str(node.required("seed")) if node.has("seed") else f"{node.builder.node} {node.outputs}"


@converts("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def random(node: Node) -> Tensor:
    like = node.optional(0)
    shape = like.shape if like else node.required("shape")
    if "Normal" in node.op_type:
        offset, scale = node.attribute("mean", 0.0), node.attribute("scale", 1.0)
        values = noise.normal(node.builder, shape, _seed(node))
    else:
        offset = node.attribute("low", 0.0)
        scale = node.attribute("high", 1.0) - offset
        values = noise.uniform(node.builder, shape, _seed(node))
    return (values * scale + offset).cast(
        node.dtype("dtype", like.dtype if like else DType.FLOAT32)
    )


@converts("Bernoulli")
def bernoulli(node: Node) -> Tensor:
    hits = noise.uniform(node.builder, node[0].shape, _seed(node)) < node[0].cast(DType.FLOAT32)
    return hits.cast(node.dtype("dtype", node[0].dtype))


@converts("Multinomial")
def multinomial(node: Node) -> Tensor:
    """The class whose logit is largest once Gumbel noise is added."""
    batch, classes = node[0].shape
    draws = noise.uniform(
        node.builder, [batch, node.attribute("sample_size", 1), classes], _seed(node)
    )
    scores = node[0].cast(DType.FLOAT32).unsqueeze([1]) - (-draws.apply(graph.LogOp)).apply(
        graph.LogOp
    )
    return scores.apply(graph.ArgReduceOp, "max", 2).cast(node.dtype("dtype", DType.INT32))

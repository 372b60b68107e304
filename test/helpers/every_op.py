"""A graph with each op of the dialect, for the writers of other formats."""

import numpy as np
from graphs import Graph, conv, dot, packed, suppress

from clave import DType
from clave.dialects import graph
from clave.dialects.definition import defined_ops

LOOP = """
func.func @main(%go: tensor<i1>, %x: tensor<2xf32>)
    -> (tensor<i64>, tensor<2xf32>, tensor<5x2xf32>) {
  %n, %last, %rows = graph.while %go, %i to 5 (%state = %x) with(%first = %x) {
    %two = graph.constant 2 : tensor<i64>
    %more = graph.compare lt %i, %two : tensor<i1>
    %next = graph.if %more (%a = %state, %b = %first) {
      %sum = graph.add %a, %b : tensor<2xf32>
      graph.yield %sum
    } else (%a = %state, %b = %first) {
      graph.yield %b
    }
    graph.yield %more, %next, %state
  }
  func.return %n, %last, %rows : tensor<i64>, tensor<2xf32>, tensor<5x2xf32>
}"""


def add_elementwise(g, dtypes):
    for dtype in dtypes:
        x, y = g.input(3, 5, dtype=dtype), g.input(3, 5, dtype=dtype)
        for kind in defined_ops("graph"):
            if issubclass(kind, graph.ElementwiseOp) and dtype in kind.DTYPES:
                if list(kind.FIELDS) == ["input"]:
                    g.output(x.apply(kind))
                elif list(kind.FIELDS) == ["lhs", "rhs"]:
                    # Integers are raised to small powers, which do not overflow.
                    is_power = kind is graph.PowOp and dtype.is_integer
                    g.output(x.combine(kind, y.clamp(0, 2) if is_power else y))
        g.output(*(x.compare(kind, y) for kind in ("eq", "ne", "lt", "le", "gt", "ge")))
        g.output((x < y).select(x, y), x.cast(DType.BOOL), x.cast(DType.INT32))


def add_movement(g):
    b, x, rows = g.builder, g.input(3, 5, 8), g.given(np.array([[2, -1], [0, -3]]))
    g.output(x, x.transpose([2, 0, 1]).slice([range(1, 8, 3), range(3), range(4, -1, -2)]))
    g.output(x.reshape([15, 8]) * g.input(8), b.concat([x, g.constant(3, 2, 8)], 1))
    g.output(
        *(x.pad([(0, 0), (2, 1), (0, 3)], 7, m) for m in ("constant", "edge", "reflect", "wrap"))
    )
    g.output(x.apply(graph.WindowsOp, 2, 3, 2, 2), x.apply(graph.DeinterleaveOp, 1))
    g.output(
        x.apply(graph.AppendOp, x.value, 1),
        b.unfolding().iota([2, 3], 1) + rows.reduce("max", [0, 1]),
    )
    g.output(x.gather(rows, axis=1), x.gather(rows, rows), x.apply(graph.SortOp, "descending", 1))
    places = g.given(np.array([[4, 0], [1, -1], [2, 3]], np.int32))
    g.output(*(x.scatter(g.input(3, 2, 8), places, kind=k, axis=1) for k in ("set", "add", "max")))
    g.output(x.apply(graph.RangedMaskOp, g.input(3, 1, 4, dtype=DType.INT32).value, 8))
    g.output(*b.insert_all(graph.SizesOp((3, 4), (2,), DType.INT64)))


def add_layers(g):
    b, x, image, heads = g.builder, g.input(3, 5, 8), g.input(2, 9, 7, 4), g.input(2, 5, 8)
    g.output(*(x.reduce(kind, [0, 2]) for kind in ("add", "mul", "max", "min")))
    g.output(*(x.apply(graph.ArgReduceOp, kind, 1) for kind in ("max", "min")))
    g.output(x.apply(graph.ScanOp, "add", 1), x.apply(graph.SoftmaxOp, 1))
    g.output(
        x.apply(graph.LayerNormOp, 1), x.apply(graph.RmsNormOp, 2), x.apply(graph.GroupNormOp, 2)
    )
    g.output(*(x.apply(graph.GeluOp, kind) for kind in ("erf", "tanh")))
    g.output(x.apply(graph.BatchNormOp, *(abs(g.input(5)).value for _ in range(4))))
    g.output(x @ g.input(8, 2), dot(x, x, transpose_lhs=True), dot(x, x, transpose_rhs=True))
    g.output(heads.apply(graph.AttentionOp, heads.value, heads.value, scale=0.3))
    window = {"padding": ((1, 0), (2, 1)), "strides": (2, 1), "channel_axis": 3}
    g.output(conv(image, g.input(6, 2, 3, 3), groups=2, dilations=(1, 2), **window))
    g.output(image.apply(graph.ConvTransposeOp, g.constant(4, 3, 3, 2).value, **window))
    g.output(*(image.apply(graph.PoolOp, kind, (2, 3), **window) for kind in ("max", "add")))
    scale, zero = b.constant(0.02, DType.FLOAT32), b.constant(100, DType.UINT8)
    codes = x.scaled(graph.QuantizeOp, scale, zero)
    g.output(codes.scaled(graph.DequantizeOp, scale, zero))
    g.output(dot(codes, g.constant(8, 3, dtype=DType.INT8), integer=True))
    g.output(conv(codes, g.constant(2, 5, 3, dtype=DType.INT8), integer=True))
    g.output(g.input(2, 64) @ packed(g, 64, 19, 4, 32, has_zeros=True))
    g.output(g.input(2, 64) @ packed(g, 64, 19, 8, 32), suppress(g, 2, 3, 20, most=11))


def every_op(dtypes):
    add_elementwise(g := Graph(), dtypes)
    add_movement(g)
    add_layers(g)
    return g

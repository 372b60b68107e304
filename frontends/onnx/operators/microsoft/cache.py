"""The keys or the values that GroupQueryAttention keeps from one step to the next."""

from dataclasses import dataclass

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from .....support.errors import ModelError
from .....support.sizes import example, is_open, required, same
from ....converting import with_rank
from ....layers import attention as heads
from ....layers.counts import count_of
from ...node import Node
from ..quantized import unpack_bits

_CODINGS = (DType.INT8, 8), (DType.UINT8, 4)
_ZEROS = {8: (0, DType.INT8), 4: (8, DType.UINT4)}


@dataclass(frozen=True)
class Step:
    """The positions that are new, for each sequence of the batch."""

    first: Tensor
    end: Tensor
    capacity: int
    """The rows of the present."""
    appends: bool = False
    """Whether the new rows follow the whole past, so that a state can keep it."""


def step_of(node: Node) -> Step:
    end, given = node[5].cast(DType.INT64).reshape([-1]) + 1, node.optional(16)
    first = end - (given.cast(DType.INT64) if given else end.minimum(node[0].shape[1]))
    past, is_sliding = node.optional(3), _slides(node)
    past = past and with_rank(past, 4, "the past keys")
    if past is None or is_sliding:
        return Step(first, end, past.shape[2] if past else node[0].shape[1])
    if _is_appending(node, past):
        total = past.shape[2] + node[0].shape[1]
        counts = count_of(node.builder, node[6]), count_of(node.builder, first.reduce("min", [0]))
        with required():
            if counts == (total, past.shape[2]):
                return Step(first, end, total, appends=True)
    # A past that has room keeps its length, so that all steps in one buffer share a program.
    return Step(first, end, count_of(node.builder, node[6].reshape([]).maximum(past.shape[2])))


def _slides(node: Node) -> bool:
    return node.flag("sliding_window_cache") and not node.builder.has_whole_caches


def _is_appending(node: Node, past: Tensor) -> bool:
    """Whether it is typically one sequence, whose past has no room. Runs check that it is full."""
    totals = graph.sizes_of(node[6].value)
    if not (totals and is_open(totals) and is_open([past.shape[2]])) or node.optional(16):
        return False
    return example(past.shape[0]) == 1 and example(past.shape[2]) < example(totals[0])


@dataclass(frozen=True)
class Cache:
    seen: Tensor
    """The rows that this step may attend to."""
    origin: Tensor | int
    """The position of the first of them."""
    present: Tensor


def updated(node: Node, name: str, x: Tensor, step: Step) -> Cache:
    """`name` is `k` for the keys, and `v` for the values."""
    past, scale = (node.optional(position + "kv".index(name)) for position in (3, 12))
    bits = node.attribute("kv_cache_bit_width", 0) or 8
    if node.choice(f"{name}_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL") == "NONE":
        return _written(node, past, x, step)
    if past is None or scale is None or (past.dtype, bits) not in _CODINGS:
        raise ModelError("a quantised cache needs a scale, and a past of int8 or of 4-bit pairs")
    scale = scale.reshape([] if scale.spec.size == 1 else [x.shape[1], 1, x.shape[3]])
    codes = _written(node, past, _encoded(x, scale, bits), step)
    return Cache(_decoded(codes.seen, scale, bits).cast(x.dtype), codes.origin, codes.present)


def _written(node: Node, past: Tensor | None, x: Tensor, step: Step) -> Cache:
    if past is None:
        return Cache(x, 0, x)
    if _slides(node):
        return _slid(past, x, step, node.required("local_window_size"))
    if step.appends:
        present = heads.with_past(past, x)
        return Cache(present, 0, present)
    present = heads.resized(past, 2, step.capacity)
    present = present if same(x.shape[2], 0) else heads.written_at(present, x, step.first)
    return Cache(present, 0, present)


def _slid(past: Tensor, x: Tensor, step: Step, window: int) -> Cache:
    """Whenever the buffer overflows, it drops all the rows that have left the window."""
    capacity = step.capacity
    with required():
        fits = 0 < window <= capacity
    if not fits:
        raise ModelError(f"a cache of {capacity} rows cannot slide with a window of {window}")
    dropped = capacity - window + 1
    before, after = (
        (count - window).maximum(0) / dropped * dropped for count in (step.first, step.end)
    )
    seen = heads.written_at(heads.resized(past, 2, capacity + x.shape[2]), x, step.first - before)
    return Cache(seen, before, heads.rows_from(seen, after - before, capacity))


def _encoded(x: Tensor, scale: Tensor, bits: int) -> Tensor:
    zero = x.builder.constant(*_ZEROS[bits])
    codes = x.cast(DType.FLOAT32).scaled(graph.QuantizeOp, scale, zero)
    if bits == 8:
        return codes
    low, high = codes.cast(DType.UINT8).reshape([*x.shape[:3], x.shape[3] // 2, 2]).unstack(4)
    return low | high << 4


def _decoded(stored: Tensor, scale: Tensor, bits: int) -> Tensor:
    codes = stored if bits == 8 else unpack_bits(stored, bits).cast(DType.UINT4)
    return codes.scaled(graph.DequantizeOp, scale, stored.builder.constant(*_ZEROS[bits]))

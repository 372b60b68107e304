"""DequantizePacked, for the commoner block formats of GGUF files."""

from collections.abc import Callable

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ..node import Node, converts
from .quantized import unpack_bits

_NONLINEAR = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]


class Blocks:
    """Reads the fields of all blocks, in order. Each comes as float32 or bytes, a row a block."""

    def __init__(self, data: Tensor) -> None:
        self._data, self._start = data, 0

    def bytes(self, count: int) -> Tensor:
        self._start += count
        return self._data.narrow(1, self._start - count, count)

    def half(self) -> Tensor:
        low, high = (self.bytes(1).cast(DType.UINT16) for _ in range(2))
        return (low | high << 8).bitcast(DType.FLOAT16).widened()

    def planes(self, count: int, bits: int, run: int) -> Tensor:
        """Within each `run` of bytes, the lowest bits of all come first, and then the next."""
        numbers = unpack_bits(self.bytes(count).reshape([-1, count // run, run, 1]), bits)
        return numbers.move_axis(3, 2).reshape([-1, count * 8 // bits])


def _real(x: Tensor) -> Tensor:
    return x.cast(DType.FLOAT32)


def _each(x: Tensor, times: int) -> Tensor:
    return x.broadcast([*x.shape, times], [0, 1]).reshape([x.shape[0], -1])


def _five_bits(blocks: Blocks) -> Tensor:
    return _real(unpack_bits(blocks.bytes(4), 1) << 4 | blocks.planes(16, 4, 16))


def _with_offset(blocks: Blocks, codes: Callable[[Blocks], Tensor]) -> Tensor:
    scale, offset = blocks.half(), blocks.half()
    return codes(blocks) * scale + offset


def _nonlinear(blocks: Blocks) -> Tensor:
    scale = blocks.half()
    return (
        scale.builder.constant(_NONLINEAR, DType.FLOAT32).gather(blocks.planes(16, 4, 16)) * scale
    )


def _microscaled(blocks: Blocks) -> Tensor:
    scale = blocks.bytes(1).bitcast(DType.FLOAT8_E8M0FNU).widened()
    return blocks.planes(16, 4, 16).cast(DType.UINT4).bitcast(DType.FLOAT4_E2M1FN).widened() * scale


def _q2_k(blocks: Blocks) -> Tensor:
    packed, codes = blocks.bytes(16), _real(blocks.planes(64, 2, 32))
    scales, offsets = _real(packed & 15) * blocks.half(), _real(packed >> 4) * blocks.half()
    return codes * _each(scales, 16) - _each(offsets, 16)


def _q4_k(blocks: Blocks, has_fifth_bit: bool = False) -> Tensor:
    factors, (first, second, rest) = (
        (blocks.half(), blocks.half()),
        (blocks.bytes(4) for _ in range(3)),
    )
    scales, offsets = (
        _real(rest.builder.concat([own & 63, low | own >> 6 << 4], 1)) * factor
        for own, low, factor in zip((first, second), (rest & 15, rest >> 4), factors)
    )
    high = blocks.planes(32, 1, 32) << 4 if has_fifth_bit else 0
    return _real(blocks.planes(128, 4, 32) | high) * _each(scales, 32) - _each(offsets, 32)


def _q6_k(blocks: Blocks) -> Tensor:
    codes = _real(blocks.planes(128, 4, 64) | blocks.planes(64, 2, 32) << 4) - 32
    return codes * _each(_real(blocks.bytes(16).bitcast(DType.INT8)) * blocks.half(), 16)


# The bytes in a block, and how to read them.
FORMATS: dict[str, tuple[int, Callable[[Blocks], Tensor]]] = {
    "gguf:q4_0": (18, lambda b: b.half() * (_real(b.planes(16, 4, 16)) - 8)),
    "gguf:q4_1": (20, lambda b: _with_offset(b, lambda b: _real(b.planes(16, 4, 16)))),
    "gguf:q5_0": (22, lambda b: b.half() * (_five_bits(b) - 16)),
    "gguf:q5_1": (24, lambda b: _with_offset(b, _five_bits)),
    "gguf:q8_0": (34, lambda b: b.half() * _real(b.bytes(32).bitcast(DType.INT8))),
    "gguf:q2_k": (84, _q2_k),
    "gguf:q4_k": (144, _q4_k),
    "gguf:q5_k": (176, lambda b: _q4_k(b, has_fifth_bit=True)),
    "gguf:q6_k": (210, _q6_k),
    "gguf:iq4_nl": (18, _nonlinear),
    "gguf:mxfp4": (17, _microscaled),
}


@converts("DequantizePacked")
def dequantize_packed(node: Node) -> Tensor:
    size, read = FORMATS[node.choice("format", *FORMATS)]
    values = read(Blocks(node[0].reshape([-1, size]))) if node[0].spec.size else node[0]
    return values.reshape(node.required("shape")).cast(node.dtype("output_dtype", DType.FLOAT32))

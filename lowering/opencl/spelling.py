"""OpenCL C for the types and expressions of kernel IR."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import kernel
from ...dialects.kernel import Lanes, lanes_of, memory_of
from ...support.dtypes import DType

# A condition is an int, as comparisons give: 1 if a scalar is true, and -1 in a vector's lane.
_TYPES = {
    DType.BOOL: "int",
    DType.INT8: "char",
    DType.INT16: "short",
    DType.INT32: "int",
    DType.INT64: "long",
    DType.UINT8: "uchar",
    DType.UINT16: "ushort",
    DType.UINT32: "uint",
    DType.UINT64: "ulong",
    DType.FLOAT32: "float",
    DType.FLOAT64: "double",
}
_SIGNED = {1: DType.INT8, 2: DType.INT16, 4: DType.INT32, 8: DType.INT64}
_SUFFIXES = {DType.INT32: "", DType.INT64: "L", DType.UINT32: "u", DType.UINT64: "UL"}
_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "rem": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "shr": ">>",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}
_FUNCTIONS = {"abs": "fabs", "round": "rint", "rem": "fmod"}


def type_name(lanes: Lanes) -> str:
    return _TYPES[lanes.dtype] + _count(lanes.width)


def element_name(memory: kernel.Memory) -> str:
    """Without the fp16 extension, `half` may only be pointed to."""
    if memory.dtype is DType.FLOAT16:
        return "half" if memory.space == "global" else "ushort"
    return _TYPES[kernel.loaded_dtype(memory.dtype)]


def literal(value: float, dtype: DType) -> str:
    if dtype.is_float:
        number = dtype.numpy.type(value)
        if not math.isfinite(number):
            name = "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
            return f"(({_TYPES[dtype]}){name})"
        text = str(number) + ("f" if dtype is DType.FLOAT32 else "")
    elif dtype is DType.BOOL:
        text = str(int(value))
    elif dtype not in _SUFFIXES:
        return f"(({_TYPES[dtype]}){value})"
    elif value and value == np.iinfo(dtype.numpy).min:  # its magnitude has no literal
        text = f"{value + 1}{_SUFFIXES[dtype]} - 1"
    else:
        text = f"{value}{_SUFFIXES[dtype]}"
    return f"({text})" if text.startswith("-") else text


def expression(op: kernel.PureOp, operands: Sequence[str]) -> str:
    """`op` on operands that need no further parentheses. The result may need them."""
    lanes = lanes_of(op.result)
    match op:
        case kernel.ArithmeticOp():
            return _arithmetic(op.operation, lanes, operands)
        case kernel.CompareOp():
            compared = f"{operands[0]} {_INFIX[op.kind]} {operands[1]}"
            is_int = lanes.width == 1 or lanes_of(op.lhs).dtype.itemsize == 4
            return compared if is_int else f"convert_{type_name(lanes)}({compared})"
        case kernel.SelectOp():
            condition, size = operands[0], 4 if lanes.dtype is DType.BOOL else lanes.dtype.itemsize
            if lanes_of(op.condition).width > 1 and size != 4:
                condition = f"convert_{type_name(Lanes(_SIGNED[size], lanes.width))}({condition})"
            return f"{condition} ? {operands[1]} : {operands[2]}"
        case kernel.CastOp() if lanes.width == 1:
            return f"({type_name(lanes)}){operands[0]}"
        case kernel.CastOp():
            return f"convert_{type_name(lanes)}({operands[0]})"
        case kernel.BitcastOp():
            return f"as_{type_name(lanes)}({operands[0]})"
        case kernel.SplatOp():
            return f"({type_name(lanes)})({'-' if lanes.dtype is DType.BOOL else ''}{operands[0]})"
        case kernel.ExtractOp():
            digits = "".join(f"{op.start + lane:x}" for lane in range(lanes.width))
            return (
                f"{'-' if lanes == Lanes(DType.BOOL) else ''}{_postfixable(operands[0])}.s{digits}"
            )
        case kernel.JoinOp():
            return f"({type_name(lanes)})({', '.join(map(bare, operands))})"
        case kernel.LaneIdsOp():
            return f"({type_name(lanes)})({', '.join(map(str, range(lanes.width)))})"
        case kernel.IdOp():
            return f"(int){_id(op)}"
        case _:
            raise NotImplementedError(op.name)


def narrows_to_int(op: kernel.PureOp) -> bool:
    """Whether it makes an int of a 64-bit integer, which OpenCL's ids are."""
    if not isinstance(op, kernel.CastOp):
        return isinstance(op, kernel.IdOp)
    is_long = lanes_of(op.operands[0]).dtype in (DType.INT64, DType.UINT64)
    return is_long and lanes_of(op.result) == Lanes(DType.INT32)


def to_int(op: kernel.PureOp, operands: Sequence[str]) -> str:
    """Such an op, through the preamble's function of this name."""
    return f"to_int({_id(op) if isinstance(op, kernel.IdOp) else bare(operands[0])})"


def _id(op: kernel.IdOp) -> str:
    return "get_group_id(0)" if op.kind == "group" else "get_local_id(0)"


def load(op: kernel.LoadOp, memory: str, index: str, mask: str | None = None) -> str:
    stored, lanes = memory_of(op.memory), lanes_of(op.result)
    if op.words:
        pointer = f"(const __{stored.space} {type_name(lanes) if op.aligned else 'uint'} *)"
        pointer += f"({memory} + {index})"
        text = f"*{pointer}" if op.aligned or op.width == 1 else f"vload{op.width}(0, {pointer})"
        return text if mask is None else f"{mask} ? {text} : ({type_name(lanes)})(0)"
    if words := _half_words(stored, op.width, op.aligned):
        text = f"*(const __{stored.space} {words} *)({memory} + {index})"
        return (
            f"from_halves{op.width}({text if mask is None else f'{mask} ? {text} : ({words})(0)'})"
        )
    if words := _unaligned_half_words(stored, op.width, op.aligned):
        halves = f"vload{op.width}(0, (const __{stored.space} ushort *){memory} + {index})"
        text = f"from_halves{op.width}(as_{words}({halves}))"
    elif stored.dtype is DType.FLOAT16:
        text = f"vload_half{_count(op.width)}(0, (const __{stored.space} half *){memory} + {index})"
    elif op.width == 1:
        text = f"{memory}[{bare(index)}]"
    elif stored.space == "private" and _byte_words(lanes):
        # Through a pointer cast, Mesa 22 reads only the first word of a private array of bytes.
        text = f"vload{op.width}(0, {memory} + {index})"
    elif op.aligned and (words := _byte_words(lanes)):
        text = f"as_{type_name(lanes)}(*(const __{stored.space} {words} *)({memory} + {index}))"
    elif op.aligned:
        text = f"*(const __{stored.space} {type_name(lanes)} *)({memory} + {index})"
    else:
        text = f"vload{op.width}(0, {memory} + {index})"
    return text if mask is None else f"{mask} ? {text} : ({type_name(lanes)})(0)"


def store(op: kernel.StoreOp, memory: str, index: str, value: str) -> str:
    stored, lanes = memory_of(op.memory), lanes_of(op.value)
    if words := _half_words(stored, lanes.width, op.aligned):
        target = f"*(__{stored.space} {words} *)({memory} + {index})"
        return f"{target} = to_halves{lanes.width}({bare(value)});"
    if _unaligned_half_words(stored, width := lanes.width, op.aligned):
        halves = f"as_ushort{width}(to_halves{width}({bare(value)}))"
        return f"vstore{width}({halves}, 0, (__{stored.space} ushort *){memory} + {index});"
    if stored.dtype is DType.FLOAT16:
        pointer = f"(__{stored.space} half *){memory} + {index}"
        return f"vstore_half{_count(lanes.width)}({bare(value)}, 0, {pointer});"
    if lanes.width == 1:
        return f"{memory}[{bare(index)}] = {bare(value)};"
    if op.aligned and (words := _byte_words(lanes)):
        return f"*(__{stored.space} {words} *)({memory} + {index}) = as_{words}({bare(value)});"
    if op.aligned:
        return f"*(__{stored.space} {type_name(lanes)} *)({memory} + {index}) = {bare(value)};"
    return f"vstore{lanes.width}({bare(value)}, 0, {memory} + {index});"


def halves_at_once(op: kernel.LoadOp | kernel.StoreOp) -> int:
    """How many float16 values it converts through integers, or 0 if it does not."""
    if isinstance(op, kernel.LoadOp) and op.words:
        return 0
    width = op.width if isinstance(op, kernel.LoadOp) else lanes_of(op.value).width
    access = memory_of(op.memory), width, op.aligned
    return width if _half_words(*access) or _unaligned_half_words(*access) else 0


def registers(name: str, tile: SSAValue) -> list[str]:
    return [f"{name}_{n}" for n in range(kernel.tile_of(tile).size)]


def lanes_in(vector: str, width: int) -> list[str]:
    return [f"{_postfixable(vector)}.s{n:x}" for n in range(width)] if width > 1 else [vector]


class Bracketed(str):
    """An expression, with the parentheses that make it safe as an operand."""

    __slots__ = ()

    def __new__(cls, text: str) -> "Bracketed":
        return super().__new__(cls, f"({text})")


def is_primary(text: str) -> bool:
    """Whether an expression has no operator outside parentheses."""
    depths = accumulate((character == "(") - (character == ")") for character in text)
    return not text.startswith("-") and all(depth or c != " " for c, depth in zip(text, depths))


def bare(operand: str) -> str:
    return operand[1:-1] if isinstance(operand, Bracketed) else operand


def _arithmetic(operation: str, lanes: Lanes, operands: Sequence[str]) -> str:
    match operation:
        case "neg":
            return f"-{operands[0]}"
        case "not":
            return ("!" if lanes.dtype is DType.BOOL else "~") + operands[0]
        case "reciprocal":
            return f"1.0f / {operands[0]}"
        case "mad":
            return f"{operands[0]} * {operands[1]} + {operands[2]}"
        case "udiv" | "urem":
            name = type_name(lanes)
            lhs, rhs = (f"as_u{name.removeprefix('u')}({bare(operand)})" for operand in operands)
            return f"as_{name}({lhs} {_INFIX[operation[1:]]} {rhs})"
        case _ if operation in _INFIX and not (operation == "rem" and lanes.dtype.is_float):
            return f"{operands[0]} {_INFIX[operation]} {operands[1]}"
        case _ if lanes.dtype is DType.FLOAT64 and lanes.width > 1:
            # With AVX-512, PoCL 3.1 gets pow and fmod wrong on vectors of doubles.
            lane_operands = zip(*(lanes_in(x, lanes.width) for x in operands))
            calls = (_arithmetic(operation, Lanes(lanes.dtype), own) for own in lane_operands)
            return f"({type_name(lanes)})({', '.join(calls)})"
        case _:
            return f"{_FUNCTIONS.get(operation, operation)}({', '.join(map(bare, operands))})"


def _half_words(stored: kernel.Memory, width: int, aligned: bool) -> str | None:
    """The integer type through which a vector of float16 moves at once."""
    if stored.dtype is DType.FLOAT16 and stored.space != "private" and aligned and width <= 8:
        return type_name(Lanes(DType.UINT32, width // 2))
    return None


def _unaligned_half_words(stored: kernel.Memory, width: int, aligned: bool) -> str | None:
    """PoCL's `vload_half8` and its kin can crash unless the whole vector is aligned."""
    if stored.dtype is DType.FLOAT16 and width > 1 and not aligned:
        return type_name(Lanes(DType.UINT32, width // 2))
    return None


def _byte_words(lanes: Lanes) -> str | None:
    """Likewise for bytes, which NVIDIA's driver would move four at a time."""
    is_long = lanes.dtype.itemsize == 1 and lanes.width > 4
    return type_name(Lanes(DType.UINT32, lanes.width // 4)) if is_long else None


def _postfixable(operand: str) -> str:
    return operand if operand.isidentifier() or isinstance(operand, Bracketed) else f"({operand})"


def _count(width: int) -> str:
    return str(width) if width > 1 else ""

"""Device instructions as inline PTX, for NVIDIA's driver."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TypeGuard

from xdsl.ir import Operation

from ...dialects import kernel
from ...support.dtypes import DType
from .spelling import bare, lanes_in, registers, type_name
from .sub_groups import shuffle

HIDDEN = "//sm_90a "
"""The driver targets plain sm_90, so wide products are comments until its PTX is retargeted."""
_EARLY_EXIT = "exit; //until retargeted"
SKIP_FIRST_BUILD = f'asm volatile("{_EARLY_EXIT}");'
"""Spares the driver from generating machine code that would be thrown away."""
UNHIDE = ((".target sm_90,", ".target sm_90a,"), (HIDDEN, ""), (_EARLY_EXIT, ""))

_TYPES = {
    DType.FLOAT16: "f32.f16.f16",
    DType.BFLOAT16: "f32.bf16.bf16",
    DType.FLOAT32: "f32.tf32.tf32",
    DType.UINT8: "s32.u8.s8",
}
"""Of the sums and of both operands."""
APPROXIMATIONS = {"exp2": "ex2", "reciprocal": "rcp"}
"""The arithmetic that takes one instruction, where OpenCL's own takes several."""
_SWIZZLE_MODES = {128: 1, 64: 2, 32: 3}
_STEP_BYTES = 32
"""Of k, in one instruction."""
_ITEM = "(uint)get_local_id(0)"


def statements(op: kernel.InstructionOp, operands: Sequence[str], result: str) -> Iterator[str]:
    match op:
        case kernel.ShuffleOp():
            yield shuffle(op, "shuffled", operands[0], result)
        case kernel.PackOp():
            low, high = (f'"f"({lane})' for lane in lanes_in(operands[0], 2))
            yield f"uint {result};"
            yield f'asm("cvt.rn.{op.dtype}x2.f32 %0, %1, %2;" : "=r"({result}) : {high}, {low});'
        case kernel.CopyOp():
            target, at, source, start, *mask = operands
            inputs = [f'"r"({_shared(target, at)})', f'"l"({source} + {start})']
            inputs += [f'"r"({condition} ? 16 : 0)' for condition in mask]
            yield _asm(f"cp.async.cg.shared.global [%0], [%1], 16{', %2' * len(mask)}", (), inputs)
        case kernel.CommitOp():
            yield _asm("cp.async.commit_group")
        case kernel.AwaitCopiesOp():
            yield _asm(f"cp.async.wait_group {op.pending}")
        case kernel.PublishOp():
            yield _asm("fence.proxy.async.shared::cta")
        case kernel.MultiplyOp():
            sums, memory, lhs, rhs, *held = operands
            words = registers(held[0], op.held) if op.held else []
            yield "{"
            yield f"  const uint lhs = {_shared(memory, lhs)}, rhs = {_shared(memory, rhs)};"
            spell = _warp_product if op.team == kernel.WARP else _wide_product
            yield from (f"  {line}" for line in spell(op, registers(sums, op.sums), words))
            yield "}"
        case kernel.AwaitProductsOp():
            are_done = op.others or not op.pending
            ready = _updated(op, registers(operands[0], op.sums)) if are_done else ()
            yield _asm(f"{HIDDEN}wgmma.wait_group.sync.aligned {op.pending}", ready)


def is_hidden(op: Operation) -> bool:
    is_wide = isinstance(op, kernel.MultiplyOp) and op.team != kernel.WARP
    return is_wide or isinstance(op, kernel.AwaitProductsOp)


def approximates(op: kernel.PureOp) -> TypeGuard[kernel.ArithmeticOp]:
    is_float32 = kernel.lanes_of(op.result).dtype is DType.FLOAT32
    return isinstance(op, kernel.ArithmeticOp) and op.operation in APPROXIMATIONS and is_float32


def approximation(op: kernel.ArithmeticOp, operand: str) -> str:
    lanes = kernel.lanes_of(op.result)
    calls = (f"{APPROXIMATIONS[op.operation]}_approx({x})" for x in lanes_in(operand, lanes.width))
    return f"({type_name(lanes)})({', '.join(calls)})"


def would_be_split(op: kernel.LoadOp | kernel.StoreOp) -> bool:
    """Whether it moves 16 bytes of narrow elements, which the driver would move in two or four.

    Each store would then fill only a part of the cache's sectors, at a fraction of the speed.
    """
    stored = kernel.memory_of(op.memory)
    if isinstance(op, kernel.LoadOp) and op.words:
        return False
    width = op.width if isinstance(op, kernel.LoadOp) else kernel.lanes_of(op.value).width
    is_chunk = op.aligned and width * stored.dtype.itemsize == kernel.CHUNK_BYTES
    return is_chunk and width > 4 and stored.space != "private"


def whole_load(op: kernel.LoadOp, memory: str, index: str, mask: str | None = None) -> str:
    stored = kernel.memory_of(op.memory)
    words = f"*(const __{stored.space} uint4 *)({memory} + {index})"
    words = words if mask is None else f"{mask} ? {words} : (uint4)(0)"
    if stored.dtype is DType.FLOAT16:
        return f"from_whole_halves({words})"
    return f"as_{type_name(kernel.lanes_of(op.result))}(whole({words}))"


def whole_store(op: kernel.StoreOp, memory: str, index: str, value: str) -> str:
    stored = kernel.memory_of(op.memory)
    is_half = stored.dtype is DType.FLOAT16
    words = f"to_whole_halves({bare(value)})" if is_half else f"whole(as_uint4({bare(value)}))"
    return f"*(__{stored.space} uint4 *)({memory} + {index}) = {words};"


def prefetch(memory: str, index: str) -> str:
    """Into the cache that all compute units share, and that therefore never goes stale."""
    return f'asm volatile("prefetch.global.L2 [%0];" : : "l"({memory} + {index}));'


def _warp_product(op: kernel.MultiplyOp, sums: Sequence[str], held: Sequence[str]) -> Iterator[str]:
    """Each step loads 16 × 16 fragments with `ldmatrix`, and multiplies every pair of them."""
    line, rhs_line = (n * op.dtype.itemsize for n in (op.depth, op.rhs_line))
    tall, wide, kind = op.rows // 16, op.columns // 16, _TYPES[op.dtype]
    mma = f"mma.sync.aligned.m16n8k{_STEP_BYTES // op.dtype.itemsize}.row.col.{kind}.{kind[:3]}"

    def fragment(name: str, address: str, transposed: bool = False) -> Iterator[str]:
        load = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * transposed}.shared.b16"
        parts = [f"{name}[{n}]" for n in range(4)]
        yield _asm(
            f"{load} {_list(0, 4)}, [%4]", [f'"=r"({x})' for x in parts], [f'"r"({address})']
        )
        if op.dtype is DType.FLOAT32:  # tensor cores would cut the last bits off
            yield from (f"{x} = nearest_tf32({x});" for x in parts)

    yield f"const uint t = {_ITEM} % 32;"
    yield f"uint a[{tall}][4], b[4];"
    yield from (f"{variable} = 0;" for variable in sums if op.overwrites)
    for step in range(line // _STEP_BYTES):
        for i in range(tall):
            if held:
                yield from (f"a[{i}][{n}] = {x};" for n, x in enumerate(_left(op, held, i, step)))
                continue
            place = f"swizzled(t % 16, {2 * step} + t / 16, {line})"
            yield from fragment(f"a[{i}]", f"lhs + {16 * i * line} + {place}")
        for j in range(wide):
            if rhs_line:
                block, first = divmod(16 * j, op.rhs_line)
                start = block * op.rhs_pitch * op.dtype.itemsize + 16 * step * rhs_line
                place = f"swizzled(t % 16, {first // 8} + t / 16, {rhs_line})"
            else:
                start = 16 * j * line
                place = f"swizzled(t / 16 * 8 + t % 8, {2 * step} + t / 8 % 2, {line})"
            yield from fragment("b", f"rhs + {start} + {place}", bool(rhs_line))
            for half, i in product(range(2), range(tall)):
                inputs = [f'"r"(a[{i}][{n}])' for n in range(4)]
                inputs += [f'"r"(b[{2 * half + n}])' for n in range(2)]
                text = f"{mma} {_list(0, 4)}, {_list(4, 4)}, {_list(8, 2)}, {_list(0, 4)}"
                yield _asm(text, _updated(op, _block(op, sums, i, 2 * j + half)), inputs)


def _wide_product(op: kernel.MultiplyOp, sums: Sequence[str], held: Sequence[str]) -> Iterator[str]:
    """`wgmma` reads local memory by itself, through a descriptor of each operand."""
    line, rhs_line = (n * op.dtype.itemsize for n in (op.depth, op.rhs_line))
    kind, count = _TYPES[op.dtype], op.columns // 2
    transposes = f"{'' if held else '0, '}{int(bool(rhs_line))}"
    options = f", 1, 1, {transposes}" if op.dtype.is_float else ""
    sources = f"{_list(count, 4)}, %{count + 4}" if held else f"%{count}, %{count + 1}"
    text = (
        f"{HIDDEN}wgmma.mma_async.sync.aligned.m64n{op.columns}k{_STEP_BYTES // op.dtype.itemsize}"
        f".{kind} {_list(0, count)}, {sources}"
    )

    def descriptor(start: str, offset: int, line: int, pitch: int = 16) -> str:
        fields = pitch // 16 << 16 | 8 * line // 16 << 32 | _SWIZZLE_MODES[line] << 62
        return f'"l"({fields:#x}ul | (({start} & 0x3ffff) >> 4) + {offset // 16})'

    read = [*_updated(op, () if op.overwrites else sums), *(f'"+r"({word})' for word in held)]
    yield _asm(f"{HIDDEN}wgmma.fence.sync.aligned", read)
    for step, i in product(range(line // _STEP_BYTES), range(op.rows // 64)):
        if held:
            lhs = [f'"r"({word})' for word in _left(op, held, i, step)]
        else:
            lhs = [descriptor("lhs", 64 * i * line + step * _STEP_BYTES, line)]
        if rhs_line:
            rhs = descriptor(
                "rhs", 16 * step * rhs_line, rhs_line, op.rhs_pitch * op.dtype.itemsize
            )
        else:
            rhs = descriptor("rhs", step * _STEP_BYTES, line)
        own = [x for j in range(op.columns // 8) for x in _block(op, sums, i, j)]
        adds = step > 0 or not op.overwrites
        yield _asm(f"{text}, {int(adds)}{options}", _updated(op, own, adds), [*lhs, rhs])
    yield _asm(f"{HIDDEN}wgmma.commit_group.sync.aligned")


def _block(op: kernel.MultiplyOp, sums: Sequence[str], i: int, j: int) -> list[str]:
    """A work-item's four sums in the `i`th band of rows and the `j`th 8 columns."""
    return [sums[(2 * i + y) * op.columns // 4 + 2 * j + x] for y in range(2) for x in range(2)]


def _left(op: kernel.MultiplyOp, held: Sequence[str], i: int, step: int) -> list[str]:
    """A work-item's four words in the `i`th band of rows and the `step`th 16 values of k."""
    return [held[(2 * i + y) * op.depth // 8 + 2 * step + x] for x in range(2) for y in range(2)]


def _asm(text: str, outputs: Sequence[str] = (), inputs: Sequence[str] = ()) -> str:
    return f'asm volatile("{text};" : {", ".join(outputs)} : {", ".join(inputs)} : "memory");'


def _updated(
    op: kernel.MultiplyOp | kernel.AwaitProductsOp, variables: Sequence[str], are_read: bool = True
) -> list[str]:
    kind = "f" if kernel.tile_of(op.sums).lanes.dtype.is_float else "r"
    return [f'"{"+" if are_read else "="}{kind}"({variable})' for variable in variables]


def _list(first: int, count: int) -> str:
    return "{" + ", ".join(f"%{first + n}" for n in range(count)) + "}"


def _shared(memory: str, index: str) -> str:
    return f"(uint)(ulong)({memory} + {index})"

"""Device instructions in plain OpenCL C. Every copy and product is done once it has started."""

from collections.abc import Iterator, Sequence

from ...dialects import kernel
from ...dialects.locations import describe
from ...support.dtypes import DType
from ...support.errors import IRError
from .spelling import registers, type_name

_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def statements(op: kernel.InstructionOp, operands: Sequence[str], result: str) -> Iterator[str]:
    match op:
        case kernel.ShuffleOp():
            name = type_name(kernel.lanes_of(op.result))
            slots = f"((__local {name} *){operands[1]})"
            yield f"{slots}[get_local_id(0)] = {operands[0]};"
            yield _BARRIER
            yield f"const {name} {result} = {slots}[get_local_id(0) ^ {op.distance}];"
            yield _BARRIER
        case kernel.PackOp():
            pack = "to_halves2" if op.dtype is DType.FLOAT16 else "to_bfloats2"
            yield f"const uint {result} = {pack}({operands[0]});"
        case kernel.CopyOp():
            target, at, source, start, *mask = operands
            chunk = f"*(const __global uint4 *)({source} + {start})"
            chunk = f"{mask[0]} ? {chunk} : (uint4)(0)" if mask else chunk
            yield f"*(__local uint4 *)({target} + {at}) = {chunk};"
        case kernel.MultiplyOp():
            sums, memory, lhs, rhs, *held = operands
            own = registers(sums, op.sums)
            matrices = ", ".join(f"(const __local uchar *)({memory} + {at})" for at in (lhs, rhs))
            sizes = op.team, op.rows, op.columns, op.depth, op.rhs_line, op.rhs_pitch
            yield "{"
            if op.held:
                yield f"  const uint words[] = {{{', '.join(registers(held[0], op.held))}}};"
                place = f"(__local uchar *)({memory} + {lhs})"
                yield f"  share_held(words, {place}, {op.team}, {op.rows}, {op.depth});"
                yield f"  {_BARRIER}"
            yield f"  {type_name(kernel.tile_of(op.sums).lanes)} terms[{len(own)}];"
            yield f"  team_product_{op.dtype}(terms, {matrices}, {', '.join(map(str, sizes))});"
            update = "=" if op.overwrites else "+="
            yield from (f"  {variable} {update} terms[{n}];" for n, variable in enumerate(own))
            yield "}"
        case (
            kernel.CommitOp()
            | kernel.AwaitCopiesOp()
            | kernel.AwaitProductsOp()
            | kernel.PublishOp()
        ):
            pass  # here, copies and products are done at once
        case _:
            raise IRError(f"{describe(op)} has no portable spelling")

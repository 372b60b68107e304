"""The head of a chain's kernel, which is called as `support/chains.py` says, on any device."""

from collections.abc import Sequence

from ...support.chains import Span
from .sizes import SIZES_PARAMETER


def chain_signature(name: str, buffers: Sequence[str], is_open: bool, group_size: int = 1) -> str:
    span = ", ".join(f"int {field}" for field in Span._fields)
    parameters = "".join(f",\n    __global void *{buffer}" for buffer in buffers)
    parameters += f",\n    {SIZES_PARAMETER}" if is_open else ""
    return (
        f"__kernel __attribute__((reqd_work_group_size({group_size}, 1, 1)))\n"
        f"void {name}({span}, volatile __global int *counters{parameters})"
    )

"""The kernel that runs a chain on a GPU, with one resident work-group for each compute unit.

`resident.cl` decides which worker runs what. Only the dispatch of the parts is printed here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

from xdsl.ir import Operation

from ...dialects import kernel
from ...support.chains import COUNTER_STRIDE
from .chain_signature import chain_signature

_SOURCE = files(__name__.rpartition(".")[0]).joinpath("resident.cl").read_text("utf-8")
PARAMETERS = "__local const Worker *worker", "__local uchar *shared"
"""That a part takes after its group. OpenCL lets only a kernel declare local memory."""
_ALIGNMENT = 128
"""The least, of a local array."""


@dataclass(frozen=True)
class Part:
    function: str
    buffers: tuple[str, ...]
    groups: str
    """An expression, which may be 0."""
    groups_in_a_task: int = 1
    """Small groups without barriers share a worker."""
    starts_step: bool = True
    awaits: bool = False
    """Whether the function waits for its inputs by itself."""


def scheduler(has_ptx: bool) -> str:
    return f"#define COUNTER_STRIDE {COUNTER_STRIDE}\n#define HAS_PTX {int(has_ptx)}\n{_SOURCE}"


def local_offsets(function: kernel.FuncOp) -> tuple[dict[Operation, int], int]:
    """Where each of its local arrays lies in the worker's memory, and the bytes of them all."""
    offsets: dict[Operation, int] = {}
    end = 0
    for op in function.body.ops:
        if isinstance(op, kernel.AllocOp) and op.space == "local":
            offsets[op] = end + -end % max(_ALIGNMENT, op.alignment)
            end = offsets[op] + op.size * op.dtype.itemsize
    return offsets, end


def local_alignment(functions: Iterable[kernel.FuncOp]) -> int:
    arrays = (op for each in functions for op in each.body.ops if isinstance(op, kernel.AllocOp))
    return max([_ALIGNMENT, *(op.alignment for op in arrays)])


def print_resident(
    name: str,
    buffers: Sequence[str],
    parts: Sequence[Part],
    group_size: int,
    local_bytes: int,
    is_open: bool = False,
    alignment: int = _ALIGNMENT,
) -> str:
    table = "".join(
        f"    parts[{n}] = (Part){{{_tasks(part)}, {int(part.starts_step)}}};\n"
        for n, part in enumerate(parts)
    )
    # Each function is called in one place, so that all layers run the same instructions.
    callers = list({part.function: part for part in parts}.values())
    numbers = {part.function: n for n, part in enumerate(callers)}
    variables = ", ".join(f"*{_argument(n)} = 0" for n in range(max(len(x.buffers) for x in parts)))
    choices = _cases(_choice(part, numbers[part.function]) for part in parts)
    calls = _cases(_call(part, group_size) for part in callers)
    return f"""\
{chain_signature(name, buffers, is_open, group_size)} {{
  __local uchar shared[{max(local_bytes, 1)}] __attribute__((aligned({alignment})));
  __local Part parts[{len(parts)}];
  __local Worker worker;
  if (IS_DRAWING) {{
{table}    join_resident(&worker, parts, first, last, repeats, counters);
  }}
  while (has_task(&worker)) {{
    const int task = worker.task;
    int function = 0;
    __global void {variables};
    switch (worker.part) {{
{choices}    }}
    switch (function) {{
{calls}    }}
    finish_task(&worker, parts);
  }}
  leave_resident(&worker);
}}
"""


def _tasks(part: Part) -> str:
    count = part.groups_in_a_task
    return part.groups if count == 1 else f"({part.groups} + {count - 1}) / {count}"


def _cases(bodies: Iterable[Iterable[str]]) -> str:
    return "".join(f"      case {n}: {' '.join(body)} break;\n" for n, body in enumerate(bodies))


def _argument(position: int) -> str:
    return f"argument{position}"


def _choice(part: Part, function: int) -> Iterator[str]:
    yield f"function = {function};"
    yield from (f"{_argument(n)} = (__global void *){x};" for n, x in enumerate(part.buffers))


def _call(part: Part, group_size: int) -> Iterator[str]:
    group, count = "task", part.groups_in_a_task
    if not part.awaits:
        yield "await_inputs(&worker);"
    if count > 1:
        group = f"task * {count} + (int)get_local_id(0) / {group_size // count}"
        yield f"if ({group} < {part.groups})"
    arguments = group, "&worker", "shared", *map(_argument, range(len(part.buffers)))
    yield f"{part.function}({', '.join(arguments)});"

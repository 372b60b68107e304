"""The kernels that run a chain of others, as functions, on one work-group for each core."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import host, kernel
from ...support.manifest import CHAIN_COUNTERS
from ..chain_launches import allocation
from ..describe_device import target_device

# A worker takes its own share of each step first, so that its data stays in its cache, and then
# what is left of the others'. It waits only for work that a running worker has taken, so a chain
# ends even if the driver runs its work-groups one after the other.
RELAY = f"""\
#if defined(__clang__) && !defined(__SPIR__)
#define FENCE() __atomic_thread_fence(__ATOMIC_ACQ_REL)
#else
#define FENCE() mem_fence(CLK_GLOBAL_MEM_FENCE)
#endif
#if defined(__clang__) && defined(__x86_64__) && !defined(__SPIR__)
#define PAUSE() __builtin_ia32_pause()
#else
#define PAUSE()
#endif
#define COUNTER(row, step) (counters + (row) * {CHAIN_COUNTERS} + (step))
typedef struct {{ int turn, group, end, done; }} Relay;
static inline bool take_group(Relay *own, volatile __global int *counters, int step, int groups) {{
  const int workers = get_num_groups(0), piece = 1 + groups / (16 * workers);
  for (own->group++; own->group >= own->end && own->turn < workers;) {{
    const long owner = (get_group_id(0) + own->turn) % workers;
    const int start = owner * groups / workers, count = (owner + 1) * groups / workers - start;
    const int taken = *COUNTER(owner, step) < count ? atomic_add(COUNTER(owner, step), piece) : count;
    own->group = start + taken;
    own->end = start + min(taken + piece, count);
    own->turn += taken + piece >= count;
  }}
  if (own->group < own->end) {{
    own->done++;
    return true;
  }}
  FENCE();
  if (own->done) atomic_add(COUNTER(workers, step), own->done);
  while (*COUNTER(workers, step) < groups) PAUSE();
  FENCE();
  return false;
}}
static inline void leave_chain(volatile __global int *counters, int first, int last) {{
  const int workers = get_num_groups(0);
  FENCE();
  if (atomic_inc(COUNTER(workers, {CHAIN_COUNTERS - 1})) + 1 < workers) return;
  FENCE();
  *COUNTER(workers, {CHAIN_COUNTERS - 1}) = 0;
  for (int row = 0; row <= workers; row++)
    for (int step = first; step < last; step++) *COUNTER(row, step) = 0;
}}
"""


@dataclass(frozen=True)
class ChainKernel:
    name: str
    text: str
    workers: int
    buffers: tuple[SSAValue, ...]


def chain_kernels(module: ModuleOp) -> dict[host.ChainOp, ChainKernel]:
    """Chains that are alike get the same name and text."""
    functions = (op for op in module.ops if isinstance(op, kernel.FuncOp))
    groups = {function.sym_name.data: function.groups.data for function in functions}
    names: dict[str, str] = {}
    found: dict[host.ChainOp, ChainKernel] = {}
    for chain in (op for op in module.walk() if isinstance(op, host.ChainOp)):
        buffers = {allocation(x): x for launch in chain.launches for x in launch.buffers}
        arguments = {key: f"buffer{number}" for number, key in enumerate(buffers)}
        calls = [
            f"{launch.kernel_name}(own.group"
            + "".join(f", {arguments[allocation(x)]}" for x in launch.buffers)
            for launch in chain.launches
        ]
        counts = [groups[launch.kernel_name] for launch in chain.launches]
        text = _text(list(arguments.values()), calls, counts)
        name = names.setdefault(text, f"chain_of_{len(calls)}_{len(names)}")
        workers = min(max(counts), target_device(module).compute_units)
        found[chain] = ChainKernel(name, text.replace("NAME", name), workers, (*buffers.values(),))
    return found


def _text(arguments: list[str], calls: list[str], groups: list[int]) -> str:
    parameters = "".join(f",\n    __global void *{name}" for name in arguments)
    cases = "".join(f"        case {step}: {call}); break;\n" for step, call in enumerate(calls))
    return f"""\
__constant int NAME_groups[] = {{{", ".join(map(str, groups))}}};
__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void NAME(int first, int last, volatile __global int *counters{parameters}) {{
  for (int step = first; step < last; step++)
    for (Relay own = {{0, 0, 0, 0}}; take_group(&own, counters, step, NAME_groups[step]);)
      switch (step) {{
{cases}      }}
  leave_chain(counters, first, last);
}}
"""

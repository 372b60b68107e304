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
# ends even if the driver runs its work-groups one after the other. Counters only grow: they
# count from `before`, the number of groups in all earlier steps.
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
#define COUNTER(row) (counters + (row) * {CHAIN_COUNTERS})
typedef struct {{ int turn, group, end, done; }} Relay;
static inline bool take_group(Relay *own, volatile __global int *counters, int before, int size) {{
  const int workers = get_num_groups(0), piece = 1 + size / (16 * workers);
  for (own->group++; own->group >= own->end && own->turn < workers;) {{
    const long owner = (get_group_id(0) + own->turn) % workers;
    const int start = owner * size / workers, count = (owner + 1) * size / workers - start;
    const int seen = count ? *COUNTER(owner) : 0, taken = seen > before ? seen - before : 0;
    const int wanted = taken + piece < count ? taken + piece : count;
    if (taken >= count) own->turn++;
    else if (atomic_cmpxchg(COUNTER(owner), seen, before + wanted) == seen)
      own->group = start + taken, own->end = start + wanted;
  }}
  if (own->group < own->end) {{
    own->done++;
    return true;
  }}
  FENCE();
  if (own->done) atomic_add(COUNTER(workers), own->done);
  while (*COUNTER(workers) < before + size) PAUSE();
  FENCE();
  return false;
}}
static inline void leave_chain(volatile __global int *counters) {{
  const int workers = get_num_groups(0);
  FENCE();
  if (atomic_inc(COUNTER(workers + 1)) + 1 < workers) return;
  FENCE();
  for (int row = 0; row < workers + 2; row++) *COUNTER(row) = 0;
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
    """Successive parts that have a single group make one step."""
    parameters = "".join(f",\n    __global void *{name}" for name in arguments)
    cases = "".join(f"            case {n}: {call}); break;\n" for n, call in enumerate(calls))
    return f"""\
__constant int NAME_groups[] = {{{", ".join(map(str, groups))}}};
__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void NAME(int first, int last, int repeats, volatile __global int *counters{parameters}) {{
  for (int before = 0; repeats > 0; repeats--)
    for (int start = first, end; start < last; start = end) {{
      const int groups = NAME_groups[start];
      for (end = start + 1; groups == 1 && end < last && NAME_groups[end] == 1;) end++;
      for (Relay own = {{0, 0, 0, 0}}; take_group(&own, counters, before, groups);)
        for (int part = start; part < end; part++)
          switch (part) {{
{cases}          }}
      before += groups;
    }}
  leave_chain(counters);
}}
"""

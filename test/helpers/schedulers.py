"""Running a chain whose parts only log when their groups start and end."""

import numpy as np
import pyopencl as cl

RECORD = """
static void record(int part, int group, volatile __global int *log) {
  const int position = atomic_inc(log + 1);
  if (position < log[0]) log[2 + position] = part * 65536 + group;
}
"""
"""A log holds its capacity, its length, and then its events."""


class Runner:
    """Has a queue and counters, as an execution context does.

    The parts in `joining` are of the same step as the one before.
    """

    def __init__(self, kernel, workers, counters, parts, group_size=1, joining=()):
        self.kernel, self.queue = kernel, cl.CommandQueue(kernel.context)
        self.grid = (workers * group_size,), (group_size,)
        self.parts, self.joining = parts, joining
        self.fresh_counters = [0] * counters + [-1] * 64  # and a guard
        self.counters = self.upload(self.fresh_counters)

    def upload(self, integers):
        array = np.array(integers, np.int32)
        return cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def download(self, buffer):
        array = np.empty(buffer.size // 4, np.int32)
        cl.enqueue_copy(self.queue, array, buffer)
        return array.tolist()

    def check(self, groups, span):
        """Each group starts and ends once, after all of the step before it have ended."""
        steps = []
        for part in [*range(span.first, span.last)] * span.repeats:
            if part == span.first or part not in self.joining:
                steps.append([])
            steps[-1] += [part * 65536 + group for group in range(groups[part])] * 2
        total = sum(map(len, steps))
        sizes = self.upload(groups + [0] * (self.parts - len(groups)))
        log = self.upload([total, 0] + [-1] * total)
        self.kernel.set_args(*map(np.int32, span), self.counters, sizes, log)
        cl.enqueue_nd_range_kernel(self.queue, self.kernel, *self.grid)

        _, length, *logged = self.download(log)
        assert length == total
        start = 0
        for expected in steps:
            assert sorted(logged[start : start + len(expected)]) == sorted(expected)
            start += len(expected)
        assert self.download(self.counters) == self.fresh_counters

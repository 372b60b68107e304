// The scheduler of a chain on a GPU. Each work-group is a worker, and does this:
//
//   draw a ticket, which stands for one task: a group of a part, or a few small groups
//   while there is such a task:
//     fetch its weights                  // the part does this and the next, in `await_inputs`
//     wait until FINISHED counts all the tasks of earlier steps
//     run it
//     add it to FINISHED, and meanwhile draw the next ticket
//   the last worker to leave zeroes the counters
//
// A step is a part, with those after it that touch nothing that it or they write. Tickets are in
// the order of the parts. A worker that has none in one step is thus early for the next, and keeps
// the memory busy while the others finish.
//
// It cannot deadlock. A task waits only for lower tickets, and whoever drew one of those is running.
// So the lowest unfinished task never waits, and no worker needs another to start: there may be
// room for only some of them, or for one.
//
// A task sees all that earlier steps wrote. A worker's items meet at a barrier, and one of them then
// adds to FINISHED, as a release. Another worker's item reads it, as an acquire, and meets its own
// at a barrier. Nobody adds for a step before the earlier ones are counted in full.

#if HAS_PTX
#define FENCE() asm volatile("fence.acq_rel.gpu;" : : : "memory")
static inline void add_one_releasing(volatile __global int *counter) {
  asm volatile("red.release.gpu.global.add.s32 [%0], 1;" : : "l"(counter) : "memory");
}
static inline int read_acquiring(volatile __global int *counter) {
  int value;
  asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}
#else  // a CPU, in tests
#define FENCE() mem_fence(CLK_GLOBAL_MEM_FENCE)
static inline void add_one_releasing(volatile __global int *counter) {
  atomic_inc(counter);
}
static inline int read_acquiring(volatile __global int *counter) {
  return atomic_add(counter, 0);
}
#endif

#define DRAWN(worker) ((worker)->counters)
#define FINISHED(worker) ((worker)->counters + COUNTER_STRIDE)
#define LEFT(worker) ((worker)->counters + 2 * COUNTER_STRIDE)
#define MEET() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
// Two items of different warps, so that neither's round trip delays the other's.
#define IS_COUNTING (get_local_id(0) == 0)
#define IS_DRAWING (get_local_id(0) == get_local_size(0) - 1)

typedef struct {
  int tasks;
  int starts_step;
} Part;

typedef struct {
  int part, task;  // what to run now

  volatile __global int *counters;
  int first, last, repeats;  // the parts to run, and how many more times
  int start, end;            // the tickets of this part
  int before;                // the tasks of all earlier steps
} Worker;

static inline void draw_ticket(__local Worker *worker, __local const Part *parts) {
  const int ticket = atomic_inc(DRAWN(worker));
  while (ticket >= worker->end && worker->repeats > 0) {
    if (++worker->part == worker->last) {
      worker->part = worker->first;
      worker->repeats--;
    }
    const Part part = parts[worker->part];
    worker->start = worker->end;
    worker->end += part.tasks;
    if (part.starts_step || worker->part == worker->first) worker->before = worker->start;
  }
  worker->task = ticket - worker->start;
}

// For the item that draws, once it has filled in `parts`.
static inline void join_resident(__local Worker *worker, __local const Part *parts, int first,
                                 int last, int repeats, volatile __global int *counters) {
  worker->counters = counters;
  worker->first = first, worker->last = last, worker->repeats = repeats;
  worker->part = first - 1;
  worker->start = worker->end = worker->before = 0;
  draw_ticket(worker, parts);
}

static inline bool has_task(__local const Worker *worker) {
  MEET();
  return worker->repeats > 0;
}

static inline void await_inputs(__local const Worker *worker) {
  if (IS_COUNTING)
    while (read_acquiring(FINISHED(worker)) < worker->before) {
    }
  MEET();
}

static inline void finish_task(__local Worker *worker, __local const Part *parts) {
  MEET();
  if (IS_COUNTING) add_one_releasing(FINISHED(worker));
  if (IS_DRAWING) draw_ticket(worker, parts);
}

// Whoever has seen all the others leave has also seen their last use of the counters.
static inline void leave_resident(__local const Worker *worker) {
  if (!IS_COUNTING) return;
  FENCE();
  if (atomic_inc(LEFT(worker)) + 1 < (int)get_num_groups(0)) return;
  FENCE();
  *DRAWN(worker) = *FINISHED(worker) = *LEFT(worker) = 0;
}

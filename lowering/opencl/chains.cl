// The scheduler of a chain. Each work-group is a worker of one work-item, and does this:
//
//   for each step:                      // a part, or successive parts that have one group each
//     for each share of its groups:     // its own first, whose data is in its cache
//       while it can take a piece of that share: run the piece
//     add the groups that it ran to FINISHED
//     wait until FINISHED counts the whole step
//   the last worker to leave zeroes the counters
//
// Counters only grow: a step counts on from `before`, the number of groups in all earlier steps.
// So nothing is reset between steps, and a worker that comes late finds each old step all taken.
//
// It cannot deadlock. A worker waits only once every group of its step is taken. Whoever took one
// is running, and adds it to FINISHED before it waits for anything. So no worker needs another to
// start, and the driver may even run them one after the other.
//
// It is right under a weak memory order, given caches that are coherent:
// - A group runs once, since a piece is taken by a compare-and-swap on a counter that only grows.
//   A stale read of it is too low, and so fails the swap. These counters order no other memory.
// - A step sees all that earlier ones did. A worker runs its groups, fences (a release) and adds to
//   FINISHED. Another reads FINISHED and fences (an acquire). Only atomic additions change it, so
//   that read synchronises with every addition up to the value read. Nobody adds for a step before
//   the earlier ones are counted in full, so a value of `before + size` or more includes them all.
// - LEFT is fenced in the same way, so the zeros come after every other use of the counters.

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

// There is a counter of the groups taken from each worker's share, and then these two.
#define WORKERS ((int)get_num_groups(0))
#define FINISHED WORKERS
#define LEFT (WORKERS + 1)

typedef struct {
  int part, group;  // what to run now

  volatile __global int *counters;
  int first, last, repeats;  // the parts to run, and how many more times
  // How many groups each part has. Where Intel's compiler sees such numbers, it may vectorise the
  // search for the end of a row of single groups, and gets it wrong. `volatile` hides them.
  const volatile int *groups;

  int start, end;    // the parts of this step
  int size, before;  // its groups, and those of all earlier steps
  int emptied;       // how many of its shares this worker has seen taken in full
  int taken;         // how many of its groups this worker has taken
  int piece_end;     // the group after the last of those
} Worker;

static inline volatile __global int *counter(const Worker *worker, int number) {
  return worker->counters + number * COUNTER_STRIDE;
}

// Takes the next few groups of this step, unless all are taken.
static inline bool take_piece(Worker *worker) {
  const int size = worker->size, before = worker->before;
  const int piece = 1 + size / (16 * WORKERS);  // small, so that the workers end together
  while (worker->emptied < WORKERS) {
    const long owner = (get_group_id(0) + worker->emptied) % WORKERS;
    const int share = owner * size / WORKERS;
    const int length = (owner + 1) * size / WORKERS - share;
    const int seen = length ? *counter(worker, owner) : 0;
    const int gone = max(seen - before, 0);
    const int count = min(piece, length - gone);
    if (count <= 0) {
      worker->emptied++;
    } else if (atomic_cmpxchg(counter(worker, owner), seen, before + gone + count) == seen) {
      worker->group = share + gone;
      worker->piece_end = worker->group + count;
      worker->taken += count;
      return true;
    }
  }
  return false;
}

static inline void finish_step(const Worker *worker) {
  FENCE();
  if (worker->taken) atomic_add(counter(worker, FINISHED), worker->taken);
  while (*counter(worker, FINISHED) < worker->before + worker->size) PAUSE();
  FENCE();
}

// Moves on to the next step, unless that was the last. One without groups is finished at once.
static inline bool begin_step(Worker *worker) {
  if (worker->end == worker->last) {
    worker->end = worker->first;
    worker->repeats--;
  }
  if (worker->repeats <= 0) return false;
  worker->start = worker->end++;
  worker->before += worker->size;
  worker->size = worker->groups[worker->start];
  worker->emptied = worker->taken = 0;
  // One worker runs a row of single groups, with no wait between them.
  while (worker->size == 1 && worker->end < worker->last && worker->groups[worker->end] == 1)
    worker->end++;
  return true;
}

static inline void leave_chain(const Worker *worker) {
  FENCE();
  if (atomic_inc(counter(worker, LEFT)) + 1 < WORKERS) return;
  FENCE();
  for (int number = 0; number <= LEFT; number++) *counter(worker, number) = 0;
}

// Every worker must be given the same `groups`, so they may not depend on what the chain writes.
// It starts at the end of an empty step.
static inline Worker join_chain(int first, int last, int repeats, volatile __global int *counters,
                                const volatile int *groups) {
  const Worker worker = {.counters = counters, .groups = groups, .first = first, .last = last,
                         .repeats = repeats, .part = first, .end = first, .emptied = WORKERS};
  return worker;
}

// Sets `part` and `group` to what this worker should run next, unless the chain is at its end.
static inline bool next_group(Worker *worker) {
  if (++worker->part < worker->end) return true;
  if (++worker->group >= worker->piece_end) {
    while (!take_piece(worker)) {
      finish_step(worker);
      if (!begin_step(worker)) {
        leave_chain(worker);
        return false;
      }
    }
  }
  worker->part = worker->start;
  return true;
}

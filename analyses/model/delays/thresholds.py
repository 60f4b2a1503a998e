"""Every figure that decides a cause, or whether a delay mattered.

tests/analysis/detect/test_thresholds.py pins each one.
Limits on work are no thresholds, and stay with the loops that they bound.
"""

MS = 1_000_000

# --- The kernel's own pace ---
# One step in the kernel takes less, even in an emulator: from a wake-up to the run queue, from there to an idle CPU,
# from a completion or a packet to the wake-up. It is also a tick at HZ=1000, so a busy CPU is never silent for longer.
REACTION_NS = 1 * MS
SLOWEST_TICK_NS = 11 * MS  # HZ=100, with a margin
FAIR_WAIT_NS = 24 * MS  # the most that a thread gets ahead of its equal: sched_latency_ns, from 8 CPUs up
WEIGHT_PER_NICE = 1.25  # sched_prio_to_weight
QUOTA_PERIOD_NS = 100 * MS  # the default in cpu.max
QUOTA_SLICE_NS = 5 * MS  # what a CPU draws from a quota at once: sched_cfs_bandwidth_slice_us
FIRST_SYN_TIMEOUT_NS = 1000 * MS  # TCP_TIMEOUT_INIT
DIRTY_EXPIRY_NS = 35_000 * MS  # vm.dirty_expire_centisecs, and one period of the flusher
SHORTEST_RTO_NS = 200 * MS  # TCP_RTO_MIN, which is also the longest delay of an ACK

# --- Shares of a whole ---
MAJORITY = 0.5  # a part above it is larger than all others together, so it speaks for the whole
MOSTLY = 0.8  # a habit may fail one time in five, and a delay may have a fifth of other causes
NEARLY_ALL = 0.9  # a sentence or a split may pass over the rest

# --- What took the time ---
LONG_CALL_SHARE = 0.1  # of a delay; a shorter syscall is part of the thread's ordinary work
LAPS = 3  # a fair queue lets a rival pass again only by rounding, so more often is no rounding
MOST_RIVALS = 4  # with more, a long wait is just a long queue
UNCONFIRMED_LEAD = 2  # times FAIR_WAIT_NS: a cgroup's weight also gives a lead, so with no other sign it takes more
ROUND_TRIP_SHARE = 0.1  # of a wait: an answer this soon after a retransmission is likely to it
MOST_RETRANSMISSIONS = 8  # in one wait; back-off allows no more in a minute, so more are other sockets'
SILENCE_MARGIN = 0.1  # of a pause of the machine: CPUs stop and resume a little apart
WORTH_A_STACK_NS = MS // 2  # a shorter sleep is not worth reading symbols for
FEWEST_SAMPLES = 3  # to say where most of the time went
SAMPLED_SHARE = 0.25  # of that time, which they must stand for
BURST_BYTES = 128 << 10  # a hard disk takes a millisecond for this much
BURST_FACTOR = 4  # times the waiting request's own size, for those ahead to be worth naming
SPIN_ADDRESSES = 4  # at which samples find a loop that loads, tests, pauses and jumps
# Of a spin, for the work between its end and a syscall; also the odds of a chance wake-up there.
AFTER_SPIN_SHARE = 0.02
SLOWER_CPU = 1.5  # times; a governor's steps from one frame to the next are smaller
FEWEST_FLAGGED = 3  # interrupts that follow a first, to be a burst; one or two may be chance
FLAGGED_GAP_NS = MS // 2  # between two interrupts of a burst; ticks are further apart
PHASE_SHARE = 0.03  # of a path: anything less is a detail, and gets no phase of its own

# --- Whether it mattered ---
FLOOR_NS = 1 * MS  # shorter delays are the scheduler's daily business
CALM_FLOOR_SHARE = 0.25  # of the longest delay, as the floor in a trace that has none much over FLOOR_NS
NOTABLE_NS = 10 * MS  # a few time slices
SLOW_STORAGE_NS = 100 * MS  # a journal's commit takes less even on a spinning disk, with its seeks and flushes
LIKE_USUAL = 1.5  # times the median: up to here a wait is no longer than usual
HABITUAL = 5  # times, for a median that one or two stalls cannot move
HABITUAL_WORK = 10  # the same for turns on the CPU, as jobs differ in size
OFTEN = 0.25  # of a thread's sleeps, or of a crowd's time
MINOR_SITE = 4  # a call that takes this many times less than another is no rest
UNUSUAL_WAIT = 10  # times the median; waits for others vary widely
UNUSUAL_TURN = 5  # a thread's own turns vary less
UNUSUAL_WORK = 10  # for a turn that was mostly on the CPU, as jobs differ in size
SMALL_CORE = 3  # times as many cycles as a large one takes for the same work
UNUSUAL_INTERRUPT = 20  # times its line's mean, as a handler's work varies with what has piled up
INTERRUPT_FLOOR_NS = MS // 10  # a shorter interrupt delays nothing much, however unusual
OUTLIER_FACTOR = 5  # times any delay at another time, for a short one to stand out
THREADS_PER_POOL = 3  # that are listed before any lone victim

# --- What differs between two runs ---
CHANGE_FACTOR = 2  # healthy runs differ by less
TELLING_SHARE = 0.2  # of the range or the wall time

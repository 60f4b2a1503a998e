"""Learns what each thread does at each of its wait sites.

A **wait site** is where a thread sleeps: one syscall, with locks and uninterruptible sleeps apart. A **rest** is a
sleep in which it waits for new work.
"""

import numpy as np

from analyses.base.frozen import frozen
from analyses.base.statistics import medians
from analyses.detect.baselines.stacks import sleep_sites
from analyses.model.delays.thresholds import HABITUAL, LIKE_USUAL, MAJORITY, MINOR_SITE, MOSTLY, NEARLY_ALL, OFTEN
from analyses.model.io.syscalls import Waits
from analyses.model.tables import Flag, Reason, Status, WakerFlag
from analyses.native.arrays import Ints, Mask, Table, among
from analyses.queries.sched.threads import ASLEEP
from analyses.trace import Trace


class Sleeps:
    """The sleeps among some spans. Each attribute has one value for each."""

    def __init__(self, trace: Trace, spans: Table, programs: Ints, follows: Mask) -> None:
        """`programs` numbers the threads, afresh after an exec. `follows` marks spans that adjoin the one before."""
        self.rows = rows = np.flatnonzero(among(spans["state"], *ASLEEP))
        self.spans = sleeps = spans.take(rows)
        calls, self.waits, is_frozen = sleep_sites(trace, sleeps)
        sleeps["state"][is_frozen] = Status.STOPPED
        self.programs = programs[rows]
        reason = sleeps["reason"]
        self.lengths = sleeps["end"] - sleeps["begin"] - sleeps["overdue"]
        self.is_light = sleeps["state"] == Status.SLEEPING
        ran_next = np.append(follows & (spans["state"] == Status.RUNNING), False)[rows + 1]
        self.is_finished = (sleeps["waker_cpu"] >= 0) | ran_next
        self.is_answer = (sleeps["waker_flags"] & WakerFlag.ANSWER > 0) | (reason == Reason.DISK)
        self.has_sent = sleeps["flags"] & Flag.SENT > 0
        self.is_by_thread = among(reason, Reason.THREAD, Reason.RELAYED)
        self.is_by_network = among(reason, Reason.NETWORK, Reason.PACKET, Reason.RETRANSMISSION, Reason.SHAPED)

        # A ring takes completions of any kind. Those from a disk are answers, and no new work.
        is_ring_answer = (self.waits == Waits.WORK) & (reason == Reason.DISK)
        self.waits[is_ring_answer] = Waits.INPUT
        is_lock = sleeps["flags"] & (Flag.LOCK | Flag.KERNEL_LOCK) > 0
        self.waits[is_lock] = Waits.NOTHING
        # Where the call tells nothing, the waker does: a sleep that brought no data is taken for a pause.
        brought_data = self.is_by_thread | self.is_by_network | (reason == Reason.DISK)
        self.is_guessed_pause = (self.waits == Waits.UNTOLD) & ~brought_data
        self.waits[self.is_guessed_pause] = Waits.PAUSE
        self.is_timeout = self.is_light & (reason == Reason.TIMER) & (self.waits != Waits.PAUSE)
        self.is_sample = self.is_finished & ~self.is_timeout

        variants = [~self.is_light, is_lock, self.is_guessed_pause, is_ring_answer]
        keys = (self.programs * (calls.max(initial=0) + 1) + calls) * (len(variants) + 1)
        keys += np.select(variants, range(1, len(variants) + 1), 0)
        _, self.site_firsts, self.sites = np.unique(keys, return_index=True, return_inverse=True)


@frozen
class Habits:
    """For each sleep, what its thread does at that site."""

    usual: Ints  # the median length, or 0 with too few samples
    is_descriptor: Mask  # it waits for one or a few
    is_paced: Mask  # between its visits here, it pauses or waits for work
    asks: Mask  # it waits for an answer, and rests elsewhere
    is_lockstep: Mask  # it waits for an answer, and has no other rest
    is_minor: Mask  # it could rest here, but spends far more time at another rest
    is_back_pressure: Mask  # it waits here more than it rests elsewhere, which tells only if it has no choice
    is_stray_pause: Mask
    is_only_rest: Mask  # it hardly sleeps anywhere else, and other threads often wake it
    is_like_rest: Mask  # the same with no history: a thread has woken it, or this sleep is no longer than the others


def learn(sleeps: Sleeps) -> Habits:
    """Works on one value for each site."""
    sites, firsts, is_sample = sleeps.sites, sleeps.site_firsts, sleeps.is_sample
    count, owner, waits, is_light = len(firsts), sleeps.programs[firsts], sleeps.waits[firsts], sleeps.is_light[firsts]

    def how_many(chosen: Mask) -> Ints:
        return np.bincount(sites[chosen], minlength=count)

    samples, median = medians(sites[is_sample], sleeps.lengths[is_sample], count)
    visits, has_history = how_many(sleeps.is_finished), samples >= HABITUAL
    timed_out_ns = np.bincount(sites[sleeps.is_timeout], sleeps.lengths[sleeps.is_timeout], count).astype(np.int64)
    typical_ns = samples * median + timed_out_ns

    may_be_rest = is_light & (waits != Waits.NOTHING) & (visits >= HABITUAL)
    other_rest_ns = largest_other(owner, np.where(may_be_rest, typical_ns, 0))
    other_pauses = largest_other(owner, np.where(may_be_rest & among(waits, Waits.PAUSE, Waits.WORK), visits, 0))
    is_paced = (other_pauses > 0) & (other_pauses >= MAJORITY * samples)
    rests_elsewhere = is_paced | (typical_ns < other_rest_ns)

    is_descriptor = among(waits, Waits.INPUT, Waits.READY)
    may_ask = is_light & (is_descriptor | among(waits, Waits.FUTEX, Waits.UNTOLD))
    answers = how_many(sleeps.is_answer)
    is_answered = answers >= MOSTLY * samples
    sends_first = is_descriptor & (how_many(is_sample & sleeps.has_sent) >= MOSTLY * samples)
    # A request to a server that is still awake wakes nobody, so under load only some answers are known as such.
    # Then the exchange never pauses. That tells it from a daemon, which also has bursts of requests between its rests.
    total_ns = np.bincount(sites[sleeps.is_finished], sleeps.lengths[sleeps.is_finished], count)
    longest_ns = np.zeros(count, np.int64)
    np.maximum.at(longest_ns, sites[sleeps.is_finished], sleeps.lengths[sleeps.is_finished])
    never_pauses = samples * median >= MAJORITY * np.maximum(total_ns - longest_ns, longest_ns)
    is_in_dialogue = is_answered | (sends_first & (answers >= OFTEN * samples) & never_pauses)
    # A pool's workers take turns to wait for the next job, each after it has sent its last result.
    unprompted = how_many(sleeps.is_by_thread & ~sleeps.is_answer)
    is_fed = is_descriptor & has_history & ~is_paced & (unprompted > (1 - OFTEN) * samples)
    asks = may_ask & has_history & rests_elsewhere & (is_answered | sends_first) & ~is_fed

    # An event loop gives its time limits to the call that it rests in. A pause anywhere else holds up all its clients.
    serves = largest_other(owner, np.where(may_be_rest & (waits == Waits.WORK), visits, 0)) > 0
    is_stray_pause = serves & (waits == Waits.PAUSE) & ~sleeps.is_guessed_pause[firsts] & (visits < HABITUAL)
    is_minor = (
        may_ask & ~is_fed & (other_rest_ns > 0) & ((visits < HABITUAL) | (MINOR_SITE * typical_ns < other_rest_ns))
    )
    sleeps_here = np.bincount(sites, minlength=count)
    is_sole_site = sleeps_here >= NEARLY_ALL * np.bincount(owner, sleeps_here)[owner]
    is_only_rest = is_sole_site & has_history & (how_many(sleeps.is_by_thread) >= OFTEN * samples)
    others_ns, others = total_ns[sites] - sleeps.lengths * sleeps.is_finished, visits[sites] - sleeps.is_finished
    is_like_rest = (others > 0) & (sleeps.lengths * others <= LIKE_USUAL * others_ns)
    is_like_rest |= (how_many(sleeps.is_by_thread) > 0)[sites]
    return Habits(
        usual=np.where(has_history, median, 0)[sites],
        is_descriptor=is_descriptor[sites],
        is_paced=is_paced[sites],
        asks=asks[sites],
        is_lockstep=(may_ask & is_descriptor & has_history & is_in_dialogue & ~rests_elsewhere)[sites],
        is_minor=is_minor[sites],
        is_back_pressure=(is_light & has_history & (typical_ns > other_rest_ns))[sites],
        is_stray_pause=is_stray_pause[sites],
        is_only_rest=is_only_rest[sites],
        is_like_rest=is_like_rest & (is_sole_site & ~has_history)[sites],
    )


def largest_other(owners: Ints, values: Ints) -> Ints:
    """For each value, the largest of the others that have the same owner."""
    order = np.lexsort((-values, owners))
    is_first = np.diff(owners[order], prepend=-1) != 0
    ranked = np.append(values[order], 0)
    second = np.where(np.append(is_first[1:], True), 0, ranked[1:])
    others = np.empty_like(values)
    others[order] = np.where(is_first, second, ranked[np.flatnonzero(is_first)[is_first.cumsum() - 1]])
    return others

"""Learns where each thread rests, and picks out the sleeps and turns that depart from its habits.

A **place** is where a thread sleeps: one syscall, with locks and uninterruptible sleeps apart. A **rest** is a sleep
in which it waits for new work, and a **turn** runs from one rest to the next. docs/delays.md gives the rules in words.
"""

from dataclasses import dataclass

import numpy as np

from analyses.model.records import Missing
from analyses.model.syscalls import Waits
from analyses.model.tables import Flag, Mode, Priority, Reason, Status, WakerFlag
from analyses.native.arrays import Ints, Mask, Table
from analyses.trace import Trace
from analyses.triage.evidence import (
    FLOOR_NS,
    NOTABLE_NS,
    UNUSUAL_TURN,
    UNUSUAL_WORK,
    Candidate,
    Evidence,
    candidate_table,
)

_HABITUAL = 5  # times
_MOSTLY = 0.8
_OFTEN = 0.25
_UNUSUAL_WAIT = 10  # times the median
_MINOR = 4  # a place that takes this many times less than another is no rest
_ASLEEP = (Status.SLEEPING, Status.UNINTERRUPTIBLE, Status.KERNEL_IDLE, Status.STOPPED)
_BY_A_THREAD = (Reason.THREAD, Reason.RELAYED)
_BY_THE_NETWORK = (Reason.NETWORK, Reason.PACKET, Reason.RETRANSMISSION)
_LENGTH_BITS = 44  # five hours


def _among(values: Ints, *wanted: int) -> Mask:
    found: Mask = np.logical_or.reduce([values == value for value in wanted])
    return found


def _medians(groups: Ints, values: Ints, count: int) -> tuple[Ints, Ints]:
    """The size and the median of each of `count` groups."""
    sizes = np.bincount(groups, minlength=count)
    ordered = np.append(np.sort(groups << _LENGTH_BITS | values.clip(0, (1 << _LENGTH_BITS) - 1)), 0)
    medians = ordered[sizes.cumsum() - sizes + sizes // 2] & (1 << _LENGTH_BITS) - 1
    return sizes, np.where(sizes > 0, medians, 0)


def _largest_other(owners: Ints, values: Ints) -> Ints:
    """For each value, the largest of the others that have the same owner."""
    order = np.lexsort((-values, owners))
    is_first = np.diff(owners[order], prepend=-1) != 0
    ranked = np.append(values[order], 0)
    second = np.where(np.append(is_first[1:], True), 0, ranked[1:])
    others = np.empty_like(values)
    others[order] = np.where(is_first, second, ranked[np.flatnonzero(is_first)[is_first.cumsum() - 1]])
    return others


@dataclass(frozen=True)
class _Sleeps:
    """One value for each sleep."""

    rows: Ints  # where it is among the spans
    lengths: Ints
    places: Ints
    waits: Ints
    is_rest: Mask
    is_doubtful: Mask  # it is no rest, but neither did the thread ask for anything, or have no choice
    evidence: Ints  # that it has by itself, or NONE
    usual: Ints  # the median at its place, or 0


def departures(trace: Trace, spans: Table, least_ns: int) -> Table:
    """The candidates in some threads' spans, which are in order of thread and time."""
    is_new = (np.diff(spans["thread"], prepend=spans["thread"][:1]) != 0) | (spans["flags"] & Flag.EXECED > 0)
    threads = np.cumsum(is_new)  # numbered afresh, since a new program has new habits
    follows = np.append(False, (threads[1:] == threads[:-1]) & (spans["begin"][1:] == spans["end"][:-1]))
    sleeps = _judge_sleeps(trace, spans, threads, follows)
    turns, promoted = _long_turns(trace, spans, follows, sleeps, least_ns)
    evidence, doubt = sleeps.evidence.copy(), sleeps.is_doubtful[promoted]
    is_weak = _among(evidence[promoted], Evidence.NONE, Evidence.REAL_TIME, Evidence.HABIT, Evidence.ASKED_ONCE)
    evidence[promoted[is_weak]] = np.where(doubt, Evidence.MID_TURN, Evidence.ASKED)[is_weak]
    kept = (evidence != Evidence.NONE) & (2 * sleeps.lengths >= least_ns)  # the wait for a CPU may double it
    waits = candidate_table(spans[sleeps.rows[kept]], evidence[kept], sleeps.usual[kept])
    waits["may_be_rest"] = sleeps.waits[kept] != Waits.INPUT
    return np.concatenate([waits, turns])


def _judge_sleeps(trace: Trace, spans: Table, threads: Ints, follows: Mask) -> _Sleeps:
    rows = np.flatnonzero(_among(spans["state"], *_ASLEEP))
    sleeps, threads = spans[rows], threads[rows]
    state, reason, mode = sleeps["state"], sleeps["reason"], sleeps["syscall"]
    lengths = sleeps["end"] - sleeps["begin"] - sleeps["overdue"]
    is_light, is_lock = state == Status.SLEEPING, sleeps["flags"] & Flag.LOCK > 0
    is_finished = (sleeps["waker_cpu"] >= 0) | np.append(follows & (spans["state"] == Status.RUNNING), False)[rows + 1]
    is_answer = (sleeps["waker_flags"] & WakerFlag.ANSWER > 0) | (reason == Reason.DISK)
    has_sent = is_answer | (sleeps["flags"] & Flag.SENT > 0)

    waits = np.array([trace.waits_in(number) for number in range(trace.mode_count)])[mode]
    waits[is_lock] = Waits.NOTHING
    # Where the call tells nothing, the waker does: a sleep that brought no data is taken for a pause.
    is_blind_pause = is_light & (waits == Waits.UNTOLD) & ~_among(reason, *_BY_A_THREAD, *_BY_THE_NETWORK, Reason.DISK)
    waits[is_blind_pause] = Waits.PAUSE
    is_timeout = is_light & (reason == Reason.TIMER) & (waits != Waits.PAUSE)

    variant = np.select([~is_light, is_lock, is_blind_pause], [1, 2, 3], 0)
    _, firsts, place = np.unique(
        (threads * trace.mode_count + mode) * 4 + variant, return_index=True, return_inverse=True
    )
    count, owner, place_waits = len(firsts), threads[firsts], waits[firsts]
    is_sample = is_finished & ~is_timeout & follows[rows]
    samples, median = _medians(place[is_sample], lengths[is_sample], count)
    visits = np.bincount(place[is_finished], minlength=count)
    typical_ns = samples * median + np.bincount(place[is_timeout], lengths[is_timeout], count).astype(np.int64)
    answers, sends = (np.bincount(place[is_sample & mask], minlength=count) for mask in (is_answer, has_sent))

    may_be_rest = is_light[firsts] & (place_waits != Waits.NOTHING) & (visits >= _HABITUAL)
    other_rest_ns = _largest_other(owner, np.where(may_be_rest, typical_ns, 0))
    other_pauses = _largest_other(
        owner, np.where(may_be_rest & _among(place_waits, Waits.PAUSE, Waits.WORK), visits, 0)
    )
    is_paced = (other_pauses > 0) & (2 * other_pauses >= samples)
    rests_elsewhere = is_paced | (typical_ns < other_rest_ns)
    has_history, is_descriptor = samples >= _HABITUAL, _among(place_waits, Waits.INPUT, Waits.READY)
    may_ask = is_light[firsts] & (is_descriptor | _among(place_waits, Waits.FUTEX, Waits.UNTOLD))
    is_answered = answers >= _MOSTLY * samples
    asks = may_ask & has_history & rests_elsewhere & (is_answered | (is_descriptor & (sends >= _MOSTLY * samples)))
    # A request to a server that is still awake wakes nobody, so under load only some answers are known as such.
    is_in_dialogue = is_answered | ((answers >= _OFTEN * samples) & (sends >= _MOSTLY * samples))
    is_lockstep = may_ask & is_descriptor & has_history & is_in_dialogue & ~rests_elsewhere
    is_minor = may_ask & (other_rest_ns > 0) & ((visits < _HABITUAL) | (_MINOR * typical_ns < other_rest_ns))
    is_back_pressure = is_light[firsts] & (place_waits == Waits.NOTHING) & has_history & (typical_ns > other_rest_ns)

    usual = np.where(has_history, median, 0)[place]
    is_usual = (usual > 0) & (lengths < _UNUSUAL_WAIT * usual)
    is_kernel = trace.is_kernel_thread[sleeps["thread"]]
    is_unchosen = np.where(is_light, (waits == Waits.NOTHING) & ~is_kernel, waits != Waits.EVENT)
    is_unchosen &= state != Status.KERNEL_IDLE
    is_asked = asks[place] | (is_minor[place] & (is_answer | (has_sent & (is_paced & is_descriptor)[place])))
    is_asked &= is_finished | has_sent
    is_doubtful = is_minor[place] & ~is_asked & (has_sent | (waits == Waits.FUTEX) | (waits == Waits.UNTOLD))
    is_doubtful |= is_asked & ~is_descriptor[place] & (reason != Reason.DISK)
    is_rest = np.where(is_unchosen, is_back_pressure[place], ~(is_asked | is_doubtful) | is_kernel)
    is_real_time = (sleeps["prio"] > Missing.VALUE) & (sleeps["prio"] < Priority.FIRST_NORMAL)
    is_brought = is_answer | (has_sent & _among(reason, *_BY_THE_NETWORK))
    cases = {
        Evidence.UNCHOSEN: is_unchosen & (~is_usual | (state == Status.STOPPED)),
        Evidence.UNCHOSEN_AS_USUAL: is_unchosen & ~is_light,
        Evidence.NONE: is_kernel,
        Evidence.ASKED: asks[place] & is_asked & ~is_usual & is_descriptor[place],
        Evidence.MID_TURN: asks[place] & is_asked & ~is_usual,
        Evidence.OUTSIDE_CALL: is_light & (mode == Mode.USER) & (reason == Reason.THREAD) & ~is_usual,
        Evidence.LOCKSTEP: is_lockstep[place] & is_sample & ~is_usual,
        Evidence.HABIT: is_unchosen | ((asks | is_lockstep)[place] & is_sample),
        Evidence.REAL_TIME: is_real_time & is_light & (reason == Reason.THREAD) & ~is_usual & (waits != Waits.EVENT),
        Evidence.ASKED_ONCE: is_light & is_brought & (usual == 0) & (waits != Waits.WORK),
    }
    evidence = np.select(list(cases.values()), list(cases), Evidence.NONE)
    return _Sleeps(rows, lengths, place, waits, is_rest, is_doubtful, evidence, usual)


def _long_turns(trace: Trace, spans: Table, follows: Mask, sleeps: _Sleeps, least_ns: int) -> tuple[Table, Ints]:
    """The turns that took far longer than usual, and the sleeps that alone made one do so."""
    state, lengths = spans["state"], spans["end"] - spans["begin"]
    is_rest, doubtful = np.zeros(len(spans), np.bool_), np.zeros(len(spans), np.int64)
    is_rest[sleeps.rows] = sleeps.is_rest
    doubtful[sleeps.rows] = np.where(sleeps.is_doubtful, sleeps.lengths, 0)
    stops = np.flatnonzero(is_rest | ~follows | _among(state, Status.UNKNOWN, Status.DEAD))
    rest, stop = stops[:-1], stops[1:]
    is_turn = is_rest[rest] & follows[stop] & (stop > rest + 1) & (state[stop] != Status.DEAD)
    is_turn &= ~trace.is_kernel_thread[spans["thread"][rest]]
    sleep = sleeps.rows.searchsorted(rest[is_turn])
    is_own_pace = sleeps.waits[sleep] != Waits.EVENT  # what follows a child's end differs each time
    rest, stop, sleep = rest[is_turn][is_own_pace], stop[is_turn][is_own_pace], sleep[is_own_pace]
    begins, ends = spans["end"][rest] - spans["overdue"][rest], spans["begin"][stop]
    length, place, is_whole, count = ends - begins, sleeps.places[sleep], is_rest[stop], len(sleeps.rows)

    samples, median = _medians(place[is_whole], length[is_whole], count)
    _, median_rest = _medians(place, lengths[rest], count)
    usual, cycle, samples = median[place], (median + median_rest)[place], samples[place]
    # A batch job also has many short turns, as it trades data through a pipe, but they fill little of its time.
    # A server's work may come in bursts, so its rests count in full.
    resting = np.bincount(place, lengths[rest], count).astype(np.int64)[place]
    steady_ns = np.where(sleeps.waits[sleep] == Waits.WORK, samples * usual + resting, samples * cycle)
    is_long = (samples >= _HABITUAL) & (2 * steady_ns >= length) & (length >= UNUSUAL_TURN * usual)
    is_long &= length >= max(least_ns, FLOOR_NS)
    # A thread that spends most of its time in long turns, again and again, is simply busy.
    long_count, long_ns = (np.bincount(place, weights, count)[place] for weights in (is_long, length * is_long))
    is_saturated = (long_count >= _HABITUAL) & (2 * long_ns > np.bincount(place, length, count)[place] + resting)
    rest, stop, begins, ends, length, samples, usual, cycle, is_whole, is_saturated = (
        column[is_long] for column in (rest, stop, begins, ends, length, samples, usual, cycle, is_whole, is_saturated)
    )
    if not len(rest):
        return np.empty(0, Candidate.dtype), np.empty(0, np.int64)

    def in_each_turn(combine: np.ufunc, values: Ints) -> Ints:
        found: Ints = combine.reduceat(values, np.column_stack([rest + 1, stop]).reshape(-1))[::2]
        return found

    is_running = state == Status.RUNNING
    work = in_each_turn(np.add, np.where(is_running, lengths - spans["stolen"], 0))
    # The longest wait in each, with its row in the low bits.
    row_bits = len(spans).bit_length()
    longest = in_each_turn(
        np.maximum, np.where(is_running, 0, lengths.clip(0, 1 << 40)) << row_bits | np.arange(len(spans))
    )
    longest_row = longest & (1 << row_bits) - 1
    is_one_wait = longest >> row_bits >= _MOSTLY * (length - usual)
    promoted = np.flatnonzero(np.isin(sleeps.rows, longest_row[is_one_wait]))

    is_held_up, is_busy = 2 * work < length, (length >= UNUSUAL_WORK * usual) & (length >= NOTABLE_NS)
    is_busy &= samples >= 2 * _HABITUAL
    cases = {
        Evidence.NONE: is_one_wait,
        Evidence.DOUBTFUL_TURN: is_held_up & (in_each_turn(np.add, doubtful) > (1 - _MOSTLY) * length),
        Evidence.HELD_UP_TURN: is_held_up,
        Evidence.OVERRUN: is_busy & (length >= 2 * cycle) & ~is_saturated,
        Evidence.BUSY_TURN: is_busy,
    }
    evidence = np.select(list(cases.values()), list(cases), Evidence.NONE)
    turns = candidate_table(spans[stop - 1], evidence, usual)
    turns["begin"], turns["end"], turns["is_unfinished"] = begins, ends, ~is_whole
    return turns[evidence != Evidence.NONE], promoted

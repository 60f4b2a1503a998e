"""Finds the turns that took far longer than usual. A **turn** runs from one rest to the next."""

from typing import NamedTuple

import numpy as np

from analyses.base.statistics import medians
from analyses.detect.baselines.sites import Sleeps
from analyses.detect.candidates import Candidate, candidate_table
from analyses.model.delays.thresholds import (
    CHANGE_FACTOR,
    FLOOR_NS,
    HABITUAL,
    HABITUAL_WORK,
    LIKE_USUAL,
    MAJORITY,
    MOSTLY,
    NOTABLE_NS,
    UNUSUAL_TURN,
    UNUSUAL_WORK,
)
from analyses.model.delays.waits import Evidence
from analyses.model.io.syscalls import Waits
from analyses.model.tables import Status
from analyses.native.arrays import Ints, Mask, Table, among
from analyses.trace import Trace


class Rests(NamedTuple):
    """One value for each sleep."""

    is_rest: Mask
    is_doubtful: Mask  # it is no rest, but neither did the thread ask for anything, or have no choice
    may_be_driver: Mask  # it is uninterruptible, and the thread may be the kernel's


def long_turns(
    trace: Trace, spans: Table, follows: Mask, sleeps: Sleeps, rests: Rests, least_ns: int
) -> tuple[Table, Ints]:
    """The turns that took far longer than usual, and the sleeps that alone made one do so."""
    state, lengths = spans["state"], spans["end"] - spans["begin"]
    is_rest, doubtful = np.zeros(len(spans), np.bool_), np.zeros(len(spans), np.int64)
    is_rest[sleeps.rows] = rests.is_rest
    doubtful[sleeps.rows] = np.where(rests.is_doubtful, sleeps.lengths, 0)
    stops = np.flatnonzero(is_rest | ~follows | among(state, Status.UNKNOWN, Status.DEAD))
    rest, stop = stops[:-1], stops[1:]
    is_turn = is_rest[rest] & follows[stop] & (stop > rest + 1) & (state[stop] != Status.DEAD)
    is_turn &= ~trace.owners.is_kernel[spans["thread"][rest]]
    sleep = sleeps.rows.searchsorted(rest[is_turn])
    is_own_pace = sleeps.waits[sleep] != Waits.EVENT  # what follows a child's end differs each time
    rest, stop, sleep = rest[is_turn][is_own_pace], stop[is_turn][is_own_pace], sleep[is_own_pace]
    begins, ends = spans["end"][rest] - spans["overdue"][rest], spans["begin"][stop]
    length, site, is_whole, count = ends - begins, sleeps.sites[sleep], is_rest[stop], len(sleeps.rows)

    samples, median = medians(site[is_whole], length[is_whole], count)
    _, median_rest = medians(site, lengths[rest], count)
    usual, cycle, samples = median[site], (median + median_rest)[site], samples[site]
    # A batch job also has many short turns, as it trades data through a pipe, but they fill little of its time.
    # A server's work may come in bursts, so its rests count in full.
    resting = np.bincount(site, lengths[rest], count).astype(np.int64)[site]
    steady_ns = np.where(sleeps.waits[sleep] == Waits.WORK, samples * usual + resting, samples * cycle)
    is_long = (samples >= HABITUAL) & (steady_ns >= MAJORITY * length) & (length >= UNUSUAL_TURN * usual)
    is_long &= length >= max(least_ns, FLOOR_NS)
    is_late = np.zeros(len(rest), np.bool_)
    if not trace.frequencies.is_empty:  # only a slow CPU makes these matter
        is_late = _are_late(site, length, lengths[rest], usual, cycle) & (samples >= HABITUAL) & (length >= least_ns)
    # A thread that spends most of its time in long turns, again and again, is simply busy.
    long_count = np.bincount(site[is_long], minlength=count)[site]
    long_ns = np.bincount(site[is_long], length[is_long], count)[site]
    is_saturated = (long_count >= HABITUAL) & (long_ns > MAJORITY * (np.bincount(site, length, count)[site] + resting))
    kept = np.flatnonzero(is_long | is_late)
    rest, stop, begins, ends, length, samples, usual, cycle = (
        column[kept] for column in (rest, stop, begins, ends, length, samples, usual, cycle)
    )
    is_long, is_late, is_whole, is_saturated = (column[kept] for column in (is_long, is_late, is_whole, is_saturated))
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
    is_one_wait = longest >> row_bits >= MOSTLY * (length - usual)
    promoted = np.flatnonzero(np.isin(sleeps.rows, longest_row[is_one_wait & is_long]))
    # A driver that waits for its device now and then, at length, has two kinds of work.
    for_device = np.zeros(len(spans), np.int64)
    for_device[sleeps.rows] = np.where(rests.may_be_driver, sleeps.lengths, 0)
    is_for_device = in_each_turn(np.add, for_device) > MAJORITY * length
    is_in_doubt = is_for_device & (_times_as_long(site[kept], length, is_for_device) >= HABITUAL)
    is_in_doubt |= in_each_turn(np.add, doubtful) > (1 - MOSTLY) * length

    is_held_up, is_busy = work < MAJORITY * length, (length >= UNUSUAL_WORK * usual) & (length >= NOTABLE_NS)
    is_busy &= is_long & (samples >= HABITUAL_WORK)
    cases = {
        Evidence.NONE: is_one_wait | (is_held_up & ~is_long),
        Evidence.DOUBTFUL_TURN: is_held_up & is_in_doubt,
        Evidence.HELD_UP_TURN: is_held_up,
        Evidence.OVERRUN: is_busy & (cycle <= MAJORITY * length) & ~is_saturated,
        Evidence.BUSY_TURN: is_busy,
        Evidence.LATE_TURN: is_late,
    }
    evidence = np.select(list(cases.values()), list(cases), Evidence.NONE)
    turns = candidate_table(spans[stop - 1], evidence, usual)
    turns["begin"], turns["end"], turns["is_unfinished"] = begins, ends, ~is_whole
    return turns[evidence != Evidence.NONE], promoted


def _times_as_long(site: Ints, length: Ints, counted: Mask) -> Ints:
    """For each turn, how many of those counted at its site took half as long or more."""
    first = np.unique(site, return_inverse=True)[1] * (length.max() + 1)
    keys = np.sort((first + length)[counted])
    times: Ints = keys.searchsorted(first + length.max(), "right") - keys.searchsorted(first + length // 2)
    return times


def _are_late(site: Ints, length: Ints, rested: Ints, usual: Ints, cycle: Ints) -> Mask:
    """Which turns lasted into the next period of a thread that keeps a beat."""
    period = length + rested
    is_on_beat = (period <= LIKE_USUAL * cycle) & (cycle <= LIKE_USUAL * period)
    keeps_beat = (np.bincount(site, is_on_beat) >= MOSTLY * np.bincount(site))[site]
    found: Mask = keeps_beat & (length > cycle) & (length >= CHANGE_FACTOR * usual) & (length >= FLOOR_NS)
    return found

"""Finds the sleeps in the middle of a piece of work, where the application marks its work with spans."""

import numpy as np

from analyses.base.statistics import medians
from analyses.detect.baselines.sites import Sleeps
from analyses.model.delays.thresholds import (
    CHANGE_FACTOR,
    FLOOR_NS,
    HABITUAL,
    MAJORITY,
    NOTABLE_NS,
    OFTEN,
    UNUSUAL_TURN,
)
from analyses.model.io.syscalls import Waits
from analyses.native.arrays import Ints, Mask, Table, among, distinct
from analyses.queries.events.nesting import own_spans, threads_with_spans
from analyses.trace import Trace


def are_mid_span(trace: Trace, sleeps: Sleeps) -> Mask:
    """Which sleeps are most of a span that took far longer than its like."""
    threads, found = sleeps.spans["thread"], np.zeros(len(sleeps.rows), np.bool_)
    marking = threads_with_spans(trace)
    if not len(marking):
        return found
    may_stall = (sleeps.lengths >= FLOOR_NS) & ~among(sleeps.waits, Waits.WORK, Waits.EVENT)
    for thread in distinct(threads[may_stall & np.isin(threads, marking)]).tolist():
        rows, spans = np.flatnonzero(threads == thread), own_spans(trace, thread)
        begins, lengths = sleeps.spans["begin"][rows], sleeps.lengths[rows]
        if len(spans) and _rests_outside(spans, begins, lengths):
            found[rows[_fill_slow_spans(spans, begins, lengths, sleeps.waits[rows] == Waits.PAUSE)]] = True
    found &= may_stall
    return found


def _rests_outside(spans: Table, begins: Ints, lengths: Ints) -> bool:
    """Some programs put a span around their wait for work too. Then a span says nothing of being at work."""
    open_until = np.maximum.accumulate(np.append(-1, spans["end"]))[spans["begin"].searchsorted(begins, "right")]
    (outside, inside), (usual_outside, usual_inside) = medians((open_until > begins).astype(np.int64), lengths, 2)
    if outside < HABITUAL:
        return False
    return bool(inside < HABITUAL or outside * usual_outside >= OFTEN * inside * usual_inside)


def _fill_slow_spans(spans: Table, begins: Ints, lengths: Ints, is_pause: Mask) -> Ints:
    """The places of such sleeps. A span whose name is rare is held against all of its thread's outermost ones."""
    took, (kinds, kind) = spans["end"] - spans["begin"], np.unique(spans["name"], return_inverse=True)
    counts, of_kind = medians(kind, took, len(kinds))
    outermost = took[spans["end"] > np.maximum.accumulate(np.append(-1, spans["end"]))[:-1]]
    has_history = counts[kind] >= HABITUAL
    usual = np.where(has_history, of_kind[kind], np.median(outermost) if len(outermost) >= HABITUAL else np.inf)
    sleep = (begins.searchsorted(spans["begin"] + took // 2, "right") - 1).clip(0)
    slept = lengths[sleep]
    is_filled = (begins[sleep] >= spans["begin"]) & (begins[sleep] + slept <= spans["end"]) & (slept > MAJORITY * took)
    is_slow = (took >= UNUSUAL_TURN * usual) & (has_history | (slept >= NOTABLE_NS))
    is_slow |= has_history & is_pause[sleep] & (slept >= NOTABLE_NS) & (took >= CHANGE_FACTOR * usual)
    found: Ints = sleep[is_filled & is_slow]
    return found

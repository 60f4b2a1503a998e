"""Where a thread queued for a CPU. Switches and flags stand in for migrations and interrupts that were not recorded."""

from typing import NamedTuple

import numpy as np

from analyses.base.times import Range, merged_windows
from analyses.model.delays.thresholds import FEWEST_FLAGGED, FLAGGED_GAP_NS, INTERRUPT_FLOOR_NS, REACTION_NS
from analyses.model.recording import Family
from analyses.model.records import Context
from analyses.model.tables import Change, Flag, Mark, ThreadId, ThreadSpan, is_real_time
from analyses.model.threads.kernel_threads import STOPPER_THREAD
from analyses.trace import Trace, per_trace


class Stay(NamedTuple):
    """The part of a wait that was on one CPU's queue."""

    cpu: int  # -1 is unknown
    time: Range


def queues_of(trace: Trace, span: ThreadSpan) -> list[Stay]:
    """As its recorded migrations tell."""
    moves = trace.changes.rows(span.thread, span.begin, span.end + 1) if span.flags & Flag.MOVED else None
    left = [] if moves is None else moves[moves["state"] == Change.MOVE][["begin", "old"]].tolist()
    stays, since = [], span.begin
    for until, cpu in [*left, (span.end, span.cpu)]:
        stays.append(Stay(cpu, Range(since, until)))
        since = until
    return stays


def likely_queues(trace: Trace, span: ThreadSpan) -> list[Stay]:
    """For a wait that ended on another CPU than it began on, with no recorded migration.

    The balancer pulls a thread in order to run it, so it stays in its first queue for as long as that CPU is busy.
    Only the stopper moves one at once. And it cannot have been queued on a CPU that was idle.
    """
    changes = trace.changes.rows(span.thread, span.end, span.end + 1)
    origin = int(changes["old"][changes["state"] == Change.STRAY].max(initial=-1))
    if origin < 0:
        return [Stay(-1, Range(span.begin, span.end))]
    first = trace.cpu_spans.at(origin, span.begin)
    if first and STOPPER_THREAD.fullmatch(trace.thread_name(first.thread)):
        left = min(first.end, span.end)
    else:
        idles = _idle(trace, origin, span.begin, span.end, 0)  # at first it may be on its way out of idle
        left = next((idle.begin for idle in idles if idle.begin > span.begin or idle.length > REACTION_NS), span.end)
    if left == span.end:
        return [Stay(origin, Range(span.begin, span.end))]
    came = max((idle.end for idle in _idle(trace, span.cpu, left, span.end, REACTION_NS)), default=left)
    return [Stay(origin, Range(span.begin, left)), Stay(-1, Range(left, came)), Stay(span.cpu, Range(came, span.end))]


def _idle(trace: Trace, cpu: int, begin: int, end: int, least: int) -> list[Range]:
    spans = trace.cpu_spans.rows(cpu, begin, end)
    idle = merged_windows(spans[spans["thread"] == ThreadId.IDLE][["begin", "end"]].tolist())
    found = (one.clip(Range(begin, end)) for one in idle)
    return [one for one in found if one.length > least]


@per_trace
def _has_flagged(trace: Trace) -> bool:
    return not trace.has(Family.HARD_IRQS) and bool(trace.marks.count_at_most(ThreadId.IDLE, 0, 1 << 62))


def interrupt_bursts(trace: Trace, span: ThreadSpan, cpu: int, begin: int, end: int) -> list[Range]:
    """The parts of a wait in which one event after another has the flag of an interrupt, and a switch was due.

    The kernel switches on its way out of an interrupt. If it did not, then likely the next had come already.
    """
    if end - begin < INTERRUPT_FLOOR_NS or not _has_flagged(trace):
        return []
    gaps = trace.marks.rows(ThreadId.IDLE, begin, end)
    gaps = gaps[(gaps["state"] == Mark.FLAGGED) & (gaps["device"] == cpu) & (gaps["begin"] >= span.begin)]
    gaps = gaps[gaps["end"] - gaps["begin"] <= FLAGGED_GAP_NS]
    if len(gaps) >= FEWEST_FLAGGED and not _outranks(trace, span, cpu, int(gaps["begin"][0])):
        gaps = gaps[gaps["number"] & Context.NEEDS_SWITCH > 0]
    bursts = merged_windows(gaps[["begin", "end"]].tolist())
    counts = np.diff(gaps["begin"].searchsorted([*(burst.begin for burst in bursts), 1 << 62]))
    return [
        burst.clip(Range(begin, end)) for burst, count in zip(bursts, counts, strict=True) if count >= FEWEST_FLAGGED
    ]


def _outranks(trace: Trace, span: ThreadSpan, cpu: int, time: int) -> bool:
    current = trace.cpu_spans.at(cpu, time)
    if current is None or current.thread < ThreadId.FIRST:
        return current is not None and current.thread == ThreadId.IDLE
    stay = trace.thread_spans.at(current.thread, time)
    return stay is not None and is_real_time(span.prio) and stay.prio > span.prio

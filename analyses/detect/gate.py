"""Answers whether any delay is over a limit. It has no budget, and never passes for lack of sight."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_length, format_time
from analyses.detect.candidates import UNJUDGED, Candidate, are_real_time, plain_wait
from analyses.detect.fired import fired_waits
from analyses.detect.judging import REAL_DELAYS, Verdict, verdict, wait_of
from analyses.detect.order import budget
from analyses.detect.victims import Victims
from analyses.explain.delay import Delay
from analyses.model.delays.thresholds import FIRST_SYN_TIMEOUT_NS
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.recording import Family
from analyses.model.tables import DelaySpan, Flag, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Mask, Table
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.requests.overflows import overflows
from analyses.trace import Trace

_IN_DOUBT = (Verdict.NO_HISTORY, Verdict.OVERLAPPED, Verdict.GUESSED)


class Outcome(NamedTuple):
    """With neither, the gate passes."""

    delay: Delay | None = None  # in the foreground, and longer than the limit
    doubt: str | None = None  # why there may be one all the same, and what to do about it


class Measured(NamedTuple):
    """The worst that a latency tracer itself found. No thread need have waited for it."""

    length: int
    sentence: str


def measured(trace: Trace, within: Range, criteria: Criteria) -> Measured | None:
    """It is of the whole trace, so a question about a part gets none."""
    is_whole = within == trace.whole and not criteria.cpus and not criteria.threads
    recording = trace.recording
    return Measured(recording.measured_ns, recording.measured) if recording.measured and is_whole else None


def require_kernel_events(trace: Trace) -> None:
    if not trace.cpus:
        raise TraceError(
            f"{trace.name} holds only an application's track events, so nothing shows who waited; "
            f"`{trace.command('spans')}` lists its spans. For causes, record with "
            f"`{trace.tracer.enable_command(trace.recording, [Family.SWITCHES, Family.WAKERS])}`"
        )


def check(trace: Trace, within: Range, criteria: Criteria, limit_ns: int) -> Outcome:
    victims, unjudged = Victims(trace, within, criteria), None
    for fired in fired_waits(trace, victims):
        if fired.length > limit_ns:
            return Outcome(Delay(trace, fired))
    if delay := _wait_for_cpu(trace, victims, limit_ns):
        return Outcome(delay)
    for found in budget.candidates(trace, budget.everything(trace, victims.maybe_foreground), limit_ns + 1):
        is_wanted = victims.take(found, by_cpu=False) & ~victims.background.holds(found)
        is_wanted &= (found["evidence"] != Evidence.ASKED_ONCE) | (found["may_be_rest"] == 0)
        is_wanted &= (found["evidence"] != Evidence.HABIT) | are_real_time(found["prio"])  # it may be an inversion
        found = found[is_wanted]
        for row in found[(found["begin"] - found["end"]).argsort(kind="stable")]:
            wait = None if unjudged and row["evidence"] in UNJUDGED else wait_of(trace, Candidate.of(row))
            if wait is None or wait.length <= limit_ns or not victims.takes_cpu(wait.cpu):
                continue
            judged = verdict(delay := Delay(trace, wait))
            if judged in REAL_DELAYS:
                return Outcome(delay)
            if judged in _IN_DOUBT and not _is_for_child(trace, wait):
                unjudged = (
                    f"{trace.thread_label(wait.thread, wait.end)} waited {format_length(wait.length)} at "
                    f"{format_time(wait.begin)}, which may have been a stall ({judged.value}); record for longer, "
                    "or choose the threads that matter with --thread or --process"
                )
    return Outcome(
        doubt=blind_spot(trace, within, criteria, limit_ns) or unjudged or _overflow(trace, victims, limit_ns)
    )


def _wait_for_cpu(trace: Trace, victims: Victims, limit_ns: int) -> Delay | None:
    def keep(delays: Table) -> Mask:
        is_longer = delays["end"].clip(0, trace.whole.end) - delays["begin"] > limit_ns
        kept: Mask = victims.take(delays) & ~victims.background.holds(delays) & is_longer
        return kept

    within = victims.within
    longest = trace.delays.longest(victims.maybe_foreground, within.begin, within.end, 1, limit_ns + 1, keep)
    return Delay(trace, plain_wait(trace, DelaySpan.of(longest[0]))) if len(longest) else None


def _overflow(trace: Trace, victims: Victims, limit_ns: int) -> str | None:
    """One that could be tied to a server has failed the gate already, unless the user chose other threads."""
    within = victims.within
    for one in overflows(trace) if limit_ns < FIRST_SYN_TIMEOUT_NS and not victims.criteria.threads else ():
        if one.begin < within.end and one.end > within.begin:
            return (
                f"a full listen queue dropped connections at about {format_time(one.begin)}, and their clients wait "
                "a second to try again; `ss -lnt` shows each queue"
            )
    return None


def _is_for_child(trace: Trace, wait: Wait) -> bool:
    """Reading the output of a command that it has just started is no more a stall than waiting for its end."""
    thread = wait.blocked.waker if wait.blocked else ThreadId.UNKNOWN
    if trace.owners.main_threads[thread] == trace.owners.main_threads[wait.thread]:
        return False
    while thread > wait.thread:  # a parent has the lower number
        thread = int(trace.threads["parent"][thread])
    return thread == wait.thread


def blind_spot(trace: Trace, within: Range, criteria: Criteria, limit_ns: int) -> str | None:
    """Why a delay over the limit could be missing from the trace, and what to do about it."""
    return next(_blind_spots(trace, within, criteria, limit_ns), None)


def _blind_spots(trace: Trace, within: Range, criteria: Criteria, limit_ns: int) -> Iterator[str]:
    if trace.recording.blind_spot:
        yield trace.recording.blind_spot
    for family in health.ESSENTIAL:
        if not trace.has(family):
            wanted: list[Family] = [family, Family.WAKERS] if family is Family.WAKEUPS else [family]
            command = trace.tracer.enable_command(trace.recording, wanted)
            yield f"the trace has no {family}; record them with `{command}`"
    # However short a loss is, it may hold the event that began a long wait. At an edge, it may have no length.
    for loss in trace.losses_in(within.begin or -1, trace.instance_end(within)):
        begin, end = format_time(loss.begin_ns), format_time(loss.end_ns)
        when = f"at {begin}" if begin == end else f"from {begin} to {end}"
        yield f"CPU {loss.cpu} has a gap {when} ({loss.reason}); record again, or leave it out with --begin and --end"
    for lack in health.coverage_warnings(trace, within) if trace.tracer.lists_cpus else ():
        yield f"{lack}; leave that out with --begin and --end"
    for span in _longest_unseen_wait(trace, within, criteria, limit_ns):
        yield (
            f"{trace.thread_label(span.thread, span.end)} wanted a CPU at {format_time(span.begin)}, and the "
            f"sched_switch that gave it one is missing, so it may have waited {format_length(span.end - span.begin)}; "
            "record all CPUs and all threads, or choose a range with --begin and --end"
        )


def _longest_unseen_wait(trace: Trace, within: Range, criteria: Criteria, limit_ns: int) -> list[ThreadSpan]:
    victims, table = Victims(trace, within, criteria), trace.thread_spans
    on = health.fully_on(trace)

    def keep(spans: Table) -> Mask:
        is_longer = spans["end"].clip(0, on.end) - spans["begin"].clip(on.begin) > limit_ns
        is_unseen = spans["flags"] & Flag.UNSEEN_WAIT > 0
        kept: Mask = is_unseen & is_longer & victims.take(spans, by_cpu=False) & ~victims.background.holds(spans)
        for row in np.flatnonzero(kept & (spans["begin"] < on.begin)):
            # Had it still been waiting once all events were on, a recorded switch would have ended the wait.
            following = table.at(int(spans["thread"][row]), int(spans["end"][row]))
            kept[row] = following is not None and following.state == Status.RUNNING
        return kept

    threads = victims.maybe_foreground & (trace.threads["unseen_waits"] > 0)
    return [ThreadSpan.of(span) for span in table.longest(threads, within.begin, within.end, 1, limit_ns + 1, keep)]

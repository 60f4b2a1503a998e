"""Answers whether any delay is over a limit. It has no budget, and never passes for lack of sight."""

from collections.abc import Iterator

import numpy as np

from analyses.base.times import Range, format_length, format_time
from analyses.detect.candidates import NEVER_MATTERS, UNJUDGED, Candidate, plain_wait
from analyses.detect.judging import Verdict, verdict, wait_of
from analyses.detect.order import budget
from analyses.detect.victims import Victims
from analyses.explain.delay import Delay
from analyses.model.recording import Family
from analyses.model.tables import DelaySpan, Flag, Status, ThreadId, ThreadSpan
from analyses.model.waits import Evidence, Wait
from analyses.native.arrays import Mask, Table
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.trace import Trace


def delay_over(trace: Trace, within: Range, criteria: Criteria, limit_ns: int) -> Delay | None:
    """Some foreground delay that is longer than the limit."""
    victims = Victims(trace, within, criteria)

    def keep(delays: Table) -> Mask:
        is_longer = delays["end"].clip(0, trace.whole.end) - delays["begin"] > limit_ns
        kept: Mask = victims.take(delays) & ~victims.background.holds(delays) & is_longer
        return kept

    for delay in trace.delays.longest(victims.maybe_foreground, within.begin, within.end, 1, limit_ns + 1, keep):
        return Delay(trace, plain_wait(trace, DelaySpan.of(delay)))
    for found in budget.candidates(trace, budget.everything(trace, victims.maybe_foreground), limit_ns + 1):
        is_wanted = victims.take(found, by_cpu=False) & ~victims.background.holds(found)
        for row in found[is_wanted & ~np.isin(found["evidence"], NEVER_MATTERS)]:
            wait = wait_of(trace, Candidate.of(row))
            if wait and wait.length > limit_ns and victims.takes_cpu(wait.cpu):
                explained = Delay(trace, wait)
                if verdict(explained) is Verdict.MATTERED:
                    return explained
    return None


def unjudged_wait(trace: Trace, within: Range, criteria: Criteria, limit_ns: int) -> str | None:
    """A wait for an answer that is longer than the limit, and of which lttui cannot say whether it mattered."""
    victims = Victims(trace, within, criteria)
    for found in budget.candidates(trace, budget.everything(trace, victims.maybe_foreground), limit_ns + 1):
        is_wanted = victims.take(found, by_cpu=False) & ~victims.background.holds(found)
        may_be_stall = np.isin(found["evidence"], (*UNJUDGED, Evidence.MID_TURN, Evidence.DOUBTFUL_TURN))
        may_be_stall &= (found["evidence"] != Evidence.ASKED_ONCE) | (found["may_be_rest"] == 0)
        for row in found[is_wanted & may_be_stall]:
            wait = wait_of(trace, Candidate.of(row))
            if wait and wait.length > limit_ns and victims.takes_cpu(wait.cpu) and not _is_for_child(trace, wait):
                judged = verdict(Delay(trace, wait))
                if judged in (Verdict.NO_HISTORY, Verdict.OVERLAPPED, Verdict.GUESSED):
                    return (
                        f"{trace.thread_label(wait.thread, wait.end)} waited {format_length(wait.length)} at "
                        f"{format_time(wait.begin)}, which may have been a stall ({judged.value}); record for longer, "
                        "or choose the threads that matter with --thread or --process"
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
    for family in (Family.SWITCHES, Family.WAKEUPS):
        if not trace.has(family):
            command = trace.tracer.enable_command(trace.recording, [family])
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

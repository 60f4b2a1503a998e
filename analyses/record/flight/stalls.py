"""What the flight recorder makes of a look: which delays fire it, and which are worth an early look."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import GIGA, Range
from analyses.describe.sentences import sentence
from analyses.detect.order.findings import Finding
from analyses.detect.order.ranking import triage_foreground
from analyses.explain.delay import Delay
from analyses.index.rolling import RollingIndex
from analyses.model.delays.causes import About
from analyses.model.lists import Opened
from analyses.model.tables import Direction, Flag, Status
from analyses.native.arrays import Ints, Mask, among
from analyses.queries.criteria import Criteria, criteria_in
from analyses.queries.programs import program_of
from analyses.queries.requests.table import requests_of
from analyses.queries.sched.threads import ASLEEP
from analyses.record.flight.trigger import Trigger
from analyses.record.progress import WORST_KEPT, Seen
from analyses.record.system import System
from analyses.trace import Trace

_EFFORT_NS = 10 * GIGA  # a look at so much time gets the effort of a whole triage


def stalls_in(
    trace: Trace,
    within: Range,
    trigger: Trigger,
    least_ns: int,
    ignored: Collection[tuple[int, int]],
    doubted: Collection[int],
) -> tuple[list[list[Seen]], list[Seen], int]:
    """The incidents that are long enough to fire, the worst delays of any length, and where the next look must begin.

    That is before the end of a sleep whose thread still waits for a CPU.
    """
    if (chosen := watched_in(trace, trigger)) is None:
        return [], [], within.end
    incidents, worst, settled_until = [], list[Seen](), within.end
    criteria, effort = Criteria(threads=chosen.threads, min_ns=least_ns), min(max(within.length / _EFFORT_NS, 0.1), 1)
    for head in triage_foreground(trace, within, criteria, effort).incidents:
        members = [one for one in (head, *head.others) if _counts(one) and one.worst.wait.thread not in doubted]
        members = [one for one in members if _key(one) not in ignored]
        waits = (one.worst.wait for one in members)
        woken = (wait.blocked.end - 1 for wait in waits if wait.blocked and wait.end >= within.end)
        settled_until = min([settled_until, *woken])
        if over := [one for one in members if _own_length(one.worst) >= trigger.over_ns]:
            incidents.append([_seen(one, is_told=one is over[0]) for one in over])
        if members and len(worst) < WORST_KEPT and not members[0].worst.wait.is_unfinished:
            worst.append(_seen(members[0], is_told=True))
    return incidents, worst, settled_until


def watched_in(trace: Trace, trigger: Trigger) -> Criteria | None:
    """None if none of them has run."""
    # The thread that gives a process its name may not run for long, so /proc is asked too.
    processes = (*trigger.processes, *map(str, System().processes_named(trigger.processes)))
    try:
        return criteria_in(trace, threads=trigger.threads, processes=processes, groups=trigger.groups, may_lack=True)
    except TraceError:
        return None


def _counts(finding: Finding) -> bool:
    """A delay that the recorder caused would have it fire on itself."""
    delay = finding.worst
    is_ours = delay.main.type.about is About.THREAD and delay.trace.owners.is_tracer[delay.main.subject]
    return finding.background is None and not delay.is_uncertain and not is_ours


def _own_length(delay: Delay) -> int:
    """Without what the recorder took."""
    is_tracer = delay.trace.owners.is_tracer
    by_threads = ((one.subject, length) for one, length in delay.totals.items() if one.type.about is About.THREAD)
    return delay.wait.length - sum(length for thread, length in by_threads if is_tracer[thread])


def _key(finding: Finding) -> tuple[int, int]:
    trace, wait = finding.worst.trace, finding.worst.wait
    return trace.tid(wait.thread) or 0, trace.facts.start_clock_ns + wait.begin


def _seen(finding: Finding, is_told: bool) -> Seen:
    trace, wait, (tid, begin) = finding.worst.trace, finding.worst.wait, _key(finding)
    subject = requests_of(trace).services[wait.request.service].name if wait.request else program_of(trace, wait.thread)
    is_going_on = wait.is_unfinished and wait.end >= trace.whole.end
    told = sentence(finding.explanation) if is_told else ""
    return Seen(wait.length, begin, tid, told, is_going_on, subject, wait.evidence, wait.usual_ns)


def long_sleeps(trace: Trace, since: int, least_ns: int) -> list[tuple[int, int, int]]:
    """Each one's tid, and its times on the clock."""
    origin, threads = trace.facts.start_clock_ns, len(trace.threads)
    spans = trace.thread_spans.longest(
        None, since, trace.whole.end + 1, 4 * threads, least_ns, lambda spans: among(spans["state"], *ASLEEP)
    )
    columns = trace.threads["tid"][spans["thread"]], spans["begin"] + origin, spans["end"] + origin
    return list(zip(*(column.tolist() for column in columns), strict=True))


@dataclass(frozen=True)
class Roles:
    """By end, as the last look found them: how it was Opened, or -1 if it carries no requests."""

    known: Ints = field(default_factory=lambda: np.empty(0, np.int64))


def roles_in(trace: Trace) -> Roles:
    ends = requests_of(trace).ends
    cases = [ends.is_stream, ends.is_server, ends.is_client]
    return Roles(np.select(cases, [-1, Opened.ACCEPTED, Opened.CONNECTED], Opened.UNSEEN))


def has_suspect(index: RollingIndex, roles: Roles, looked_at: int, over_ns: int) -> bool:
    """Whether a wait that is likely no rest has become long enough since the last look. This must cost little."""

    def has_ripened(begins: Ints) -> Mask:
        found: Mask = (begins > max(looked_at - over_ns, 0)) & (begins <= index.now - over_ns)
        return found

    threads, ends = index.threads, index.ends
    if index.longest_unchosen >= over_ns or has_ripened(threads["delay_begin"]).any():
        return True
    threads = threads[has_ripened(threads["begin"])]
    is_locked_out = (threads["state"] == Status.SLEEPING) & (threads["flags"] & Flag.LOCK > 0)
    is_stuck = among(threads["state"], Status.UNINTERRUPTIBLE, Status.STOPPED) & (threads["made_syscall"] > 0)
    if (is_locked_out | is_stuck).any():
        return True
    is_open = (has_ripened(ends["begin"]) | has_ripened(ends["arrival"])) & (ends["closed"] < 0)
    rows = np.flatnonzero(is_open | (ends["longest_in"] >= over_ns) | (ends["longest_out"] >= over_ns))
    ends, is_open = ends[rows], is_open[rows]
    known = np.append(roles.known, Opened.UNSEEN)[rows.clip(0, len(roles.known))]
    how = np.where(known == Opened.UNSEEN, ends["how"], known)
    owes = is_open & ((ends["direction"] == Direction.IN) | has_ripened(ends["arrival"]))
    awaits = is_open & (ends["direction"] == Direction.OUT)
    owes, awaits = owes | (ends["longest_in"] >= over_ns), awaits | (ends["longest_out"] >= over_ns)
    return bool(((how == Opened.ACCEPTED) & owes).any() or ((how == Opened.CONNECTED) & awaits).any())

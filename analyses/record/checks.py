"""Triages a stretch of a recording that is still in memory."""

from pathlib import Path
from typing import NoReturn

from analyses.base.errors import NoSchedulingError, TraceError
from analyses.base.times import Range
from analyses.describe.sentences import sentence
from analyses.detect.order.findings import Finding
from analyses.detect.order.ranking import FIRST_ROWS, triage
from analyses.index.build import index_in_memory
from analyses.model.causes import About
from analyses.queries.criteria import Criteria, criteria_in
from analyses.record.progress import Seen
from analyses.record.system import System
from analyses.record.trigger import Checked, Trigger
from analyses.sources.formats.format import Part, Reading
from analyses.sources.formats.perfdata.format import PerfData
from analyses.trace import Trace

_SHOWN_SHARE = 50  # of the trigger's length: shorter delays are not even shown


def open_memory(descriptor: int) -> Trace:
    path, format = Path(f"/proc/self/fd/{descriptor}"), PerfData()

    def keep_nothing(*_: object) -> NoReturn:
        raise TraceError("a recording in memory is never compressed")

    reading = Reading(path, [Part(path, [path])], "native", keep_nothing)
    return Trace("recording", index_in_memory(format.source(reading)), lambda: format.events(reading), [])


def check(descriptor: int, trigger: Trigger, since: int, shown_over_ns: int, is_last: bool) -> Checked:
    """Of the delays that begin after `since`. One that is still going on is left to the next check, for a while."""
    try:
        trace = open_memory(descriptor)
    except NoSchedulingError:
        return Checked(None, [])
    # The thread that gives a process its name may not run for long, so /proc is asked too.
    processes = (*trigger.processes, *map(str, System().processes_named(trigger.processes)))
    try:
        chosen = criteria_in(trace, threads=trigger.threads, processes=processes, groups=trigger.groups, may_lack=True)
    except TraceError:  # none of them ran in this stretch
        return Checked(None, [])
    origin = trace.facts.start_clock_ns
    if since - origin >= trace.whole.end:
        return Checked(None, [])
    least_ns = min(max(shown_over_ns, trigger.over_ns // _SHOWN_SHARE), trigger.over_ns)
    within = Range(max(since - origin, 0), trace.whole.end)
    firing, worst = [], []
    for head in triage(trace, within, Criteria(threads=chosen.threads, min_ns=least_ns), FIRST_ROWS).incidents:
        members = [one for one in (head, *head.others) if _counts(one) and origin + one.worst.wait.begin >= since]
        if not members:
            continue
        wait = members[0].worst.wait
        if wait.is_unfinished and not is_last and wait.length < trigger.context_ns // 2:
            continue
        worst.append(_seen(members[0]))
        if over := [one for one in members if one.worst.wait.length >= trigger.over_ns]:
            firing.append((_seen(over[0]), over[0].worst.wait.is_unfinished and not is_last))
    longest, is_going_on = max(firing, default=(None, False))
    return Checked(longest, worst, is_going_on)


def explain(descriptor: int, seen: Seen | None) -> str:
    """From the file as it is saved, which has the symbols."""
    trace = open_memory(descriptor)
    if seen is None:
        return triage(trace, trace.whole, Criteria(), FIRST_ROWS).headline
    begin = seen.begin - trace.facts.start_clock_ns
    during = Range(begin, begin + seen.length).clip(trace.whole)
    threads = [thread for thread in range(len(trace.threads)) if trace.tid(thread) == seen.tid]
    criteria = Criteria(threads=tuple(threads), min_ns=seen.length // 2)
    found = triage(trace, during, criteria, 1).findings if threads else []
    return sentence(found[0].explanation) if found and found[0].background is None else seen.sentence


def _counts(finding: Finding) -> bool:
    """A delay that the recorder caused would have it fire on itself."""
    delay = finding.worst
    is_ours = delay.main.type.about is About.THREAD and delay.trace.owners.is_tracer[delay.main.subject]
    return finding.background is None and not delay.is_uncertain and not is_ours


def _seen(finding: Finding) -> Seen:
    trace, wait = finding.worst.trace, finding.worst.wait
    begin = trace.facts.start_clock_ns + wait.begin
    return Seen(wait.length, begin, trace.tid(wait.thread) or 0, sentence(finding.explanation))

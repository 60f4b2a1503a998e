"""Triage's findings as plain values, for reports and the API."""

from dataclasses import dataclass

from analyses.base.times import format_time
from analyses.trace import Trace
from analyses.triage import wording
from analyses.triage.delay import Cause
from analyses.triage.findings import Finding
from analyses.triage.lookup import finding_at, finding_before

_PRINTED_NS = 1000


@dataclass(frozen=True)
class FindingRow:
    """The delays of one thread that share their largest cause. All but `count` describes the worst of them."""

    tid: int | None
    pid: int | None
    comm: str
    count: int
    begin_ns: int
    duration_ns: int
    cpu: int | None
    summary: str
    background: bool
    uncertain: bool
    unfinished: bool
    inversion: bool
    cause_kind: str
    cause_name: str
    causes: list[Cause]
    advice: str


def finding_row(finding: Finding) -> FindingRow:
    delay = finding.worst
    trace, wait, causes = delay.trace, delay.wait, delay.causes
    return FindingRow(
        tid=trace.tid(wait.thread),
        pid=trace.pid(wait.thread),
        comm=trace.thread_name(wait.thread, wait.end),
        count=len(finding.waits),
        begin_ns=wait.begin,
        duration_ns=wait.length,
        cpu=wait.cpu if wait.cpu >= 0 else None,
        summary=wording.sentence(delay),
        background=finding.background is not None,
        uncertain=delay.is_uncertain,
        unfinished=wait.is_unfinished,
        inversion=delay.is_inversion,
        cause_kind=causes[0].kind,
        cause_name=causes[0].name,
        causes=causes,
        advice=wording.advice(delay),
    )


def _finding_from(trace: Trace, thread: int, time: int) -> Finding | None:
    """Reports cut times to the microsecond, so a pasted one is just before the wait that it stands for."""
    if time % _PRINTED_NS == 0:
        later = finding_at(trace, thread, min(time + _PRINTED_NS - 1, trace.whole.end))
        if later and later.worst.wait.begin >= time:
            return later
    return finding_at(trace, thread, time)


def findings_at(trace: Trace, threads: list[int], time: int) -> tuple[list[Finding], list[str]]:
    """The waits that these threads are in; failing that, the last that one was in, and a note to say so."""
    found = [finding for thread in threads if (finding := _finding_from(trace, thread, time))]
    if found:
        return sorted(found, key=lambda finding: finding.rank), []
    earlier = [finding for thread in threads if (finding := finding_before(trace, thread, time))]
    note = f"the trace shows no wait by that thread at {format_time(time)}"
    if not earlier:
        return [], [f"{note}, or before"]
    return [max(earlier, key=lambda finding: finding.worst.wait.end)], [f"{note}; this is its last one before"]

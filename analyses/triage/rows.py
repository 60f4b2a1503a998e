"""Triage's findings as plain values, for reports and the API."""

from dataclasses import dataclass

from analyses.base.times import format_length, format_time
from analyses.model.tables import CpuState
from analyses.symbols.frame import names_of
from analyses.trace import Trace
from analyses.triage import wording
from analyses.triage.causes.entry import Culprit
from analyses.triage.crowds import CrowdPart
from analyses.triage.delay import Delay
from analyses.triage.evidence import Evidence
from analyses.triage.findings import Finding
from analyses.triage.lookup import finding_at
from analyses.triage.requests import Ahead
from analyses.triage.words import Words

_PRINTED_NS = 1000


@dataclass(frozen=True)
class Cause:
    kind: str
    name: str
    duration_ns: int
    tid: int | None = None
    cpu: int | None = None
    role: str | None = None
    # For a disk:
    queued_ns: int | None = None
    service_ns: int | None = None
    behind: list[Ahead] | None = None
    stack: list[str] | None = None  # of any kind: where it was blocked or sampled, innermost first
    path: str | None = None  # for a disk or the network: the file or peer


@dataclass(frozen=True)
class FindingRow:
    """The delays of one thread that share their root cause. All but `count` describes the worst of them."""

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
    incident: int = 1
    wall_time: str | None = None
    usual_ns: int | None = None
    crowd: list[CrowdPart] | None = None
    stack: list[str] | None = None  # where the victim was, innermost first


def cause_of(delay: Delay, culprit: Culprit) -> Cause:
    words, disk = Words(delay, culprit), delay.disk_wait(culprit)
    return Cause(
        kind=culprit.type.kind,
        name=words.name,
        duration_ns=delay.totals[culprit],
        tid=words.tid,
        cpu=words.cpu,
        role=culprit.type.role,
        queued_ns=disk.queued_ns,
        service_ns=disk.service_ns,
        behind=disk.behind,
        stack=names_of(delay.spot_of(culprit).stack) or None,
        path=delay.file_of(culprit),
    )


def causes_of(delay: Delay) -> list[Cause]:
    """Largest first."""
    return [cause_of(delay, culprit) for culprit in delay.culprits]


def finding_row(finding: Finding) -> FindingRow:
    delay = finding.worst
    trace, wait = delay.trace, delay.wait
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
        cause_kind=delay.main.type.kind,
        cause_name=Words(delay, delay.main).name,
        causes=causes_of(delay),
        advice=wording.advice(delay),
        incident=finding.incident,
        wall_time=trace.wall_time(wait.begin),
        usual_ns=wait.usual_ns or None,
        crowd=delay.crowd.parts if delay.crowd else None,
        stack=names_of(delay.spot.stack) or None,
    )


def _finding_from(trace: Trace, thread: int, time: int) -> Finding | None:
    """Reports cut times to the microsecond, so a pasted one is just before the wait that it stands for."""
    if time % _PRINTED_NS == 0:
        later = finding_at(trace, thread, min(time + _PRINTED_NS - 1, trace.whole.end))
        if later and later.worst.wait.begin >= time and later.worst.wait.evidence != Evidence.RUNNING:
            return later
    return finding_at(trace, thread, time)


def findings_at(trace: Trace, threads: list[int], time: int) -> tuple[list[Finding], list[str]]:
    """The waits that these threads are in. Failing that, their stays on a CPU, and a note on what they were doing."""
    found = [finding for thread in threads if (finding := _finding_from(trace, thread, time))]
    waits = [finding for finding in found if finding.worst.wait.evidence != Evidence.RUNNING]
    findings = sorted(waits or found, key=lambda finding: finding.rank)
    for number, finding in enumerate(findings, 1):
        finding.incident = number
    if not found:
        return [], [f"the trace does not show that thread at {format_time(time)}"]
    return findings, [] if waits else [_activity(trace, findings[0], time)]


def _activity(trace: Trace, stay: Finding, time: int) -> str:
    wait = stay.worst.wait
    doing, span = "", trace.cpu_spans.at(wait.cpu, time)
    if span and span.state == CpuState.SYSCALL:
        doing = f", in {trace.syscall_name(span.detail)}"
    elif span and span.state == CpuState.USER:
        doing = ", in its own code"
    return (
        f"{trace.thread_label(wait.thread, time)} was in no wait at {format_time(time)}: it had been running on "
        f"CPU {wait.cpu} for {format_length(time - wait.begin)}{doing}"
    )

"""Triage's findings as plain values, for reports and the API."""

from dataclasses import dataclass

from analyses.describe.advice import advice
from analyses.describe.explanation import Ahead, Charge, CrowdPart, Explanation
from analyses.describe.sentences import sentence
from analyses.describe.words import cause_name
from analyses.detect.order.findings import Finding
from analyses.explain.finishing import with_all_stacks
from analyses.symbols.frame import names_of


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
    group: str | None = None  # of its thread, or the one whose limit it is
    causes: "list[Cause] | None" = None  # for a root cause that is a wait for a thread: what took that thread's time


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
    requests: int | None = None  # how many were held up, if the delay is a request
    group: str | None = None  # the victim's
    inner_pid: int | None = None  # the victim's pid in its container
    cause_group: str | None = None  # the root cause's
    spans: list[str] | None = None  # the application's that the victim was in, outermost first


def _group_of(charge: Charge) -> str | None:
    return charge.group.name if charge.group else charge.thread.group if charge.thread else None


def _causes_of(told: Explanation) -> list[Cause]:
    inner = _causes_of(told.inner) if told.inner else None
    return [cause_of(one, inner if one is told.main else None) for one in told.causes]


def cause_of(charge: Charge, inner: list[Cause] | None = None) -> Cause:
    return Cause(
        kind=charge.type.kind,
        name=cause_name(charge),
        duration_ns=charge.duration_ns,
        tid=charge.thread.tid if charge.thread else None,
        cpu=charge.cpu,
        role=charge.type.role,
        queued_ns=charge.disk.queued_ns,
        service_ns=charge.disk.service_ns,
        behind=charge.disk.behind,
        stack=names_of(charge.location.stack) or None,
        path=charge.file,
        group=_group_of(charge),
        causes=inner,
    )


def finding_row(finding: Finding) -> FindingRow:
    told = with_all_stacks(finding.worst, finding.explanation)
    wait = told.wait
    return FindingRow(
        tid=told.victim.tid,
        pid=told.victim.pid,
        comm=told.victim.name,
        count=len(finding.waits),
        begin_ns=wait.begin,
        duration_ns=wait.length,
        cpu=wait.cpu if wait.cpu >= 0 else None,
        summary=sentence(told),
        background=finding.background is not None,
        uncertain=told.is_uncertain,
        unfinished=wait.is_unfinished,
        inversion=told.is_inversion,
        cause_kind=told.main.type.kind,
        cause_name=cause_name(told.main),
        causes=_causes_of(told),
        advice=advice(told),
        incident=finding.incident,
        wall_time=told.wall_time,
        usual_ns=wait.usual_ns or None,
        crowd=told.crowd.parts if told.crowd else None,
        stack=names_of(told.location.stack) or None,
        requests=told.asked.held_up if told.asked else None,
        group=told.victim.group,
        inner_pid=told.victim.inner_pid,
        cause_group=told.neighbour.taker.name if told.neighbour else _group_of(told.main),
        spans=told.spans or None,
    )

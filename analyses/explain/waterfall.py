"""One request through every hop: each stage, with what took its time."""

from dataclasses import dataclass

from analyses.describe.words import label
from analyses.explain.delay import Delay
from analyses.explain.finishing import charge
from analyses.explain.stages import Step
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.io.requests import KnownBy
from analyses.queries.requests.addresses import peer_name
from analyses.queries.requests.table import requests_of

_CAUSES = 3  # of one stage
_LABELS = {
    Step.CONNECTING: "connecting to {service}",
    Step.QUEUED: "queued at {service}",
    Step.SERVED: "served by {service}",
    Step.ELSEWHERE: "sent to {service}",
    Step.RETURNING: "back to {comm}",
    Step.WAITING: "waiting for {service}",
}


@dataclass(frozen=True)
class StageCause:
    kind: str
    label: str
    duration_ns: int


@dataclass(frozen=True)
class StageRow:
    begin_ns: int
    duration_ns: int
    hop: int  # 0 for the request itself, 1 for one that its server made, and so on
    step: str  # a Step
    service: str
    label: str
    comm: str  # the thread that the stage depended on
    tid: int | None
    causes: list[StageCause]  # the largest


def waterfall(delay: Delay) -> list[StageRow]:
    """In order of time. Empty if the delay is no request."""
    return list(map(stage_row, stage_delays(delay)))


def stage_delays(delay: Delay) -> list[Delay]:
    """Each stage, as a delay of its own."""
    return [
        Delay(delay.trace, Wait(stage.thread, stage.begin, stage.end, -1, -1, Evidence.NONE), parts=[stage])
        for stage in delay.stages
    ]


def stage_row(part: Delay) -> StageRow:
    trace, (stage,) = part.trace, part.stages
    if stage.request.known_by == KnownBy.WAKEUPS:
        name = trace.thread_name(stage.request.server, stage.end)
    else:
        service = requests_of(trace).services[stage.request.service]
        name = service.label if service.is_local else peer_name(trace, stage.request.client_end)
    comm = trace.thread_name(stage.thread, stage.end)
    return StageRow(
        begin_ns=stage.begin,
        duration_ns=stage.end - stage.begin,
        hop=stage.hop,
        step=str(stage.step),
        service=name,
        label=_LABELS[stage.step].format(service=name, comm=comm),
        comm=comm,
        tid=trace.tid(stage.thread),
        causes=[
            StageCause(culprit.type.kind, label(charge(part, culprit)), part.totals[culprit])
            for culprit in part.culprits[:_CAUSES]
        ],
    )

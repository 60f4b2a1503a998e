"""One request through every hop: each stage, with what took its time."""

from dataclasses import dataclass

from analyses.describe.words import label
from analyses.explain.delay import Delay
from analyses.explain.finishing import charge
from analyses.explain.stages import Stage
from analyses.model.causes import Activity
from analyses.model.requests import KnownBy
from analyses.model.waits import Evidence, Wait
from analyses.queries.requests.addresses import peer_name
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace

_CAUSES = 3  # of one stage


@dataclass(frozen=True)
class StageCause:
    label: str
    activity: Activity
    duration_ns: int


@dataclass(frozen=True)
class StageRow:
    begin_ns: int
    duration_ns: int
    hop: int  # 0 for the request itself, 1 for one that its server made, and so on
    step: str  # a Step
    service: str
    comm: str  # the thread that the stage depended on
    tid: int | None
    causes: list[StageCause]  # the largest
    thread: int


def waterfall(delay: Delay) -> list[StageRow]:
    """In order of time. Empty if the delay is no request."""
    return [_row(delay.trace, stage) for stage in delay.stages]


def _row(trace: Trace, stage: Stage) -> StageRow:
    part = Delay(trace, Wait(stage.thread, stage.begin, stage.end, -1, -1, Evidence.NONE), stages=[stage])
    causes = [
        StageCause(label(charge(part, culprit)), culprit.type.activity, part.totals[culprit])
        for culprit in part.culprits[:_CAUSES]
    ]
    if stage.request.known_by == KnownBy.WAKEUPS:
        name = trace.thread_name(stage.request.server, stage.end)
    else:
        service = requests_of(trace).services[stage.request.service]
        name = service.label if service.is_local else peer_name(trace, stage.request.client_end)
    comm = trace.thread_name(stage.thread, stage.end)
    length = stage.end - stage.begin
    return StageRow(
        stage.begin, length, stage.hop, str(stage.step), name, comm, trace.tid(stage.thread), causes, stage.thread
    )

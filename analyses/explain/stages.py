"""Cuts a request into stages, each of which depends on one thread or on the network.

The critical path follows these first, and wakers only inside a stage. So a request that lies in a socket is charged to
whatever its server was doing, and an event loop's sleep to the call that this request was waiting for.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from analyses.explain.causes import far_side
from analyses.model.delays.causes import Culprit
from analyses.model.io.requests import Request, RequestFlag
from analyses.model.tables import Reason, Status
from analyses.native.arrays import among
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace

_MOST_HOPS = 8
_MOST_CALLS = 64  # that one request makes to others


class Step(StrEnum):
    CONNECTING = "connecting"
    QUEUED = "queued"
    SERVED = "served"
    ELSEWHERE = "elsewhere"
    RETURNING = "returning"
    WAITING = "waiting"  # the client, for a server that is not known


class Stage(NamedTuple):
    begin: int
    end: int
    step: Step
    request: Request
    hop: int  # 0 for the request itself, 1 for one that its server made, and so on
    thread: int
    culprit: Culprit | None = None  # where no thread here is to be followed

    @property
    def depth(self) -> int:
        return self.hop + (self.step in (Step.QUEUED, Step.SERVED))


def stages_of(trace: Trace, request: Request, hop: int = 0) -> Iterator[Stage]:
    """They tile its time."""
    time = request.begin
    for step, until, thread, culprit in _steps(trace, request):
        until = min(max(until, time), request.end)
        for call in _calls_for(trace, request, time, until) if step is Step.SERVED and hop < _MOST_HOPS else ():
            if call.begin > time:
                yield Stage(time, call.begin, step, request, hop, thread)
            yield from stages_of(trace, call, hop + 1)
            time = call.end
        if until > time:
            yield Stage(time, until, step, request, hop, thread, culprit)
            time = until


def _steps(trace: Trace, request: Request) -> Iterator[tuple[Step, int, int, Culprit | None]]:
    """Each with its end."""
    ends, end = requests_of(trace).ends, request.end
    if request.flags & RequestFlag.DROPPED:
        yield Step.CONNECTING, end, request.server, Culprit(far_side.DROPPED, request.server_end)
    elif request.flags & RequestFlag.HANDSHAKE_RESENT:
        established = int(ends.facts["established"][[request.client_end, request.server_end]].max())
        yield (
            Step.CONNECTING,
            end if established < 0 else established,
            request.client,
            far_side.handshake(trace, request),
        )
    if request.connected >= 0:
        yield Step.CONNECTING, end if request.sent < 0 else request.sent, request.client, None
    if request.server:
        is_seen = request.taken >= 0 or request.flags & RequestFlag.UNANSWERED
        if request.flags & RequestFlag.RESENT and request.taken >= 0:
            yield Step.ELSEWHERE, request.taken, request.client, Culprit(far_side.ASKED_AGAIN, request.client_end)
        if is_seen:
            yield Step.QUEUED, end if request.taken < 0 else request.taken, request.server, None
            yield Step.SERVED, end if request.answered < 0 else request.answered, request.server, None
    elif ends.is_far[request.client_end] or request.flags & RequestFlag.RESENT:
        arrival = _reply_arrival(trace, request)
        yield Step.ELSEWHERE, arrival, request.client, far_side.remote(trace, request, arrival)
    is_answer_seen = request.answered >= 0 or ends.is_far[request.client_end] or request.flags & RequestFlag.RESENT
    yield Step.RETURNING if is_answer_seen else Step.WAITING, end, request.client, None


def _reply_arrival(trace: Trace, request: Request) -> int:
    """With no event for it, the last packet to wake the client; or else when it read the reply."""
    if request.reply_arrived >= 0 or request.received < 0:
        return request.end if request.reply_arrived < 0 else request.reply_arrived
    spans = trace.thread_spans.rows(request.client, request.sent, request.received)
    sleeps = spans[spans["state"] == Status.SLEEPING]
    is_by_packet = len(sleeps) and sleeps["reason"][-1] in (Reason.NETWORK, Reason.PACKET)
    return int(sleeps["end"][-1] - sleeps["overdue"][-1]) if is_by_packet else request.received


def _calls_for(trace: Trace, request: Request, begin: int, end: int) -> list[Request]:
    """The requests that its server made for it, in order.

    An event loop has many under way. This one's are those that it made after taking it and had back before answering:
    the last of them, and so on backwards. One that is never answered counts only for a request that is not either.
    """
    requests = requests_of(trace)
    rows = requests.rows[requests.during(begin, end)]
    is_own = among(rows["client"], request.server, request.taker) & (rows["begin"] >= begin) & (rows["end"] <= end)
    if not request.flags & RequestFlag.UNANSWERED:
        is_own &= rows["flags"] & RequestFlag.UNANSWERED == 0
    rows, calls = rows[is_own], list[Request]()
    while len(rows) and len(calls) < _MOST_CALLS:
        calls.append(Request.of(rows[np.lexsort((rows["begin"], -rows["end"]))[0]]))
        rows = rows[(rows["end"] <= calls[-1].begin) & (rows["begin"] < calls[-1].begin)]
    return calls[::-1]

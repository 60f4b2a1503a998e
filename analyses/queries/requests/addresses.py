"""The addresses of a channel's end. The index keeps only ports, so they are read when they are shown."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from analyses.base.errors import TraceError
from analyses.model.lists import ChannelEnd, Opened
from analyses.model.recording import Family
from analyses.model.requests import Request
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events_from
from analyses.sources.formats.values import Value
from analyses.trace import Trace


class NotedSocket(NamedTuple):
    """As the recorder found it in /proc."""

    how: Opened
    port: int
    peer_port: int
    peer: str


def noted_sockets(trace: Trace) -> dict[int, NotedSocket]:
    """By end."""
    return {}


def peer_address(trace: Trace, number: int) -> str | None:
    """From a socket's own event, or from LTTng's for connect and accept."""
    end = ChannelEnd.of(trace.channel_ends[number])
    if end.named_at >= 0:
        named = _fields_at(trace, end.named_at, Criteria(cpus=(end.named_on,)))
        return next((trace.tracer.peer(fields) for fields in named if fields.get("dport") == end.peer_port), None)
    if end.opened >= 0 and Family.STATE_DUMP in trace.tracer.events:
        return next(filter(None, map(trace.tracer.socket_peer, _fields_at(trace, end.opened, Criteria()))), None)
    return None


def _fields_at(trace: Trace, time: int, criteria: Criteria) -> Iterator[dict[str, Value]]:
    with suppress(TraceError):  # the trace's files may be gone
        for event in events_from(trace, Place(time), criteria, until=time + 1):
            if event.place.time > time:
                return
            yield event.fields


def peer_name(trace: Trace, number: int) -> str:
    descriptor = int(trace.channel_ends["descriptor"][number])
    return peer_address(trace, number) or (f"the peer on fd {descriptor}" if descriptor >= 0 else "a peer")


def client_name(trace: Trace, request: Request) -> str | None:
    return trace.thread_name(request.client, request.end) if request.client else peer_address(trace, request.server_end)

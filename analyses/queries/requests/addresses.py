"""The addresses of a channel's end. The index keeps only ports, so they are read when they are shown."""

from contextlib import suppress
from typing import NamedTuple

from analyses.base.errors import TraceError
from analyses.model.lists import ChannelEnd, Opened
from analyses.model.requests import Request
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events_from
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
    end = ChannelEnd.of(trace.channel_ends[number])
    if end.named_at < 0:
        return None
    with suppress(TraceError):  # the trace's files may be gone
        for event in events_from(trace, Place(end.named_at), Criteria(cpus=(end.named_on,)), until=end.named_at + 1):
            if event.place.time > end.named_at:
                break
            if event.fields.get("dport") == end.peer_port:
                return trace.tracer.peer(event.fields)
    return None


def peer_name(trace: Trace, number: int) -> str:
    descriptor = int(trace.channel_ends["descriptor"][number])
    return peer_address(trace, number) or (f"the peer on fd {descriptor}" if descriptor >= 0 else "a peer")


def client_name(trace: Trace, request: Request) -> str | None:
    return trace.thread_name(request.client, request.end) if request.client else peer_address(trace, request.server_end)

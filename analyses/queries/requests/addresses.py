"""The addresses of a channel's end. The index keeps only ports, so they are read when they are shown."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from analyses.base.errors import TraceError
from analyses.model.io.descriptors import Descriptor
from analyses.model.io.requests import Request
from analyses.model.lists import ChannelEnd
from analyses.model.recording import Family
from analyses.model.records import Time
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events_from
from analyses.sources.formats.values import Value
from analyses.trace import Trace, per_trace


@per_trace
def noted_sockets(trace: Trace) -> dict[int, Descriptor]:
    """By end: what the recorder found in /proc under its descriptor, while it was open."""
    with suppress(TraceError):  # the trace's files may be gone
        return dict(_match_notes(trace))
    return {}


def _match_notes(trace: Trace) -> Iterator[tuple[int, Descriptor]]:
    notes = defaultdict(list)
    for note in trace.descriptors:
        notes[note.pid, note.fd].append(note)
    if not notes:
        return
    numbers = np.flatnonzero(trace.channel_ends["descriptor"] >= 0)
    ends = trace.channel_ends.take(numbers)
    pids = trace.threads["process"][ends["thread"]].clip(0).tolist()
    free_from: dict[tuple[int, int], int] = {}  # when the descriptor's last end was closed
    rows = ends[["descriptor", "opened", "closed", "port"]].tolist()
    for number, pid, (descriptor, opened, closed, port) in zip(numbers.tolist(), pids, rows, strict=True):
        key = pid, descriptor
        since, until = max(opened, free_from.get(key, -1)), closed if closed >= 0 else Time.NEVER
        free_from[key] = max(closed, since)
        held = [note for note in notes.get(key, ()) if (since < 0 or since <= note.time) and note.time <= until]
        if held and held[-1].protocol and not held[-1].is_listening and port in (0, port_of(held[-1].local)):
            yield number, held[-1]


def port_of(address: str) -> int:
    """0 if it has none, as in a note that is damaged."""
    port = re.search(r":([0-9]{1,5})$", address)
    return int(port[1]) if port else 0


def peer_address(trace: Trace, number: int) -> str | None:
    """From a socket's own event, the recorder's notes, or LTTng's events for connect and accept."""
    end = ChannelEnd.of(trace.channel_ends[number])
    if end.named_at >= 0:
        named = _fields_at(trace, end.named_at, Criteria(cpus=(end.named_on,)))
        return next((trace.tracer.peer(fields) for fields in named if fields.get("dport") == end.peer_port), None)
    if note := noted_sockets(trace).get(number):
        return note.peer or None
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

"""The packet that ended a wait. The index does not keep addresses, so this reads them from the raw events."""

from collections.abc import Iterator
from contextlib import suppress

from analyses.base.errors import TraceError
from analyses.model.delays.thresholds import (
    MOST_RETRANSMISSIONS,
    NOTABLE_NS,
    REACTION_NS,
    ROUND_TRIP_SHARE,
    SHORTEST_RTO_NS,
)
from analyses.model.recording import Family
from analyses.model.records import Kind
from analyses.model.tables import Change, ChangeSpan, Reason, ThreadId, ThreadSpan
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events_from
from analyses.queries.requests.addresses import peer_address
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace

_NFS_PORT = ":2049"


def retransmission_before(trace: Trace, sleep: ThreadSpan) -> ChangeSpan | None:
    """The one that may have led to the sleep's end. The event does not say whose socket it was."""
    if not trace.has(Family.RETRANSMISSIONS):
        return None
    length, arrival = sleep.end - sleep.begin, sleep.end - sleep.overdue
    changes = trace.changes.rows(ThreadId.UNKNOWN, sleep.begin, sleep.end + 1)
    tries = changes[changes["state"] == Change.RETRANSMISSION]
    if sleep.reason == Reason.RETRANSMISSION:
        tries = tries[tries["new"] == sleep.waker_cpu]
    elif length < SHORTEST_RTO_NS or len(tries) > MOST_RETRANSMISSIONS:
        return None
    is_near = len(tries) and arrival - tries["begin"][-1] <= max(ROUND_TRIP_SHARE * length, REACTION_NS)
    return ChangeSpan.of(tries[-1]) if is_near else None


def peer_of(trace: Trace, sleep: ThreadSpan) -> str | None:
    if sleep.reason != Reason.PACKET:
        return None
    return _peer_in_event(trace, Kind.PACKET, sleep.waker_cpu, sleep.end)


def resent_to(trace: Trace, sleep: ThreadSpan) -> str | None:
    found = retransmission_before(trace, sleep)
    return _peer_in_event(trace, Kind.RETRANSMISSION, found.new, found.begin) if found else None


def nfs_server(trace: Trace, sleep: ThreadSpan) -> str | None:
    """Where a worker of the kernel last read from NFS's port, just before the wake-up."""
    peers = _peers_in_events(trace, Kind.TCP_READ, (), max(sleep.begin, sleep.end - NOTABLE_NS), sleep.end)
    return next((peer.removesuffix(_NFS_PORT) for peer in peers if peer and peer.endswith(_NFS_PORT)), None)


def _peer_in_event(trace: Trace, kind: Kind, cpu: int, time: int) -> str | None:
    """The last such event up to that time."""
    return next(_peers_in_events(trace, kind, (cpu,), time - REACTION_NS, time), None)


def _peers_in_events(trace: Trace, kind: Kind, cpus: tuple[int, ...], since: int, until: int) -> Iterator[str | None]:
    """Latest first."""
    rules = {name: trace.tracer.find_rule(name) for name in trace.facts.event_counts}
    criteria = Criteria(cpus=cpus, names=tuple(name for name, rule in rules.items() if rule and rule.kind == kind))
    if not criteria.names:
        return
    with suppress(TraceError):  # the trace's files may be gone, and then the device's name has to do
        for event in events_from(trace, Place(until + 1), criteria, backwards=True, until=since):
            if event.place.time < since:
                return
            yield trace.tracer.peer(event.fields)


def answering_peer(trace: Trace, sleep: ThreadSpan) -> str | None:
    """The far end of the thread's one call that was under way for all of the sleep."""
    requests = requests_of(trace)
    rows = requests.rows[requests.during(sleep.begin, sleep.end)]
    rows = rows[(rows["client"] == sleep.thread) & (rows["begin"] <= sleep.begin) & (rows["end"] >= sleep.end)]
    return peer_address(trace, int(rows["client_end"][0])) if len(rows) == 1 else None

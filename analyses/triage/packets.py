"""Who sent the packet that ended a wait. The index does not keep addresses, so this reads the raw events."""

from contextlib import suppress

from analyses.base.errors import TraceError
from analyses.model.recording import Family
from analyses.model.records import Kind
from analyses.model.tables import Reason, ThreadSpan
from analyses.queries.events import EventFilter, Place, events_from
from analyses.trace import Trace

_DELIVERY_NS = 1_000_000  # from a packet's event to the wake-up that it causes


def peer_of(trace: Trace, sleep: ThreadSpan) -> str | None:
    if sleep.reason != Reason.PACKET or not trace.has(Family.PACKETS):
        return None
    rules = {name: trace.tracer.find_rule(name) for name in trace.facts.event_counts}
    names = tuple(name for name, rule in rules.items() if rule and rule.kind == Kind.PACKET)
    if not names:
        return None
    since = sleep.end - _DELIVERY_NS
    with suppress(TraceError):  # the trace's files may be gone, and then the device's name has to do
        chosen = EventFilter(names, (sleep.waker_cpu,))
        for event in events_from(trace, Place(sleep.end + 1), chosen, backwards=True, until=since):
            return trace.tracer.peer(event.fields) if event.place.time >= since else None
    return None

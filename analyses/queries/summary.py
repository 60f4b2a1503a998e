"""A whole trace in a few figures."""

from dataclasses import dataclass

from analyses.queries.health import lost_events, lost_packets
from analyses.trace import Trace


@dataclass(frozen=True)
class TraceSummary:
    events: int
    cpus: int
    duration_ns: int
    lost_events: int | None  # None if the trace does not tell
    lost_packets: int | None
    start_clock_ns: int  # the first event, on the trace's own clock
    start_time: str | None  # the same, in ISO 8601
    hostname: str | None
    kernel: str | None
    tracer: str | None
    user_events: int = 0  # the application's that were recorded apart, and are not in `events`


def summarize(trace: Trace) -> TraceSummary:
    facts, recording = trace.facts, trace.recording
    return TraceSummary(
        events=trace.event_count,
        cpus=len(trace.cpus),
        duration_ns=facts.duration_ns,
        lost_events=lost_events(trace, facts.losses),
        lost_packets=lost_packets(facts.losses),
        start_clock_ns=facts.start_clock_ns,
        start_time=trace.start_time,
        hostname=recording.hostname,
        kernel=recording.kernel,
        tracer=recording.tracer_label,
        user_events=trace.user_event_count,
    )

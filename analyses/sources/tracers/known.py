"""The tracers that lttui knows."""

from collections.abc import Collection

from analyses.model.recording import Recording
from analyses.sources.tracers.lttng import Lttng
from analyses.sources.tracers.tracepoints import Ftrace, Perf, Perfetto, Recorder
from analyses.sources.tracers.tracer import Environment, Tracer

LTTNG, FTRACE, PERFETTO, PERF = Lttng(), Ftrace(), Perfetto(), Perf()
TRACERS: list[Tracer] = [LTTNG, FTRACE, PERFETTO, Recorder(), PERF]


def identify_tracer(environment: Environment, event_names: Collection[str]) -> Tracer:
    """Tools that rewrite an LTTng trace may drop its tracer's name, so that is the default."""
    return next((tracer for tracer in TRACERS if tracer.wrote(environment, event_names)), LTTNG)


def tracer_of(recording: Recording) -> Tracer:
    return next(tracer for tracer in TRACERS if tracer.dialect == recording.dialect)

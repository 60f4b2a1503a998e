"""A Perfetto trace that has track events and no ftrace, as Chrome and the SDK write."""

from collections.abc import Sequence

from analyses.base.names import Names
from analyses.model.cgroups.log import GroupLog
from analyses.model.code import Code
from analyses.model.stacks import Stacks
from analyses.sources.formats.source import ReadyStream, Stream, StreamLog
from analyses.sources.formats.tracepoints.container import Findings
from analyses.sources.tracers.layout import Layout


class TrackEventsAlone:
    """A Source. Nothing is known of any CPU."""

    identity, reader, size = "", "native", 0

    def __init__(self, findings: Findings, log: StreamLog) -> None:
        self.recording = Layout(findings.environment, findings.clock_name, ()).recording
        self.names, self.stacks, self.code, self.groups = Names(), Stacks(), Code(), GroupLog()
        self.epoch_offset_ns, self.warnings = findings.epoch_offset_ns, findings.warnings
        log.pieces.sort(key=lambda pair: pair[0].last_time)
        self.streams: list[Stream] = [ReadyStream([], log)]

    def user_log(self, first_time: int, last_time: int) -> StreamLog:
        return StreamLog()

    def complete_groups(self, logs: Sequence[StreamLog]) -> None:
        """It has none."""

"""A second pass over a file that holds a latency tracer's lines, for the records that they imply."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.errors import check_limit
from analyses.base.limits import Limit
from analyses.base.names import Names
from analyses.model.recording import Family, Recording
from analyses.native.arrays import Ints
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.source import ReadyStream, Stream
from analyses.sources.formats.tracepoints.container import Container, column_of
from analyses.sources.formats.tracepoints.rows import Located
from analyses.sources.formats.tracepoints.survey.lanes import read_piece
from analyses.sources.formats.tracepoints.survey.survey import ChannelSurvey
from analyses.sources.tracers.latency.implied import WIDTH, Implied
from analyses.sources.tracers.latency.lines import REPORT_EVENTS, Line, fields_of

_WANTED = [Located.columns.index(name) for name in ("time", "cpu", "tid", "class_id", "at", "size")]


class Report:
    """It is empty for a file with none, and then costs nothing."""

    def __init__(self, container: Container, channels: list[ChannelSurvey], names: Names) -> None:
        self._container, self._channel = container, max(channels, key=lambda one: report_lines(container, one))
        self._unread = 0
        events = {_bare_name(container, class_id) for channel in channels for class_id in channel.counts}
        is_report = report_lines(container, self._channel) > 0
        threads = {tid: one.name for tid, one in container.findings.threads.items()} if is_report else {}
        self._implied = Implied(names, events, threads)
        self._implied.measure(*container.findings.measured)
        self._implied.blind_spot = container.findings.blind_spot
        if is_report:
            from analyses.sources.tracers.latency.reading import read_report

            read_report(self._implied, self._lines)
        self._rows: Ints = np.frombuffer(self._implied.rows, np.int64).reshape(-1, WIDTH)
        if len(self._rows):
            container.findings.sees_all_switches &= self._implied.has_switches
            self._start_at(int(self._rows[:, 0].min()))
        if self._unread and self.tells_something:
            problem = f"{self._unread:,} of the tracer's own lines were not understood"
            self._implied.blind_spot = f"{problem}; copy the file itself, so that no line is cut or wrapped"

    @property
    def tells_something(self) -> bool:
        return bool(self._implied.measured) or Family.SWITCHES in self._implied.families

    @property
    def streams(self) -> list[Stream]:
        return [ReadyStream([], rows=self._rows)] if len(self._rows) else []

    def added_to(self, recording: Recording) -> Recording:
        implied = self._implied
        follows_threads = "PERF_RECORD_SWITCH_IN" in implied.events and not self._container.findings.is_in_namespace
        return replace(
            recording,
            families=(*recording.families, *sorted(implied.families.difference(recording.families))),
            measured=implied.measured,
            measured_ns=implied.measured_ns,
            blind_spot=implied.blind_spot,
            guesses_holders=implied.guesses_holders or follows_threads,
        )

    def _start_at(self, time: int) -> None:
        """A line tells of the time before it, so the trace may begin before its first event."""
        pieces = self._channel.pieces
        first = min(range(len(pieces)), key=lambda number: pieces[number][0].first_time)
        piece, extent = pieces[first]
        pieces[first] = Piece(min(time, piece.first_time), piece.last_time, piece.count), extent

    def _lines(self, wants_all: bool) -> Iterator[Line]:
        container, channel = self._container, self._channel
        names = {class_id: _bare_name(container, class_id) for class_id in channel.counts}
        wanted = [one for one, name in names.items() if wants_all or name in REPORT_EVENTS or name == "sched_switch"]
        count = sum(channel.counts[one] for one in wanted if wants_all or names[one] in REPORT_EVENTS)
        check_limit(container.files[0].shown, count, Limit.REPORTED_EVENTS, "lines of a latency tracer")
        locator = container.new_locator(channel.pieces[0][1].channel)
        for piece, extent in channel.pieces:
            checkpoint()
            events, payloads = read_piece(container, piece, extent, locator)
            rows = events[np.isin(column_of(events, "class_id"), wanted)][:, _WANTED].tolist()
            for time, cpu, tid, class_id, at, size in rows:
                if (name := names[class_id]) not in REPORT_EVENTS:
                    yield Line(time, cpu, tid, name if name == "sched_switch" else "")
                elif fields := fields_of(name, container.fields(class_id, payloads[at : at + size].tobytes())):
                    yield Line(time, cpu, tid, name, fields)
                else:
                    self._unread += 1


def report_lines(container: Container, channel: ChannelSurvey) -> int:
    return sum(count for class_id, count in channel.counts.items() if _bare_name(container, class_id) in REPORT_EVENTS)


def _bare_name(container: Container, class_id: int) -> str:
    return container.event_name(class_id).rpartition(":")[2]

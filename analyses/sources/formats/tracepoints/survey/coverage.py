"""Turns what the survey found into marks for the trackers: when each CPU is covered, and when events are lost."""

from collections import defaultdict

from analyses.base.names import Names
from analyses.model.losses import Loss, LossReason, unread_places, usual_stagger
from analyses.model.records import RECORD_WIDTH, Birth, Kind, LossMark, Missing, Named, Record, Switch, Task
from analyses.sources.formats.source import ReadyStream
from analyses.sources.formats.tracepoints.container import Findings
from analyses.sources.formats.tracepoints.survey.survey import ChannelSurvey, Gap


class Marks(ReadyStream):
    """A stream with no events."""

    rows: list[list[int]]

    def add(self, record: type[Record], kind: Kind, time: int, cpu: int, **columns: int) -> None:
        values = {"time": time, "kind": kind, "cpu": cpu, **columns}
        row = [values.get(name, Missing.VALUE) for name in record.columns]
        self.rows.append(row + [Missing.VALUE] * (RECORD_WIDTH - len(row)))


class Coverage:
    """At equal times, `opening` must come before the events and `closing` after them."""

    def __init__(self, primary: ChannelSurvey, others: list[ChannelSurvey], findings: Findings, names: Names) -> None:
        """`primary` is the channel with the switches."""
        channels = [primary, *others]
        self._findings = findings
        self._first, self._last = _extent([primary])
        self._begin, self._end = self.extent = _extent(channels)
        self.opening = Marks(sorted({cpu for channel in channels for cpu in channel.cpus}))
        self.closing = Marks([])
        self.opening.account.counts_losses = findings.counts_losses
        self._running_again: dict[int, int] = {}  # on each CPU, after what the recorder left out
        if findings.flight.omitted:
            self._omit(primary, *findings.flight.omitted)
        gaps: dict[int, list[Gap]] = defaultdict(list)
        for gap in sorted(primary.gaps, key=self._window):
            gaps[gap.cpu].append(gap)
        for cpu, own in gaps.items():
            self._add_totals(cpu, own)
        if unread := [gap for gap in primary.gaps if gap.reason in (LossReason.DAMAGED, LossReason.UNREAD)]:
            unread[0].events += 0 if findings.is_missing_anywhere else findings.missing
        for index, cpu in enumerate(self.opening.cpus if findings.is_missing_anywhere else ()):
            self._lose(cpu, self._begin, self._end, LossReason.REMOVED, 0 if index else findings.missing)
        for cpu in primary.cpus:
            self._cover(cpu, primary, gaps[cpu])
        for channel in channels:
            for gap in channel.gaps:
                self._lose(gap.cpu, *self._window(gap), gap.reason, gap.events)
        for cpu, events in findings.dropped.items():
            self._lose(cpu, self._begin, self._end, LossReason.DISCARDED, events)
        for cpu, whole in primary.cpus.items():
            is_late = findings.overwrites and whole.first_time > self._begin + usual_stagger(self._end - self._begin)
            if is_late or self._begin < findings.read_before.get(cpu, 0) <= whole.first_time:
                self._lose(cpu, self._begin, whole.first_time, LossReason.DISCARDED, 0)
        for thread in findings.threads.values() if findings.has_global_tids else ():
            told = {"name": names.number(thread.name), "process": thread.process, "is_kernel": thread.is_kernel}
            self.closing.add(Birth, Kind.DESCRIPTION, self._end, self.opening.cpus[0], tid=thread.tid, **told)
        for device, name in findings.disks.items():
            cpu = self.opening.cpus[0]
            self.opening.add(Named, Kind.DUMP_DISK, self._begin, cpu, number=device, name=names.number(name))

    def _omit(self, channel: ChannelSurvey, begin: int, end: int) -> None:
        """The recorder marks it with a loss of no events on each CPU."""
        begin, end = max(begin, self._begin), min(end, self._end)
        middle = (begin + end) // 2
        own = [gap for gap in channel.gaps if not gap.events and middle in range(*self._window(gap))]
        channel.gaps = [gap for gap in channel.gaps if gap not in own]
        self._running_again = {gap.cpu: gap.after.first_tid for gap in own if gap.after}
        for cpu in self.opening.cpus if begin < end else ():
            self._lose(cpu, begin, end, LossReason.OMITTED, 0)
        for tid in self._findings.flight.asleep if begin < end else ():
            self.opening.add(Task, Kind.SLEEPS_ON, begin, self.opening.cpus[0], tid=tid)

    def name_running(self, tids: dict[int, int]) -> None:
        """By CPU, the thread that it runs as its events begin."""
        kind, cpu, tid = map(Switch.columns.index, ("kind", "cpu", "prev_tid"))
        for row in self.opening.rows:
            if row[kind] == Kind.COVERAGE_BEGIN:
                row[tid] = tids.get(row[cpu], row[tid])

    def _window(self, gap: Gap) -> tuple[int, int]:
        begin = gap.before.last_time if gap.before else self._begin
        return begin, max(gap.after.first_time if gap.after else self._end, begin)

    def _add_totals(self, cpu: int, gaps: list[Gap]) -> None:
        """A full page has no room for the count of the events lost before it. The CPU's total has them."""
        losses = [gap for gap in gaps if gap.reason == LossReason.DISCARDED]
        rest = self._findings.lost_totals.get(cpu, 0) - sum(gap.events for gap in losses)
        if rest > 0 and (uncounted := [gap for gap in losses if not gap.events]):
            uncounted[0].events = rest

    def _cover(self, cpu: int, channel: ChannelSurvey, gaps: list[Gap]) -> None:
        whole, is_together = channel.cpus[cpu], self._findings.starts_together
        starts_late = not is_together or any(gap.before is None for gap in gaps)
        is_cut = bool(unread_places(self._findings.warnings))
        ends_early = not is_together or is_cut or any(gap.after is None for gap in gaps)
        since, running = whole.first_time if starts_late else self._first, whole.first_tid
        for gap in gaps:
            begin, end = self._window(gap)
            if gap.before and gap.after and since <= begin < end:
                self._add_cover(cpu, since, begin, running)
                since, running = end, gap.after.first_tid
        self._add_cover(cpu, since, whole.last_time if ends_early else self._last, running)

    def _add_cover(self, cpu: int, begin: int, end: int, running: int) -> None:
        if (omitted := self._findings.flight.omitted) and begin < omitted[1] and end > omitted[0]:
            if begin < omitted[0]:
                self._add_cover(cpu, begin, omitted[0], running)
            if omitted[1] < end:
                self._add_cover(cpu, omitted[1], end, self._running_again.get(cpu, Missing.VALUE))
            return
        running = running if self._findings.has_global_tids and self._findings.sees_all_switches else Missing.VALUE
        self.opening.add(Switch, Kind.COVERAGE_BEGIN, begin, cpu, prev_tid=running)
        self.closing.add(Record, Kind.COVERAGE_END, end, cpu)
        self.opening.account.coverage.append((cpu, begin, end))

    def _lose(self, cpu: int, begin: int, end: int, reason: LossReason, events: int) -> None:
        self.closing.add(LossMark, Kind.LOSS, begin, cpu, end=end)
        self.opening.account.losses.append(Loss(cpu, begin, end, reason, events))


def _extent(channels: list[ChannelSurvey]) -> tuple[int, int]:
    pieces = [piece for channel in channels for piece, _ in channel.pieces]
    return min(piece.first_time for piece in pieces), max(piece.last_time for piece in pieces)

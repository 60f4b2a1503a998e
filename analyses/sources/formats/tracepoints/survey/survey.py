"""The first pass over a file: where its pieces are, which events it holds, and when each CPU's are missing."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from analyses.base.cancel import checkpoint
from analyses.model.losses import LossReason
from analyses.model.records import Missing
from analyses.native.arrays import Ints
from analyses.native.memory import reuse_memory
from analyses.sources.formats.bounded import Allowance
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.tracepoints.container import Container, Decoded, Extent
from analyses.sources.formats.tracepoints.passes import class_counts, cpu_extents, time_range
from analyses.sources.formats.tracepoints.rows import Notice, Noticed
from analyses.sources.formats.tracepoints.survey.strays import in_order

_MOST_WARNINGS = 10  # of damage; the losses tell the rest
_REASONS: dict[int, LossReason] = {
    Notice.LOSS: LossReason.DISCARDED,
    Notice.UNREAD: LossReason.UNREAD,
    Notice.STOP: LossReason.STOPPED,
}


class Stretch(NamedTuple):
    """Some of a CPU's events, with none missing between them."""

    first_time: int
    last_time: int
    first_tid: int  # the thread that was running


@dataclass
class Gap:
    """Where a CPU's events are missing. With no stretch on one side, it reaches that end of the trace."""

    cpu: int
    reason: LossReason
    events: int = 0
    before: Stretch | None = None
    after: Stretch | None = None


@dataclass
class ChannelSurvey:
    pieces: list[tuple[Piece, Extent]] = field(default_factory=list)  # in the file's order
    counts: Counter[int] = field(default_factory=Counter)  # by class
    cpus: dict[int, Stretch] = field(default_factory=dict)  # from each one's first event to its last
    gaps: list[Gap] = field(default_factory=list)
    _latest: dict[int, Stretch] = field(default_factory=dict)
    _open_gaps: dict[int, Gap] = field(default_factory=dict)
    _for_unseen: Gap | None = None  # what a CPU lacks whose first event is yet to come

    def add(self, decoded: Decoded) -> None:
        events, start = decoded.events, 0
        for noticed in decoded.notices:
            if noticed.notice != Notice.NOTE:
                self._add_events(events[start : noticed.row])
                self._add_gap(noticed)
                start = noticed.row
        self._add_events(events[start:])
        if len(events):
            self.pieces.append((Piece(*time_range(events), len(events)), decoded.extent))
            for class_id, count in class_counts(events).items():
                self.counts[class_id] += count

    def _add_gap(self, noticed: Noticed) -> None:
        reason = _REASONS.get(noticed.notice, LossReason.DAMAGED)
        events = max(noticed.size, 0) if noticed.notice == Notice.LOSS else 0
        if noticed.cpu == Missing.VALUE:
            self._for_unseen = self._for_unseen or Gap(Missing.VALUE, reason)
            self._for_unseen.events += 0 if self.cpus else events
        for cpu in self.cpus if noticed.cpu == Missing.VALUE else [noticed.cpu]:
            self._open_gap(cpu, reason).events += events
            events = 0

    def _open_gap(self, cpu: int, reason: LossReason) -> Gap:
        if cpu not in self._open_gaps:
            self._open_gaps[cpu] = Gap(cpu, reason, before=self._latest.get(cpu))
            self.gaps.append(self._open_gaps[cpu])
        return self._open_gaps[cpu]

    def _add_events(self, events: Ints) -> None:
        for cpu, extent in cpu_extents(events).items():
            stretch = Stretch(*extent)
            if cpu not in self.cpus and self._for_unseen:
                self._open_gap(cpu, self._for_unseen.reason).events += self._for_unseen.events
                self._for_unseen.events = 0
            if gap := self._open_gaps.pop(cpu, None):
                gap.after = stretch
                if gap.before and stretch.first_time < gap.before.first_time:  # perf's --overwrite writes backwards
                    gap.before, gap.after = stretch, gap.before
            self._latest[cpu] = stretch
            whole = self.cpus.get(cpu, stretch)
            first = stretch if stretch.first_time < whole.first_time else whole
            self.cpus[cpu] = first._replace(last_time=max(whole.last_time, stretch.last_time))


def survey(container: Container, on_progress: Callable[[float], None] | None) -> dict[int, ChannelSurvey]:
    """For each channel that has events."""
    reuse_memory()
    channels: dict[int, ChannelSurvey] = defaultdict(ChannelSurvey)
    size = sum(file.path.stat().st_size for file in container.files)
    done = 0
    damage: dict[str, None] = {}
    container.allowance = Allowance(container.files[0].shown, container.bytes_at_any_ratio)
    for decoded in in_order(container):
        checkpoint()
        channels[decoded.extent.channel].add(decoded)
        for noticed in decoded.notices:
            if noticed.notice in (Notice.DAMAGE, Notice.CUT) and len(damage) < _MOST_WARNINGS:
                damage[_describe_damage(container, decoded.extent, noticed)] = None
        done += decoded.extent.size
        if on_progress:
            on_progress(min(done / max(size, 1), 1))
    container.allowance = None
    container.findings.warnings += damage
    return {number: channel for number, channel in channels.items() if channel.pieces}


def _describe_damage(container: Container, extent: Extent, noticed: Noticed) -> str:
    shown, at = container.files[extent.file].shown, extent.offset + (0 if extent.packing else noticed.at)
    if noticed.notice == Notice.CUT:
        return f"{shown} is cut short at byte {at}; showing the events up to there"
    return f"{shown} is damaged at or after byte {at}; skipping to the next events that can be read"

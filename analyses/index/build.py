"""Builds an index: decode, merge, track, store."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.limits import Limit
from analyses.base.pool import Pool
from analyses.index.facts import Facts
from analyses.index.pipeline import Packing, merged, with_running_threads
from analyses.index.store import Index, IndexWriter
from analyses.kernel.io.abis import abi_changes, call_roles, other_abis
from analyses.kernel.results import gaps, lists, missing_cpus, open_spans, take_spans
from analyses.kernel.tracker import Tracker
from analyses.model.lists import Abi
from analyses.model.losses import Loss, LossReason, Where, unread_places
from analyses.native.arrays import Ints, as_rows
from analyses.native.memory import give_memory_back, reuse_memory
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.source import FOR_EVER, Source, Stream, StreamLog
from analyses.sources.tracers.syscall_tables import syscall_names

_FIRST_SNAPSHOT_S = 0.05
_SNAPSHOT_PAUSE_S = 0.5
_MOST_SNAPSHOT_BLOCKS = 80_000  # with one for each thread; past it, the app stays with what it has until the end
_RECORDS_PER_CHORES = 16384  # with many streams, a feed can be a few records long
_SHOWN_WARNINGS = 20


def build_index(
    source: Source,
    folder: Path,
    jobs: int,
    on_progress: Callable[[float], None] | None = None,
    on_snapshot: Callable[[Index], None] | None = None,
) -> None:
    with ExitStack() as stack:
        build, writer = _track_fully(stack, source, folder, jobs, on_progress, on_snapshot)
        writer.add(open_spans(build.tracker))
        build.add_user_events()
        source.complete_groups(build.logs)
        facts, arrays = build.facts(is_complete=True), build.arrays()
        del build  # the trackers' memory makes room for sorting the directories
        give_memory_back()
        writer.finish(facts, arrays)


def index_in_memory(source: Source) -> Index:
    """On one core, and with nothing written to any disk."""
    with ExitStack() as stack:
        build, writer = _track_fully(stack, source, None, 1, None, None)
        return writer.snapshot(build.facts(is_complete=True), open_spans(build.tracker), build.arrays())


def _track_fully(
    stack: ExitStack,
    source: Source,
    folder: Path | None,
    jobs: int,
    on_progress: Callable[[float], None] | None,
    on_snapshot: Callable[[Index], None] | None,
) -> tuple["Build", IndexWriter]:
    """A program may show only late that it is 32-bit. Then all is tracked again, with the right names for its calls."""

    def track(abis: Mapping[int, Abi], on_snapshot: Callable[[Index], None] | None) -> tuple[Build, IndexWriter]:
        build, writer = Build(source, abis), stack.enter_context(closing(IndexWriter(folder)))
        with closing(Pool(jobs)) as pool:
            _track(build, writer, pool, on_progress, on_snapshot)
        return build, writer

    reuse_memory()
    build, writer = track({}, on_snapshot)
    if abis := other_abis(build.tracker, source.code.compat_processes):
        del build
        return track(abis, None)
    return build, writer


def _track(
    build: "Build",
    writer: IndexWriter,
    pool: Pool,
    on_progress: Callable[[float], None] | None,
    on_snapshot: Callable[[Index], None] | None,
) -> None:
    """The one stage that must see all CPUs' records in order."""
    packing = Packing(writer, pool)
    started = time.monotonic()
    snapshot_due = started + _FIRST_SNAPSHOT_S
    chores_due = 0
    for merger in merged(build.streams, pool):
        build.learn_names()
        build.tracker.feed(merger)
        if merger.count < chores_due:
            continue
        chores_due = merger.count + _RECORDS_PER_CHORES
        if spans := take_spans(build.tracker):
            packing.add(spans)
        if on_progress:
            on_progress(min(sum(log.bytes_read for log in build.logs) / max(build.size, 1), 1))
        is_due = time.monotonic() > snapshot_due and build.tracker.machine.now
        if on_snapshot and is_due and writer.blocks + build.tracker.machine.threads.count < _MOST_SNAPSHOT_BLOCKS:
            packing.wait()
            writer.add(take_spans(build.tracker, everything=True))
            on_snapshot(writer.snapshot(build.facts(is_complete=False), open_spans(build.tracker), build.arrays()))
            now = time.monotonic()
            snapshot_due = now + (now - started) + _SNAPSHOT_PAUSE_S  # ever rarer, as each copies the directories
    packing.wait()


def _begun(stream: Stream, log: StreamLog) -> Iterator[Ints]:
    """Its batches, read so far that the log has the time of its first event."""
    batches = with_running_threads(stream, log) if stream.needs_scout else stream.batches(log)
    early = deque[Ints]()
    while not log.pieces and (batch := next(batches, None)) is not None:
        early.append(batch)
    return chain((early.popleft() for _ in range(len(early))), batches)


class Build:
    def __init__(self, source: Source, abis: Mapping[int, Abi]) -> None:
        self._source, self.size = source, source.size
        self.logs = [StreamLog() for _ in source.streams]
        self._cpus = sorted({cpu for stream in source.streams for cpu in stream.cpus})
        self.streams = list(map(_begun, source.streams, self.logs))
        self._origin = min((piece.first_time for log in self.logs for piece, _ in log.pieces), default=FOR_EVER)
        if self._origin == FOR_EVER:
            cause = "".join(f" that can be read ({warning})" for warning in self.logs[0].warnings[:1])
            raise TraceError(f"the trace holds no events{cause}; `lttui recipe` prints how to record some")
        self.tracker = Tracker(source.recording, self._cpus, self._origin)
        self.tracker.machine.counts_losses = all(log.counts_losses for log in self.logs)
        if Where.THROUGHOUT in unread_places(source.warnings):
            self.tracker.machine.lost_until = FOR_EVER
        for abi in sorted({Abi.NATIVE, *abis.values()}):
            self.name_calls(abi)
        for number, role in call_roles(source.recording.machine).items():
            self.tracker.calls.programs.know_call(number, role)
        for program, abi in abis.items():
            self.tracker.calls.programs.know_abi(program, abi)
        self._names_checked = 0
        self._user = StreamLog()

    def name_calls(self, abi: Abi) -> None:
        for number, name in syscall_names(self._source.recording.machine, abi).items():
            self.tracker.calls.name(abi, number, self._source.names.number(name))

    @property
    def _last_time(self) -> int:
        return max(piece.last_time for log in self.logs for piece, _ in log.pieces[-1:])

    def add_user_events(self) -> None:
        self._user = self._source.user_log(self._origin, self._last_time)

    def learn_names(self) -> None:
        new = self._source.names.texts[self._names_checked :]
        for number, name in enumerate(new, self._names_checked):
            self.tracker.machine.learn_name(number, name)
        self._names_checked += len(new)

    def arrays(self) -> dict[str, np.ndarray]:
        pieces = [pair for log in (*self.logs, self._user) for pair in log.pieces[:]]
        return {
            **lists(self.tracker),
            "abi_changes": abi_changes(self.tracker),
            **self._source.stacks.arrays(),
            **self._source.code.arrays(),
            **({} if self._source.groups.is_empty else self._source.groups.arrays(self._origin)),
            "pieces": as_rows((piece for piece, _ in pieces), Piece),
            "seek_points": np.array([seek_point for _, seek_point in pieces], np.int64),
        }

    def facts(self, is_complete: bool) -> Facts:
        source, origin = self._source, self._origin
        duration = self._last_time - origin
        duration = duration if is_complete else min(duration, self.tracker.machine.now)

        def clip(time_ns: int) -> int:
            return min(max(time_ns - origin, 0), duration)

        def clipped(log: StreamLog) -> list[Loss]:
            return [replace(loss, begin_ns=clip(loss.begin_ns), end_ns=clip(loss.end_ns)) for loss in log.losses[:]]

        losses, logs = [loss for log in self.logs for loss in clipped(log)], [*self.logs, self._user]
        losses += (Loss(cpu, 0, duration, LossReason.NO_STREAM) for cpu in missing_cpus(self.tracker, duration))
        losses += (Loss(gap.cpu, gap.begin, gap.end, LossReason.CONTRADICTED) for gap in gaps(self.tracker))
        warnings = source.warnings + [warning for log in logs for warning in log.warnings[:]]
        if source.stacks.is_full:
            warnings.append("there are more different stacks than lttui's limit, so later ones are left out")
        if source.code.is_full:
            warnings.append(f"there are more than {Limit.MAPPINGS:,} mappings, so user code is not named")
        if source.groups.is_full:
            warnings.append("there is more on cgroups than lttui's limit, so threads have none")
        if len(warnings) > _SHOWN_WARNINGS:
            warnings[_SHOWN_WARNINGS:] = [f"and {len(warnings) - _SHOWN_WARNINGS:,} more problems with the files"]
        counts = Counter[str]()
        for log in logs if is_complete else ():
            counts.update(log.counts)
        return Facts(
            identity=source.identity,
            reader=source.reader,
            recording=source.recording,
            start_clock_ns=origin,
            epoch_offset_ns=source.epoch_offset_ns,
            duration_ns=duration,
            cpus=self._cpus,
            event_counts=dict((+counts).most_common()),
            losses=sorted(losses, key=lambda loss: (loss.begin_ns, loss.cpu)),
            counts_losses=all(log.counts_losses for log in self.logs),
            coverage=[(cpu, clip(begin), clip(end)) for log in self.logs for cpu, begin, end in log.coverage[:]],
            warnings=warnings,
            names=source.names.texts[:],
            is_complete=is_complete,
            user_pieces=len(self._user.pieces),
            user_names=sorted(self._user.counts),
            user_losses=clipped(self._user),
            has_groups=not source.groups.is_empty,
        ).with_unread(source.warnings)

"""Plays a file of `lttui record` to the flight recorder, round by round, as if the kernel's buffers held it."""

import mmap
import os
import select
import struct
import time
from bisect import bisect_right
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from analyses.base.times import GIGA
from analyses.record.flight.helper import Helper
from analyses.record.flight.recorder import FlightRecorder
from analyses.record.flight.watcher import Watcher
from analyses.record.output import Destination
from analyses.record.perf_events.events import EventPlan, Probe
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.ring import sift
from analyses.record.perf_events.tap import Round
from analyses.record.perf_file import PerfFile, record
from analyses.record.progress import Controls
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import PerfRecord
from analyses.sources.formats.perfdata.container import PerfContainer
from analyses.sources.formats.tracepoints.container import DataFile, Extent, column_of
from tests.benchmarks.recording import PAYLOAD_AT, TIME_AT

_ROUND_END = record(PerfRecord.FINISHED_ROUND, b"")
_FAMILIES = {"raw_syscalls": "syscalls", "sched": "switches"}


def plan_of(container):
    header, probes = container._header, []
    for number, one in enumerate(header.attributes):
        format, name = container.format_of(number), container.event_name(number)
        text, family = format.text.encode() if format else b"", _FAMILIES.get(name.partition(":")[0], "other")
        probes.append(Probe(name, one.type, one.config, one.sample_type, format=text, ids=list(one.ids), family=family))
    return EventPlan(probes, {"header_page": b"", "header_event": b""}, [])


def in_rounds(path, copy):
    """Writes a file of perf's as the recorder would have: perf empties each CPU's buffer at other times."""
    container, content = PerfContainer([DataFile(path, path)], None), path.read_bytes()
    at, rounds = container._header.data_begin, defaultdict(list)
    while at < container._header.data_end:
        kind, size = struct.unpack_from("=I2xH", content, at)
        if kind < PerfRecord.ATTR:
            (time,) = struct.unpack_from("=Q", content, at + (TIME_AT if kind == PerfRecord.SAMPLE else size - 24))
            rounds[time // (GIGA // 4)].append(content[at : at + size])
        at += size
    with copy.open("wb") as output:
        file = PerfFile(output.fileno(), plan_of(container))
        for _, records in sorted(rounds.items()):
            file.add(b"".join(records))
    return copy


class Replay:
    """A Flow. With a `speed`, that many seconds pass in each real one. Else no time passes while a helper works.

    A file with no stacks and no timers can be played several times over.
    """

    cut, shed_step = None, 0

    def __init__(self, path, speed=None, plays=1):
        container = PerfContainer([DataFile(path, path)], None)
        self.plan, self.speed, self._plays = plan_of(container), speed, plays
        self._file, self.notes, self._rounds, cpus = os.open(path, os.O_RDONLY), b"", [], set()
        self._time_places, first_time, locator = {}, None, container.new_locator(0)
        self.events = 0
        for begin, end in self._extents(container._header):
            events = container.decode(Extent(0, begin, end - begin), locator).events
            self.events += len(events) * plays
            if len(events):
                first_time = first_time or int(column_of(events, "time").min())
                cpus.update(np.unique(column_of(events, "cpu")).tolist())
                self._rounds.append((int(column_of(events, "time").max()), begin, end))
                self._time_places[begin] = plays > 1 and (column_of(events, "at") - PAYLOAD_AT + TIME_AT) // 8
            elif not self._rounds:
                self.notes += os.pread(self._file, end - begin, begin)
        self.cpus, self.started = sorted(cpus), first_time - 1
        self._period_ns = self._rounds[-1][0] - self.started + 1000
        self._times = [one + play * self._period_ns for play in range(plays) for one, _, _ in self._rounds]
        self.length_ns, self._played, self._now = self._times[-1] - self.started, 0, self.started

    def _extents(self, header):
        with mmap.mmap(self._file, 0, prot=mmap.PROT_READ) as content:
            begin = at = header.data_begin
            while (at := content.find(_ROUND_END, at, header.data_end)) >= 0:
                if (at - begin) % 8 == 0:
                    yield begin, at
                    begin = at + 8
                at += 1

    def start(self):
        self._began_ns = time.monotonic_ns()
        return self.started

    def take(self, wait_s=0, others=()):
        if self.speed:
            select.select(others, [], [], wait_s)
            self._now = self.started + round((time.monotonic_ns() - self._began_ns) * self.speed)
        elif not select.select(others, [], [], None if others else 0)[0]:
            self._now += round(wait_s * 1e9)
        after = bisect_right(self._times, self._now)
        records = b"".join(map(self._read, range(self._played, after)))
        self._played, (events, lost, notes) = after, sift(records)
        is_over = after == len(self._times)
        # A round is played once it is whole, so the recorder's clock must not be ahead of the last one.
        return Round(
            self._now if is_over else self._times[after - 1] if after else self.started, records, notes, events, lost
        )

    def _read(self, number):
        play, (_, begin, end) = number // len(self._rounds), self._rounds[number % len(self._rounds)]
        records = os.pread(self._file, end - begin, begin)
        if not play:
            return records
        words = np.frombuffer(records, np.int64).copy()
        words[self._time_places[begin]] += play * self._period_ns
        return words.tobytes()

    def shed(self, step, names):
        self.shed_step = step

    def narrow(self, groups):
        return False

    def stop(self):
        os.close(self._file)

    def disown(self):
        pass


class Watched:
    """What the flight recorder made of a replay. `folder` gets its files."""

    def __init__(self, flow, trigger, folder, on_round=lambda *_: None):
        self.saved, self.changes = [], []
        inventory = Inventory(System(Path(folder, "no machine")))
        inventory.records = lambda pause=None: flow.notes
        destination = Destination(Path(folder), 8 << 30, rotates=trigger.count is None)
        with ExitStack() as stack:
            watcher = stack.enter_context(Helper(Watcher(trigger)))
            controls = Controls(flow.length_ns, on_incident=self.changes.append)
            controls.on_saved = lambda incident, headline, _: self.saved.append((incident, headline))
            controls.on_round = lambda progress: on_round(progress, watcher)
            recorder = FlightRecorder(flow, inventory, destination, trigger, watcher)
            recorder.run(controls)
        self.progress = recorder.progress

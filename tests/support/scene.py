"""Builds a trace from records written by hand, with no CTF in between."""

import re
import tempfile
import zlib
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.names import Names
from analyses.index.build import build_index, index_in_memory
from analyses.index.store import load_index
from analyses.model.cgroups.log import GroupLog
from analyses.model.code import Code
from analyses.model.losses import Loss, LossReason
from analyses.model.recording import Family, Recording
from analyses.model.records import (
    RECORD_WIDTH,
    Bio,
    Birth,
    BlockEvent,
    Call,
    Inode,
    Interrupt,
    Kind,
    LossMark,
    Missing,
    Named,
    Record,
    Return,
    Sample,
    Signal,
    Switch,
    Task,
    Wake,
    Work,
)
from analyses.model.stacks import GivenFrame, Stacks
from analyses.model.tables import LineKind
from analyses.native.arrays import among
from analyses.queries.sched.threads import find_threads
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.source import StreamLog
from analyses.trace import Trace

MS = 1_000_000
CLOCK = 500_000 * MS  # the trace's clock at time 0
RUNNABLE, SLEEPING, UNINTERRUPTIBLE, STOPPED, DEAD = 0, 1, 2, 4, 16  # prev_state
HARD, VECTOR, SOFTIRQ, HRTIMER = LineKind
NORMAL = 120
TIMER, NET_RX = 1, 3  # softirq vectors
DISK = 8 << 20
WRITE, READ = 1, 4  # in LTTng's rwbs
LINUX = Recording("host", "6.1.0", "lttng-modules", (2, 13, 9), is_monotonic=True, families=tuple(Family))


class Scene:
    """Threads are given by name, and `None` is the idle thread. Times count in `unit` ns, from 0 to `end`.

    Each CPU's events must be written in time order.
    """

    def __init__(self, end=100, cpus=2, unit=1, without=(), **recording):
        self.recording = replace(LINUX, **recording)
        self.lacks(*without)
        self.names, self.stacks, self.code = Names(), Stacks(), Code()
        self.unit, self.end, self.groups = unit, end, GroupLog()
        self.tids = {None: 0}
        self.prios = {}
        self.cpus = [SceneCpu(self, number) for number in range(cpus)]

    def lacks(self, *families):
        self.recording = replace(self.recording, families=tuple(f for f in Family if f not in families))
        return self

    def ns(self, time):
        return CLOCK + round(time * self.unit)

    def task(self, name, prefix=""):
        """`worker#2` is a second thread called `worker`."""
        return {
            f"{prefix}tid": self.tids.setdefault(name, 99 + len(self.tids)),
            f"{prefix}name": self.names.number(re.sub(r"(?<!GC Thread)#.*", "", name or "swapper")),
            f"{prefix}prio": self.prios.get(name, NORMAL),
        }

    def group(self, path, *threads, time=-1, is_move=False, hierarchy=0):
        """The threads are seen in this cgroup."""
        self.groups.name((hierarchy, zlib.crc32(path.encode())), path)
        self.groups.see(self.ns(time), (hierarchy, path), [self.task(name)["tid"] for name in threads], is_move)
        return self

    def limits(self, path, files, time=-1):
        """`files` is as in {"cpu.max": "20000 100000"}."""
        self.group(path).groups.set((0, path), self.ns(time), self.ns(time), files)
        return self

    def readings(self, subject, counter, values):
        """`values` is by time. A group's subject is its path."""
        for time, value in values.items():
            self.groups.read(self.ns(time), subject, [(counter, value)])
        return self

    def process(self, *threads):
        """They are one process, whose main thread is the first."""
        for name in threads:
            self.cpus[0].dump(0, name, 0, process=self.task(threads[0])["tid"])
        return self

    def stack(self, text):
        """Functions, innermost first; those after a `|` are user code."""
        kernel, _, user = text.partition("|")
        frames = [GivenFrame(name, side is kernel) for side in (kernel, user) for name in side.split()]
        return self.stacks.add_given(frames)

    def build(self, jobs=1, on_snapshot=None, batch=4096):
        source = _Source(self, batch)
        if jobs == 1 and not on_snapshot:
            return Trace("scene", index_in_memory(source), _no_events, [])
        with tempfile.TemporaryDirectory() as folder:
            show = on_snapshot and (lambda index: on_snapshot(Trace("scene", index, _no_events, [])))
            build_index(source, Path(folder), jobs, on_snapshot=show)
            return Trace("scene", load_index(Path(folder)), _no_events, [])


def _no_events():
    raise TraceError("a scene has no raw events")


class SceneCpu:
    def __init__(self, scene, number):
        self.scene, self.number = scene, number
        self.current = None
        self.rows, self.losses = [], []
        self.has_stream = True
        self.add(Record, Kind.COVERAGE_BEGIN, 0)

    def add(self, layout, kind, time, **values):
        values.update(time=self.scene.ns(time), kind=kind, cpu=self.number)
        row = [int(values.pop(column, Missing.VALUE)) for column in layout.columns]
        assert not values and (not self.rows or self.rows[-1][0] <= row[0])
        self.rows.append(row + [Missing.VALUE] * (RECORD_WIDTH - len(row)))
        return self

    def has(self, thread):
        """The thread is on the CPU, with no event to say so."""
        self.current = thread
        return self

    def switch(self, time, to, leaving=SLEEPING):
        previous, self.current, task = self.current, to, self.scene.task
        state = leaving if previous else RUNNABLE
        return self.add(Switch, Kind.SWITCH, time, **task(previous, "prev_"), **task(to, "next_"), prev_state=state)

    def under(self, stack):
        """The stack of the switch that was just written."""
        self.rows[-1][Switch.columns.index("stack")] = self.scene.stack(stack)
        return self

    def samples(self, begin, end, stack):
        """One for each unit of time."""
        for time in range(begin, end):
            self.add(Sample, Kind.CLOCK_SAMPLE, time, stack=self.scene.stack(stack), period=self.scene.unit)
        return self

    def preempt(self, time, by):
        return self.switch(time, by, RUNNABLE)

    def waking(self, time, thread, target=None, kind=Kind.WAKING, **values):
        target = self.number if target is None else target
        return self.add(Wake, kind, time, **self.scene.task(thread), target_cpu=target, **values)

    def wakeup(self, time, thread, target=None):
        return self.waking(time, thread, target, Kind.WAKEUP)

    def wake(self, time, thread, target=None):
        return self.waking(time, thread, target).wakeup(time, thread, target)

    def migrate(self, time, thread, origin, target):
        return self.add(Task, Kind.MIGRATE, time, **self.scene.task(thread), origin_cpu=origin, target_cpu=target)

    def set_priority(self, time, thread, prio):
        self.scene.prios[thread] = prio
        return self.add(Task, Kind.SET_PRIORITY, time, **self.scene.task(thread))

    def fork(self, time, child, **values):
        task, parent = self.scene.task(child), self.scene.task(self.current)
        values = {"process": task["tid"], "parent_tid": parent["tid"], **values}
        return self.add(Birth, Kind.FORK, time, tid=task["tid"], name=parent["name"], **values)

    def exec(self, time, filename, tid=None):
        old = self.scene.tids[self.current]
        self.scene.tids[self.current] = tid or old
        return self.add(Task, Kind.EXEC, time, tid=tid or old, old_tid=old, filename=self.scene.names.number(filename))

    def exit(self, time):
        return self.add(Task, Kind.EXIT, time, **self.scene.task(self.current))

    def dump(self, time, thread, status, **values):
        task = self.scene.task(thread)
        values = {"process": task["tid"], "is_kernel": 0, **values}
        return self.add(Birth, Kind.DUMP_THREAD, time, tid=task["tid"], name=task["name"], status=status, **values)

    def call(self, time, syscall, **values):
        return self.add(Call, Kind.SYSCALL_ENTRY, time, name=self.scene.names.number(syscall), **values)

    def locks(self, time):
        """As glibc waits for a contended mutex."""
        return self.call(time, "futex", second=128, third=2)

    def waits_on_bitset(self, time, value=2, op=0x89, timeout=0, address=0x7000):
        """By default, as Rust does for a contended mutex."""
        return self.call(time, "futex", first=address, second=op, third=value, fourth=timeout)

    def work(self, time, function=None, **values):
        """A work item begins; or with no function, ends."""
        if function is None:
            return self.add(Work, Kind.WORK_END, time, **values)
        return self.add(Work, Kind.WORK_BEGIN, time, name=self.scene.names.number(function), **values)

    def signal(self, time, thread, number):
        return self.add(Signal, Kind.SIGNAL, time, tid=self.scene.task(thread)["tid"], number=number)

    def reclaims(self, begin, end, kind):
        return self.add(Named, Kind.RECLAIM_BEGIN, begin, number=kind).add(Named, Kind.RECLAIM_END, end)

    def packet(self, time, device):
        return self.add(Named, Kind.PACKET, time, name=self.scene.names.number(device))

    def request(self, time, kind, sector=8, sectors=8, device=DISK, rwbs=WRITE):
        return self.add(BlockEvent, kind, time, device=device, sector=sector, sectors=sectors, rwbs=rwbs)

    def bio(self, time, device, sector):
        return self.add(Bio, Kind.BIO_QUEUE, time, device=device, sector=sector)

    def remaps(self, time, old_sector, sector):
        return self.add(Bio, Kind.BIO_REMAP, time, old_sector=old_sector, sector=sector)

    def dirties(self, time, inode, device=DISK):
        return self.add(Inode, Kind.FILE_DIRTIED, time, device=device, number=inode)

    def writes_back(self, time, inode):
        return self.add(Inode, Kind.FILE_WRITEBACK, time, number=inode)

    def returns(self, time, ret=0):
        return self.add(Return, Kind.SYSCALL_EXIT, time, ret=ret)

    def enter(self, time, kind, number, name=None):
        name = self.scene.names.number(name or "eth0") if kind in (HARD, VECTOR) else Missing.VALUE
        return self.add(Interrupt, Kind.INTERRUPT_ENTRY, time, line_kind=kind, number=number, name=name)

    def leave(self, time, kind, number, ret=1):
        ret = ret if kind == HARD else Missing.VALUE
        return self.add(Interrupt, Kind.INTERRUPT_EXIT, time, line_kind=kind, number=number, ret=ret)

    def irq(self, begin, end, number=9, name=None, ret=1):
        return self.enter(begin, HARD, number, name).leave(end, HARD, number, ret)

    def softirq(self, begin, end, vector=3):
        return self.enter(begin, SOFTIRQ, vector).leave(end, SOFTIRQ, vector)

    def raises(self, time, vector):
        return self.add(Interrupt, Kind.SOFTIRQ_RAISE, time, line_kind=SOFTIRQ, number=vector)

    def arm(self, time, deadline, timer=1, offset=0):
        """`offset` is how far the timer's clock is ahead of the trace's."""
        return self.add(Interrupt, Kind.TIMER_START, time, timer=timer, timer_time=self.scene.ns(deadline) + offset)

    def expire(self, time, timer=1, offset=0, now=None, callback=0xF00):
        now = self.scene.ns(time if now is None else now) + offset
        function = {"name": self.scene.names.number(callback)} if isinstance(callback, str) else {"number": callback}
        values = {"line_kind": HRTIMER, "timer": timer, "timer_time": now, **function}
        return self.add(Interrupt, Kind.INTERRUPT_ENTRY, time, **values)

    def expired(self, time, timer=1):
        return self.add(Interrupt, Kind.INTERRUPT_EXIT, time, line_kind=HRTIMER, timer=timer)

    def timer_wakes(self, time, thread, timer=1, **expiry):
        return self.expire(time, timer, **expiry).wake(time, thread).expired(time, timer)

    def disk_wakes(self, time, thread, target=None, **request):
        self.enter(time, HARD, 14, "ahci").request(time, Kind.DISK_DONE, **request)
        return self.wake(time, thread, target).leave(time, HARD, 14)

    def softirq_wakes(self, time, thread, target=None, vector=NET_RX):
        return self.enter(time, SOFTIRQ, vector).wake(time, thread, target).leave(time, SOFTIRQ, vector)

    def sends(self, time, thread, target=None):
        """Over loopback, where the sender runs the softirq that delivers its packet."""
        return self.call(time, "sendto").raises(time, NET_RX).softirq_wakes(time, thread, target).returns(time)

    def sleeps(self, time, syscall, to=None, state=SLEEPING):
        return self.call(time, syscall).switch(time, to, state)

    def resumes(self, time, thread):
        return self.switch(time, thread).returns(time)

    def discards(self, begin, end, reason=LossReason.DISCARDED):
        self.losses.append(Loss(self.number, self.scene.ns(begin), self.scene.ns(end), reason, events=1))
        return self.add(LossMark, Kind.LOSS, begin, end=self.scene.ns(end))

    def stops(self, time):
        return self.add(Record, Kind.COVERAGE_END, time)

    def gap(self, begin, end):
        return self.stops(begin).discards(begin, end, LossReason.MISSING).add(Record, Kind.COVERAGE_BEGIN, end)


class _Stream:
    needs_scout = True

    def __init__(self, cpu, batch):
        self.cpus, self._losses, self._batch = [cpu.number], cpu.losses, batch
        rows = cpu.rows
        if rows[-1][1] != Kind.COVERAGE_END:
            rows = [*rows, [cpu.scene.ns(cpu.scene.end), Kind.COVERAGE_END, *rows[0][2:]]]
        self._rows, self._end = np.array(rows, np.int64), cpu.scene.ns(cpu.scene.end)

    def batches(self, log):
        times, kinds = self._rows[:, :2].T
        is_mark = among(kinds, Kind.COVERAGE_BEGIN, Kind.COVERAGE_END, Kind.CHANNEL_GAP, Kind.LOSS)
        log.counts = Counter({Kind(kind).name: n for kind, n in Counter(kinds[~is_mark].tolist()).items()})
        log.pieces.append((Piece(int(times[0]), min(int(times[-1]), self._end), log.counts.total()), [0]))
        log.losses += self._losses
        edges = (times[kinds == kind].tolist() for kind in (Kind.COVERAGE_BEGIN, Kind.COVERAGE_END))
        log.coverage += ((self.cpus[0], begin, end) for begin, end in zip(*edges, strict=True))
        marks = is_mark.nonzero()[0].tolist()
        cuts = {*marks, *(mark + 1 for mark in marks), *range(0, len(times), self._batch)}
        yield from (self._rows[first:after].copy() for first, after in pairwise(sorted(cuts)))


class _Source:
    identity, reader, epoch_offset_ns, size = "scene", "native", 0, 1

    def __init__(self, scene, batch):
        self.recording, self.names, self.warnings = scene.recording, scene.names, []
        self.stacks, self.code, self.groups = scene.stacks, scene.code, scene.groups
        self.streams = [_Stream(cpu, batch) for cpu in scene.cpus if cpu.has_stream]

    def user_log(self, first_time, last_time):
        return StreamLog()

    def complete_groups(self, logs):
        pass


def thread(trace, name):
    (found,) = find_threads(trace, name)
    return found


def columns(table, track, *names):
    """Some columns of all of a track's spans."""
    return table.rows(track, 0, 1 << 62)[list(names)].tolist()


def statuses(trace, name, unit=1):
    """From when the thread had which status, up to the last instant."""
    spans = columns(trace.thread_spans, thread(trace, name), "begin", "end", "state")
    return [(begin / unit, state) for begin, _, state in spans if begin < trace.whole.end]


def delays(trace, name, unit=1):
    return [(begin / unit, end / unit) for begin, end in columns(trace.delays, thread(trace, name), "begin", "end")]


def anomalies(trace):
    return columns(trace.anomalies, None, "begin", "state")

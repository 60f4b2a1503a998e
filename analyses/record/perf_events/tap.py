"""The kernel's events, flowing into a ring buffer for each CPU. They end with their descriptors, also in a kill."""

import errno
import fcntl
import mmap
import os
import select
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Protocol

from analyses.base.errors import TraceError
from analyses.model.recording import Family
from analyses.record.notes.open_files import room_for, spare_files
from analyses.record.perf_events import calls
from analyses.record.perf_events.cpus import CpuWatch
from analyses.record.perf_events.events import SWITCH_COPIES, EventPlan, Probe, Setting
from analyses.record.perf_events.ring import Ring, sift
from analyses.record.perf_file import loss_record
from analyses.record.stacks.copying import Ration
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Sampled

_ALL_BUFFERS_BYTES, _SMALLEST_USUAL, _LARGEST_USUAL = 256 << 20, 1 << 20, 16 << 20
_SMALLEST = 64 << 10
_USUAL_MEMORY_SHARE, _LARGEST_MEMORY_SHARE = 8, 2  # of what is available
_NO_LOCKED_MEMORY = "too little memory may be locked; raise `ulimit -l`, or give lttui CAP_IPC_LOCK"
_IN_FLIGHT_NS = 250_000_000  # from an event's time until it is in its buffer, if its virtual CPU is held up
_MOST_OLD_IDS = 4096  # of one event
_UNAVAILABLE = (errno.ENOENT, errno.EINVAL, errno.EOPNOTSUPP)


class Round(NamedTuple):
    """What the buffers held at one time."""

    time: int  # on CLOCK_MONOTONIC; no record is later
    records: bytes
    notes: list[bytes]  # those of them that tell of threads and mappings
    events: int
    lost: int
    changes: bytes = b""  # the recorder's notes of groups. These and the next are among the records too
    readings: bytes = b""
    shed: int = 0  # the furthest step of shedding in its time
    settled: int = 0  # later rounds have no event or loss from before this, or from before the previous round


class Flow(Protocol):
    plan: EventPlan
    cut: str | None  # why it gives no more
    shed_step: int

    @property
    def cpus(self) -> list[int]: ...

    def start(self) -> int:
        """Returns the time."""

    def take(self, wait_s: float = 0, others: Sequence[int] = ()) -> Round:
        """Waits until a buffer fills up, the time is over, or one of the other descriptors can be read."""

    def shed(self, step: int, names: Collection[str]) -> None:
        """Turns these events off, and all others on."""

    def narrow(self, groups: Mapping[int, Path]) -> bool:
        """Syscalls are recorded only in these cgroups, which are by inode; with none, everywhere. False if refused."""

    def stop(self) -> None: ...

    def disown(self) -> None:
        """In a fork, which must not keep the events alive."""


def drain(rings: Sequence[Ring]) -> tuple[bytes, list[bytes], int, int]:
    """A Round, but for its time. Copying takes long, so all CPUs' ends are fixed first, at one moment."""
    heads = [ring.written() for ring in rings]
    records = b"".join([part for ring, head in zip(rings, heads, strict=True) for part in ring.unread(head)])
    for ring, head in zip(rings, heads, strict=True):
        ring.release(head)
    events, lost, notes = sift(records)
    return records, notes, events, lost


def _buffer_size(given: int | None, cpus: int, available: int | None) -> int:
    """For each CPU: a power of two. The kernel pins it all, and would kill other programs to find it."""
    usual = min(max(_ALL_BUFFERS_BYTES // cpus, _SMALLEST_USUAL), _LARGEST_USUAL)
    if available:
        usual = max(min(usual, available // _USUAL_MEMORY_SHARE // cpus), _SMALLEST)
    size = 1 << (given or usual).bit_length() - 1
    if given and available and size * cpus > available // _LARGEST_MEMORY_SHARE:
        raise TraceError(
            f"the buffers of {cpus} CPUs would take {size * cpus >> 20:,} MiB, which is over half of the "
            f"{available >> 20:,} MiB available; lower --buffer"
        )
    return size


class _Event(NamedTuple):
    probe: Probe
    cpu: int
    group: int  # the inode of the only cgroup that it is for, or 0
    descriptor: int
    id: int


class Tap(ExitStack):
    def __init__(
        self, system: System, plan: EventPlan, buffer_bytes: int | None, own: dict[int, str], follows_cpus: bool = False
    ) -> None:
        """`own` has the pids and names of the recorder. Their syscalls are left out, or each write would cause more.

        Unless it `follows_cpus`, it ends when one comes online.
        """
        super().__init__()
        self.plan, self._system, self._follows_cpus = plan, system, follows_cpus
        self._cpus = CpuWatch(system)
        self.cut: str | None = None
        self.shortage: str | None = None  # why the buffers are smaller than was asked
        self.buffer_bytes = _buffer_size(buffer_bytes, len(self.cpus), system.available_bytes)
        self._events: list[_Event] = []
        self._buffers: dict[int, tuple[int, Ring]] = {}  # by CPU, with the descriptor that owns it
        self._groups: dict[int, int] = {}  # descriptors of the folders that syscalls are narrowed to, by inode
        self.ration: Ration | None = None
        self.shed_step = self._furthest_step = self._time = 0
        self._shed: Collection[str] = ()
        tests = (f'comm != "{name}"' if system.has_own_pids else f"common_pid != {pid}" for pid, name in own.items())
        self._not_own = " && ".join(tests).encode() + b"\0"
        self.enter_context(room_for((len(plan.probes) + 1) * len(self.cpus)))  # Python's mmap takes one too
        self.callback(self.disown)
        try:
            self._open_all()
        except BaseException as error:
            self.close()
            raise system.refused(error, "open perf events") if isinstance(error, OSError) else error from None

    @property
    def cpus(self) -> list[int]:
        return self._cpus.followed

    def _open_all(self) -> None:
        self._open_buffers()
        for probe in self.plan.probes[1:]:
            try:
                self._open_as_able(probe)
            except OSError as error:
                if error.errno not in _UNAVAILABLE or probe is self.plan.probes[1]:
                    raise
                self._close(lambda event: event.probe is probe)  # noqa: B023 (it is called at once)
                self.plan.probes.remove(probe)
                self.plan.lacking.append(probe.name)
                continue
            if probe.name == SWITCH_COPIES and probe.copying:
                self.ration = Ration(probe.copying.bytes_per_s)
        for owner, _ in self._buffers.values():
            fcntl.ioctl(owner, calls.ENABLE, 0)

    def _open_buffers(self) -> None:
        """Without CAP_IPC_LOCK, the kernel allows little locked memory."""
        tracker = self.plan.probes[0]
        while True:
            tracker.watermark = self.buffer_bytes // 4
            try:
                self._map(self._open(tracker, self.cpus))
            except OSError as error:
                is_unmapped = len(self._events) == len(self.cpus) and error.errno in (errno.EPERM, errno.ENOMEM)
                self.disown()
                tracker.ids.clear()
                if error.errno == errno.EINVAL and tracker.settings & Setting.BUILD_ID:
                    tracker.settings &= ~Setting.BUILD_ID
                elif is_unmapped:
                    self.shortage = _NO_LOCKED_MEMORY if error.errno == errno.EPERM else "memory is short"
                    if self.buffer_bytes <= _SMALLEST:
                        raise TraceError(f"the kernel gives no buffers, as {self.shortage}") from None
                    self.buffer_bytes //= 2
                else:
                    raise
            else:
                return

    def _map(self, owners: list[_Event]) -> None:
        for owner in owners:
            ring = Ring(mmap.mmap(owner.descriptor, mmap.PAGESIZE + self.buffer_bytes))
            self._buffers[owner.cpu] = owner.descriptor, ring

    def _open_as_able(self, probe: Probe) -> None:
        """A sample's group takes Linux 5.7, and CONFIG_CGROUP_PERF."""
        try:
            self._open(probe, self.cpus)
        except OSError as error:
            if error.errno != errno.EINVAL or not probe.sampled & Sampled.CGROUP:
                raise
            probe.sampled &= ~Sampled.CGROUP
            self._open(probe, self.cpus)

    def _open(self, probe: Probe, cpus: Sequence[int], group: int = 0) -> list[_Event]:
        """They are still off."""
        first, attribute = len(self._events), probe.attribute
        for cpu in cpus:
            descriptor = calls.perf_event_open(attribute, cpu, self._groups[group] if group else -1)
            number = int.from_bytes(fcntl.ioctl(descriptor, calls.GET_ID, bytes(8)), sys.byteorder)
            self._events.append(_Event(probe, cpu, group, descriptor, number))
            probe.ids.append(number)
            if probe is not self.plan.probes[0]:
                fcntl.ioctl(descriptor, calls.SET_OUTPUT, self._buffers[cpu][0])
            if probe.family == Family.SYSCALLS:
                fcntl.ioctl(descriptor, calls.SET_FILTER, self._not_own)
            elif probe.name == "tcp:tcp_probe":  # bare acknowledgements tell of no request
                fcntl.ioctl(descriptor, calls.SET_FILTER, b"data_len > 0\0")
        return self._events[first:]

    def _close(self, is_done: Callable[[_Event], bool]) -> None:
        """The plan keeps their ids for a while, as rounds in memory have them."""
        for event in filter(is_done, self._events):
            os.close(event.descriptor)
        self._events = [event for event in self._events if not is_done(event)]
        current = {event.id for event in self._events}
        for probe in self.plan.probes:
            old = [number for number in probe.ids if number not in current] if self._time else []
            probe.ids = [number for number in probe.ids if number in current] + old[-_MOST_OLD_IDS:]

    def _switch(self, events: Iterable[_Event]) -> None:
        """Turns each on or off, as it should be now."""
        is_paused = bool(self.ration and self.ration.is_paused)
        for event in events:
            is_off = event.probe.name in self._shed or (is_paused and event.probe.name == SWITCH_COPIES)
            fcntl.ioctl(event.descriptor, calls.DISABLE if is_off else calls.ENABLE, 0)

    def _of(self, names: Collection[str]) -> list[_Event]:
        return [event for event in self._events if event.probe.name in names]

    def _drain(self) -> tuple[bytes, list[bytes], int, int]:
        return drain([ring for _, ring in self._buffers.values()])

    def start(self) -> int:
        """Events come on one by one. What they record until all are on is dropped, but for the notes."""
        self._early_notes: list[bytes] = []
        for probe in self.plan.probes:
            self._switch(self._of([probe.name]))
            self._early_notes += self._drain()[1]  # with many CPUs, this takes long enough to fill a buffer
        self._time = time.monotonic_ns()
        return self._time

    def take(self, wait_s: float = 0, others: Sequence[int] = ()) -> Round:
        if wait_s:
            waiting = select.poll()
            for descriptor in (*(owner for owner, _ in self._buffers.values()), *others):
                waiting.register(descriptor, select.POLLIN)
            waiting.poll(1000 * wait_s)
        records, notes, events, lost = self._drain()
        now = time.monotonic_ns()
        if self.ration and self.ration.spend(len(records), now - self._time):
            self._switch(self._of([SWITCH_COPIES]))
        gaps = self._follow_cpus(now)
        if self.cut:
            return Round(self._time, b"", [], 0, 0)
        early, self._early_notes, self._time = self._early_notes, [], now
        shed, self._furthest_step = self._furthest_step, self.shed_step
        may_have_filled = len(records) >= self.buffer_bytes // 2  # the kernel would tell of that loss only later
        settled = 0 if may_have_filled else now - _IN_FLIGHT_NS
        records = b"".join([*early, records, *gaps])
        return Round(now, records, early + notes, events, lost, shed=shed, settled=settled)

    def _follow_cpus(self, now: int) -> list[bytes]:
        """A CPU that goes offline loses its events for good. Gives a record of the loss for each that has come."""
        gone, new = self._cpus.changes(now)
        if new and not self._follows_cpus:  # a thread that ran there unseen would seem to wait
            self.cut = self.cut or f"CPU {min(new)} came online, and would not be recorded"
            return []
        if gone and self._follows_cpus:
            self._let_go(gone)
        return [gap for cpu in new if (gap := self._add_cpu(cpu, now))]

    def _let_go(self, cpus: Collection[int]) -> None:
        for cpu in cpus:
            self._buffers.pop(cpu, None)
        self._close(lambda event: event.cpu in cpus)

    def _add_cpu(self, cpu: int, now: int) -> bytes | None:
        spare_files(len(self.plan.probes) + 1 + 2 * len(self._groups))
        try:
            self._map(events := self._open(self.plan.probes[0], [cpu]))
            for probe in self.plan.probes[1:]:
                for group in self._groups if self._groups and probe.family == Family.SYSCALLS else [0]:
                    events += self._open(probe, [cpu], group)
        except OSError as error:
            self._let_go([cpu])
            if error.errno != errno.ENODEV:  # else it has gone again
                self.cut = f"CPU {cpu} came online, and cannot be recorded ({error.strerror})"
            self._cpus.forget(cpu)
            return None
        self._switch(events)
        self.plan.version += 1
        return loss_record(events[0].id, cpu, now)

    def shed(self, step: int, names: Collection[str]) -> None:
        changed, self._shed = {*names} ^ {*self._shed}, names
        self.shed_step, self._furthest_step = step, max(self._furthest_step, step)
        self._switch(self._of(changed))

    def narrow(self, groups: Mapping[int, Path]) -> bool:
        """The new events are on before the old ones are off."""
        probes = [probe for probe in self.plan.probes if probe.family == Family.SYSCALLS]
        wanted, opened = set(groups) or {0}, list[_Event]()
        spare_files((len(probes) * len(self.cpus) + 1) * len(wanted))
        try:
            for group in wanted - {event.group for event in self._events if event.probe in probes}:
                if group:
                    self._groups[group] = os.open(groups[group], os.O_RDONLY | os.O_DIRECTORY)
                opened += (event for probe in probes for event in self._open(probe, self.cpus, group))
        except OSError:
            if not groups:
                raise
            return False
        self._switch(opened if self._time else ())
        self._close(lambda event: event.probe.family == Family.SYSCALLS and event.group not in wanted)
        for group in self._groups.keys() - wanted:
            os.close(self._groups.pop(group))
        self.plan.version += 1
        return True

    def stop(self) -> None:
        for event in self._events:
            fcntl.ioctl(event.descriptor, calls.DISABLE, 0)

    def disown(self) -> None:
        """A mapping holds its event too, and ends with its ring."""
        self._buffers.clear()
        while self._events:
            os.close(self._events.pop().descriptor)
        while self._groups:
            os.close(self._groups.popitem()[1])

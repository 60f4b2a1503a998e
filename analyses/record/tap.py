"""The kernel's events, flowing into a ring buffer for each CPU. They end with their descriptors, also in a kill."""

import errno
import fcntl
import mmap
import os
import select
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple, Protocol

from analyses.base.errors import TraceError
from analyses.record import calls
from analyses.record.events import SWITCH_COPIES, EventPlan, Probe, Setting
from analyses.record.notes.open_files import room_for
from analyses.record.ring import Ring, sift
from analyses.record.stacks.copying import Ration
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Sampled

_ALL_BUFFERS_BYTES, _SMALLEST_USUAL, _LARGEST_USUAL = 256 << 20, 1 << 20, 16 << 20
_SMALLEST = 64 << 10
_USUAL_MEMORY_SHARE, _LARGEST_MEMORY_SHARE = 8, 2  # of what is available
_NO_LOCKED_MEMORY = "too little memory may be locked; raise `ulimit -l`, or give lttui CAP_IPC_LOCK"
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


class Flow(Protocol):
    plan: EventPlan
    cut: str | None  # why it gives no more

    def start(self) -> int:
        """Returns the time."""

    def take(self, wait_s: float = 0, others: Sequence[int] = ()) -> Round:
        """Waits until a buffer fills up, the time is over, or one of the other descriptors can be read."""

    def stop(self) -> None: ...


def drain(rings: Sequence[Ring]) -> tuple[bytes, list[bytes], int, int]:
    """A Round, but for its time. Copying takes long, so all CPUs' ends are fixed first, at one moment."""
    heads = [ring.written() for ring in rings]
    records = b"".join([ring.take(head) for ring, head in zip(rings, heads, strict=True)])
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


class Tap(ExitStack):
    def __init__(self, system: System, plan: EventPlan, buffer_bytes: int | None, own: dict[int, str]) -> None:
        """`own` has the pids and names of the recorder. Their syscalls are left out, or each write would cause more."""
        super().__init__()
        self.plan, self._system, self._cpus = plan, system, system.cpus
        self.cut: str | None = None
        self.shortage: str | None = None  # why the buffers are smaller than was asked
        self.buffer_bytes = _buffer_size(buffer_bytes, len(self._cpus), system.available_bytes)
        self._descriptors: list[int] = []
        self._rings: list[Ring] = []
        self._rationed: list[int] = []
        self.ration: Ration | None = None
        self._followed = set(self._cpus)
        tests = (f'comm != "{name}"' if system.has_own_pids else f"common_pid != {pid}" for pid, name in own.items())
        self._not_own = " && ".join(tests).encode() + b"\0"
        self.enter_context(room_for((len(plan.probes) + 1) * len(self._cpus)))  # Python's mmap takes one too
        self.callback(self._release)
        try:
            self._open_all()
        except BaseException as error:
            self.close()
            raise system.refused(error, "open perf events") if isinstance(error, OSError) else error from None

    def _open_all(self) -> None:
        self._owners = self._open_buffers()
        for probe in self.plan.probes[1:]:
            try:
                descriptors = self._open_as_able(probe)
            except OSError as error:
                if error.errno not in _UNAVAILABLE or probe is self.plan.probes[1]:
                    raise
                self.plan.probes.remove(probe)
                self.plan.lacking.append(probe.name)
                continue
            if probe.name == SWITCH_COPIES and probe.copying:
                self._rationed, self.ration = descriptors, Ration(probe.copying.bytes_per_s)
            for descriptor, owner in zip(descriptors, self._owners, strict=True):
                fcntl.ioctl(descriptor, calls.SET_OUTPUT, owner)
                if probe.name.startswith("raw_syscalls:"):
                    fcntl.ioctl(descriptor, calls.SET_FILTER, self._not_own)
                elif probe.name == "tcp:tcp_probe":  # bare acknowledgements tell of no request
                    fcntl.ioctl(descriptor, calls.SET_FILTER, b"data_len > 0\0")
        for owner in self._owners:
            fcntl.ioctl(owner, calls.ENABLE, 0)

    def _open_buffers(self) -> list[int]:
        """Without CAP_IPC_LOCK, the kernel allows little locked memory."""
        tracker = self.plan.probes[0]
        while True:
            tracker.watermark = self.buffer_bytes // 4
            try:
                owners = self._open(tracker)
                self._rings += (Ring(mmap.mmap(owner, mmap.PAGESIZE + self.buffer_bytes)) for owner in owners)
            except OSError as error:
                is_unmapped = len(self._descriptors) == len(self._cpus) and error.errno in (errno.EPERM, errno.ENOMEM)
                self._release()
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
                return owners

    def _open_as_able(self, probe: Probe) -> list[int]:
        """A sample's group takes Linux 5.7, and CONFIG_CGROUP_PERF."""
        try:
            return self._open(probe)
        except OSError as error:
            if error.errno != errno.EINVAL or not probe.sampled & Sampled.CGROUP:
                raise
        probe.sampled &= ~Sampled.CGROUP
        return self._open(probe)

    def _open(self, probe: Probe) -> list[int]:
        first, attribute = len(self._descriptors), probe.attribute
        for cpu in self._cpus:
            self._descriptors.append(calls.perf_event_open(attribute, cpu))
        own = self._descriptors[first:]
        probe.ids = [int.from_bytes(fcntl.ioctl(one, calls.GET_ID, bytes(8)), sys.byteorder) for one in own]
        return own

    def start(self) -> int:
        """Events come on one by one. What they record until all are on is dropped, but for the notes."""
        self._early_notes: list[bytes] = []
        for first in range(0, len(self._descriptors), len(self._cpus)):
            for descriptor in self._descriptors[first : first + len(self._cpus)]:
                fcntl.ioctl(descriptor, calls.ENABLE, 0)
            self._early_notes += drain(self._rings)[1]  # with many CPUs, this takes long enough to fill a buffer
        self._time = time.monotonic_ns()
        return self._time

    def take(self, wait_s: float = 0, others: Sequence[int] = ()) -> Round:
        if wait_s:
            waiting = select.poll()
            for descriptor in (*self._owners, *others):
                waiting.register(descriptor, select.POLLIN)
            waiting.poll(1000 * wait_s)
        records, notes, events, lost = drain(self._rings)
        now = time.monotonic_ns()
        if self.ration and self.ration.spend(len(records), now - self._time):
            for descriptor in self._rationed:
                fcntl.ioctl(descriptor, calls.DISABLE if self.ration.is_paused else calls.ENABLE, 0)
        self._look_for_new_cpus()
        if self.cut:
            return Round(self._time, b"", [], 0, 0)
        early, self._early_notes, self._time = self._early_notes, [], now
        return Round(now, b"".join([*early, records]), early + notes, events, lost)

    def _look_for_new_cpus(self) -> None:
        """A CPU that goes offline loses its events for good. A thread that ran there unseen would seem to wait."""
        online = set(self._system.cpus)
        if unseen := online - self._followed:
            self.cut = self.cut or f"CPU {min(unseen)} came online, and would not be recorded"
        self._followed &= online

    def stop(self) -> None:
        for descriptor in self._descriptors:
            fcntl.ioctl(descriptor, calls.DISABLE, 0)

    def _release(self) -> None:
        """A mapping holds its event too, and ends with its ring."""
        self._rings.clear()
        while self._descriptors:
            os.close(self._descriptors.pop())

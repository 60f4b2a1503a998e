"""A stand-in for the kernel, which plays a saved recording into the recorder's ring buffers.

mutex.data.zst is what `lttui record --when 50ms` saved in a guest, less its symbols. 1.96 s into it, `worker` waits
194 ms for a mutex that `refresher` holds.
"""

import errno
import io
import mmap
import os
import struct
import sys
import weakref
from collections import deque
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from analyses.record.perf_events import calls
from analyses.record.perf_events.events import Setting
from analyses.record.perf_events.ring import HEAD_AT
from analyses.sources.formats.bounded import zstd
from analyses.sources.formats.perfdata.abi import PerfRecord
from analyses.sources.formats.perfdata.header import PerfHeader, records
from analyses.sources.formats.tracepoints.cursor import Cursor

SAVED = Path(__file__).with_name("mutex.data.zst")
CPUS = 4
LENGTH_NS = 3_200_000_000  # a little more than the recording's
STALL_AT_NS, STALL_NS = 1_961_268_000, 194_000_000
_TIME_AT, _CPU_AT = 32, 40  # in a sample


@cache
def saved():
    """Its header, and its samples as (time, CPU, bytes)."""
    content = zstd.decompress(SAVED.read_bytes())
    header = PerfHeader(cursor := Cursor(io.BytesIO(content), SAVED))
    header.read()
    cursor.seek(header.data_begin)
    places = [
        (cursor.position - 8, size + 8) for kind, size in records(cursor, header.data_end) if kind == PerfRecord.SAMPLE
    ]
    samples = [(*struct.unpack_from("=QI", content, at + _TIME_AT), content[at : at + size]) for at, size in places]
    return header, sorted(samples, key=lambda sample: sample[0])


def lay_out(root):
    """The files of /proc and /sys that the recorder reads."""
    files = {
        "sys/devices/system/cpu/online": f"0-{CPUS - 1}\n",
        "sys/kernel/tracing/events/header_page": "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
        "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n",
        "sys/kernel/tracing/events/header_event": "",
        "proc/sys/kernel/osrelease": "6.1.0-47-amd64\n",
        "proc/filesystems": "nodev\ttracefs\n",
        "proc/kallsyms": "ffffffff81000000 T _stext\nffffffff82000000 T _etext\n",
        "proc/245/comm": "worker\n",
        "proc/245/task/245/comm": "worker\n",
    }
    for format in saved()[0].tracefs.formats.values():
        files[f"sys/kernel/tracing/events/{format.system}/{format.name}/format"] = format.text
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def mapping(descriptor, size):
    """Like the mapping of a file, it holds a descriptor of its own."""
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    weakref.finalize(memory, os.close, os.dup(descriptor))
    return memory


class Buffer:
    """The kernel's side of a ring buffer."""

    def __init__(self, memory):
        self.memory, self.size, self.lost = memory, len(memory) - mmap.PAGESIZE, 0

    def write(self, record):
        """As in perf_output_begin: a loss is told ahead of the next record that fits."""
        if self.lost:
            told = struct.pack("=IHH8sQ", PerfRecord.LOST, 0, 56, record[8:16], self.lost)
            record = told + record[24:48] + record[8:16] + record
        head, tail = struct.unpack("=QQ", self.memory[HEAD_AT : HEAD_AT + 16])
        if head + len(record) - tail > self.size:
            self.lost += 1
            return
        first = min(len(record), self.size - head % self.size)
        for at, part in ((head % self.size, record[:first]), (0, record[first:])):
            self.memory[mmap.PAGESIZE + at : mmap.PAGESIZE + at + len(part)] = part
        self.memory[HEAD_AT : HEAD_AT + 8] = struct.pack("=Q", head + len(record))
        self.lost = 0


class Kernel:
    """Its clock moves only while the recorder waits. The recording is played over and over."""

    def __init__(self, monkeypatch):
        self.header, self._samples = saved()
        self.now = self.started = self._samples[0][0] - 1000
        self.refusal = lambda attribute: None  # gives an errno
        self.locked_bytes = 1 << 40  # that one buffer may take
        self.happenings = []  # of (nanoseconds from the start, function)
        self.buffers, self.filters, self.opened = {}, [], {}
        self.groups = []  # the last part of the path, for each event that was opened for a cgroup
        self.played, self._length_ns = 0, LENGTH_NS
        self._enabled, self._coming, self._plays = set(), deque(), 0
        monkeypatch.setattr(calls, "perf_event_open", self._open)
        fakes = {
            "fcntl": SimpleNamespace(ioctl=self._ioctl),
            "mmap": SimpleNamespace(mmap=self._map, PAGESIZE=mmap.PAGESIZE),
            "select": SimpleNamespace(
                poll=lambda: SimpleNamespace(register=lambda *_: None, poll=self._wait), POLLIN=1
            ),
            "time": SimpleNamespace(monotonic_ns=lambda: self.now),
        }
        for name, fake in fakes.items():
            monkeypatch.setattr(f"analyses.record.perf_events.tap.{name}", fake)
        for module in ("notes.descriptors", "cgroups.watch", "notes.readings"):
            monkeypatch.setattr(f"analyses.record.{module}.time", fakes["time"])

    @property
    def open_events(self):
        links = (link.readlink() for link in Path("/proc/self/fd").iterdir() if link.exists())
        return sum("perf-event" in str(link) for link in links)

    def prolong_stall(self, factor):
        """All that happens during it is spread out."""

        def later(time):
            return time + min(max(time - self.started - STALL_AT_NS, 0), STALL_NS) * (factor - 1)

        self._samples = [(later(time), cpu, record) for time, cpu, record in self._samples]
        self._length_ns += STALL_NS * (factor - 1)

    def add_chains(self, tid, user):
        """To the switches, as the level `stacks` asks for. Only that thread has user frames."""
        formats = self.header.tracefs.formats
        (ids,) = (
            one.ids for one in self.header.attributes if one.has_payload and formats[one.config].name == "sched_switch"
        )

        def chained(record):
            number, own_tid = struct.unpack_from("=8xQ12xI", record)
            words = [2**64 - 128, 0xFFFFFFFF81000010, *[2**64 - 512, *user] * (own_tid == tid)]
            body = record[8:48] + struct.pack(f"={len(words) + 1}Q", len(words), *words) + record[48:]
            return record[:6] + struct.pack("=H", 8 + len(body)) + body if number in ids else record

        self._samples = [(time, cpu, chained(record)) for time, cpu, record in self._samples]

    def _open(self, attribute, cpu, group):
        type, _, config, sampled, settings = struct.unpack_from("=IIQ8xQ8xQ", attribute)
        asked = SimpleNamespace(config=config, sampled=sampled, asks_for_build_ids=bool(settings & Setting.BUILD_ID))
        if number := self.refusal(asked):
            raise OSError(number, os.strerror(number))
        ids = [
            one.ids[cpu] for one in self.header.attributes if (one.type, one.config) == (type, config) and cpu < CPUS
        ]
        descriptor = os.memfd_create("perf-event")
        self.groups += [Path(f"/proc/self/fd/{group}").readlink().name] if group >= 0 else []
        self.opened[descriptor] = cpu, ids[0] if ids else 10_000 + descriptor
        return descriptor

    def _map(self, descriptor, size):
        if size > self.locked_bytes + mmap.PAGESIZE:
            raise OSError(errno.EPERM, "too much locked memory")
        memory = mapping(descriptor, size)
        self.buffers[self.opened[descriptor][0]] = Buffer(weakref.proxy(memory))
        return memory

    def _ioctl(self, descriptor, request, argument):
        own_id = self.opened[descriptor][1].to_bytes(8, sys.byteorder)
        if request == calls.ENABLE:
            self._enabled.add(own_id)
        elif request == calls.DISABLE:
            self._enabled.discard(own_id)
        elif request == calls.SET_FILTER:
            self.filters.append(argument)
        return own_id

    def _wait(self, milliseconds):
        self.now += round(milliseconds * 1e6)
        while True:
            if not self._coming:
                shift, self._plays = self._plays * self._length_ns, self._plays + 1
                self._coming += ((time + shift, cpu, record) for time, cpu, record in self._samples)
            if self._coming[0][0] > self.now:
                break
            time, cpu, record = self._coming.popleft()
            if record[8:16] in self._enabled:
                self.played += 1
                self.buffers[cpu].write(record[:_TIME_AT] + struct.pack("=Q", time) + record[_CPU_AT:])
        while self.happenings and self.started + self.happenings[0][0] <= self.now:
            self.happenings.pop(0)[1]()

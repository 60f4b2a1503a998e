"""Records for what was there before the recording: the kernel, its modules, disks, groups, threads and mappings."""

import os
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from analyses.base.errors import SHORTAGES
from analyses.record.cgroups.watch import GroupWatch
from analyses.record.notes.counters import Counters
from analyses.record.notes.descriptors import Census
from analyses.record.notes.readings import Readings
from analyses.record.perf_events.events import EventPlan
from analyses.record.perf_events.tap import Flow, Round
from analyses.record.perf_file import padded, record
from analyses.record.system import System, failure
from analyses.sources.formats.perfdata.abi import Misc, PerfRecord

if TYPE_CHECKING:
    from analyses.record.stacks.code_watch import CodeWatch

NAMES_BYTES = 2 << 20  # of the room for a recording with stacks, this much is kept for their names
KERNEL_PATH = b"[kernel.kallsyms]"
_NO_SAMPLE_ID = bytes(32)  # a thread, a time, a CPU and an event; all 0 stands for "before"
_MAPPING = re.compile(rb"(?m)^(\w+)-(\w+) ..x. (\w+) (\w+):(\w+) (\d+) *(.*)$")
_MODULE = re.compile(rb"(?m)^(\S+) (\d+) .* 0x(\w+)")
_DISK = re.compile(rb"(?m)^ *(\d+) +(\d+) (\S+)")
_CODE_SYMBOL = re.compile(rb"(?m)^\w+ (?:[tTwW] .*|. _edata)\n")
_BUILD_ID_NOTE = re.compile(re.escape(struct.pack("=III", 4, 20, 3) + b"GNU\0") + b"(.{20})", re.DOTALL)
_PROCESSES_AT_ONCE, _MOST_BUILD_IDS = 16, 10_000
_READ_AND_RUN, _PRIVATE = 5, 2


class Inventory:
    def __init__(self, system: System) -> None:
        self.system = system
        self._ids: dict[tuple[bytes, int], bytes] = {}  # by path and inode
        self._unread: set[tuple[bytes, int]] = set()
        self._disks: dict[int, bytes] = {}
        self.kallsyms = b""
        self.readings = Readings(system)
        self.groups = GroupWatch(system, self.readings)
        self._counters = Counters(system, self.readings)
        self._of_processes: list[bytes] = []  # of the latest inventory
        self.code: CodeWatch | None = None  # if there are stacks

    def close(self) -> None:
        self.groups.close()
        if self.code:
            self.code.close()

    def records(self, pause: Callable[[], None] = lambda: None) -> bytes:
        """As things are now. It calls `pause` now and then, for the buffers to be emptied."""
        self.kallsyms = b"".join(_CODE_SYMBOL.findall(self.system.read("proc/kallsyms")))
        self._counters.survey()
        groups = self.groups.survey()
        self._of_processes, self._ids = [], dict(list(self._ids.items())[-_MOST_BUILD_IDS:])
        for number, process in enumerate(self.system.numbers_in("proc")):
            if number % _PROCESSES_AT_ONCE == 0:
                pause()
            self._of_processes += self._of_process(process)
        return b"".join([groups, *self._of_kernel(), *self._of_processes])

    def start(self, flow: Flow) -> tuple[int, bytes]:
        """Starts the events. Returns the time, and the readings from just before."""
        if flow.plan.has_stacks:
            from analyses.record.stacks.code_watch import CodeWatch

            self.code = CodeWatch(self.system)
            self.code.follow(self._of_processes, 0)
        readings, started = self.readings.take_all(), flow.start()
        self.groups.start()
        return started, readings

    def annotated(self, taken: Round) -> Round:
        """With the groups that have changed, and the readings that are due."""
        self._note(taken.notes)
        if self.code:
            self.code.follow(taken.notes, taken.time)
        changes, readings = self.groups.follow(taken.notes), self.readings.take_due()
        if not changes and not readings:
            return taken
        records = b"".join([taken.records, changes, readings])
        return taken._replace(records=records, changes=changes, readings=readings)

    def last_notes(self) -> Round:
        """All that is still to be noted, so that every event has a reading after it."""
        changes, readings = self.groups.follow([], is_last=True), self.readings.take_all()
        return Round(0, changes + readings, [], 0, 0, changes, readings)

    def disks(self) -> list[bytes]:
        """Those that are there now, or were when it was last asked."""
        listed = _DISK.findall(self.system.read("proc/diskstats"))
        self._disks |= {int(major) << 20 | int(minor): name for major, minor, name in listed}
        bodies = (struct.pack("=I", device) + name for device, name in self._disks.items())
        return [record(PerfRecord.EVENT_TYPE, padded(body)) for body in bodies]

    @property
    def reserved_bytes(self) -> int:
        return NAMES_BYTES if self.code else 0

    def census(self, plan: EventPlan) -> Census:
        return Census(self.system, plan.has_syscalls)

    @property
    def lack_of_symbols(self) -> str | None:
        """Why the kernel's code will have no names."""
        if not self.kallsyms:
            return "/proc/kallsyms is missing, empty or forbidden"
        return None if self._address(b"_stext") else "the kernel hides its addresses; see kernel.kptr_restrict"

    def _address(self, name: bytes) -> int:
        end = self.kallsyms.find(b" %b\n" % name)
        return int(self.kallsyms[self.kallsyms.rfind(b"\n", 0, end) + 1 : end - 2], 16) if end > 0 else 0

    def _of_kernel(self) -> Iterator[bytes]:
        anchor = b"_text" if self._address(b"_text") else b"_stext"
        start, end = self._address(anchor), self._address(b"_etext")
        mappings = [(start, end - start, start, KERNEL_PATH + anchor)]
        modules = _MODULE.findall(self.system.read("proc/modules"))
        mappings += ((int(at, 16), int(size), 0, b"[%b]" % name) for name, size, at in modules)
        for *place, path in mappings:
            if place[0] and place[1] > 0:
                body = struct.pack("=iIQQQ", -1, 0, *place) + padded(path) + _NO_SAMPLE_ID
                yield record(PerfRecord.MMAP, body, Misc.KERNEL)

    def _of_process(self, process: int) -> Iterator[bytes]:
        for thread in self.system.numbers_in(f"proc/{process}/task"):
            if name := self.system.read(f"proc/{process}/task/{thread}/comm"):
                yield record(PerfRecord.COMM, struct.pack("=II", process, thread) + padded(name[:-1]) + _NO_SAMPLE_ID)
        for *numbers, inode, path in _MAPPING.findall(self.system.read(f"proc/{process}/maps")):
            start, end, offset, major, minor = (int(number, 16) for number in numbers)
            if int(inode) and process != os.getpid():
                self._learn(path, int(inode), f"proc/{process}/map_files/{start:x}-{end:x}")
            body = struct.pack(
                "=IIQQQIIQ8xII",
                process,
                process,
                start,
                end - start,
                offset,
                major,
                minor,
                int(inode),
                _READ_AND_RUN,
                _PRIVATE,
            )
            yield record(PerfRecord.MMAP2, body + padded(path or b"//anon") + _NO_SAMPLE_ID, Misc.USER)

    def _learn(self, path: bytes, inode: int, opens_it: str) -> None:
        """A process's own link reaches a file that has been replaced, or lies in a container."""
        if (path, inode) not in self._ids:
            from analyses.symbols.files.headers import read_build_id

            try:
                self._ids[path, inode] = bytes.fromhex(read_build_id(self.system.root / opens_it))
            except OSError as error:  # for one file, the reader says that it has no build id
                if error.errno in SHORTAGES:
                    raise failure(f"read {self.system.root / opens_it}", error) from None

    def _note(self, records: Iterable[bytes]) -> None:
        """The kernel gives a new mapping's build id only from 5.12 on, and only if its page is in memory."""
        for one in records:
            kind, misc = struct.unpack_from("=IH", one)
            if kind == PerfRecord.MMAP2 and not misc & Misc.HAS_BUILD_ID and len(self._unread) < 10_000:
                self._unread.add((one[72:].partition(b"\0")[0], struct.unpack_from("=Q", one, 48)[0]))

    def build_ids(self) -> list[tuple[bytes, bytes]]:
        """Pairs of a path and an id. A path has two if two files had it."""
        while self._unread:
            path, inode = self._unread.pop()
            with suppress(OSError):
                if inode and (self.system.root / os.fsdecode(path[1:])).stat().st_ino == inode:
                    self._learn(path, inode, os.fsdecode(path[1:]))
        kernel = [(KERNEL_PATH, found) for found in _BUILD_ID_NOTE.findall(self.system.read("sys/kernel/notes"))[:1]]
        return kernel + sorted({(path, found) for (path, _), found in self._ids.items() if found})

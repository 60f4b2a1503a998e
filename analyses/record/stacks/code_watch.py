"""Keeps the files behind user frames in reach until they are named, though their process or container may have gone.

It holds only what is in another mount namespace or on the root's own disk, so it never keeps a mount busy here.
"""

import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from analyses.base.times import GIGA
from analyses.model.code import CodeFile
from analyses.record.notes.open_files import spare_files
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Misc, PerfRecord
from analyses.sources.formats.perfdata.mappings import read_mapping
from analyses.symbols.files.headers import read_build_id
from analyses.symbols.places import Handle, Place, Source
from analyses.symbols.running import Running, running
from analyses.symbols.saved import identity
from analyses.symbols.search_path import is_same_inode

_MOST_FILES = 4096
_SWEEP_NS = 5 * GIGA
_LOOK_NS = GIGA // 10  # for the maps that JITs have yet to write
_TIME_FROM_END = 24  # in a record other than a sample


class HeldFile(NamedTuple):
    handle: Handle
    written_ns: int  # as it was opened
    root: Path | None


class Reach(NamedTuple):
    """What is held, as links in /proc that the recorder's other process can follow too."""

    files: dict[str, HeldFile]  # by their identity
    jits: dict[int, Running]


@dataclass(eq=False)
class _Held:
    descriptor: int
    used_at: int = 0  # the last time at which a process was known to need it

    @property
    def link(self) -> Path:
        return Path(f"/proc/{os.getpid()}/fd/{self.descriptor}")


@dataclass
class _Process:
    root: _Held | None = None  # if it is not the recorder's
    needs: set[_Held] = field(default_factory=set)


@dataclass
class _Jit:
    process: Running
    folder: _Held  # its /tmp, which may be unmounted from its root as it ends
    map: _Held | None = None  # which may be deleted with that root

    @property
    def name(self) -> str:
        return f"perf-{self.process.inner_pid}.map"


class CodeWatch:
    def __init__(self, system: System) -> None:
        self._proc = system.root / "proc"
        self._system, self._room = system, spare_files(_MOST_FILES)
        self._own = self._view("self")
        self._held: set[_Held] = set()
        self._processes: dict[int, _Process] = {}
        self._roots: dict[tuple[int, int, int], _Held] = {}
        self._files: dict[str, tuple[_Held, int, _Held | None]] = {}  # each with when it was written, and its root
        self._jits: dict[int, _Jit] = {}
        self._swept_at = self._looked_at = 0

    def close(self) -> None:
        self._release(set(self._held))

    def follow(self, records: Iterable[bytes], now: int) -> None:
        """Each CPU has its own, so they are out of order."""
        wanted = (one for one in records if _kind(one)[0] in (PerfRecord.MMAP2, PerfRecord.FORK, PerfRecord.COMM))
        for record in sorted(wanted, key=lambda one: struct.unpack_from("=Q", one, -_TIME_FROM_END)):
            (kind, misc), (pid, parent) = _kind(record), struct.unpack_from("=II", record, PerfRecord.HEADER_BYTES)
            if kind == PerfRecord.MMAP2:
                self._on_mapping(*read_mapping(record, "="))
            elif kind == PerfRecord.FORK and pid != parent:
                origin = self._processes.get(parent) or _Process()
                self._replace(pid, _Process(origin.root, set(origin.needs)), now)
            elif kind == PerfRecord.COMM and misc & Misc.IS_EXEC and (before := self._processes.get(pid)):
                self._replace(pid, _Process(before.root), now)
        if now >= self._looked_at + _LOOK_NS:
            self._looked_at = now
            for pid in self._jits.keys() & self._processes.keys():
                self._look_for_map(pid)
        if now >= self._swept_at + _SWEEP_NS:
            self._swept_at = now
            for pid in self._processes.keys() - self._system.numbers_in("proc"):
                self._replace(pid, None, now)

    def forget_before(self, time: int) -> None:
        """Lets go of what no process has needed since."""
        if old := {held for held in self._held if 0 < held.used_at < time}:
            needed = old & {held for one in self._processes.values() for held in (one.root, *one.needs)}
            for held in needed:
                held.used_at = 0
            self._release(old - needed)

    def reach(self) -> Reach:
        files = {
            key: HeldFile(Handle(held.link), written_ns, root.link if root in self._held and root else None)
            for key, (held, written_ns, root) in self._files.items()
        }
        jits = {}
        for pid, jit in self._jits.items():
            maps: list[Source] = [Place(jit.folder.link, jit.name), *([Handle(jit.map.link)] if jit.map else [])]
            jits[pid] = jit.process._replace(maps=tuple(maps))
        return Reach(files, jits)

    def _replace(self, pid: int, process: _Process | None, now: int) -> None:
        if before := self._processes.pop(pid, None):
            for held in filter(None, (before.root, *before.needs)):
                held.used_at = now
        if process:
            self._processes[pid] = process

    def _on_mapping(self, pid: int, start: int, size: int, _: int, file: CodeFile) -> None:
        process, key = self._processes.setdefault(pid, _Process()), identity(file)
        with suppress(OSError):  # it has ended, and then likely had its parent's root
            if not process.needs:
                process.root = self._root_of(pid)
        with suppress(OSError):
            if file.is_anonymous:
                self._on_jit(pid, process)
            elif file.path.startswith("/"):
                if key not in self._files:
                    self._open(file, process, Handle(self._proc / f"{pid}/map_files/{start:x}-{start + size:x}"))
                process.needs.update([self._files[key][0]] if key in self._files else [])

    def _view(self, pid: int | str) -> tuple[int, int, int] | None:
        """Its mount namespace, and its root."""
        with suppress(OSError):
            root = (self._proc / f"{pid}/root").stat()
            return (self._proc / f"{pid}/ns/mnt").stat().st_ino, root.st_dev, root.st_ino
        return None

    def _root_of(self, pid: int) -> _Held | None:
        if (view := self._view(pid)) is None:
            raise ProcessLookupError
        if self._own is None or view[0] == self._own[0]:
            return None
        if view not in self._roots:
            self._roots[view] = self._hold(os.open(self._proc / f"{pid}/root", os.O_PATH | os.O_DIRECTORY))
        return self._roots[view]

    def _open(self, file: CodeFile, process: _Process, mapped: Handle) -> None:
        """For a process that has ended, it is tried by its path."""
        for source in (mapped, Place(process.root.link if process.root else self._system.root, file.path)):
            with suppress(OSError), source.open() as opened:
                status, link = os.fstat(opened.fileno()), Path(f"/proc/self/fd/{opened.fileno()}")
                if not process.root and (self._own is None or status.st_dev != self._own[1]):
                    return
                if is_same_inode(status, file.inode) or (file.build_id and read_build_id(link) == file.build_id):
                    self._files[identity(file)] = self._hold(os.dup(opened.fileno())), status.st_mtime_ns, process.root
                    return

    def _on_jit(self, pid: int, process: _Process) -> None:
        is_known = pid in self._jits and self._jits[pid].folder in process.needs
        if process.root and not is_known and (now := running(pid, self._proc)):
            folder = self._hold(Place(process.root.link, "tmp").open_folder())
            self._jits[pid] = _Jit(now._replace(root=process.root.link), folder)
            process.needs.add(folder)
            self._look_for_map(pid)

    def _look_for_map(self, pid: int) -> None:
        jit, process = self._jits[pid], self._processes[pid]
        if not jit.map and jit.folder in process.needs:
            with suppress(OSError), Place(jit.folder.link, jit.name).open() as opened:
                jit.map = self._hold(os.dup(opened.fileno()))
                process.needs.add(jit.map)

    def _hold(self, descriptor: int) -> _Held:
        if len(self._held) >= self._room:
            os.close(descriptor)
            raise OSError(0, "too many files are held")
        self._held.add(held := _Held(descriptor))
        return held

    def _release(self, some: set[_Held]) -> None:
        for held in some:
            os.close(held.descriptor)
        self._held -= some
        self._roots = {view: root for view, root in self._roots.items() if root not in some}
        self._files = {key: file for key, file in self._files.items() if file[0] not in some}
        self._jits = {pid: jit for pid, jit in self._jits.items() if not some & {jit.folder, jit.map}}


def _kind(record: bytes) -> tuple[int, ...]:
    """And its `misc`."""
    return struct.unpack_from("=IH", record)

"""Notes the cgroups with their names, limits and threads, and each process's pid in its container.

All are surveyed once. From then on inotify says which have changed, so hundreds of them cost nothing while they rest.
The exact times of moves, and the group of a thread that is born into one, come from the events.
"""

import os
import re
import struct
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from analyses.base.times import GIGA
from analyses.model.cgroups.limits import SETTING_FILES, parse_limits
from analyses.model.cgroups.names import Label, names_of, paths_called, with_pods
from analyses.model.cgroups.readings import group_subject
from analyses.record.cgroups.files import cpu_meter, meters_for
from analyses.record.cgroups.hierarchies import Hierarchy, find_hierarchies
from analyses.record.cgroups.inotify import Change, Inotify
from analyses.record.cgroups.names import ContainerNames, may_have_label
from analyses.record.notes.readings import Readings
from analyses.record.perf_file import note_record
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Note, PerfRecord

_GROUPS_AT_ONCE, _PROCESSES_AT_ONCE = 32, 128  # a few milliseconds' work each
_MOST_NEW_PROCESSES = 4096  # that wait to be looked at; the oldest have most likely ended
_THREADS_IN_A_NOTE = 4096
_AGAIN_NS = 2 * GIGA  # until a group that inotify does not watch, or that lacks its name, is looked at again
_LOOKUPS = 6  # for a name, which a runtime may write only once the container runs
_WATCH_SHARE = 4  # of the watches that root may have, since its other programs need some
_MEMBER_FILES = {"cgroup.procs", "cgroup.threads", "tasks"}
_INNER_PID = re.compile(rb"(?m)^NSpid:.*\t(\d+)$")

_Place = tuple[Hierarchy, str]  # with a path, which is "" for the root


@dataclass
class _Group:
    inode: int
    watch: int | None
    settings: dict[str, str] | None = None
    meters: set[str] = field(default_factory=set)
    children: set[str] = field(default_factory=set)
    label: Label | None = None
    lookups: int = _LOOKUPS  # that are left


class GroupWatch:
    """Its methods return notes, as records."""

    def __init__(self, system: System, readings: Readings) -> None:
        self._system, self._readings = system, readings
        self._inotify: Inotify | None = None
        self._groups: dict[_Place, _Group] = {}
        self._watched: dict[int, _Place] = {}
        self._changed: dict[_Place, int] = {}  # with a time at which it had not changed yet
        self._again: dict[_Place, int] = {}  # with the time of the last look, in that order
        self._surveyed: set[int] = set()
        self._new_processes: deque[int] = deque(maxlen=_MOST_NEW_PROCESSES)
        self._asked_at = 0

    @cached_property
    def _hierarchies(self) -> list[Hierarchy]:
        return find_hierarchies(self._system)

    @cached_property
    def _most_watches(self) -> int:
        return int(self._system.read("proc/sys/fs/inotify/max_user_watches") or 8192) // _WATCH_SHARE

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    def survey(self) -> bytes:
        """All, as it is now."""
        self._asked_at = now = time.monotonic_ns()
        notes = [note_record(Note.HIERARCHY, now, [one.number], one.controllers) for one in self._hierarchies]
        for group in self._groups.values():
            group.settings, group.lookups = None, _LOOKUPS
        self._changed = dict.fromkeys([*((one, "") for one in self._hierarchies), *self._groups], now)
        notes += self._look_at_changed(None)
        self._surveyed = set() if self._system.has_own_pids else set(self._system.numbers_in("proc"))
        return b"".join([*notes, *(note for process in self._surveyed for note in self._inner_pid(process))])

    def called(self, name: str) -> list[str]:
        """The paths that --group would find by now."""
        labels = with_pods({path: group.label for (_, path), group in self._groups.items() if group.label})
        return paths_called(name, names_of({path or "/" for _, path in self._groups}, labels), labels)

    def start(self) -> None:
        """No event tells of the processes that began between the survey and now."""
        if self._surveyed:
            self._new_processes += sorted(set(self._system.numbers_in("proc")) - self._surveyed)

    def follow(self, records: Iterable[bytes], is_last: bool = False) -> bytes:
        """`records` are the kernel's, of forks and exits."""
        self._find_new_processes(records)
        self._find_changes()
        notes = list(self._look_at_changed(None if is_last else _GROUPS_AT_ONCE))
        for _ in range(len(self._new_processes) if is_last else min(len(self._new_processes), _PROCESSES_AT_ONCE)):
            process = self._new_processes.popleft()
            notes += (*self._inner_pid(process), *self._groups_of(process))
        return b"".join(notes)

    def _find_new_processes(self, records: Iterable[bytes]) -> None:
        seen: dict[int, set[int]] = {PerfRecord.FORK: set(), PerfRecord.EXIT: set()}
        for one in records if self._surveyed else ():
            if (kind := struct.unpack_from("=I", one)[0]) in seen:
                process, _, thread = struct.unpack_from("=III", one, PerfRecord.HEADER_BYTES)
                if process == thread:
                    seen[kind].add(process)
        self._new_processes += sorted(seen[PerfRecord.FORK] - seen[PerfRecord.EXIT])

    def _find_changes(self) -> None:
        since, self._asked_at = self._asked_at, time.monotonic_ns()
        for watch, change, name in self._inotify.changes() if self._inotify else ():
            places: Iterable[_Place] = self._groups if change & Change.OVERFLOW else ()
            if place := self._watched.get(watch):
                hierarchy, path = place
                if not change & Change.WRITTEN:
                    places = [(hierarchy, f"{path}/{name}")] if name else []
                elif name == "cgroup.subtree_control":
                    places = [(hierarchy, child) for child in self._groups[place].children]
                elif name in SETTING_FILES or name in _MEMBER_FILES:
                    places = [place]
            for place in places:
                self._changed.setdefault(place, since)
        for place, looked_at in list(islice(self._again.items(), _GROUPS_AT_ONCE // 2)):
            if self._asked_at - looked_at >= _AGAIN_NS:
                self._changed.setdefault(place, self._again.pop(place))

    def _look_at_changed(self, most: int | None) -> Iterator[bytes]:
        names = ContainerNames(self._system, self._hierarchies[0].host if self._hierarchies else "")
        done = 0
        while self._changed and done != most:
            place = next(iter(self._changed))
            yield from self._look_at(place, self._changed.pop(place), names)
            done += 1

    def _look_at(self, place: _Place, since: int, names: ContainerNames) -> Iterator[bytes]:
        hierarchy, path = place
        folder, now = hierarchy.folder + path, time.monotonic_ns()
        inode = self._system.folder_inode(folder)
        if place in self._groups and self._groups[place].inode != inode:
            self._forget(place)
        if inode is None:
            return
        group = self._groups.get(place) or self._add(place, inode)
        files, folders = self._system.files_and_folders(folder)
        children = {f"{path}/{name}" for name in folders}
        for child in sorted(children ^ group.children):
            self._changed.setdefault((hierarchy, child), since)
        group.children = children
        if group.settings is None:
            yield note_record(Note.GROUP, now, [hierarchy.number, inode], [path or "/"])
        yield from self._settings(place, SETTING_FILES & files, since)
        yield from self._members(place, map(int, self._system.read(f"{folder}/{hierarchy.members_file}").split()), now)
        if group.lookups and (label := names.label(path)):
            group.label, group.lookups = label, 0
            yield note_record(Note.LABEL, now, [hierarchy.number, inode], label)
        group.lookups = max(group.lookups - 1, 0) if may_have_label(path) else 0
        if group.watch is None or group.lookups:
            self._again.setdefault(place, now)

    def _add(self, place: _Place, inode: int) -> _Group:
        """It is watched before it is read, so that no change falls between."""
        hierarchy, path = place
        self._inotify = self._inotify or Inotify()
        has_room = len(self._watched) < self._most_watches
        watch = self._inotify.watch(f"{self._system.root}/{hierarchy.folder}{path}") if has_room else None
        if watch is not None:
            self._watched[watch] = place
        if path and (parent := self._groups.get((hierarchy, path.rpartition("/")[0]))):
            parent.children.add(path)
        self._groups[place] = _Group(inode, watch)
        return self._groups[place]

    def _forget(self, place: _Place) -> None:
        """With v1, a group that is renamed takes its children along."""
        (hierarchy, path), group = place, self._groups.pop(place)
        for child in group.children:
            if (hierarchy, child) in self._groups:
                self._forget((hierarchy, child))
        if parent := self._groups.get((hierarchy, path.rpartition("/")[0])):
            parent.children = parent.children - {path}
        if self._inotify and group.watch is not None and self._watched.get(group.watch) == place:
            del self._watched[group.watch]
            self._inotify.forget(group.watch)
        for meter in group.meters:
            self._readings.remove(meter)

    def _settings(self, place: _Place, files: Iterable[str], since: int) -> Iterator[bytes]:
        """With no quota the counters stand still, so one reading serves until a quota is set."""
        (hierarchy, path), group = place, self._groups[place]
        folder, subject = hierarchy.folder + path, group_subject(hierarchy.number, group.inode)
        settings = {name: os.fsdecode(self._system.read(f"{folder}/{name}")).strip() for name in sorted(files)}
        if settings == group.settings:
            return
        texts = [text for pair in settings.items() for text in pair]
        yield note_record(Note.SETTINGS, time.monotonic_ns(), [hierarchy.number, group.inode, since], texts)
        limits = parse_limits(settings)
        if group.settings is None and not limits.quota_ns and settings.keys() & {"cpu.max", "cpu.cfs_quota_us"}:
            yield self._readings.read(cpu_meter(subject, folder))
        meters = {meter.path: meter for meter in meters_for(limits, subject, folder, bool(hierarchy.number))}
        yield from map(self._readings.remove, group.meters - meters.keys())
        yield from map(self._readings.add, meters.values())
        group.settings, group.meters = settings, set(meters)

    def _members(self, place: _Place, threads: Iterator[int], now: int) -> Iterator[bytes]:
        """`now` is from before they were read, so a thread that moved away meanwhile did so later."""
        while some := list(islice(threads, _THREADS_IN_A_NOTE)):
            yield note_record(Note.MEMBERS, now, [place[0].number, self._groups[place].inode, *some], [])

    def _inner_pid(self, process: int) -> Iterator[bytes]:
        """Also of a process of the host, which may have the pid of a container's earlier one."""
        now = time.monotonic_ns()
        if found := _INNER_PID.search(self._system.read(f"proc/{process}/status")):
            yield note_record(Note.INNER_PID, now, [process, int(found[1])], [])

    def _groups_of(self, process: int) -> Iterator[bytes]:
        """For a file that begins after the fork. In a container, /proc gives paths from another root."""
        hierarchies = {str(one.number): one for one in self._hierarchies if not one.host}
        now = time.monotonic_ns()
        for line in os.fsdecode(self._system.read(f"proc/{process}/cgroup")).splitlines() if hierarchies else ():
            with suppress(KeyError, ValueError):
                number, _, path = line.split(":", 2)
                yield from self._members((hierarchies[number], path.rstrip("/")), iter([process]), now)

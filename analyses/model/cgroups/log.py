"""What a trace says of cgroups and namespaces, as its reader comes upon it. Times are on the trace's clock."""

import json
from array import array
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

import numpy as np

from analyses.base.limits import Limit
from analyses.model.cgroups.names import Label
from analyses.model.cgroups.readings import Reading, group_subject
from analyses.native.arrays import Ints, as_words
from analyses.native.struct import Struct

Key = tuple[int, int | str]  # a hierarchy, with a group's id or path there
_FROM_ZERO = ("cpu.stat", "memory.events", "memory.failcnt", "io.", "blkio.")  # counters that only grow


class Hierarchy(IntEnum):
    """Those of cgroup v1 count from 1. Where a trace tells of no cgroups, a namespace shows a container."""

    UNIFIED = 0
    PID_NAMESPACES = -1
    CGROUP_NAMESPACES = -2


FIRST_NAMESPACES = {Hierarchy.PID_NAMESPACES: 0xEFFFFFFC, Hierarchy.CGROUP_NAMESPACES: 0xEFFFFFFB}  # proc_ns.h
_NAMESPACE_KINDS: dict[int, str] = {Hierarchy.PID_NAMESPACES: "pid", Hierarchy.CGROUP_NAMESPACES: "cgroup"}


class Sighting(Struct):
    """A thread is seen in a group, or moves there."""

    time: int
    tid: int
    hierarchy: int
    group: int
    is_move: int


class InnerPid(Struct):
    """A thread's process has this number in its own PID namespace."""

    time: int
    tid: int
    inner: int


def _is_time(time: int) -> bool:
    return 0 <= time < 1 << 62


def _without_old(words: "array[int]", row: type[Struct], time: int, *keys: str) -> "array[int]":
    rows = np.frombuffer(words, np.int64).view(row.dtype)
    old = np.flatnonzero(rows["time"] < time)
    old = old[np.lexsort([rows[key][old] for key in ("time", *keys)])]
    is_outdated = np.logical_and.reduce([rows[key][old[:-1]] == rows[key][old[1:]] for key in keys])
    return array("q", np.delete(rows, old[:-1][is_outdated]).tobytes())


class GroupLog:
    def __init__(self) -> None:
        self.controllers: dict[int, Sequence[str]] = {}  # by hierarchy
        self.is_full = False
        self._keys: dict[Key, int] = {}
        self._paths: dict[Key, str] = {}
        self._labels: dict[Key, Label] = {}
        self._settings: list[tuple[Key, int, int, Mapping[str, str]]] = []
        self._made: list[tuple[str, int]] = []
        self._series: dict[tuple[str, str], int] = {}
        self._sightings, self._inner_pids, self._readings = array("q"), array("q"), array("q")

    @property
    def is_empty(self) -> bool:
        """With only some of its moves, a thread would be in the wrong group. So it is all or none."""
        return self.is_full or not (self._sightings or self._inner_pids or self._readings or self._paths)

    def _has_room(self) -> bool:
        rows = len(self._sightings) // Sighting.width + len(self._readings) // Reading.width + len(self._inner_pids)
        self.is_full |= rows >= Limit.GROUP_ROWS or self.note_count >= Limit.GROUP_NOTES
        return not self.is_full

    @property
    def note_count(self) -> int:
        names = len(self._keys) + len(self._paths) + len(self._labels) + len(self._series)
        return names + len(self._settings) + len(self._made)

    def forget_before(self, time: int) -> None:
        """Of earlier rows, only each thread's last sighting and each counter's last reading stay."""
        self._sightings = _without_old(self._sightings, Sighting, time, "tid", "hierarchy")
        self._readings = _without_old(self._readings, Reading, time, Reading.columns[0])

    def name(self, key: Key, path: str) -> None:
        if self._has_room():
            self._paths[key] = path

    def made(self, time: int, key: Key, path: str) -> None:
        """Before Linux 5.5, the id in an event is not the group's inode. So any other name for it goes first."""
        if self._has_room() and _is_time(time):
            self._paths.setdefault(key, path)
            self._made.append((path, time))

    def label(self, key: Key, label: Label) -> None:
        if self._has_room():
            self._labels[key] = label

    def set(self, key: Key, since: int, time: int, files: Mapping[str, str]) -> None:
        """All its files of limits. They changed to this between the two times."""
        if self._has_room() and _is_time(since) and _is_time(time):
            self._settings.append((key, since, time, files))

    def see(self, time: int, key: Key, tids: Iterable[int], is_move: bool = False) -> None:
        if self._has_room() and _is_time(time) and abs(key[0]) < 1 << 31:
            number = self._keys.setdefault(key, len(self._keys))
            for tid in tids:
                self._sightings.extend((time, tid, key[0], number, is_move) if 0 < tid < 1 << 31 else ())

    def see_inner_pid(self, time: int, tid: int, inner: int) -> None:
        if self._has_room() and _is_time(time) and 0 < tid < 1 << 31 and 0 < inner < 1 << 31:
            self._inner_pids.extend((time, tid, inner))

    def read(self, time: int, subject: str, counters: Iterable[tuple[str, int]]) -> None:
        for counter, value in counters if self._has_room() and _is_time(time) else ():
            self._readings.extend((self._series.setdefault((subject, counter), len(self._series)), time, value))

    def _path(self, key: Key) -> str | None:
        """A namespace has what its link in /proc reads; the first ones hold the host's threads."""
        hierarchy, group = key
        if hierarchy in _NAMESPACE_KINDS:
            return "/" if group in FIRST_NAMESPACES.values() else f"{_NAMESPACE_KINDS[hierarchy]}:[{group}]"
        path = group if isinstance(group, str) else self._paths.get(key)
        return None if path is None else "/" + "/".join([*filter(None, path.split("/"))][: Limit.GROUP_DEPTH])

    def arrays(self, origin: int) -> dict[str, Ints]:
        """Groups of one path become one, whatever their hierarchy. Times then count from `origin`."""
        sightings = np.array(self._sightings).reshape(-1, Sighting.width)
        inner_pids = np.array(self._inner_pids).reshape(-1, InnerPid.width)
        sightings[:, Sighting.columns.index("time")] -= origin
        inner_pids[:, InnerPid.columns.index("time")] -= origin
        series, readings = self._readings_by_path(origin)
        notes = {
            "controllers": list(self.controllers.items()),
            "sighted": list(map(self._path, self._keys)),
            "paths": list(map(self._path, self._paths)),
            "labels": [(self._path(key), label) for key, label in self._labels.items()],
            "settings": [
                (self._path(key), since - origin, time - origin, key[0], files)
                for key, since, time, files in self._settings
            ],
        }
        return {
            "groups": as_words(json.dumps(notes).encode()),
            "sightings": sightings,
            "inner_pids": inner_pids,
            "series": as_words(json.dumps(series).encode()),
            "readings": readings,
        }

    def _readings_by_path(self, origin: int) -> tuple[list[tuple[str, str]], Ints]:
        """A group that is made during the trace starts with its counters at 0."""
        paths = {group_subject(key[0], int(key[1])): self._path(key) for key in self._paths}
        series: dict[tuple[str, str], int] = {}
        numbers = [series.setdefault((paths.get(own) or own, name), len(series)) for own, name in self._series]
        rows = np.array(self._readings).reshape(-1, Reading.width)
        rows[:, 0] = np.array(numbers, np.int64)[rows[:, 0]]
        made = dict(sorted(self._made, reverse=True))
        zeros = [(n, made[own], 0) for (own, name), n in series.items() if own in made and name.startswith(_FROM_ZERO)]
        rows = np.concatenate([rows, np.array(zeros, np.int64).reshape(-1, Reading.width)])
        rows[:, 1] -= origin
        return list(series), rows[np.lexsort((rows[:, 1], rows[:, 0]))]

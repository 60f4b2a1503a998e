"""The rows of the timeline, in order: CPUs, interrupt lines, and threads grouped by process."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from analyses.model.records import Missing
from analyses.model.tables import Status, ThreadId
from analyses.queries.irqs import ordered_lines
from analyses.queries.threads import WAITING
from analyses.trace import Trace

STACK_LEVELS = 3  # a softirq, an IRQ on top of it, and a timer inside that


class Kind(IntEnum):
    SECTION = 0
    PROCESS = 1
    CPU = 2
    STACK = 3  # one level of a CPU's interrupt stack
    QUEUE = 4  # the depth of a CPU's run queue
    LINE = 5
    THREAD = 6


CPU_KINDS = (Kind.CPU, Kind.STACK, Kind.QUEUE)
HEADINGS = (Kind.SECTION, Kind.PROCESS)


class Track(NamedTuple):
    kind: Kind
    number: int
    level: int = 0
    is_pinned: bool = False  # the copy of the row that stays at the top

    @property
    def pinned(self) -> "Track":
        return self._replace(is_pinned=True)

    @property
    def original(self) -> "Track":
        return self._replace(is_pinned=False)


_SECTION_NAMES = ("Interrupts", "Threads", "Kernel threads", "Never ran")
_INTERRUPTS, _THREADS, _KERNEL, _NEVER_RAN = (Track(Kind.SECTION, number) for number in range(len(_SECTION_NAMES)))


class Tree:
    def __init__(self, trace: Trace) -> None:
        cpus = [Track(Kind.CPU, cpu) for cpu in trace.cpus]
        self.children = {
            cpu: [*(Track(Kind.STACK, cpu.number, n) for n in range(STACK_LEVELS)), Track(Kind.QUEUE, cpu.number)]
            for cpu in cpus
        }
        self.children[_INTERRUPTS] = [Track(Kind.LINE, line) for line in ordered_lines(trace)]
        self._add_threads(trace)
        self.roots = cpus + [key for key in (_INTERRUPTS, _THREADS, _KERNEL, _NEVER_RAN) if self.children[key]]

    def _add_threads(self, trace: Trace) -> None:
        """The busiest come first."""
        times = trace.thread_spans.totals(len(trace.threads)).times
        active = times[:, [Status.RUNNING, *WAITING]].sum(axis=1)
        order = np.argsort(-active[ThreadId.FIRST :], kind="stable") + ThreadId.FIRST
        facts = trace.threads[order]
        processes: dict[int, list[Track]] = {}
        self.children[_KERNEL], self.children[_NEVER_RAN] = [], []
        columns = (order, active[order], facts["is_kernel"], facts["process"])
        for thread, time, is_kernel, pid in zip(*(column.tolist() for column in columns), strict=True):
            if time and not is_kernel:
                group = processes.setdefault(-thread if pid == Missing.VALUE else pid, [])
            else:
                group = self.children[_KERNEL if time else _NEVER_RAN]
            group.append(Track(Kind.THREAD, thread))
        self.children[_THREADS] = []
        for members in processes.values():
            # A process is known by its oldest thread, as pids are reused and threads' numbers are not.
            row = members[0] if len(members) == 1 else Track(Kind.PROCESS, min(members).number)
            self.children[_THREADS].append(row)
            if row.kind == Kind.PROCESS:
                self.children[row] = members

    @cached_property
    def parents(self) -> dict[Track, Track]:
        return {child: parent for parent, children in self.children.items() for child in children}

    def is_open(self, track: Track, toggled: frozenset[Track]) -> bool:
        return (track.kind == Kind.CPU or track == _NEVER_RAN) == (track in toggled)

    def walk(self, tracks: list[Track], toggled: frozenset[Track] | None) -> list[Track]:
        """These rows and those under them. With None, also the folded ones."""
        rows = []
        for track in tracks:
            rows.append(track)
            if track in self.children and (toggled is None or self.is_open(track, toggled)):
                rows += self.walk(self.children[track], toggled)
        return rows


@dataclass(frozen=True)
class Rows:
    tracks: list[Track]
    places: dict[Track, int]


@lru_cache(maxsize=1)
def tree(trace: Trace) -> Tree:
    return Tree(trace)


@lru_cache(maxsize=2)
def shown_rows(trace: Trace, toggled: frozenset[Track]) -> Rows:
    tracks = tree(trace).walk(tree(trace).roots, toggled)
    return Rows(tracks, {track: place for place, track in enumerate(tracks)})


def folded_around(trace: Trace, toggled: frozenset[Track], track: Track) -> frozenset[Track]:
    """`toggled`, changed so that the row is shown."""
    rows = tree(trace)
    while parent := rows.parents.get(track):
        track = parent
        if not rows.is_open(track, toggled):
            toggled ^= {track}
    return toggled


def all_tracks(trace: Trace) -> list[Track]:
    return tree(trace).walk(tree(trace).roots, None)


def name_of(trace: Trace, track: Track) -> str:
    match track.kind:
        case Kind.SECTION:
            return _SECTION_NAMES[track.number]
        case Kind.PROCESS:
            pid = trace.pid(track.number)
            leaders = np.flatnonzero(trace.threads["tid"] == pid).tolist()
            return f"{trace.thread_name(leaders[0] if len(leaders) == 1 else track.number)}, pid {pid}"
        case Kind.CPU:
            return f"CPU {track.number}"
        case Kind.STACK:
            return f"CPU {track.number} stack {track.level + 1}"
        case Kind.QUEUE:
            return f"CPU {track.number} queue"
        case Kind.LINE:
            return trace.line_label(track.number)
        case Kind.THREAD:
            return trace.thread_label(track.number)

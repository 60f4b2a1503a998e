"""The rows of the timeline, in order: CPUs, interrupt lines, and threads grouped by process."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from analyses.queries.irqs import ordered_lines
from analyses.queries.processes import process_name, thread_groups
from analyses.trace import Trace

STACK_LEVELS = 3  # a softirq, an IRQ on top of it, and a timer inside that


class TrackKind(IntEnum):
    SECTION = 0
    PROCESS = 1
    CPU = 2
    STACK = 3  # one level of a CPU's interrupt stack
    QUEUE = 4  # the depth of a CPU's run queue
    LINE = 5
    THREAD = 6


CPU_KINDS = (TrackKind.CPU, TrackKind.STACK, TrackKind.QUEUE)
HEADINGS = (TrackKind.SECTION, TrackKind.PROCESS)


class Track(NamedTuple):
    kind: TrackKind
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
_INTERRUPTS, _THREADS, _KERNEL, _NEVER_RAN = (Track(TrackKind.SECTION, number) for number in range(len(_SECTION_NAMES)))


def _thread_rows(threads: list[int]) -> list[Track]:
    return [Track(TrackKind.THREAD, thread) for thread in threads]


class Tree:
    def __init__(self, trace: Trace) -> None:
        cpus = [Track(TrackKind.CPU, cpu) for cpu in trace.cpus]
        self.children = {
            cpu: [
                *(Track(TrackKind.STACK, cpu.number, n) for n in range(STACK_LEVELS)),
                Track(TrackKind.QUEUE, cpu.number),
            ]
            for cpu in cpus
        }
        self.children[_INTERRUPTS] = [Track(TrackKind.LINE, line) for line in ordered_lines(trace)]
        self._add_threads(trace)
        self.roots = cpus + [key for key in (_INTERRUPTS, _THREADS, _KERNEL, _NEVER_RAN) if self.children[key]]

    def _add_threads(self, trace: Trace) -> None:
        """The busiest come first."""
        groups = thread_groups(trace)
        self.children[_KERNEL], self.children[_NEVER_RAN] = _thread_rows(groups.kernel), _thread_rows(groups.never_ran)
        self.children[_THREADS] = []
        for members in groups.processes:
            # A process is known by its oldest thread, as pids are reused and threads' numbers are not.
            row = Track(TrackKind.THREAD if len(members) == 1 else TrackKind.PROCESS, min(members))
            self.children[_THREADS].append(row)
            if row.kind == TrackKind.PROCESS:
                self.children[row] = _thread_rows(members)

    @cached_property
    def parents(self) -> dict[Track, Track]:
        return {child: parent for parent, children in self.children.items() for child in children}

    def is_open(self, track: Track, toggled: frozenset[Track]) -> bool:
        starts_folded = track.kind == TrackKind.CPU or track == _NEVER_RAN
        return track in toggled if starts_folded else track not in toggled

    def walk(self, tracks: list[Track], toggled: frozenset[Track] | None) -> list[Track]:
        """These rows and those under them. With None, also the folded ones."""
        rows = []
        for track in tracks:
            rows.append(track)
            if track in self.children and (toggled is None or self.is_open(track, toggled)):
                rows += self.walk(self.children[track], toggled)
        return rows


@dataclass(frozen=True)
class ShownRows:
    tracks: list[Track]
    places: dict[Track, int]


@lru_cache(maxsize=1)
def tree(trace: Trace) -> Tree:
    return Tree(trace)


@lru_cache(maxsize=2)
def shown_rows(trace: Trace, toggled: frozenset[Track]) -> ShownRows:
    tracks = tree(trace).walk(tree(trace).roots, toggled)
    return ShownRows(tracks, {track: place for place, track in enumerate(tracks)})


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
        case TrackKind.SECTION:
            return _SECTION_NAMES[track.number]
        case TrackKind.PROCESS:
            return f"{process_name(trace, track.number)}, pid {trace.pid(track.number)}"
        case TrackKind.CPU:
            return f"CPU {track.number}"
        case TrackKind.STACK:
            return f"CPU {track.number} stack {track.level + 1}"
        case TrackKind.QUEUE:
            return f"CPU {track.number} queue"
        case TrackKind.LINE:
            return trace.line_label(track.number)
        case TrackKind.THREAD:
            return trace.thread_label(track.number)

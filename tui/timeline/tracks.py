"""The rows of the timeline, in order: CPUs, disks, threads by cgroup and process, and interrupt lines."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from analyses.base.times import Range
from analyses.detect.outliers import Outliers
from analyses.model.cgroups.groups import Group
from analyses.model.tables import ThreadId
from analyses.queries.events.application import OwnEvents
from analyses.queries.io.disks import disks_with_requests
from analyses.queries.sched.irqs import ordered_lines
from analyses.queries.sched.power import PowerKind, cpus_with
from analyses.queries.sched.processes import activity, process_name, thread_groups
from analyses.trace import Trace
from tui.words import describe_owner

STACK_LEVELS = 3  # a softirq, an IRQ on top of it, and a timer inside that


class TrackKind(IntEnum):
    SECTION = 0
    PROCESS = 1
    CPU = 2
    STACK = 3  # one level of a CPU's interrupt stack
    QUEUE = 4  # the depth of a CPU's run queue
    LINE = 5
    THREAD = 6
    DISK = 7
    FREQUENCY = 8
    IDLE = 9  # a CPU's idle states
    OWN = 10  # the application's own spans and events, in one thread
    GROUP = 11


POWERS = {TrackKind.FREQUENCY: PowerKind.FREQUENCY, TrackKind.IDLE: PowerKind.IDLE}
CPU_KINDS = (TrackKind.CPU, TrackKind.STACK, TrackKind.QUEUE, *POWERS)
HEADINGS = (TrackKind.SECTION, TrackKind.GROUP, TrackKind.PROCESS)


class Track(NamedTuple):
    kind: TrackKind
    number: int
    level: int = 0
    is_pinned: bool = False  # the copy of the row that stays at the top
    own: OwnEvents | None = None

    @property
    def pinned(self) -> "Track":
        return self._replace(is_pinned=True)

    @property
    def original(self) -> "Track":
        return self._replace(is_pinned=False)


@dataclass(frozen=True, eq=False)
class RowOrder:
    """Which threads matter in a range."""

    within: Range
    weights: list[int]  # by thread

    def suits(self, within: Range) -> bool:
        """Rows stay where they are while the view only pans."""
        return within.length == self.within.length and within.overlaps(self.within.begin, self.within.end + 1)


def order_in(trace: Trace, within: Range, marks: Outliers) -> RowOrder:
    """Threads with a long delay come first, and then the busiest."""
    weights = activity(trace, within)
    late = marks.delays[(marks.delays["begin"] < within.end) & (marks.delays["end"] > within.begin)]
    weights[late["thread"]] += within.length * len(trace.cpus)
    return RowOrder(within, weights.tolist())


_SECTION_NAMES = ("Disks", "Threads", "Kernel threads", "Interrupts", "Never ran")
_SECTIONS = [Track(TrackKind.SECTION, number) for number in range(len(_SECTION_NAMES))]
_DISKS, _THREADS, _KERNEL, _INTERRUPTS, _NEVER_RAN = _SECTIONS


class OwnRows:
    """The rows of the application's events. They are not in the tree, as it takes a while to find them."""

    def __init__(self, all_own: Iterable[OwnEvents] = ()) -> None:
        self._by_thread: dict[int, list[Track]] = {}
        for own in all_own:
            self._by_thread.setdefault(own.thread, []).append(Track(TrackKind.OWN, own.thread, own=own))

    def under(self, thread: int) -> list[Track]:
        return self._by_thread.get(thread, [])


class RowLayout(NamedTuple):
    """What the user, and the range, have made of the tree."""

    toggled: frozenset[Track] = frozenset()  # rows that are not folded as they are at first
    hidden: frozenset[Track] = frozenset()
    order: RowOrder | None = None
    own_rows: OwnRows = OwnRows()


def _thread_rows(threads: list[int]) -> list[Track]:
    return [Track(TrackKind.THREAD, thread) for thread in threads]


class Tree:
    def __init__(self, trace: Trace) -> None:
        cpus = [Track(TrackKind.CPU, cpu) for cpu in trace.cpus]
        self.children = {cpu: [Track(TrackKind.STACK, cpu.number, n) for n in range(STACK_LEVELS)] for cpu in cpus}
        for cpu in cpus:
            self.children[cpu].append(Track(TrackKind.QUEUE, cpu.number))
        for kind, power in POWERS.items():
            for number in cpus_with(trace, power).intersection(trace.cpus):
                self.children[Track(TrackKind.CPU, number)].append(Track(kind, number))
        self.children[_DISKS] = [Track(TrackKind.DISK, disk) for disk in disks_with_requests(trace)]
        self.children[_INTERRUPTS] = [Track(TrackKind.LINE, line) for line in ordered_lines(trace)]
        self._add_threads(trace)
        self.roots = cpus + [key for key in _SECTIONS if self.children[key]]

    def _add_threads(self, trace: Trace) -> None:
        """The busiest come first."""
        groups = thread_groups(trace)
        self.children[_KERNEL], self.children[_NEVER_RAN] = _thread_rows(groups.kernel), _thread_rows(groups.never_ran)
        self.children[_THREADS] = []
        for members in groups.processes:
            # A process is known by its oldest thread, as pids are reused and threads' numbers are not.
            row = Track(TrackKind.THREAD if len(members) == 1 else TrackKind.PROCESS, min(members))
            self.children[self._heading(trace.owners.group_of(members[0], trace.whole.end))].append(row)
            if row.kind == TrackKind.PROCESS:
                self.children[row] = _thread_rows(members)

    def _heading(self, group: Group | None) -> Track:
        """A process is under the last group of its busiest thread, unless that is the root."""
        if group is None or group.is_root:
            return _THREADS
        heading = Track(TrackKind.GROUP, group.number)
        if heading not in self.children:
            self.children[heading] = []
            self.children[_THREADS].append(heading)
        return heading

    def depth(self, track: Track) -> int:
        parent = self.parent(track)
        return self.depth(parent) + 1 if parent else 0

    @cached_property
    def _parents(self) -> dict[Track, Track]:
        return {child: parent for parent, children in self.children.items() for child in children}

    def is_open(self, track: Track, toggled: frozenset[Track]) -> bool:
        starts_folded = track.kind == TrackKind.CPU or track == _NEVER_RAN
        return track in toggled if starts_folded else track not in toggled

    def walk(self, tracks: list[Track], layout: RowLayout, with_folded: bool = False) -> list[Track]:
        """These rows and those under them."""
        rows = []
        for track in tracks:
            if with_folded or track not in layout.hidden:
                rows.append(track)
                if track in self.children and (with_folded or self.is_open(track, layout.toggled)):
                    rows += self.walk(self._ordered(track, layout.order), layout, with_folded)
                elif track.kind == TrackKind.THREAD and (own := layout.own_rows.under(track.number)):
                    rows += self.walk(own, layout, with_folded)
        return rows

    def all_rows(self, layout: RowLayout, with_folded: bool = False) -> list[Track]:
        return self.walk([*layout.own_rows.under(ThreadId.UNKNOWN), *self.roots], layout, with_folded)

    def parent(self, track: Track) -> Track | None:
        if track.kind == TrackKind.OWN:
            return Track(TrackKind.THREAD, track.number) if track.number else None
        return self._parents.get(track)

    def _ordered(self, parent: Track, order: RowOrder | None) -> list[Track]:
        children = self.children[parent]
        if order is None or not (parent.kind in (TrackKind.GROUP, TrackKind.PROCESS) or parent in (_THREADS, _KERNEL)):
            return children
        return sorted(children, key=lambda row: -self._weight(row, order.weights))

    def _weight(self, row: Track, weights: list[int]) -> int:
        below = self.children.get(row)
        return sum(self._weight(one, weights) for one in below) if below else weights[row.number]


@dataclass(frozen=True)
class ShownRows:
    tracks: list[Track]
    places: dict[Track, int]


@lru_cache(maxsize=1)
def tree(trace: Trace) -> Tree:
    return Tree(trace)


@lru_cache(maxsize=2)
def shown_rows(trace: Trace, layout: RowLayout) -> ShownRows:
    tracks = tree(trace).all_rows(layout)
    return ShownRows(tracks, {track: place for place, track in enumerate(tracks)})


def showing(trace: Trace, layout: RowLayout, track: Track) -> RowLayout:
    """The layout, changed so that the row is neither folded away nor hidden."""
    rows, toggled, hidden = tree(trace), layout.toggled, layout.hidden - {track}
    while parent := rows.parent(track):
        track, hidden = parent, hidden - {parent}
        if not rows.is_open(track, toggled):
            toggled ^= {track}
    return layout._replace(toggled=toggled, hidden=hidden)


def all_tracks(trace: Trace, layout: RowLayout) -> list[Track]:
    return tree(trace).all_rows(layout, with_folded=True)


def name_of(trace: Trace, track: Track) -> str:
    match track.kind:
        case TrackKind.SECTION:
            return _SECTION_NAMES[track.number]
        case TrackKind.PROCESS:
            whose = describe_owner(trace.pid(track.number), int(trace.owners.inner_pids[track.number]), None)
            return f"{process_name(trace, track.number)}, {whose}"
        case TrackKind.GROUP:
            return trace.owners.groups[track.number].name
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
        case TrackKind.DISK:
            return f"disk {trace.disk_name(track.number)}" if track.number else "a disk"
        case TrackKind.FREQUENCY | TrackKind.IDLE:
            return f"CPU {track.number} {POWERS[track.kind].value}"
        case TrackKind.OWN:
            return f"spans of {track.own.label(trace) if track.own else trace.thread_label(track.number)}"

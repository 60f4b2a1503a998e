"""Collects the records that a report implies, and what else it tells."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Collection, Mapping

from analyses.base.limits import Limit
from analyses.base.names import Names
from analyses.model.recording import Family
from analyses.model.records import Context, Interrupt, Kind, Missing, Record
from analyses.model.tables import LineKind, Status
from analyses.sources.tracers.latency.lines import Line

WIDTH = Interrupt.width  # the widest of them
_NONE = int(Missing.VALUE)


class Implied:
    def __init__(self, names: Names, events: Collection[str], thread_names: Mapping[int, str]) -> None:
        """`events` are all that occur in the trace, without their systems."""
        self.events, self.thread_names, self._names = events, thread_names, names
        self.has_switches = "sched_switch" in events
        self.has_wakeups = "sched_waking" in events or "sched_wakeup" in events
        self.rows = array("q")  # in no order, but for those of one time
        self.families: set[Family] = set()
        self.measured, self.measured_ns = "", 0
        self.blind_spot = ""
        self.guesses_holders = False

    def _add(self, time: int, kind: Kind, cpu: int, *columns: int) -> None:
        self.rows.extend((max(time, 0), kind, cpu, *columns, *[_NONE] * (WIDTH - Record.width - len(columns))))

    def _name(self, name: object) -> int:
        is_known = isinstance(name, str) and name and not name.startswith("<")
        return self._names.number(str(name)[: Limit.NAME_BYTES]) if is_known else _NONE

    def arrive(self, time: int, cpu: int, tid: int, name: object = "", prio: int = _NONE) -> None:
        self.families.add(Family.SWITCHES)
        self._add(time, Kind.SWITCH_IN, cpu, tid, self._name(name), prio)

    def depart(self, time: int, cpu: int, tid: int, status: Status = Status.UNKNOWN, prio: int = _NONE) -> None:
        if tid >= 0:
            self._add(time, Kind.SWITCH_OUT, cpu, tid, _NONE, prio, status)

    def fall_due(self, time: int, cpu: int, tid: int, name: str = "") -> None:
        self.families.add(Family.TIMERS)
        self._add(time, Kind.TIMER_DUE, cpu, tid, self._name(name))

    def wake(self, time: int, cpu: int, tid: int, name: object = "", prio: int = _NONE) -> None:
        """It joins that CPU's run queue. Who woke it is left open."""
        self.families.add(Family.WAKEUPS)
        self._add(time, Kind.WAKEUP, cpu, tid, self._name(name), prio, cpu, _NONE, Context.INTERRUPT)

    def interrupt(self, begin: int, end: int, cpu: int, kind: LineKind, number: int, name: object = "") -> None:
        self._add(begin, Kind.INTERRUPT_ENTRY, cpu, kind, number, self._name(name))
        self._add(end, Kind.INTERRUPT_EXIT, cpu, kind, number, self._name(name))

    def measure(self, length_ns: int, sentence: str) -> None:
        """Keeps the longest."""
        if length_ns > self.measured_ns:
            self.measured, self.measured_ns = sentence, length_ns


class Follower(ABC):
    """Reads one CPU's lines, in order. It is also given each sched_switch, with no fields."""

    def __init__(self, implied: Implied, cpu: int) -> None:
        self.implied, self.cpu = implied, cpu

    @abstractmethod
    def read(self, line: Line) -> None: ...

    def finish(self) -> None:  # noqa: B027 (most have nothing left over)
        """No more lines follow."""

    def thread_named(self, *tracers: str) -> int | None:
        """A tracer has one thread for each CPU."""
        wanted = [f"{tracer}/{self.cpu}" for tracer in tracers]
        return next((tid for tid, name in self.implied.thread_names.items() if name in wanted), None)

    def whole_name(self, tid: int, tracer: str) -> str:
        """The latency format cuts a name at 8 characters. Empty unless that has happened, or it has no name at all."""
        name = f"{tracer}/{self.cpu}"
        return name if self.implied.thread_names.get(tid, "") in ("", name[:8]) else ""

"""Which events some patterns name. A pattern that fits no event's name is for the names of syscalls."""

from functools import cache, cached_property, partial

import numpy as np

from analyses.derived.projected import running_threads
from analyses.model.records import Kind, Listed
from analyses.native.arrays import Ints, Mask, distinct
from analyses.queries.criteria import Criteria
from analyses.queries.events.wording import AFTER_EXEC, Wording, call_event, is_numbered, names_of
from analyses.sources.formats.listing import NOTHING, OpenPiece, Projection
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace

_NUMBERED = Rule("", Kind.SYSCALL_ENTRY, Listed, {"first": "id"})
_NUMBERS = Projection(lambda event: _NUMBERED if is_numbered(event) else None)


def names_something(trace: Trace, pattern: str) -> bool:
    """Whether it fits an event of the trace, or a syscall that was entered in it."""
    calls = (trace.syscall_name(mode) for mode in range(trace.mode_count))
    names = [*trace.facts.event_counts, *(name for call in calls if call for name in names_of(call))]
    return any(map(Criteria(names=(pattern,)).takes_name, names))


def abis_in(trace: Trace, opened: OpenPiece) -> Ints | None:
    """For each event, whose numbers its thread's syscalls have. None if all the trace's programs are native."""
    changes = trace.abi_changes
    if not len(changes):
        return None
    listed = opened.events
    times = listed["time"] - trace.facts.start_clock_ns
    threads = running_threads(trace, times, listed["cpu"], listed["tid"])
    abis = trace.abis(threads, times)
    classes = distinct(listed["class_id"]).tolist()
    exits = [number for number in classes if (found := call_event(opened.name(number))) and found.is_exit]
    for thread, since, _ in changes[(changes["since"] > 0) & np.isin(changes["since"], times)].tolist():
        abis[(threads == thread) & (times == since) & np.isin(listed["class_id"], exits)] = AFTER_EXEC
    return abis


def _fits_call(chosen: Criteria, call: str | None) -> bool:
    return bool(call and chosen.names and any(map(chosen.takes_name, names_of(call))))


class Wanted:
    def __init__(self, trace: Trace, wording: Wording, patterns: tuple[str, ...]) -> None:
        self.wording, self._events, self._present = wording, Criteria(names=patterns), trace.facts.event_counts
        others = (one for one in patterns if not any(map(Criteria(names=(one,)).takes_name, self._present)))
        self._calls = Criteria(names=tuple(others))
        self._takes_call = cache(partial(_fits_call, self._calls))

    def _takes_event(self, event: str) -> bool:
        found = call_event(event)
        return self._events.takes_name(event) or self._takes_call(found and found.call)

    @cached_property
    def _needs_numbers(self) -> bool:
        has_numbers = bool(self._calls.names) and any(map(is_numbered, self._present))
        return has_numbers and any(map(self._takes_call, self.wording.possible_calls()))

    @property
    def is_possible(self) -> bool:
        return self._needs_numbers or any(map(self._takes_event, self._present))

    @property
    def projection(self) -> Projection:
        """To open pieces with."""
        return _NUMBERS if self._needs_numbers else NOTHING

    def _takes_numbers(self, event: str, abi: int, numbers: Ints) -> Mask:
        present = distinct(numbers).tolist()
        return np.isin(numbers, [one for one in present if self._takes_call(self.wording.call_name(event, one, abi))])

    def takes(self, opened: OpenPiece, abis: Ints | None) -> Mask:
        classes, numbers = opened.events["class_id"], opened.events["first"]
        if not self._events.names:
            return np.ones(len(classes), np.bool_)
        names = {class_id: opened.name(class_id) for class_id in np.unique(classes).tolist()}
        taken = np.isin(classes, [class_id for class_id, name in names.items() if self._takes_event(name)])
        for class_id in (one for one in names if self._needs_numbers and is_numbered(names[one])):
            for abi in [0] if abis is None else distinct(abis).tolist():
                rows = np.flatnonzero((classes == class_id) & (abis is None or abis == abi))
                taken[rows] |= self._takes_numbers(names[class_id], abi, numbers[rows])
        return taken

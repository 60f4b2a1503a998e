"""From the times, CPUs and names that a user gives, on the command line or to the API, to parts of a trace."""

import operator
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.frozen import frozen
from analyses.base.times import GIGA, Range, format_date, format_length, parse_length, precision_of
from analyses.model.cgroups.groups import Group
from analyses.native.arrays import Ints, Mask, Table, distinct
from analyses.queries.sched.groups import find_groups, times_in_groups
from analyses.queries.sched.threads import ALWAYS, find_process, find_threads, while_named
from analyses.trace import Trace

Time = int | str  # nanoseconds from the first event, or text as `--begin` takes it
_CPUS_LISTED = 16
_FAR_NS = 60 * GIGA  # a time of day in a log is good to the minute


@frozen
class Criteria:
    """The one filter of the command line, the panes and the API. A row must pass every part that is given."""

    cpus: tuple[int, ...] = ()  # any of these
    threads: tuple[int, ...] = ()  # any of these; for an event, one that ran then or that it names
    min_ns: int | None = None  # both bounds are inclusive
    max_ns: int | None = None
    named: tuple[tuple[int, Range], ...] = ()  # threads that had the name which was asked for only in this time
    stays: tuple[tuple[int, Range], ...] = ()  # the same for a group
    names: tuple[str, ...] = ()  # of events, syscalls or spans: any of these patterns, in any case
    words: tuple[str, ...] = ()  # all of these, in an event's name or fields, in any case
    disk: int | None = None  # of a block request
    file: int = 0  # of a syscall
    uses: tuple[int, ...] = ()  # of a syscall: any of these
    only_failed: bool = False

    def takes_name(self, name: str) -> bool:
        return not self.names or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in self.names)

    def stay_of(self, thread: int) -> Range:
        return self._stays.get(thread, ALWAYS)

    @cached_property
    def _stays(self) -> dict[int, Range]:
        return dict(self.stays)

    def threads_in(self, within: Range) -> set[int]:
        """Without those that were in the group only at other times."""
        return {thread for thread in self.threads if self.stay_of(thread).overlaps(within.begin, within.end)}

    def takes_threads(self, threads: Ints, times: Ints) -> Mask:
        """Whether each is among `threads`, and in the group at its time."""
        taken = np.isin(threads, self.threads)
        for thread in self._stays.keys() & distinct(threads).tolist() if self.stays else ():
            stay = self._stays[thread]
            taken &= (threads != thread) | ((times >= stay.begin) & (times < stay.end))
        return taken

    def keeps(self, trace: Trace, within: Range, spans: Table) -> Mask:
        """The spans that begin in the range, and have such a CPU, thread and length."""
        kept = trace.begins_in(spans, within)
        if self.cpus:
            kept &= np.isin(spans["cpu"], self.cpus)
        if self.threads:
            kept &= self.takes_threads(spans["thread"], spans["begin"])
        if self.min_ns:
            kept &= spans["end"] - spans["begin"] >= self.min_ns
        if self.max_ns is not None:
            kept &= spans["end"] - spans["begin"] <= self.max_ns
        return kept


def time_in(trace: Trace, time: Time) -> int:
    return trace.parse_time(time) if isinstance(time, str) else operator.index(time)  # a float may be seconds


def range_in(trace: Trace, begin: Time | None, end: Time | None) -> Range:
    """An end such as `+50ms` counts from the beginning."""
    first = None if begin is None else time_in(trace, begin)
    if isinstance(end, str) and end.lstrip().startswith("+"):
        end = (first or 0) + parse_length(end)
    last = None if end is None else time_in(trace, end)
    try:
        return trace.range(first, last)
    except TraceError as error:
        raise _naming_far_times(trace, str(error), begin, end) from None


def instant_in(trace: Trace, time: Time) -> int:
    """It is an error if the time is outside the trace."""
    instant = time_in(trace, time)
    if not trace.whole.begin <= instant <= trace.whole.end:
        raise _naming_far_times(trace, f"that time is outside the trace, {trace.describe_extent()}", time)
    return instant


def period_in(trace: Trace, time: Time) -> Range | None:
    """The part of the trace in the second, or minute, that a time from a log names. None if the time is exact."""
    precision = precision_of(time) if isinstance(time, str) else 0
    if not precision:
        return None
    begin = time_in(trace, time)
    period = Range(begin, begin + precision).clip(trace.whole)
    if not period.length:
        raise _naming_far_times(trace, f"that time is outside the trace, {trace.describe_extent()}", time)
    return period


def far_times(trace: Trace, *times: Time | None) -> list[str]:
    """How each time of day that is far outside the trace was read. The likely mistake is its zone."""
    start = trace.facts.start_clock_ns + trace.facts.epoch_offset_ns
    read = {text: trace.parse_time(text) for text in times if isinstance(text, str) and ":" in text}
    return [
        f"{text} was read as the time of day {format_date(start + time)}, far outside the trace; check its zone"
        for text, time in read.items()
        if not -_FAR_NS < time < trace.whole.end + _FAR_NS
    ]


def _naming_far_times(trace: Trace, problem: str, *times: Time | None) -> TraceError:
    return TraceError("; ".join([problem, *far_times(trace, *times)[:1]]))


def criteria_in(
    trace: Trace,
    *,
    cpus: Sequence[int] = (),
    threads: Sequence[str] = (),
    processes: Sequence[str] = (),
    groups: Sequence[str] = (),
    min_ns: int | None = None,
    max_ns: int | None = None,
    may_lack: bool = False,
) -> Criteria:
    """Threads and processes are names or ids. It is an error to name what the trace lacks, or what nothing can pass.

    With `may_lack`, it is enough that the trace has one of the threads, one of the processes and one of the groups.
    """
    if may_lack:
        threads = [name for name in threads if _finds(find_threads, trace, name)] or threads
        processes = [name for name in processes if _finds(find_process, trace, name)] or processes
        groups = [name for name in groups if _finds(find_groups, trace, name)] or groups
    for cpu in cpus:
        _check_cpu(trace, cpu)
    if min_ns is not None and max_ns is not None and min_ns > max_ns:
        raise TraceError(f"nothing is at least {format_length(min_ns)} and at most {format_length(max_ns)} long")
    times = _times_named(trace, threads)
    chosen = _chosen_threads(trace, set(times), threads, processes)
    stays = _in_groups(trace, groups, chosen) if groups else dict.fromkeys(chosen, ALWAYS)
    return Criteria(tuple(sorted(set(cpus))), tuple(stays), min_ns, max_ns, _for_a_while(times), _for_a_while(stays))


def criteria_of(trace: Trace, group: Group) -> Criteria:
    """As --group, but where names do not tell groups apart."""
    stays = times_in_groups(trace, [group])
    return Criteria(threads=tuple(stays), stays=_for_a_while(stays))


def _for_a_while(times: dict[int, Range]) -> tuple[tuple[int, Range], ...]:
    return tuple((thread, time) for thread, time in times.items() if time != ALWAYS)


def _in_groups(trace: Trace, names: Sequence[str], chosen: Sequence[int]) -> dict[int, Range]:
    """Those of the chosen threads, or of all if none is, that were in any of the groups; and when."""
    times = times_in_groups(trace, [group for name in names for group in find_groups(trace, name)])
    if chosen:
        times = {thread: times[thread] for thread in chosen if thread in times}
    if not times:
        raise TraceError(f"no {'such ' * bool(chosen)}thread of the trace is in the group {' or '.join(names)}")
    return times


def _finds(find: Callable[[Trace, str], Sequence[object]], trace: Trace, name: str) -> bool:
    try:
        return bool(find(trace, name))
    except TraceError:
        return False


def _check_cpu(trace: Trace, cpu: int) -> None:
    cpus = trace.cpus
    if cpu not in cpus:
        known = ", ".join(map(str, cpus)) if len(cpus) <= _CPUS_LISTED else f"{len(cpus)}, from {cpus[0]} to {cpus[-1]}"
        raise TraceError(f"the trace has no CPU {cpu}; it has {known}")


def _chosen_threads(trace: Trace, named: set[int], threads: Sequence[str], processes: Sequence[str]) -> tuple[int, ...]:
    """Those that `threads` named, and that are in any of the processes."""
    members = {thread for name in processes for thread in find_process(trace, name)}
    if not threads or not processes:
        return tuple(sorted(named | members))
    if not named & members:
        raise TraceError(f"no thread {' or '.join(threads)} is in the process {' or '.join(processes)}")
    return tuple(sorted(named & members))


def _times_named(trace: Trace, names: Sequence[str]) -> dict[int, Range]:
    """Until its exec, a new program's thread goes by its parent's name, and does its parent's work."""
    times: dict[int, Range] = {}
    for name in names:
        for thread in find_threads(trace, name):
            new = while_named(trace, thread, name)
            old = times.get(thread, new)
            times[thread] = Range(min(old.begin, new.begin), max(old.end, new.end))
    return times

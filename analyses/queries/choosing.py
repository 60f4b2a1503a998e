"""From the times, CPUs and names that a user gives, on the command line or to the API, to parts of a trace."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from analyses.base.errors import TraceError
from analyses.base.times import GIGA, Range, format_date, parse_length
from analyses.queries.threads import find_process, find_threads
from analyses.trace import Trace

Time = int | str  # nanoseconds from the first event, or text as `--begin` takes it
_CPUS_LISTED = 16
_FAR_NS = 60 * GIGA  # a time of day in a log is good to the minute


def time_in(trace: Trace, time: Time) -> int:
    return trace.parse_time(time) if isinstance(time, str) else operator.index(time)  # a float may be seconds


def range_in(trace: Trace, begin: Time | None, end: Time | None) -> Range:
    """An end such as `+50ms` counts from the beginning."""
    first = None if begin is None else time_in(trace, begin)
    if isinstance(end, str) and end.lstrip().startswith("+"):
        end = (first or 0) + parse_length(end)
    last = None if end is None else time_in(trace, end)
    with _naming_far_times(trace, begin, end):
        return trace.range(first, last)


def instant_in(trace: Trace, time: Time) -> int:
    """It is an error if the time is outside the trace."""
    instant = time_in(trace, time)
    with _naming_far_times(trace, time):
        if not trace.whole.begin <= instant <= trace.whole.end:
            raise TraceError(f"that time is outside the trace, {trace.describe_extent()}")
    return instant


def far_times(trace: Trace, *times: Time | None) -> list[str]:
    """How each time of day that is far outside the trace was read. The likely mistake is its zone."""
    start = trace.facts.start_clock_ns + trace.facts.epoch_offset_ns
    read = {text: trace.parse_time(text) for text in times if isinstance(text, str) and ":" in text}
    return [
        f"{text} was read as the time of day {format_date(start + time)}, far outside the trace; check its zone"
        for text, time in read.items()
        if not -_FAR_NS < time < trace.whole.end + _FAR_NS
    ]


@contextmanager
def _naming_far_times(trace: Trace, *times: Time | None) -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise TraceError("; ".join([str(error), *far_times(trace, *times)[:1]])) from None


def check_cpu(trace: Trace, cpu: int | None) -> None:
    cpus = trace.cpus
    if cpu is not None and cpu not in cpus:
        known = ", ".join(map(str, cpus)) if len(cpus) <= _CPUS_LISTED else f"{len(cpus)}, from {cpus[0]} to {cpus[-1]}"
        raise TraceError(f"the trace has no CPU {cpu}; it has {known}")


def chosen_threads(trace: Trace, threads: Sequence[str], processes: Sequence[str] = ()) -> list[int] | None:
    """The threads that match both lists of names or ids. None, for all, if both are empty."""
    filters = ((find_threads, threads), (find_process, processes))
    matches = [{found for name in names for found in find(trace, name)} for find, names in filters if names]
    chosen = sorted(set.intersection(*matches)) if matches else None
    if chosen == []:
        raise TraceError(f"no thread {' or '.join(threads)} is in the process {' or '.join(processes)}")
    return chosen

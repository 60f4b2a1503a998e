"""From the times, CPUs and names that a user gives, on the command line or to the API, to parts of a trace."""

import operator
from collections.abc import Sequence

from analyses.errors import TraceError
from analyses.threads import find_process, find_threads
from analyses.times import Range, parse_length
from analyses.trace import Trace

Time = int | str  # nanoseconds from the first event, or text as `--begin` takes it
_CPUS_LISTED = 16


def time_in(trace: Trace, time: Time) -> int:
    return trace.parse_time(time) if isinstance(time, str) else operator.index(time)  # a float may be seconds


def range_in(trace: Trace, begin: Time | None, end: Time | None) -> Range:
    """An end such as `+50ms` counts from the beginning."""
    first = None if begin is None else time_in(trace, begin)
    if isinstance(end, str) and end.lstrip().startswith("+"):
        return trace.range(first, (first or 0) + parse_length(end))
    return trace.range(first, None if end is None else time_in(trace, end))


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

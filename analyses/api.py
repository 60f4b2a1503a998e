"""The public API. It holds no logic of its own: reports and panes call the same queries."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from analyses import locating, opening
from analyses.base.errors import TraceError
from analyses.detect.compare import ChangeRow, Run, compare
from analyses.detect.gate import require_kernel_events
from analyses.detect.guessed_requests import all_requests, request_finding
from analyses.detect.lookup import findings_at
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import Cause, FindingRow, finding_row  # noqa: F401 (`analyses` takes its names from here)
from analyses.explain.breakdown import BreakdownRow, breakdown, named_times
from analyses.explain.group_times import GroupStats, group_stats
from analyses.explain.waterfall import StageCause, StageRow, waterfall  # noqa: F401 (the same)
from analyses.export.tables import TABLES, Batch, batches
from analyses.model.tables import CpuState, ThreadId
from analyses.queries import health
from analyses.queries.criteria import Criteria, Time, criteria_in, instant_in, period_in, range_in, time_in
from analyses.queries.events.listing import events, name_patterns
from analyses.queries.events.rows import EventRow, event_row
from analyses.queries.events.spans import SpanRow, parse_pairs, span_rows
from analyses.queries.io.disks import DeviceRow, RequestRow, describe_requests, device_stats, request_log
from analyses.queries.io.files import FileRow, ThreadIoRow, file_stats, thread_io_stats
from analyses.queries.io.syscalls import CallRow, SyscallRow, call_log, describe_calls, syscall_stats
from analyses.queries.noise.audit import CpuNoise, NoiseRow, audit
from analyses.queries.noise.senders import IpiSender  # noqa: F401 (the same)
from analyses.queries.requests.services import ServedRequest, ServiceRow, chosen_requests, request_rows, service_stats
from analyses.queries.sched.cpus import CpuUsage, cpu_at, cpu_usage
from analyses.queries.sched.irqs import IrqStats, irq_stats
from analyses.queries.sched.periodic import PeriodicRow, periodic_stats
from analyses.queries.sched.process_tree import ProcessRow, process_stats
from analyses.queries.sched.threads import ThreadStats, find_threads, thread_stats
from analyses.queries.stacks.tallies import StackRow, tallies
from analyses.queries.summary import TraceSummary, summarize
from analyses.trace import Trace

TableName = Literal[
    "cpu_spans",
    "thread_spans",
    "interrupts",
    "delays",
    "samples",
    "syscalls",
    "requests",
    "served",
    "incidents",
    "groups",
    "noise",
]
Bounds = tuple[Time | None, Time | None]


@dataclass(frozen=True)
class CpuSnapshot:
    """One CPU at one instant."""

    cpu: int
    state: str  # unknown, idle, user, syscall, running, softirq or interrupt
    since_ns: int
    tid: int | None  # 0 for the idle thread, None if it is not known
    comm: str | None
    syscall: str | None  # in the state `syscall`
    interrupts: list[str]  # the stack, outermost first
    waiting: list[int]  # the tids on its run queue, longest-waiting first


def _given(name: str | int | None) -> list[str]:
    return [] if name is None else [str(name)]


class KernelTrace:
    """An open trace, from `open_trace`. Ranges are [begin, end), and by default the whole trace."""

    def __init__(self, trace: Trace) -> None:
        self._opened, self._close = trace, trace.closer()

    def close(self) -> None:
        """Close its files. Any later use raises TraceError."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _trace(self) -> Trace:
        self._opened.check_open()
        return self._opened

    @property
    def summary(self) -> TraceSummary:
        return summarize(self._trace)

    @property
    def warnings(self) -> list[str]:
        """Losses, damage and missing events that limit what the trace can show."""
        return health.warnings(self._trace, self._trace.whole, health.FOR_TRIAGE)

    def state_at(self, time: Time) -> list[CpuSnapshot]:
        """What each CPU was doing. Outside the trace that is `unknown`."""
        return [self._snapshot(cpu, time_in(self._trace, time)) for cpu in self._trace.cpus]

    def cpus(self, begin: Time | None = None, end: Time | None = None) -> list[CpuUsage]:
        """Time per state on each CPU."""
        return cpu_usage(self._trace, range_in(self._trace, begin, end))

    def irqs(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        cpu: int | None = None,
        min_ns: int | None = None,
        max_ns: int | None = None,
    ) -> list[IrqStats]:
        """Statistics of each interrupt line, over the instances that pass the filters."""
        return irq_stats(self._trace, range_in(self._trace, begin, end), Criteria(self._cpus(cpu), (), min_ns, max_ns))

    def noise(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        cpu: int | None = None,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
    ) -> list[NoiseRow]:
        """Each source of noise on each CPU. `thread`, `process` and `group` name the workload, which is none."""
        return audit(self._trace, range_in(self._trace, begin, end), self._criteria(thread, process, group, cpu)).rows

    def cpu_noise(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        cpu: int | None = None,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
    ) -> list[CpuNoise]:
        """The same in sum for each CPU, with its longest disturbance and its longest quiet stretch."""
        return audit(self._trace, range_in(self._trace, begin, end), self._criteria(thread, process, group, cpu)).cpus

    def threads(self, begin: Time | None = None, end: Time | None = None) -> list[ThreadStats]:
        """Time per status, switches and wake-up latency of each thread."""
        return thread_stats(self._trace, range_in(self._trace, begin, end))

    def groups(self, begin: Time | None = None, end: Time | None = None) -> list[GroupStats]:
        """Each cgroup's limits, its throttling, and its threads' times; the most throttled first."""
        return group_stats(self._trace, range_in(self._trace, begin, end), Criteria())

    def events(
        self, begin: Time | None = None, end: Time | None = None, *, name: str = "*", cpu: int | None = None
    ) -> Iterator[EventRow]:
        """Raw events in time order, decoded as they are asked for. `name` may hold wildcards."""
        chosen = Criteria(self._cpus(cpu), names=name_patterns([name]))
        return map(event_row, events(self._trace, range_in(self._trace, begin, end), chosen))

    def stacks(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        on_cpu: bool = False,
    ) -> list[StackRow]:
        """Where threads were off their CPUs, or were sampled on them; most time first."""
        threads = self._criteria(thread, process, group).threads
        return list(tallies(self._trace, range_in(self._trace, begin, end), threads, on_cpu).rows())

    def table(self, name: TableName, begin: Time | None = None, end: Time | None = None) -> Iterator[Batch]:
        """One of the tables that `lttui export` writes, as batches: dicts of NumPy masked arrays."""
        if name not in TABLES:
            raise TraceError(f"there is no table {name!r}; the tables are {', '.join(TABLES)}")
        return batches(self._trace, name, range_in(self._trace, begin, end))

    def triage(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        cpu: int | None = None,
        min_ns: int | None = None,
        limit: int = 20,
    ) -> list[FindingRow]:
        """What was late and why, worst first. `thread` and `process` are names or ids."""
        criteria = self._criteria(thread, process, group, cpu, min_ns)
        require_kernel_events(self._trace)
        found = triage(self._trace, range_in(self._trace, begin, end), criteria, limit)
        return list(map(finding_row, found.findings[:limit]))

    def explain(self, thread: str | int, at: Time) -> FindingRow | None:
        """The wait or long turn that a thread is in then, whether or not triage lists it. None if it is in none.

        For a time of day with no fraction, it is the thread's worst delay in that second.
        """
        if period := period_in(self._trace, at):
            return next(iter(self.triage(period.begin, period.end, thread=thread)), None)
        threads = find_threads(self._trace, str(thread))
        findings, notes = findings_at(self._trace, threads, instant_in(self._trace, at))
        return None if notes else finding_row(findings[0])

    def services(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        service: str | int | None = None,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        min_ns: int | None = None,
    ) -> list[ServiceRow]:
        """The rate and times of each service's requests. `service` is a name, an address or a port."""
        chosen = replace(self._criteria(thread, process, group, min_ns=min_ns), names=tuple(_given(service)))
        return service_stats(self._trace, all_requests(self._trace), range_in(self._trace, begin, end), chosen)

    def served(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        service: str | int | None = None,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        min_ns: int | None = None,
    ) -> Iterator[ServedRequest]:
        """Single requests to services, in time order."""
        trace, requests = self._trace, all_requests(self._trace)
        chosen = replace(self._criteria(thread, process, group, min_ns=min_ns), names=tuple(_given(service)))
        return request_rows(trace, requests, chosen_requests(trace, requests, range_in(trace, begin, end), chosen))

    def explain_served(self, request_id: int) -> FindingRow:
        """Why a request took as long as it did, by the `id` of its ServedRequest."""
        return finding_row(request_finding(self._trace, request_id))

    def waterfall(self, request_id: int) -> list[StageRow]:
        """The same request's stages through every hop, in time order."""
        return waterfall(request_finding(self._trace, request_id).worst)

    def breakdown(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
    ) -> list[BreakdownRow]:
        """Where the wall time of a thread, a process or a group went, largest cause first. One must be named."""
        if thread is None and process is None and group is None:
            raise TraceError("name a thread, a process or a group")
        stretches = named_times(self._trace, range_in(self._trace, begin, end), *map(_given, (thread, process, group)))
        return breakdown(self._trace, stretches).rows

    def syscalls(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        per_thread: bool = False,
    ) -> list[SyscallRow]:
        """Counts, errors and times of each syscall; most busy time first."""
        chosen = self._criteria(thread, process, group)
        return syscall_stats(self._trace, range_in(self._trace, begin, end), chosen, per_thread)

    def calls(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        name: str = "*",
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        min_ns: int | None = None,
    ) -> Iterator[CallRow]:
        """Single syscalls in time order, with their arguments and files. `name` may hold wildcards."""
        chosen = replace(self._criteria(thread, process, group, min_ns=min_ns), names=name_patterns([name]))
        return describe_calls(self._trace, call_log(self._trace, range_in(self._trace, begin, end), chosen))

    def disks(self, begin: Time | None = None, end: Time | None = None) -> list[DeviceRow]:
        """Bytes, and the time queued and served, of each block device."""
        return device_stats(self._trace, range_in(self._trace, begin, end), Criteria())

    def requests(
        self, begin: Time | None = None, end: Time | None = None, *, min_ns: int | None = None
    ) -> Iterator[RequestRow]:
        """Single block requests in time order."""
        parts = request_log(self._trace, range_in(self._trace, begin, end), Criteria(min_ns=min_ns))
        return describe_requests(self._trace, parts)

    def files(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
    ) -> list[FileRow]:
        """What was read, written and synced, by file; most busy time first."""
        chosen = self._criteria(thread, process, group)
        return file_stats(self._trace, range_in(self._trace, begin, end), chosen)

    def thread_io(self, begin: Time | None = None, end: Time | None = None) -> list[ThreadIoRow]:
        """The same by thread, with the block requests that each submitted."""
        return thread_io_stats(self._trace, range_in(self._trace, begin, end), Criteria())

    def processes(self, begin: Time | None = None, end: Time | None = None) -> list[ProcessRow]:
        """Each process with its parent, its end and its threads' times, in the order of their births."""
        return process_stats(self._trace, range_in(self._trace, begin, end))

    def periodic(self, begin: Time | None = None, end: Time | None = None) -> list[PeriodicRow]:
        """Threads that their timers wake at a steady pace; the latest first."""
        return periodic_stats(self._trace, range_in(self._trace, begin, end))

    def spans(
        self,
        begin: Time | None = None,
        end: Time | None = None,
        *,
        pairs: Sequence[str] = (),
        name: str = "*",
        thread: str | int | None = None,
        process: str | int | None = None,
        group: str | None = None,
        min_ns: int | None = None,
    ) -> Iterator[SpanRow]:
        """The application's own spans, slowest first. Each pair is `BEGIN,END` or `BEGIN,END,FIELD`."""
        known = parse_pairs(self._trace, (pairs,) if isinstance(pairs, str) else tuple(pairs))
        chosen = replace(self._criteria(thread, process, group, min_ns=min_ns), names=(name,))
        return iter(span_rows(self._trace, range_in(self._trace, begin, end), chosen, known))

    def compare(
        self, later: "KernelTrace | None" = None, *, before: Bounds = (None, None), after: Bounds = (None, None)
    ) -> list[ChangeRow]:
        """The changes that matter, from this trace to a later one. With none, between two ranges of this one."""
        first, second = self._trace, (later or self)._trace
        return compare(Run(first, range_in(first, *before)), Run(second, range_in(second, *after))).leading

    def _criteria(
        self,
        thread: str | int | None,
        process: str | int | None,
        group: str | None,
        cpu: int | None = None,
        min_ns: int | None = None,
    ) -> Criteria:
        threads, processes = _given(thread), _given(process)
        return criteria_in(
            self._trace, cpus=self._cpus(cpu), threads=threads, processes=processes, groups=_given(group), min_ns=min_ns
        )

    def _cpus(self, cpu: int | None) -> tuple[int, ...]:
        return () if cpu is None else criteria_in(self._trace, cpus=[cpu]).cpus

    def _snapshot(self, cpu: int, time: int) -> CpuSnapshot:
        trace, moment = self._trace, cpu_at(self._trace, cpu, time)
        span = moment.span
        return CpuSnapshot(
            cpu=cpu,
            state=CpuState(span.state).name.lower(),
            since_ns=span.begin,
            tid=trace.tid(span.thread),
            comm=None if span.thread == ThreadId.UNKNOWN else trace.thread_name(span.thread, time),
            syscall=trace.syscall_name(span.detail) if span.state == CpuState.SYSCALL else None,
            interrupts=[trace.line_label(frame.line) for frame in moment.stack],
            waiting=[tid for wait in moment.waiting if (tid := trace.tid(wait.thread)) is not None],
        )


def open_trace(
    path: str | os.PathLike[str],
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    reader: locating.Reader = "native",
    kallsyms: str | os.PathLike[str] | None = None,
    symfs: str | os.PathLike[str] | None = None,
    debuginfod: str = "",
) -> KernelTrace:
    """Open a trace's folder or archive, and index it unless the cache has it. Raises TraceError."""
    cache, symbols, root = (None if given is None else Path(given) for given in (cache_dir, kallsyms, symfs))
    options = locating.Options(
        cache_dir=cache, jobs=jobs, reader=reader, kallsyms=symbols, symfs=root, debuginfod=(debuginfod,)
    )
    return KernelTrace(opening.open_trace(Path(path), options))

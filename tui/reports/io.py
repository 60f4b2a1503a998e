"""The reports of syscalls, files and disks."""

from collections.abc import Iterator
from typing import NamedTuple

from analyses.base.times import Range
from analyses.derived.calls.table import calls_of
from analyses.model.recording import Family
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.io import disks, files
from analyses.queries.io.disks import DeviceRow, RequestRow
from analyses.queries.io.files import FileRow, ThreadIoRow
from analyses.queries.io.syscalls import CallRow, SyscallRow, call_log, describe_calls, slowest_calls, syscall_stats
from analyses.trace import Trace
from tui import columns
from tui.columns import table_lines
from tui.reports.output import Report

_SLOWEST_SHOWN = 10
_LENGTH_KEYS = ("duration_ns", "duration", "length", "with idle")


class Ordering(NamedTuple):
    """How a log will be sorted and cut. The slowest few are found without making a row of each."""

    sort: str | None
    limit: int | None

    @property
    def is_by_length(self) -> bool:
        return self.sort in _LENGTH_KEYS


def _call_warnings(trace: Trace, within: Range, chosen: Criteria) -> list[str]:
    warnings = health.warnings(trace, within, [Family.SYSCALLS])
    unknown = [name for name in chosen.names if not any(map(Criteria(names=(name,)).takes_name, calls_of(trace).names))]
    return warnings + [f"no syscall in the trace is named {name}" for name in unknown]


def syscalls_report(trace: Trace, within: Range, chosen: Criteria, per_thread: bool) -> Report:
    rows = syscall_stats(trace, within, chosen, per_thread)

    def slowest(room: int | None) -> Iterator[str]:
        calls = describe_calls(trace, [slowest_calls(trace, within, chosen, _SLOWEST_SHOWN)])
        yield from ("", "Idle is time asleep until input, a child or a timer came. The slowest calls, by the rest:", "")
        yield from table_lines(columns.CALLS, calls, room)

    shown = [columns.COMM, columns.TID, *columns.SYSCALLS] if per_thread else columns.SYSCALLS
    warnings = _call_warnings(trace, within, chosen)
    return Report(trace, within, warnings, SyscallRow, rows, shown, after=slowest if rows else None)


def call_log_report(trace: Trace, within: Range, chosen: Criteria, order: Ordering) -> Report:
    if order.limit is not None and order.sort in (*_LENGTH_KEYS, "busy_ns", "busy"):
        parts = iter([slowest_calls(trace, within, chosen, order.limit, with_idle=order.is_by_length)])
    else:
        parts = call_log(trace, within, chosen)
    warnings = _call_warnings(trace, within, chosen) + files.describe_lack(trace)
    return Report(trace, within, warnings, CallRow, describe_calls(trace, parts), columns.CALLS)


def files_report(trace: Trace, within: Range, chosen: Criteria) -> Report:
    warnings = health.warnings(trace, within, [Family.SYSCALLS]) + files.describe_lack(trace)
    return Report(trace, within, warnings, FileRow, files.file_stats(trace, within, chosen), columns.FILES)


def thread_io_report(trace: Trace, within: Range, chosen: Criteria) -> Report:
    warnings = health.warnings(trace, within, [Family.SYSCALLS, Family.DISK_REQUESTS])
    return Report(trace, within, warnings, ThreadIoRow, files.thread_io_stats(trace, within, chosen), columns.THREAD_IO)


def devices_report(trace: Trace, within: Range, chosen: Criteria) -> Report:
    warnings = health.warnings(trace, within, [Family.DISK, Family.DISK_REQUESTS])
    return Report(trace, within, warnings, DeviceRow, disks.device_stats(trace, within, chosen), columns.DEVICES)


def request_log_report(trace: Trace, within: Range, chosen: Criteria, order: Ordering) -> Report:
    if order.limit is not None and order.is_by_length:
        parts = iter([disks.slowest_requests(trace, within, chosen, order.limit)])
    else:
        parts = disks.request_log(trace, within, chosen)
    warnings = health.warnings(trace, within, [Family.DISK, Family.DISK_REQUESTS])
    return Report(trace, within, warnings, RequestRow, disks.describe_requests(trace, parts), columns.REQUESTS)

"""Kernel trace analysis. The names in `__all__` are public, and docs/api.md describes them; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from analyses.api import CpuSnapshot, KernelTrace, open_trace
    from analyses.base.errors import TraceError
    from analyses.detect.compare import ChangeRow
    from analyses.detect.order.rows import Cause, FindingRow
    from analyses.explain.breakdown import BreakdownRow
    from analyses.explain.group_times import GroupStats
    from analyses.explain.waterfall import StageCause, StageRow
    from analyses.queries.events.rows import EventRow
    from analyses.queries.events.spans import SpanRow
    from analyses.queries.io.disks import DeviceRow, RequestRow
    from analyses.queries.io.files import FileRow, ThreadIoRow
    from analyses.queries.io.syscalls import CallRow, SyscallRow
    from analyses.queries.noise.audit import CpuNoise, NoiseRow
    from analyses.queries.noise.senders import IpiSender
    from analyses.queries.requests.services import ServedRequest, ServiceRow
    from analyses.queries.sched.cpus import CpuUsage
    from analyses.queries.sched.irqs import IrqStats
    from analyses.queries.sched.periodic import PeriodicRow
    from analyses.queries.sched.process_tree import ProcessRow
    from analyses.queries.sched.threads import ThreadStats
    from analyses.queries.stacks.tallies import StackRow
    from analyses.queries.summary import TraceSummary

__version__ = "0.1.0"
__all__ = [
    "BreakdownRow",
    "CallRow",
    "Cause",
    "ChangeRow",
    "CpuNoise",
    "CpuSnapshot",
    "CpuUsage",
    "DeviceRow",
    "EventRow",
    "FileRow",
    "FindingRow",
    "GroupStats",
    "IpiSender",
    "IrqStats",
    "KernelTrace",
    "NoiseRow",
    "PeriodicRow",
    "ProcessRow",
    "RequestRow",
    "ServedRequest",
    "ServiceRow",
    "SpanRow",
    "StackRow",
    "StageCause",
    "StageRow",
    "SyscallRow",
    "ThreadIoRow",
    "ThreadStats",
    "TraceError",
    "TraceSummary",
    "open_trace",
]

if not TYPE_CHECKING:  # type checkers would take any name for an attribute

    def __getattr__(name: str) -> object:
        """Loads the API on first use: the build imports this package before NumPy and the compiled modules exist."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("analyses.api"), name)

    def __dir__() -> list[str]:
        return __all__

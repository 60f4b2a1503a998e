"""Kernel trace analysis. The names in `__all__` are public, and docs/api.md describes them; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from analyses.api import (
        BreakdownRow,
        CallRow,
        Cause,
        ChangeRow,
        CpuSnapshot,
        CpuUsage,
        DeviceRow,
        EventRow,
        FileRow,
        FindingRow,
        IrqStats,
        KernelTrace,
        PeriodicRow,
        ProcessRow,
        RequestRow,
        SpanRow,
        StackRow,
        SyscallRow,
        ThreadIoRow,
        ThreadStats,
        TraceError,
        TraceSummary,
        open_trace,
    )

__version__ = "0.1.0"
__all__ = [
    "BreakdownRow",
    "CallRow",
    "Cause",
    "ChangeRow",
    "CpuSnapshot",
    "CpuUsage",
    "DeviceRow",
    "EventRow",
    "FileRow",
    "FindingRow",
    "IrqStats",
    "KernelTrace",
    "PeriodicRow",
    "ProcessRow",
    "RequestRow",
    "SpanRow",
    "StackRow",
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

"""The columns of each table, shared by the reports and the panes."""

import math
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from analyses.base.frozen import frozen
from analyses.base.sizes import format_size, percent
from analyses.base.times import format_length, format_time
from analyses.trace import Trace

NOT_RECORDED = "-"
_RISING = ("cpu", "id", "tid", "pid", "inner_pid", "number", "begin_ns", "end_ns", "time")  # they are no amounts
_ROWS_MEASURED = 2000
GAP = "  "  # between columns


@frozen
class Column:
    key: str  # the row's attribute, which is also its JSON key
    title: str
    show: Callable[[Any], str] = str
    is_text: bool = False
    rank: int = 0  # a narrow table drops the columns of the highest rank first
    missing: str = NOT_RECORDED
    brief: int | None = None  # a narrow table cuts it to this width before it drops any column

    def cell(self, row: object) -> str:
        value = getattr(row, self.key)
        return self.missing if value is None else self.show(value)

    def cut(self, cell: str, width: int) -> str:
        """In the middle, as the names of pods differ at both ends."""
        if not self.brief or len(cell) <= width:
            return cell
        return f"{cell[: width // 2]}…{cell[len(cell) - (width - 1) // 2 :]}"

    def descends(self, reverse: bool) -> bool:
        """Amounts start with the largest, and names, ids and times go upwards, unless the user reverses the order."""
        rises = self.is_text or self.key in _RISING
        return reverse if rises else not reverse

    def sort(self, rows: list[Any], reverse: bool = False) -> list[Any]:
        """Rows whose value is not recorded go last, in either order. Named values go by their text."""
        value = attrgetter(self.key)
        known = [row for row in rows if value(row) is not None]
        has_order = not known or not isinstance(value(known[0]), dict)
        known.sort(key=value if has_order else self.cell, reverse=self.descends(reverse))
        return known + [row for row in rows if value(row) is None]


def text(key: str, title: str, rank: int = 0) -> Column:
    return Column(key, title, str, True, rank)


def count(key: str, title: str, rank: int = 0) -> Column:
    return Column(key, title, "{:,}".format, rank=rank)


def length(key: str, title: str, rank: int = 0) -> Column:
    return Column(key, title, lambda ns: format_length(ns) if ns else "0", rank=rank)


def size(key: str, title: str, rank: int = 0) -> Column:
    return Column(key, title, lambda value: format_size(value) if value else "0", rank=rank)


def share(key: str, title: str, rank: int = 0) -> Column:
    return Column(key, title, lambda part: percent(*part.as_integer_ratio()), rank=rank)


def bar(key: str, cells: int, rank: int = 0) -> Column:
    """Of a value from 0 to 1."""
    return Column(key, "", lambda part: "━" * math.ceil(part * cells), is_text=True, rank=rank)


def moment(key: str, title: str, resolution: int = 1000) -> Column:
    return Column(key, title, lambda ns: format_time(ns, resolution))


CPUS = [
    Column("cpu", "CPU"),
    *(length(f"{state}_ns", state) for state in ("idle", "user", "syscall", "running", "softirq", "interrupt")),
    length("unknown_ns", "unknown"),
]
IRQ_NAMES = [text("kind", "kind"), Column("number", "no."), text("name", "name")]
IRQ_FIGURES = [
    count("count", "count"),
    length("total_ns", "total"),
    length("self_ns", "self", 3),
    length("min_ns", "min", 4),
    length("mean_ns", "mean", 1),
    length("p50_ns", "p50", 5),
    length("p99_ns", "p99", 2),
    length("max_ns", "max"),
    length("stdev_ns", "stdev", 6),
    length("raise_mean_ns", "raise mean", 8),
    length("raise_max_ns", "raise max", 7),
    Column("returns", "returns", lambda counts: " ".join(f"{n:,}x{ret}" for ret, n in counts.items()), True, 9),
]
IRQ_LOG = [
    moment("begin_ns", "at", 1),
    length("duration_ns", "length"),
    length("self_ns", "self", 2),
    Column("cpu", "CPU"),
    *IRQ_NAMES,
    Column("ret", "ret", rank=4),
    length("raise_ns", "raised", 3),
    text("comm", "landed on", 1),
]
NOISE = [
    Column("cpu", "CPU"),
    text("kind", "kind"),
    Column("number", "no.", rank=1),
    Column("name", "source", is_text=True, brief=24),
    count("count", "count"),
    length("total_ns", "total"),
    length("max_ns", "max"),
    Column("setting", "setting", is_text=True, rank=2, missing=""),
]
CPU_NOISE = [
    Column("cpu", "CPU"),
    length("noise_ns", "noise"),
    Column("uncertain_ns", "uncertain", lambda ns: format_length(ns) if ns else "", rank=3),
    count("disturbances", "times", 2),
    length("longest_ns", "longest"),
    length("quiet_ns", "longest quiet"),
    Column("workload", "workload", ", ".join, is_text=True, rank=1, brief=24),
]
THREADS = [
    Column("tid", "tid"),
    Column("pid", "pid", rank=5),
    text("comm", "name"),
    text("priority", "priority", 4),
    count("switches", "switches", 1),
    length("running_ns", "running"),
    length("interrupted_ns", "interrupted", 3),
    length("waiting_ns", "waiting"),
    length("blocked_ns", "blocked", 2),
    length("unknown_ns", "unknown", 8),
    count("wakeups", "wake-ups", 6),
    length("wakeup_mean_ns", "wake mean", 7),
    length("wakeup_max_ns", "wake max"),
    count("migrations", "migrations", 9),
]
GROUPS = [
    Column("name", "group", is_text=True, brief=32),
    count("threads", "threads", 2),
    length("throttled_ns", "throttled"),
    Column("quota_cpus", "CPU limit", "{:.3g}".format, rank=1, missing=""),
    length("running_ns", "running"),
    length("tree_running_ns", "with subgroups", 6),
    length("waiting_ns", "waiting"),
    length("blocked_ns", "blocked", 4),
    count("switches", "switches", 7),
    replace(size("memory_max_bytes", "memory limit", 3), missing=""),
    Column("io_max", "I/O limit", is_text=True, rank=8, missing=""),
    text("path", "path", 5),
]
_INNER_PID = Column("inner_pid", "inside", missing="")
_GROUP = Column("group", "group", is_text=True, missing="", brief=20)
EVENTS = [moment("time_ns", "at", 1), Column("cpu", "CPU"), text("name", "event"), text("text", "fields")]
TID, COMM = Column("tid", "tid", rank=3), text("comm", "thread")
_SPREAD = [length("p50_ns", "p50", 6), length("p99_ns", "p99", 4), length("max_ns", "max", 2)]
_BYTES = [size("read_bytes", "read", 1), size("written_bytes", "written", 1)]
_IO = [
    count("count", "calls", 2),
    *_BYTES,
    length("busy_ns", "busy"),
    length("busy_max_ns", "slowest", 2),
    length("sync_ns", "in sync", 5),
    length("total_ns", "with idle", 4),
]
SYSCALLS = [
    text("name", "syscall"),
    count("count", "count"),
    count("errors", "errors", 1),
    length("busy_ns", "busy"),
    length("busy_max_ns", "slowest"),
    length("idle_ns", "idle", 1),
    length("total_ns", "total", 5),
    *_SPREAD,
]
CALLS = [
    replace(moment("begin_ns", "at"), rank=2),
    length("busy_ns", "busy"),
    length("duration_ns", "with idle", 4),
    COMM,
    replace(TID, rank=5),
    text("name", "syscall"),
    Column("ret", "ret", rank=3),
    Column("error", "error", is_text=True, rank=1, missing=""),
    Column("path", "file", is_text=True, missing=""),
    Column("args", "arguments", attrgetter("text"), True, 6),
]
FILES = [text("name", "file"), Column("comm", "of", is_text=True, rank=1, missing=""), *_IO]
THREAD_IO = [text("name", "thread"), TID, *_IO, count("requests", "requests", 6), size("request_bytes", "to disks", 3)]
DEVICES = [
    text("name", "disk"),
    count("count", "requests"),
    *_BYTES,
    length("busy_ns", "busy", 3),
    length("queued_ns", "queued"),
    length("service_ns", "served"),
    *_SPREAD,
    count("max_depth", "depth", 5),
]
REQUESTS = [
    replace(moment("begin_ns", "at"), rank=2),
    length("duration_ns", "length"),
    length("queued_ns", "queued", 3),
    length("service_ns", "served", 4),
    text("name", "disk", 6),
    text("operation", "what", 1),
    size("bytes", "size"),
    COMM,
    replace(TID, rank=5),
]
SERVICES = [
    text("name", "service"),
    count("count", "count"),
    Column("rate", "per s", lambda rate: f"{rate:,.{int(rate < 100)}f}", rank=1),
    length("p50_ns", "p50"),
    length("p99_ns", "p99", 2),
    length("max_ns", "max"),
    length("queued_ns", "sum queued", 4),
    count("slow", "slow", 3),
]
SERVED = [
    replace(moment("begin_ns", "at"), rank=1),
    length("duration_ns", "length"),
    length("queued_ns", "queued", 2),
    text("service", "service"),
    text("asker", "client", 3),
    text("remark", ""),
]
PERIODIC = [
    COMM,
    TID,
    text("priority", "priority", 4),
    length("period_ns", "period"),
    count("count", "wake-ups", 2),
    length("p50_ns", "late p50", 1),
    length("p99_ns", "p99"),
    length("max_ns", "worst"),
    count("missed", "missed"),
]
PROCESSES = [
    Column("pid", "pid"),
    Column("ppid", "ppid", rank=3),
    text("comm", "name"),
    replace(moment("begin_ns", "began"), rank=1),
    replace(moment("end_ns", "ended"), rank=2),
    Column("exit_code", "exit", rank=1),
    count("threads", "threads", 5),
    length("running_ns", "running"),
    length("waiting_ns", "waiting", 2),
    length("blocked_ns", "blocked", 4),
    text("path", "path", 6),
]
CHANGES = [
    Column("change_ns", "change", lambda ns: f"{'-' if ns < 0 else '+'}{format_length(abs(ns))}"),
    length("before_ns", "before", 1),
    length("after_ns", "after", 1),
    text("measure", "in", 2),
    text("subject", "of"),
    text("kind", "kind", 3),
    text("name", "name"),
]
SPANS = [
    length("duration_ns", "length"),
    text("name", "span"),
    replace(COMM, rank=1),
    TID,
    replace(moment("begin_ns", "at"), rank=2),
    Column("depth", "depth", rank=4),
    Column("doubt", "", is_text=True),
]


def with_groups(columns: list[Column], trace: Trace) -> list[Column]:
    """For threads or processes: with the group, and beside the pid that in a container, if the trace has any."""
    shown = []
    for column in columns:
        shown.append(column)
        if column.key == "pid" and trace.owners.inner_pids.any():
            shown.append(replace(_INNER_PID, rank=column.rank))
    names = next(place for place, column in enumerate(shown) if column.is_text) + 1
    return [*shown[:names], _GROUP, *shown[names:]] if trace.owners.groups.are_known else shown


def width_of(cell: str) -> int:
    """In terminal cells."""
    if cell.isascii():
        return len(cell)
    spacing = (char for char in cell if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in spacing)


def _fitting(columns: Sequence[Column], widths: list[int], room: int) -> list[int]:
    """Which columns to show: all of rank 0, and then by rank each that still fits."""
    kept: list[int] = []
    for index in sorted(range(len(columns)), key=lambda index: columns[index].rank):
        if not columns[index].rank or sum(widths[other] + len(GAP) for other in kept) + widths[index] <= room:
            kept.append(index)
    return sorted(kept)


def table_lines(columns: Sequence[Column], rows: Iterable[object], room: int | None = None) -> Iterator[str]:
    """A plain table. The first rows set the widths, so that an endless one can be printed as it comes.

    Columns that do not fit in `room` cells are left out, and named below the table.
    """
    rows = iter(rows)
    first = [[column.title for column in columns]]
    first += ([column.cell(row) for column in columns] for row in islice(rows, _ROWS_MEASURED))
    widths = [max(width_of(line[index]) for line in first) for index in range(len(columns))]
    if room is not None and sum(widths) + len(GAP) * (len(widths) - 1) > room:
        widths = [min(width, column.brief or width) for column, width in zip(columns, widths, strict=True)]
    kept = list(range(len(columns))) if room is None else _fitting(columns, widths, room)
    later = ([columns[index].cell(row) for index in kept] for row in rows)
    for line in chain(([line[index] for index in kept] for line in first), later):
        padded = []
        for index, whole in zip(kept, line, strict=True):
            cell = whole if room is None else columns[index].cut(whole, widths[index])
            padding = " " * (widths[index] - width_of(cell))
            padded.append(cell + padding if columns[index].is_text else padding + cell)
        yield GAP.join(padded).rstrip()
    if len(first) == 1:
        yield "(no rows)"
    elif room is not None and (hidden := [column.title for index, column in enumerate(columns) if index not in kept]):
        yield from ("", *textwrap.wrap(f"--wide adds: {', '.join(hidden)}", room))

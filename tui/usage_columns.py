"""The columns of the tables that say where time went: syscalls, I/O, periodic threads, spans and changes."""

from dataclasses import replace

from analyses.base.times import format_length
from analyses.formats.values import format_members
from tui.columns import Column, count, length, moment, size, text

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
    Column("args", "arguments", format_members, True, 6),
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

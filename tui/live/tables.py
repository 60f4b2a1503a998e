"""The rows and columns of the live view. Figures are coarse, so that on a quiet machine few lines ever change."""

import math
import re
import time
from dataclasses import replace
from typing import NamedTuple

from rich.style import Style

from analyses.base.names import printable
from analyses.base.times import GIGA, format_length
from analyses.record.live.log import Entry
from analyses.record.live.overview import CpuLoad, GroupLoad, ServiceLoad
from tui import columns
from tui.columns import Column
from tui.drawing.look import ALERT, FAINT, PLAIN, RAMP, Ink
from tui.live.board import Board, Service

_LATELY_NS = 300 * GIGA
_SHORTEST_SHOWN_NS = 1_000_000  # of the longest waits


class IncidentRow(NamedTuple):
    epoch_ns: int
    length_ns: int
    at: str
    state: str
    sentence: str
    entry: Entry


class ServiceRow(NamedTuple):
    name: str
    rate: float
    p50_ns: int | None
    p99_ns: int | None
    max_ns: int | None
    overdue: int | None
    oldest_ns: int | None
    trend: str


class CpuRow(NamedTuple):
    """Shares are in percent."""

    cpu: int
    busy: int | None
    waiting: int
    longest_ns: int | None


class GroupRow(NamedTuple):
    name: str
    running: int
    waiting: int
    longest_ns: int | None
    throttled: int | None
    guess: str
    quota_cpus: float | None
    path: str | None


def _percent(key: str, title: str, rank: int = 0) -> Column:
    return Column(key, title, "{:,}%".format, rank=rank)


_LONGEST = replace(columns.length("longest_ns", "longest", 1), missing="<1 ms")
INCIDENTS = [Column("length_ns", "length"), Column("epoch_ns", "time")]  # only to sort by
SERVICES = [
    *(column for column in columns.SERVICES if column.key in ServiceRow._fields),
    replace(columns.count("overdue", "unanswered"), missing=""),
    replace(columns.length("oldest_ns", "for"), missing=""),
    columns.text("trend", "rate lately", 3),
]
CPUS = [Column("cpu", "CPU"), _percent("busy", "busy"), _percent("waiting", "waiting"), _LONGEST]
GROUPS = [
    Column("name", "group", is_text=True, brief=16),
    _percent("running", "running", 1),
    _percent("waiting", "waiting"),
    replace(_LONGEST, rank=2),
    replace(_percent("throttled", "throttled"), missing=""),
    columns.text("guess", ""),
    Column("quota_cpus", "CPU limit", "{:.3g}".format, rank=3, missing=""),
    Column("path", "path", is_text=True, rank=4, missing=""),
]


def time_of_day(epoch_ns: int, now_ns: int) -> str:
    """Local, as in logs. It has its date unless that is today's."""
    then, now = time.localtime(epoch_ns // GIGA), time.localtime(now_ns // GIGA)
    return time.strftime("%H:%M:%S" if then[:3] == now[:3] else "%m-%d %H:%M:%S", then)


def given(length_ns: int) -> str:
    """A length as the user gave it, with no zeros after the point."""
    return re.sub(r"\.0+ ", " ", format_length(length_ns))


def _state(entry: Entry) -> str:
    if entry.is_going_on:
        return "going on"
    return "saved" if entry.saved_as else "no evidence" if entry.lack else ""


def incident_row(board: Board, entry: Entry) -> IncidentRow:
    sentence = entry.seen.sentence if entry.seen else f"the {given(board.setting.keep_ns)} before a freeze"
    if entry.is_going_on:  # a look ends now, which to a sentence is the end of its trace
        sentence = sentence.replace("came before the trace ended", "has come yet")
        sentence = sentence.replace("released before the trace ended", "has released yet")
    at = time_of_day(entry.epoch_ns, board.epoch_ns)
    return IncidentRow(entry.epoch_ns, board.length_of(entry), at, _state(entry), sentence, entry)


def incident_rows(board: Board) -> list[IncidentRow]:
    """What is going on comes first, then the worst of late, and then the newest. Short delays follow a stall's end."""
    rows = [incident_row(board, entry) for entry in board.log.entries]
    recent = (row for row in rows if row.epoch_ns + row.length_ns > board.epoch_ns - _LATELY_NS)
    worst = max(recent, key=lambda row: (row.length_ns, row.epoch_ns), default=None)

    def urgency(row: IncidentRow) -> tuple[bool, bool, bool, int]:
        return row.entry.is_going_on, row.entry.seen is not None, row is worst, row.epoch_ns

    return sorted(rows, key=urgency, reverse=True)


def _trend(service: Service, cells: int) -> str:
    rates = list(service.rates)[-cells:]
    highest = max(rates, default=0)
    return "".join(RAMP[math.ceil(rate / highest * len(RAMP)) - 1] if rate else Ink.IDLE.glyph for rate in rates)


def service_rows(board: Board, trend_cells: int) -> list[ServiceRow]:
    """Those with unanswered requests come first. The others go by their rate of late, and so stay in their places."""
    services = sorted(board.services.values(), key=lambda one: (not one.load.overdue, -sum(one.rates), one.load.name))
    return [_service_row(one.load, _trend(one, trend_cells)) for one in services]


def _service_row(load: ServiceLoad, trend: str) -> ServiceRow:
    times = load.p50_ns, load.p99_ns, load.max_ns
    return ServiceRow(printable(load.name), load.rate, *times, load.overdue or None, load.oldest_ns, trend)


def service_style(row: ServiceRow) -> Style:
    return ALERT if row.overdue else PLAIN if row.rate else FAINT


def _in_percent(share: float) -> int:
    return round(100 * share)


def _if_long(length_ns: int) -> int | None:
    return length_ns if length_ns >= _SHORTEST_SHOWN_NS else None


def cpu_rows(cpus: list[CpuLoad], room: int) -> list[CpuRow]:
    """By number if there is room for all, and else those with the most waiting first."""
    rows = [
        CpuRow(cpu, None if busy is None else _in_percent(busy), _in_percent(waiting), _if_long(longest_ns))
        for cpu, busy, waiting, longest_ns in cpus
    ]
    return rows if len(rows) <= room else sorted(rows, key=lambda row: (-row.waiting, -(row.busy or 0)))


def _group_row(group: GroupLoad) -> GroupRow:
    throttled = _in_percent(group.throttled) or None
    shares = _in_percent(group.running), _in_percent(group.waiting)
    guess = "likely" if throttled and group.is_likely else ""
    name, path = printable(group.name), group.path and printable(group.path)
    return GroupRow(name, *shares, _if_long(group.longest_ns), throttled, guess, group.quota_cpus, path)


def group_rows(board: Board) -> list[GroupRow]:
    rows = map(_group_row, board.groups)
    return sorted(rows, key=lambda row: (-(row.throttled or 0), -row.waiting, -row.running, row.name, row.path or ""))


def group_style(row: GroupRow) -> Style:
    return ALERT if row.throttled else PLAIN

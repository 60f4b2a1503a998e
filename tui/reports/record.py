"""What `lttui record` says while it runs, and when it ends."""

import json
import os
import shlex
import shutil
import sys
import textwrap
import time
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.invocation import program
from analyses.base.names import printable
from analyses.base.times import GIGA, format_date, format_length
from analyses.record.progress import Incident, Progress
from analyses.record.system import System
from tui.words import plural

if TYPE_CHECKING:
    from analyses.detect.order.rows import FindingRow

_REDRAW_NS = GIGA
_ROW_KEYS = "comm", "tid", "pid", "group", "usual_ns", "requests", "cause_kind", "cause_name", "cause_group", "advice"
_RATE_SAMPLES = 6  # the rates are those of the last few seconds


def counts(progress: Progress) -> str:
    lost = f"{progress.lost:,} lost" if progress.lost else "none lost"
    return f"{format_length(progress.elapsed_ns)}, {plural(progress.events, 'event')}, {lost}"


def cautions(progress: Progress) -> list[str]:
    found = []
    if progress.lost:
        found.append(f"{plural(progress.lost, 'event')} lost; raise --buffer, or lower --level")
    if progress.unchecked_ns:
        unchecked = format_length(progress.unchecked_ns)
        found.append(
            f"{unchecked} passed unchecked, as events came too fast; raise --cpu-budget and --memory, or lower --level"
        )
    return found


def opening_command(path: Path) -> str:
    """For a shell in this folder."""
    return shlex.join([program(), f"./{path}" if str(path).startswith("-") else str(path)])


def incident_line(incident: Incident, headline: str) -> str:
    name = shlex.quote(str(incident.path)) if incident.path else "again" if incident.is_repeat else "not saved"
    return printable(f"{name}: {headline}")


def incident_json(incident: Incident, headline: str, row: "FindingRow | None") -> str:
    seen, path = incident.seen, incident.path and incident.path.absolute()
    begin = seen.begin if seen else time.monotonic_ns()
    told = {
        "incident": incident.number,
        "time": format_date(begin + time.time_ns() - time.monotonic_ns()),
        "host": os.uname().nodename,
        "summary": headline,
        "duration_ns": row.duration_ns if row else seen and seen.length,
        "going_on": incident.is_going_on,
        "update": incident.is_update,
        "repeat": incident.is_repeat,
        "signal": seen is None,
        "file": path and str(path),
        "open": path and opening_command(path),
    }
    return json.dumps(told | {key: row and getattr(row, key) for key in _ROW_KEYS})


class StatusLines:
    """A few lines on standard error that are drawn over and over, if that is a terminal."""

    def __init__(self, pids: list[int], is_watching: bool, is_shown: bool) -> None:
        self._pids, self._is_watching = pids, is_watching
        self._is_shown = is_shown and sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb"
        self._past: deque[tuple[int, int, float]] = deque(maxlen=_RATE_SAMPLES)  # time, events, CPU seconds
        self._height = 0

    def show_start(self) -> None:
        """With many CPUs and threads, it takes seconds until events flow."""
        if self._is_shown:
            self._draw("starting...\n")
            self._height = 1

    def show(self, progress: Progress) -> None:
        if not self._is_shown or (self._past and progress.now < self._past[-1][0] + _REDRAW_NS):
            return
        self._past.append((progress.now, progress.events, self._cpu_seconds()))
        width, height = shutil.get_terminal_size()
        whole = (printable(line).encode("ascii", "replace").decode() for line in self._lines(progress))
        lines = [part for line in whole for part in textwrap.wrap(line, max(width - 1, 8), subsequent_indent="    ")]
        del lines[max(height - 1, 1) :]  # what scrolls away cannot be drawn over
        self._draw("".join(f"{line}\n" for line in lines))
        self._height = len(lines)

    def clear(self) -> None:
        if self._height:
            self._draw("")
        self._height = 0

    def _draw(self, text: str) -> None:
        sys.stderr.write((f"\x1b[{self._height}F\x1b[J" if self._height else "") + text)
        sys.stderr.flush()

    def _cpu_seconds(self) -> float:
        figures = (System().read(f"proc/{pid}/stat").rpartition(b")")[2].split() for pid in self._pids)
        return sum(int(ticks) for own in figures for ticks in own[11:13]) / os.sysconf("SC_CLK_TCK")

    def _lines(self, progress: Progress) -> list[str]:
        nanoseconds, events, cpu_seconds = (now - then for then, now in zip(self._past[0], self._past[-1], strict=True))
        seconds = max(nanoseconds, 1) / GIGA
        held = f"{progress.bytes / 2**20:,.0f} MiB {'in memory' if self._is_watching else 'written'}"
        elapsed = time.strftime("%H:%M:%S", time.gmtime(progress.elapsed_ns // GIGA))
        rates = f"{events / seconds:,.0f} events/s  {progress.lost:,} lost  {cpu_seconds / seconds:.0%} of a CPU"
        lines = [f"{elapsed}  {rates}  {held}"]
        lines += cautions(progress)[bool(progress.lost) :] + [f"shed: {progress.shed}"] * bool(progress.shed)
        return lines + ["worst so far:"] * bool(progress.worst) + [f"  {seen.sentence}" for seen in progress.worst]

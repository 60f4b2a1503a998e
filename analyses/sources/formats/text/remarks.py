"""Reads the lines that are not events: headers, reports of losses, and what is not understood."""

import re

from analyses.base.limits import Limit
from analyses.base.names import printable
from analyses.model.records import Missing
from analyses.sources.formats.text.sections import Section
from analyses.sources.formats.text.signs import DROPPED_MESSAGES, DUMP_START, ENTRIES
from analyses.sources.formats.tracepoints.container import Decoded
from analyses.sources.formats.tracepoints.rows import Notice, Noticed

LONGEST_REMARK = 256
_CPU_LOSS = re.compile(r"CPU:(\d{1,4}) \[(?:LOST )?(\d{1,18})? ?EVENTS(?: DROPPED)?\]")
_LATE_START = re.compile(r"# CPU (\d{1,4}) buffer started #")
_PERF_LOSS = re.compile(r"PERF_RECORD_LOST\b\D*(\d{1,18})")
_SETTING = re.compile(
    r"# (?:hostname : (?P<host>\S+)|os release : (?P<release>\S+)"
    r"|perf version : (?P<version>\S+)|arch : (?P<machine>\S+))"
)
_LATENCY_KERNEL = re.compile(r"latency trace v[\d.]+ on (\S+)")
_FROM_TRACE_CMD = re.compile(r"cpus=\d+|version = \d+|CPU \d+ is empty")
_HARMLESS = re.compile(
    r'#.*|TRACE:|capturing trace.*|done|(\\n)?";?'  # a comment, and what atrace prints around its text
    r"|.* 0\.0: \w+: trace_event_clock_sync.*"  # systrace's last line, which is not on the trace's clock
    r"|PERF_RECORD_.*|\[?\d+/\w+: \d+/0x.*|(Old|New) bytes: .*"  # perf script --show-*-events
    r"|(Average wakeup|Maximum|Minimum) [Ll]atency: .*|RT task timings:"  # trace-cmd report -w
)
# A time, a CPU, a tid or fields.
_PART_OF_EVENT = re.compile(
    r"\d[.,]\d{6}|\dus.: |\[\d{3,4}\]|\S-\d+ +[\[(]|(pid|prio|cpu|vec|irq)=\d|\w=\S* \w+=|\ufffd|" + DROPPED_MESSAGES
)
_SHORTEST_EVENT = 40  # bytes
_SHOWN_CHARACTERS = 60


class Remarks:
    """Those of one ftrace instance. A file may hold several dumps, each from a header on."""

    def __init__(self, instance: int) -> None:
        self.instance = instance
        self.environment: dict[str, str] = {}
        self.is_from_trace_cmd = False
        self.section = Section()
        self.events = self.unknown = 0
        self.dumps = 1
        self.first_unknown = self.first_unread = ""
        self.missing, self.is_missing_anywhere = 0, False  # of the events that the headers count
        self._dump_start = self._counted = self._unread_room = 0  # all in events

    def read(self, decoded: Decoded, is_last: bool) -> list[Noticed]:
        """Each note that tells of a loss becomes that. Returns those that are not understood."""
        strays = []
        for noticed in decoded.notices:
            size = noticed.size
            if noticed.notice == Notice.NOTE:
                start = decoded.window[noticed.at : noticed.at + min(size, LONGEST_REMARK)].tobytes()
                line = start.decode("utf-8-sig", "replace").strip()
                if DUMP_START.match(start) and not (is_last and noticed.row == len(decoded.events)):
                    self._start_dump(noticed)
                if not self._understands(line, noticed):
                    strays.append(Noticed(*noticed.values()))
                    # What is cut off at the file's end came after all else.
                    self._note_unknown(line, noticed, is_last and noticed.at + size == decoded.extent.size)
            if noticed.notice in (Notice.DAMAGE, Notice.UNREAD):
                self._unread_room += 1 + size // _SHORTEST_EVENT
        self.events += len(decoded.events)
        if is_last:
            self._end_dump(self.events)
        return strays

    def describe_unknown(self) -> str:
        lines = "1 line was" if self.unknown == 1 else f"{self.unknown:,} lines were"
        return f"{lines} not understood; the first is `{self.first_unknown}`"

    def _understands(self, line: str, noticed: Noticed) -> bool:
        self.section.read(line)
        if loss := _CPU_LOSS.search(line):
            is_own = not self.instance or loss.start() > 0
            _make_loss(noticed, int(loss[1]), int(loss[2] or 0) if is_own else 0)
            self._counted = 0  # the buffer was written while it was read
        elif loss := _LATE_START.search(line):
            _make_loss(noticed, int(loss[1]), 0)
        elif loss := _PERF_LOSS.search(line):
            _make_loss(noticed, noticed.cpu, int(loss[1]))
        elif entries := ENTRIES.search(line.encode()):
            self._start_dump(noticed)
            self._counted = int(entries[1])
            if (overwritten := int(entries[2]) - int(entries[1])) > 0:
                _make_loss(noticed, Missing.VALUE, overwritten)
        elif setting := _SETTING.match(line):
            self.environment.update({key: printable(value) for key, value in setting.groupdict().items() if value})
        elif kernel := _LATENCY_KERNEL.search(line):
            self.environment["release"] = printable(kernel[1])
        elif _FROM_TRACE_CMD.fullmatch(line):
            self.is_from_trace_cmd = True
        else:
            return not line or bool(_HARMLESS.fullmatch(line))
        return True

    def _note_unknown(self, line: str, noticed: Noticed, is_cut_off: bool) -> None:
        self.unknown += 1
        self.first_unknown = self.first_unknown or printable(line)[:_SHOWN_CHARACTERS]
        if _PART_OF_EVENT.search(line):
            self.first_unread = self.first_unread or printable(line)
            if not is_cut_off:
                noticed.notice = Notice.UNREAD

    def _start_dump(self, noticed: Noticed) -> None:
        if self.events + noticed.row > self._dump_start:
            self._end_dump(self.events + noticed.row)
            self.dumps += 1
            noticed.notice = Notice.STOP

    def _end_dump(self, end: int) -> None:
        missing = max(self._counted - (end - self._dump_start), 0)
        self.missing += missing
        self.is_missing_anywhere |= missing > self._unread_room
        self._dump_start, self._counted, self._unread_room = end, 0, 0


def _make_loss(noticed: Noticed, cpu: int, events: int) -> None:
    noticed.notice, noticed.cpu, noticed.size = Notice.LOSS, cpu if cpu < Limit.CPUS else Missing.VALUE, events

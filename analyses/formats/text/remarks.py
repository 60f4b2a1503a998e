"""Reads the lines that are not events: headers, and reports of losses."""

import re

from analyses.base.limits import Limit
from analyses.formats.tracepoints.container import Findings
from analyses.formats.tracepoints.rows import Notice, Noticed
from analyses.model.records import Missing

_CPU_LOSS = re.compile(r"CPU:(\d{1,4}) \[(?:LOST )?(\d{1,18})? ?EVENTS(?: DROPPED)?\]|# CPU (\d{1,4}) buffer started #")
_PERF_LOSS = re.compile(r"PERF_RECORD_LOST\b\D*(\d{1,18})")
_ENTRIES = re.compile(r"(?:entries-written: |us, #)(\d{1,18})/(\d{1,18})")
_SETTING = re.compile(
    r"# (?:hostname : (?P<host>\S+)|os release : (?P<release>\S+)"
    r"|perf version : (?P<version>\S+)|arch : (?P<machine>\S+))"
)
_LATENCY_KERNEL = re.compile(r"latency trace v[\d.]+ on (\S+)")
_FROM_TRACE_CMD = re.compile(r"cpus=\d+|version = \d+|CPU \d+ is empty")
# A comment; what atrace prints around its text; systrace's last line, which is not on the trace's clock.
_HARMLESS = re.compile(r'#.*|TRACE:|capturing trace.*|done|(\\n)?";?|.* 0\.0: \w+: trace_event_clock_sync.*')
_COUNTED_TIME = re.compile(r"(\[\d+\]|-\d+ +\d+[\w.]{3,8}) +([\w.]{3,8} +)?\d+: \w")
_SHOWN_CHARACTERS = 60


class Remarks:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.is_from_trace_cmd = self.has_counted_times = False
        self.unknown = 0
        self.first_unknown = ""

    def read(self, line: str, noticed: Noticed) -> None:
        """If the line tells of a loss, `noticed` becomes that."""
        if loss := _CPU_LOSS.search(line):
            cpu = int(loss[1] or loss[3])
            _make_loss(noticed, cpu if cpu < Limit.CPUS else Missing.VALUE, int(loss[2] or 0))
        elif loss := _PERF_LOSS.search(line):
            _make_loss(noticed, noticed.cpu, int(loss[1]))
        elif entries := _ENTRIES.search(line):
            if (overwritten := int(entries[2]) - int(entries[1])) > 0:
                _make_loss(noticed, Missing.VALUE, overwritten)
        elif setting := _SETTING.match(line):
            self._findings.environment.update({key: value for key, value in setting.groupdict().items() if value})
        elif kernel := _LATENCY_KERNEL.search(line):
            self._findings.environment["release"] = kernel[1]
        elif _FROM_TRACE_CMD.fullmatch(line):
            self.is_from_trace_cmd = True
        elif line and not _HARMLESS.fullmatch(line):
            self.has_counted_times |= bool(_COUNTED_TIME.search(line))
            self.unknown += 1
            self.first_unknown = self.first_unknown or line[:_SHOWN_CHARACTERS]


def _make_loss(noticed: Noticed, cpu: int, events: int) -> None:
    noticed.notice, noticed.cpu, noticed.size = Notice.LOSS, cpu, events

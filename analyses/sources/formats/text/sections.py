"""The header of a report from irqsoff, preemptoff, wakeup and their like. Source: kernel/trace/trace.c."""

import re

from analyses.base.names import printable
from analyses.base.times import format_length

_HEADER = re.compile(
    r"# (?:tracer: (?P<tracer>\w{1,32})|(?P<reporter>\w{1,32}) latency trace"
    r"|latency: (?P<us>\d{1,12}) us(?:, #\d+/\d+)?,? CPU#(?P<cpu>\d{1,4})"
    r"| *\| task: (?P<name>.{1,16})-(?P<tid>\d{1,9}) \(uid"
    r"| *=> started at: +(?P<start>[^\s+]+)| *=> ended at: +(?P<end>[^\s+]+))"
)
_TURNED_OFF = {
    "irqsoff": "interrupts",
    "preemptoff": "preemption",
    "preemptirqsoff": "interrupts or preemption",
}


class Section:
    """The one stretch that such a tracer keeps: the longest."""

    def __init__(self) -> None:
        self._told: dict[str, str] = {}

    def read(self, line: str) -> None:
        if found := _HEADER.match(line):
            self._told |= {key: printable(value) for key, value in found.groupdict().items() if value}

    @property
    def tracer(self) -> str:
        return self._told.get("reporter") or self._told.get("tracer", "nop")

    @property
    def is_report(self) -> bool:
        return self.tracer in _TURNED_OFF or self.tracer.startswith("wakeup")

    @property
    def task(self) -> tuple[int, str]:
        """Its tid and its whole name, which the lines cut short; or 0."""
        return int(self._told.get("tid", 0)), self._told.get("name", "")

    @property
    def measured(self) -> tuple[int, str]:
        """Its length, and a sentence."""
        told = self._told
        if not self.is_report or not int(told.get("us", 0)):
            return 0, ""
        length, start, end = 1000 * int(told["us"]), told.get("start"), told.get("end")
        tid, name = self.task
        who = f"{name} ({tid})" if tid else "The kernel"
        where = "" if not start else f", in {start}" if end in (None, start) else f", from {start} to {end}"
        what = f"kept {_TURNED_OFF[self.tracer]} off on" if self.tracer in _TURNED_OFF else "waited for"
        return length, f"{who} {what} CPU {told['cpu']} for {format_length(length)}{where}, as {self.tracer} measured"

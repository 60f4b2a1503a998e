"""The header of a report from irqsoff, preemptoff or preemptirqsoff. Source: `print_trace_header` in trace.c."""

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
    """The longest stretch in which a CPU could not react. Nobody need have waited, so it is no delay of a thread."""

    def __init__(self) -> None:
        self._told: dict[str, str] = {}

    def read(self, line: str) -> None:
        if found := _HEADER.match(line):
            self._told |= {key: printable(value) for key, value in found.groupdict().items() if value}

    @property
    def tracer(self) -> str:
        return self._told.get("reporter") or self._told.get("tracer", "nop")

    @property
    def measured(self) -> tuple[int, str]:
        """Its length, and a sentence."""
        told = self._told
        if self.tracer not in _TURNED_OFF or not int(told.get("us", 0)):
            return 0, ""
        length, start, end = 1000 * int(told["us"]), told.get("start"), told.get("end")
        who = f"{told['name']} ({told['tid']})" if int(told.get("tid", 0)) else "The kernel"
        where = "" if not start else f", in {start}" if end in (None, start) else f", from {start} to {end}"
        what = f"kept {_TURNED_OFF[self.tracer]} off on CPU {told['cpu']} for {format_length(length)}"
        return length, f"{who} {what}{where}, as {self.tracer} measured"

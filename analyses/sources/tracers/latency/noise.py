"""The osnoise events, which timerlat has too. Source: kernel/trace/trace_osnoise.c.

Each comes at the end of a disturbance. Its duration leaves out the interrupts that came inside it, and its start is on
the clock `local`, whichever the trace has.
"""

from collections import deque
from typing import NamedTuple

from analyses.model.lists import HARDWARE_NOISE, NMI
from analyses.model.recording import Family
from analyses.model.tables import LineKind
from analyses.sources.tracers.latency.implied import Follower, Implied
from analyses.sources.tracers.latency.lines import Line
from analyses.sources.tracers.tracepoints import VECTOR_NAMES

_WRITING_NS = 20_000  # at most, from the end of a disturbance to the time of its event
_REMEMBERED_INTERRUPTS = 4096
_NMI_VECTOR, _NO_VECTOR = 2, -1


class _Past(NamedTuple):
    start: int  # as its event gives it
    duration: int
    begin: int
    end: int


class NoiseFollower(Follower):
    """Makes interrupts of the noise events, unless the trace has their own."""

    def __init__(self, implied: Implied, cpu: int) -> None:
        super().__init__(implied, cpu)
        self.switched_at = 0
        self._interrupts: deque[_Past] = deque(maxlen=_REMEMBERED_INTERRUPTS)

    def span(self, line: Line) -> tuple[int, int, int]:
        """Its begin and end, and the time of the interrupts inside it.

        The event's own time may be rounded to a microsecond, and so may those of the events around it.
        """
        start, duration = line.fields["start"], line.fields["duration"]
        inside, earliest, floor = 0, line.time, self.switched_at
        for past in reversed(self._interrupts):
            if past.start < start:
                floor = max(floor, past.end)
                break
            inside, earliest = inside + past.duration, min(earliest, past.begin - 1)
        length = duration if line.event == "sample_threshold" else duration + inside
        begin = line.time - 1 - length
        if abs(start - begin) <= max(_WRITING_NS, duration // 10):  # the clocks agree
            begin = min(start, begin)
        begin = min(max(begin, floor), earliest)
        end = line.time - 1 if inside or line.event == "thread_noise" else min(begin + length, line.time - 1)
        return begin, max(begin, end), inside

    def read(self, line: Line) -> None:
        if line.event == "sched_switch":
            self.switched_at = line.time
        elif line.event == "nmi_noise":
            self._interrupt(line, LineKind.VECTOR, _NMI_VECTOR, NMI, "")
        elif line.event == "softirq_noise":
            self.implied.families.add(Family.SOFTIRQS)
            self._interrupt(line, LineKind.SOFTIRQ, line.fields["vector"], "", "softirq_entry")
        elif line.event == "irq_noise":
            self.implied.families.add(Family.HARD_IRQS)
            number, name = line.fields["vector"], str(line.fields.get("desc", ""))
            if VECTOR_NAMES.fullmatch(name):
                self.implied.families.add(Family.VECTORS)
                self._interrupt(line, LineKind.VECTOR, number, name, f"{name}_entry")
            else:
                self._interrupt(line, LineKind.HARD, number, name, "irq_handler_entry")
        elif line.event == "sample_threshold" and not line.fields["interference"]:
            self._interrupt(line, LineKind.VECTOR, _NO_VECTOR, HARDWARE_NOISE, "")

    def _interrupt(self, line: Line, kind: LineKind, number: int, name: str, own_event: str) -> None:
        begin, end, _ = self.span(line)
        self.on_interrupt(line, begin)
        self._interrupts.append(_Past(line.fields["start"], line.fields["duration"], begin, end))
        if own_event not in self.implied.events:
            self.implied.interrupt(begin, end, self.cpu, kind, number, name)

    def on_interrupt(self, line: Line, begin: int) -> None:
        """One has landed on the line's thread."""

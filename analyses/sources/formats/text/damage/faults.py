"""Tells, from what a scan met, whether text was wrapped, cut at a column, or put in twice."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable

import numpy as np

from analyses.sources.formats.text.damage.mending import Fault, Faults, room_needed, unwrapped
from analyses.sources.formats.text.fields.fitting import Fit
from analyses.sources.formats.tracepoints.container import Decoded, Extent, column_of
from analyses.sources.formats.tracepoints.rows import Noticed

_WIDEST_SCREEN = 1024  # nothing wraps or cuts lines that are wider
_SAMPLED_PIECES, _SAMPLED_LINES = 3, 64
_FLUSH_SHARE = 4
_LATE_SHARE = 1000  # perf and trace_pipe give an event late now and then, but under one in so many
_FIELD = re.compile(rb"\w=|\[\d+\]|\bns\b|interference|\d:[A-Z]\b")
_SENTENCE = re.compile(rb"[A-Z][a-z]+\b")  # as follows the events in a mail
_SHORT_PRIORITY = re.compile(rb"next_pid=(\d+) next_prio=(-?\d{1,2})$")


class TimeOrder:
    """How far the times of one instance's events rise."""

    def __init__(self) -> None:
        self.late = self.falls = self._latest = 0

    def add(self, decoded: Decoded) -> None:
        times = column_of(decoded.events, "time")
        if not len(times):
            return
        falls = int(np.count_nonzero(times[1:] < times[:-1]))
        if falls or times[0] < self._latest:
            self.late += int(np.count_nonzero(times < np.maximum.accumulate(times).clip(self._latest)))
        self.falls += falls
        self._latest = max(self._latest, int(times.max() if falls else times[-1]))

    def may_repeat(self, events: int, dumps: int) -> bool:
        return self.late > (0 if dumps > 1 else events // _LATE_SHARE)


class Margin:
    """What happens at the right end of the widest lines."""

    def __init__(self, text_of: Callable[[Extent], bytes], fit_of: Callable[[Iterable[bytes]], Fit]) -> None:
        self._text_of, self._fit_of = text_of, fit_of
        self.width = 0
        self._widest: deque[Extent] = deque(maxlen=_SAMPLED_PIECES)
        # For lines that are not understood: the width of the line before, the room needed, and whether it has a field.
        self._breaks: Counter[tuple[int, int, bool]] = Counter()

    def add(self, decoded: Decoded, width: int, strays: list[Noticed]) -> None:
        if width > self.width:
            self.width = width
            self._widest.clear()
        if width == self.width:
            self._widest.append(decoded.extent)
        for stray in strays:
            start = decoded.window[max(stray.at - 2 * _WIDEST_SCREEN, 0) : stray.at].tobytes()
            before, is_found, indent = start.replace(b"\r", b"\n").rpartition(b"\n")
            if is_found and b"\t" not in indent:
                full = len(before.rstrip(b"\n").rpartition(b"\n")[2])
                text = decoded.window[stray.at : stray.at + min(stray.size, _WIDEST_SCREEN)].tobytes()
                if (has_field := bool(_FIELD.search(text))) or not _SENTENCE.match(text):
                    self._breaks[full, room_needed(full, text), has_field] += 1

    def is_flush(self) -> bool:
        """Whether lines pile up at the margin."""
        lines = self._text_of(self._widest[0]).splitlines() if self.width else []
        return _FLUSH_SHARE * sum(len(line) == self.width for line in lines) > len(lines)

    def fault(self) -> Fault:
        if not 0 < self.width <= _WIDEST_SCREEN:
            return Fault(0)
        return self._wrapping() or (Fault.CUT if any(map(self._is_cut, self._widest)) else Fault(0))

    def _wrapping(self) -> Fault:
        at_column = at_word = fields = 0
        for (width, needed, has_field), count in self._breaks.items():
            at_column += count * (width == self.width)
            at_word += count * (width < self.width - 1 and needed > self.width)  # a terminal may drop one last blank
            fields += has_field and width <= self.width < needed
        if at_column <= at_word and not fields:
            return Fault(0)
        kinds = [Fault.WRAPPED_AT_COLUMN, Fault.WRAPPED_AT_WORDS][:: 1 if at_column > at_word else -1]
        lines = [line for extent in self._widest for line in self._text_of(extent).splitlines() if line]
        fits = {kind: self._fit_of(unwrapped(iter(lines), Faults(kind, self.width))).fits for kind in kinds}
        best = max(kinds, key=fits.__getitem__)
        # Fields that complete no event are rather what is left of one that is damaged.
        return best if not fields or fits[best] > self._fit_of(lines).fits else Fault(0)

    def _is_cut(self, extent: Extent) -> bool:
        text = self._text_of(extent)
        lines = [line for line in text.splitlines() if len(line) == self.width]
        return self._fit_of(lines).misfits > 0 or any(_lacks_a_digit(line, text) for line in lines[:_SAMPLED_LINES])


def _lacks_a_digit(line: bytes, text: bytes) -> bool:
    """A switch that is cut within its last field still fits. Other lines show the thread's whole priority."""
    if not (end := _SHORT_PRIORITY.search(line)):
        return False
    told = (b"pid=%s prio=%s" % end.groups(), b"prev_pid=%s prev_prio=%s" % end.groups())
    return not any(start + b" " in text for start in told) and any(start in text for start in told)

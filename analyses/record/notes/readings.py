"""Reads the kernel's counters again and again, at a cost that does not grow with their number."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from analyses.base.times import GIGA
from analyses.record.perf_file import note_record
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Note

_FILES_A_SECOND = 1000  # a few percent of one CPU
_MOST_AT_ONCE = 256  # the buffers wait meanwhile
_PAUSE_NS = GIGA // 10  # the least between two readings of a meter: a CPU quota's usual period
_ALERT_NS = 5 * GIGA  # for so long after it moved, a meter comes before the others

Parse = Callable[[bytes], dict[str, int]]


@dataclass
class Meter:
    """The counters of one subject that belong together."""

    subject: str
    path: str
    parse: Parse
    signs: tuple[str, ...] = ()  # the counters that move when something is wrong; if none is named, all
    details: dict[str, Parse] = field(default_factory=dict)  # costlier files, read at first and while it is alert
    read_at: int = 0
    alert_until: int = 0
    last_signs: list[int] | None = None


class Readings:
    def __init__(self, system: System) -> None:
        self._system = system
        self._meters: OrderedDict[str, Meter] = OrderedDict()  # by path; the next to be read is first
        self._alert: OrderedDict[str, Meter] = OrderedDict()
        self._taken_at = 0
        self._files = 0  # read so far

    @property
    def is_alert(self) -> bool:
        """A counter has lately shown that something is wrong."""
        return bool(self._alert)

    def add(self, meter: Meter) -> bytes:
        """Returns its first reading, unless it is there already."""
        return self.read(meter) if self._meters.setdefault(meter.path, meter) is meter else b""

    def remove(self, path: str) -> bytes:
        """Returns its last reading."""
        meter = self._meters.pop(path, None)
        last = self.read(meter) if meter else b""
        self._alert.pop(path, None)
        return last

    def take_all(self) -> bytes:
        return b"".join(map(self.read, self._meters.values()))

    def take_due(self) -> bytes:
        """Those that are alert get up to half of the files that may be read by now."""
        now = time.monotonic_ns()
        allowed = min((now - self._taken_at) * _FILES_A_SECOND // GIGA, _MOST_AT_ONCE)
        if allowed < _MOST_AT_ONCE // 8:
            return b""
        self._taken_at, first = now, self._files
        records = []
        for queue, share in ((self._alert, allowed // 2), (self._meters, allowed)):
            for meter in list(queue.values()):
                if self._files - first >= share:
                    break
                if now - meter.read_at >= _PAUSE_NS:
                    queue.move_to_end(meter.path)
                    records.append(self.read(meter))
        return b"".join(records)

    def read(self, meter: Meter) -> bytes:
        meter.read_at = now = time.monotonic_ns()
        counters = self._counters([(meter.path, meter.parse)])
        signs = [value for name, value in counters.items() if name in meter.signs or not meter.signs]
        is_first = meter.last_signs is None
        if not is_first and signs != meter.last_signs:
            meter.alert_until, self._alert[meter.path] = now + _ALERT_NS, meter
        elif now > meter.alert_until:
            self._alert.pop(meter.path, None)
        meter.last_signs = signs
        if is_first or meter.path in self._alert:
            counters |= self._counters(meter.details.items())
        return note_record(Note.READING, now, counters.values(), [meter.subject, *counters]) if counters else b""

    def _counters(self, files: Iterable[tuple[str, Parse]]) -> dict[str, int]:
        counters: dict[str, int] = {}
        for path, parse in files:
            self._files += 1
            counters |= parse(self._system.read(path))
        return counters

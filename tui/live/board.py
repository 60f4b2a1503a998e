"""What the live view knows, and what the user has chosen in it. It goes on taking news while the screen is frozen."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from analyses.base.times import GIGA
from analyses.record.live.log import Entry, Log
from analyses.record.live.news import Found, Pulse
from analyses.record.live.overview import GroupLoad, Overview, ServiceLoad
from tui.state.position import RowChoice

TREND_LOOKS = 30  # a service or a group that has fallen silent stays listed for as many
_RATE_PULSES = 8  # a look or a file adds its cost all at once


class Setting(NamedTuple):
    """What does not change while it runs."""

    host: str
    kernel: str
    over_ns: int
    keep_ns: int
    only: str = ""  # the processes and groups that are watched, in words
    has_requests: bool = True  # the level records what shows them
    warnings: tuple[str, ...] = ()


@dataclass
class Service:
    load: ServiceLoad
    rates: deque[float] = field(default_factory=lambda: deque(maxlen=TREND_LOOKS))
    last_look: int = 0


class Board:
    def __init__(self, setting: Setting, log: Log) -> None:
        self.setting, self.log = setting, log
        self.overview: Overview | None = None
        self.services: dict[str, Service] = {}
        self.ended: str | None = None  # why the recording has
        self.lost_at: int | None = None  # when events last were, from the Unix epoch
        self.choices: dict[str, RowChoice] = {}
        self.section = 0
        self.help_top: int | None = None  # None unless help is shown
        self.message, self.is_error = "", False
        self.waiting = ""  # what for
        self._groups: dict[tuple[str, str | None], tuple[GroupLoad, int]] = {}  # each with its last look
        self._pulses: deque[Pulse] = deque(maxlen=_RATE_PULSES)
        self._looks = 0
        self._epoch_offset_ns = time.time_ns() - time.monotonic_ns()

    def say(self, message: str, is_error: bool = False) -> None:
        self.message, self.is_error = message, is_error

    @property
    def pulse(self) -> Pulse:
        return self._pulses[-1] if self._pulses else Pulse(0)

    @property
    def epoch_ns(self) -> int:
        return self.pulse.now + self._epoch_offset_ns if self._pulses else time.time_ns()

    @property
    def rates(self) -> tuple[float, float] | None:
        """Of the last few seconds: events a second, and the share of one CPU that lttui took."""
        first, last = self._pulses[0] if self._pulses else self.pulse, self.pulse
        if elapsed := last.now - first.now:
            return (last.events - first.events) * GIGA / elapsed, (last.cpu_ns - first.cpu_ns) / elapsed
        return None

    @property
    def warnings(self) -> tuple[str, ...]:
        lost = ("events were lost; raise --buffer, or lower --level",) if self.pulse.lost else ()
        return *self.setting.warnings, *self.pulse.problems, *lost

    @property
    def groups(self) -> list[GroupLoad]:
        return [group for group, _ in self._groups.values()]

    def length_of(self, entry: Entry) -> int:
        """One that is going on has lasted at least until the latest look."""
        if entry.seen and entry.is_going_on and self.overview:
            return max(entry.length, self.overview.end - entry.seen.begin)
        return entry.length

    def take_found(self, found: Found) -> Entry:
        return self.log.note(found, found.seen.begin + self._epoch_offset_ns if found.seen else self.epoch_ns)

    def take_pulse(self, pulse: Pulse) -> None:
        self._epoch_offset_ns = (
            time.time_ns() - time.monotonic_ns()
        )  # the calendar may be set, or the machine suspended
        if pulse.lost > self.pulse.lost:
            self.lost_at = pulse.now + self._epoch_offset_ns
        self._pulses.append(pulse)
        if pulse.overview and (not self.overview or pulse.overview.end != self.overview.end):
            self.overview, self._looks = pulse.overview, self._looks + 1
            self._follow_services(pulse.overview.services)
            self._follow_groups(pulse.overview.groups)

    def _follow_services(self, loads: list[ServiceLoad]) -> None:
        for name, service in list(self.services.items()):
            service.load = ServiceLoad(name)
            if self._looks - service.last_look >= TREND_LOOKS:
                del self.services[name]
        for load in loads:
            service = self.services.setdefault(load.name, Service(load))
            service.load, service.last_look = load, self._looks
        for service in self.services.values():
            service.rates.append(service.load.rate)

    def _follow_groups(self, loads: list[GroupLoad]) -> None:
        """Rows that came and went with each look would make the table jump."""
        self._groups = {
            key: (GroupLoad(*key, quota_cpus=group.quota_cpus), look)
            for key, (group, look) in self._groups.items()
            if self._looks - look < TREND_LOOKS
        }
        self._groups |= {(group.name, group.path): (group, self._looks) for group in loads}

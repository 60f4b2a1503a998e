"""Groups explained delays into findings, and puts the findings in order."""

from bisect import bisect, insort
from collections import defaultdict
from dataclasses import dataclass, field

from analyses.native.arrays import Ints
from analyses.triage.delay import Delay, Wait

NOTABLE_NS = 10_000_000  # a few time slices: more than fair sharing costs on a CPU that is not overloaded
FLOOR_NS = 1_000_000
_OUTLIER_FACTOR = 5
_THREADS_PER_CROWD = 3
Standing = tuple[bool, bool]  # whether it is uncertain, and whether it is background


@dataclass
class Finding:
    """The delays of one thread that have the same largest cause."""

    worst: Delay
    background: str | None  # why it ranks low, if it does
    waits: list[Wait] = field(default_factory=list)
    counted_over_ns: int = 0  # `waits` has every such delay that is at least this long
    is_repeat: bool = False  # several threads of the same name fared worse

    @property
    def standing(self) -> Standing:
        return self.worst.is_uncertain, self.background is not None

    @property
    def rank(self) -> tuple[bool, bool, bool, int, int]:
        return *self.standing, self.is_repeat, -self.worst.wait.length, self.worst.wait.begin


@dataclass(frozen=True)
class Triage:
    findings: list[Finding]  # at least the best `limit`
    counted_over_ns: int  # the largest among the best `limit`; background ones count only if there is no other

    @property
    def longest(self) -> Finding | None:
        """Among those that are not background."""
        foreground = (finding for finding in self.findings if finding.background is None)
        return max(foreground, key=lambda finding: finding.worst.wait.length, default=None)

    @property
    def stands_out(self) -> bool:
        return self.longest is not None and self.is_notable(self.longest)

    def is_notable(self, finding: Finding) -> bool:
        """Whether its delay is long in itself, or far longer than any at another time."""
        top = finding.worst.wait
        others = (wait for other in self.findings if other.background is None for wait in other.waits)
        second = max((w.length for w in others if w.end <= top.begin or w.begin >= top.end), default=0)
        return top.length >= min(NOTABLE_NS, max(FLOOR_NS, _OUTLIER_FACTOR * second))


class Groups:
    def __init__(self, crowds: Ints) -> None:
        self._crowds = crowds
        self._findings: dict[tuple[int, str, str, str | None], Finding] = {}
        # By standing and crowd: the longest delays of its few worst-hit threads.
        self._leaders: dict[tuple[Standing, int], dict[int, int]] = defaultdict(dict)
        self._ranks: list[tuple[Standing, bool, int]] = []  # as each finding ranked when it was made, sorted

    def add(self, delay: Delay, background: str | None) -> None:
        wait, cause, new = delay.wait, delay.cause(delay.main), Finding(delay, background)
        leaders = self._leaders[new.standing, self._crowds[wait.thread]]
        leaders[wait.thread] = max(leaders.get(wait.thread, 0), wait.length)
        if len(leaders) > _THREADS_PER_CROWD:
            del leaders[min(reversed(leaders), key=leaders.__getitem__)]
        group = self._findings.setdefault((wait.thread, cause.kind, cause.name, cause.role), new)
        if group is new:
            insort(self._ranks, (new.standing, wait.thread not in leaders, -wait.length))
        is_alike = (background is None) == (group.background is None)  # habits do not add to an incident's count
        if new.rank < group.rank:
            group.worst, group.background = delay, background
            group.waits = [*group.waits, wait] if is_alike else [wait]
        elif is_alike:
            group.waits.append(wait)

    def place_of(self, wait: Wait, standing: Standing) -> int:
        """About how many findings would rank above a new one for this wait."""
        leaders = self._leaders[standing, self._crowds[wait.thread]]
        is_repeat = len(leaders) == _THREADS_PER_CROWD and min(leaders.values()) >= wait.length
        return bisect(self._ranks, (standing, is_repeat and wait.thread not in leaders, -wait.length))

    def ranked(self) -> list[Finding]:
        for finding in self._findings.values():
            thread = finding.worst.wait.thread
            finding.is_repeat = thread not in self._leaders[finding.standing, self._crowds[thread]]
        return sorted(self._findings.values(), key=lambda finding: finding.rank)

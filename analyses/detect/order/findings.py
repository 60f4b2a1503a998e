"""Groups explained delays into findings, and says whether any stands out."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sortedcontainers import SortedList

from analyses.base.frozen import frozen
from analyses.base.times import format_length
from analyses.describe.explanation import Explanation
from analyses.describe.sentences import headline
from analyses.detect.background import BY_TRACER
from analyses.detect.gate import Measured
from analyses.explain.causes.on_cpu import held_cpu
from analyses.explain.delay import Delay
from analyses.explain.finishing import finish
from analyses.model.delays.causes import About
from analyses.model.delays.thresholds import FLOOR_NS, LIKE_USUAL, NOTABLE_NS, OUTLIER_FACTOR, THREADS_PER_POOL
from analyses.model.delays.waits import Wait
from analyses.model.records import Missing
from analyses.model.tables import is_real_time
from analyses.native.arrays import Ints

if TYPE_CHECKING:
    from analyses.explain.breakdown import ThreadTime


class Standing(NamedTuple):
    is_uncertain: bool
    is_background: bool


class Rank(NamedTuple):
    """The lowest comes first."""

    is_unasked: bool  # it is not the one that the recorder saved the trace for
    standing: Standing
    is_repeat: bool
    minus_weight: int
    minus_length: int
    begin: int


@dataclass(eq=False)
class Finding:
    """The delays of one thread that have the same root cause."""

    worst: Delay
    background: str | None  # why it ranks low, if it does
    waits: list[Wait] = field(default_factory=list)
    counted_over_ns: int = 0  # `waits` has every such delay that is at least this long
    is_count_whole: bool = True  # that is the shortest that is listed at all
    is_repeat: bool = False  # several threads of the same name fared worse
    is_extra: bool = False  # only a high limit has made room for it
    incident: int = 1
    others: list["Finding"] = field(default_factory=list)  # at the head of an incident: its other victims
    is_head: bool = True
    shared: Wait | None = None  # of its waits, the one at the time of its incident, if that is not the worst

    @cached_property
    def explanation(self) -> Explanation:
        """Of the worst."""
        return finish(self.worst)

    @property
    def standing(self) -> Standing:
        return Standing(self.worst.is_uncertain, self.background is not None)

    @property
    def rank(self) -> Rank:
        """A storage thread's delay may have held up no program, so it follows theirs that stand out."""
        wait, owners = self.worst.wait, self.worst.trace.owners
        is_storage = self.background is None and owners.is_kernel[wait.thread] and not is_real_time(wait.prio)
        weight = min(wait.length, wait.long_ns) if is_storage else wait.length
        return Rank(not wait.has_fired, self.standing, self.is_repeat, -weight, -wait.length, wait.begin)

    @property
    def like_worst(self) -> list[Wait]:
        """The worst wait and those of its order. The rest may have the same cause, and be quite ordinary."""
        return [wait for wait in self.waits if wait.length >= self._least_like_worst]

    @property
    def is_like_worst_whole(self) -> bool:
        return self.is_count_whole or self.counted_over_ns <= self._least_like_worst

    @property
    def _least_like_worst(self) -> float:
        worst = self.worst.wait
        return max(worst.length / OUTLIER_FACTOR, min(LIKE_USUAL * worst.usual_ns, worst.length / LIKE_USUAL))


@frozen
class Triage:
    findings: list[Finding]  # at least the best `limit`
    blind_spot: str | None  # why a long delay could have gone unseen
    floor_ns: int  # shorter delays are not listed
    counted_over_ns: int  # the largest among the best `limit`; background ones count only if there is no other
    measured: Measured | None = None
    named: "tuple[ThreadTime, ...]" = ()  # if threads were asked for: the life of the one that stands for them

    @property
    def incidents(self) -> list[Finding]:
        """The head of each."""
        return [finding for finding in self.findings if finding.is_head]

    @property
    def longest(self) -> Finding | None:
        """Among those that are not background."""
        foreground = (finding for finding in self.findings if finding.background is None)
        return max(foreground, key=lambda finding: finding.worst.wait.length, default=None)

    @cached_property
    def notable(self) -> Finding | None:
        """The head of the first incident in which a delay stands out."""
        foreground = [finding for finding in self.findings if finding.background is None]
        waits = [wait for finding in foreground for wait in finding.waits]
        incidents = {finding.incident for finding in foreground if is_notable(finding.worst, waits)}
        return next((head for head in self.incidents if head.incident in incidents), None)

    @property
    def headline(self) -> str:
        if self.measured and not self.notable:
            return self.measured.sentence
        top = self.notable or self.longest
        said = headline(top.explanation if top else None, self.stands_out, is_sure=self.blind_spot is None)
        by_tracer = max((one.worst.wait.length for one in self.findings if one.background == BY_TRACER), default=0)
        if self.stands_out or by_tracer <= (top.worst.wait.length if top else 0):
            return said
        return f"{said}, apart from {format_length(by_tracer)} that the tracer itself caused"

    @property
    def stands_out(self) -> bool:
        return self.notable is not None or (self.measured is not None and self.measured.length >= NOTABLE_NS)


def is_notable(delay: Delay, waits: list[Wait], elsewhere_ns: int = 0) -> bool:
    """Whether it is long in itself, or far longer than any at another time and than the longest of another run.

    What its own thread goes through just before or after it belongs to the same trouble.
    """
    top = delay.wait
    if top.has_fired or top.length >= top.long_ns:
        return True
    if not top.is_for_cpu and delay.main.type.kind == "unknown":  # short, and nothing shows that it was amiss
        return False
    if top.length < max(FLOOR_NS, OUTLIER_FACTOR * elsewhere_ns):
        return False
    return not any(_is_rival(wait, top) for wait in waits) and not is_fair_sharing(delay)


def _is_rival(wait: Wait, top: Wait) -> bool:
    """Whether it is nearly as long, and at another time."""
    gap = max(top.begin - wait.end, wait.begin - top.end)
    return OUTLIER_FACTOR * wait.length > top.length and gap >= (wait.thread == top.thread) * top.length


def is_fair_sharing(delay: Delay) -> bool:
    """Ordinary threads take turns on a CPU, and each may have to sit a round out."""
    holder = delay.main.subject
    if delay.main.type is not held_cpu or is_real_time(delay.wait.prio) or delay.trace.owners.is_kernel[holder]:
        return False
    return delay.wait.prio != Missing.VALUE and not is_real_time(delay.priority_of(holder))


class Findings:
    def __init__(self, pools: Ints) -> None:
        self._pools = pools
        self._findings: dict[tuple[int, object], Finding] = {}
        self._standings: set[tuple[int, Standing]] = set()
        # By standing and pool: the longest delays of its few worst-hit threads.
        self._leaders: dict[tuple[Standing, int], dict[int, int]] = defaultdict(dict)
        self._ranks: SortedList[tuple[Standing, bool, int]] = SortedList()  # as each ranked when it was made

    def add(self, delay: Delay, background: str | None, is_extra: bool) -> None:
        wait, new = delay.wait, Finding(delay, background, is_extra=is_extra)
        self._standings.add((wait.thread, new.standing))
        leaders = self._leaders[new.standing, self._pools[wait.thread]]
        leaders[wait.thread] = max(leaders.get(wait.thread, 0), wait.length)
        if len(leaders) > THREADS_PER_POOL:
            del leaders[min(reversed(leaders), key=leaders.__getitem__)]
        group = self._findings.setdefault((wait.thread, _root_of(delay)), new)
        if group is new:
            self._ranks.add((new.standing, wait.thread not in leaders, -wait.length))
        is_alike = (background is None) == (group.background is None)  # habits do not add to a stall's count
        if new.rank < group.rank:
            group.worst, group.background = delay, background
            group.waits = [*group.waits, wait] if is_alike else [wait]
        elif is_alike:
            group.waits.append(wait)

    def has(self, thread: int, standing: Standing) -> bool:
        return (thread, standing) in self._standings

    def threads(self) -> set[int]:
        return {thread for thread, _ in self._standings}

    def place_of(self, thread: int, length: int, standing: Standing) -> int:
        """About how many findings would rank above a new one for such a wait."""
        leaders = self._leaders[standing, self._pools[thread]]
        is_repeat = len(leaders) == THREADS_PER_POOL and min(leaders.values()) >= length
        return self._ranks.bisect_right((standing, is_repeat and thread not in leaders, -length))

    def ranked(self) -> list[Finding]:
        for finding in self._findings.values():
            thread = finding.worst.wait.thread
            finding.is_repeat = thread not in self._leaders[finding.standing, self._pools[thread]]
        return sorted(self._findings.values(), key=lambda finding: finding.rank)


def _root_of(delay: Delay) -> object:
    """The same for two delays whose root causes have one kind and name. Threads of one name count as one."""
    cause, subject, detail = delay.main
    name = delay.trace.thread_name(subject, delay.wait.end) if cause.about is About.THREAD else subject
    return cause.kind, cause.name, cause.role, name, detail

"""Where a thread's wall time went, along its critical path and by the same causes as triage."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import gcd
from typing import NamedTuple

import numpy as np

from analyses.base.cancel import tell_progress
from analyses.base.times import Range, format_length
from analyses.describe.words import cause_name, label
from analyses.explain.delay import Delay
from analyses.explain.finishing import charge
from analyses.explain.phases import Grain, Phase, grains_of, phases
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.records import Missing
from analyses.model.tables import Status
from analyses.queries.criteria import Criteria, criteria_in
from analyses.trace import Trace

BUDGET = 60_000  # in spans, as `Path.cost` counts them: for a whole walk, and again for samples if that fails
_PATH_COST = 60  # of settling even the shortest
_SAMPLE_SPANS = 1000  # of the whole machine, in one sample
_GOLDEN = 0.6180339887
_PHASES = 8
_LONGEST_KEPT = 100


@dataclass(frozen=True)
class BreakdownRow:
    """One cause. Threads of one name count together."""

    kind: str
    name: str
    duration_ns: int
    role: str | None
    group: str
    label: str
    waiters: dict[str, int] | None  # if it kept threads blocked: for how long, by their names
    longest_begin_ns: int | None  # of the longest stretch that is known to be its own
    longest_ns: int | None


class ThreadTime(NamedTuple):
    thread: int
    begin: int
    end: int


@dataclass(frozen=True)
class Breakdown:
    rows: list[BreakdownRow]  # largest first
    phases: list[Phase]  # of the longest-lived thread
    stretches: list[ThreadTime]  # that were broken down, longest first
    estimated_ns: int  # of the total: shared out as samples suggest
    longest: dict[str, list[ThreadTime]]  # by a row's label, its longest stretches
    name: str  # of the longest-lived thread

    @property
    def duration_ns(self) -> int:
        return sum(row.duration_ns for row in self.rows)

    @property
    def groups(self) -> dict[str, list[BreakdownRow]]:
        """Largest first."""
        found = defaultdict(list)
        for row in self.rows:
            found[row.group].append(row)
        return dict(sorted(found.items(), key=lambda item: -sum(row.duration_ns for row in item[1])))

    @property
    def headline(self) -> str:
        parts = (f"{format_length(row.duration_ns)} {row.label}" for row in self.rows[:3])
        return f"{format_length(self.duration_ns)}: {'about ' if self.estimated_ns else ''}{', '.join(parts)}"


class _Key(NamedTuple):
    kind: str
    name: str
    role: str | None
    group: str
    label: str


@dataclass
class _Tally:
    times: Counter[_Key] = field(default_factory=Counter)
    waiters: dict[_Key, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    stretches: dict[_Key, list[ThreadTime]] = field(default_factory=lambda: defaultdict(list))

    def add(self, delay: Delay) -> None:
        ledger, ran = delay.path.ledger, defaultdict(list)
        for leg in delay.path.legs:
            if leg.status == Status.RUNNING:
                ran[leg.thread].append(ThreadTime(leg.thread, leg.begin, leg.end))
        for culprit, length in delay.totals.items():
            named, cause = charge(delay, culprit), culprit.type
            key = _Key(cause.kind, cause_name(named), cause.role, str(cause.activity), label(named))
            self.times[key] += length
            for thread, waited in ledger.sufferers.get(culprit, {}).items():
                self.waiters[key][delay.trace.thread_name(thread, delay.wait.end)] += waited
            self.stretches[key] += map(ThreadTime._make, delay.path.blocked.get(culprit, ()))
            if cause.role == "worked":
                self.stretches[key] += ran[culprit.subject]


def lives(trace: Trace, threads: Sequence[int], within: Range) -> list[ThreadTime]:
    found = []
    for thread in threads:
        born, died = trace.threads[["born", "died"]][thread].tolist()
        life = Range(born, within.end if died < 0 else died).clip(within)
        if life.length:
            found.append(ThreadTime(thread, life.begin, life.end))
    return found


def leading_threads(trace: Trace, threads: Sequence[int]) -> list[int]:
    """For each process, the thread whose wall time stands for it.

    A process that ends in the trace waits for its work in its first thread. A server's first thread may only rest, so
    there it is the one that ran longest. A child that one of these outlived is part of its time, and is left out.
    """
    running = trace.thread_spans.totals(len(trace.threads)).times[:, Status.RUNNING]
    members = defaultdict(list)
    for thread in threads:
        members[int(trace.owners.main_threads[thread])].append(thread)
    return [
        first if first in own and trace.threads["died"][first] >= 0 else max(own, key=running.__getitem__)
        for first, own in members.items()
        if not _is_within_parent(trace, first, members)
    ]


def leading_life(trace: Trace, within: Range, chosen: Criteria) -> list[ThreadTime]:
    """Of the one thread that best stands for those chosen; none, if it was not alive then."""
    running = trace.thread_spans.totals(len(trace.threads)).times[:, Status.RUNNING]
    thread = max(leading_threads(trace, chosen.threads) or chosen.threads, key=running.__getitem__)
    return lives(trace, [thread], within.clip(chosen.stay_of(thread)))


def _is_within_parent(trace: Trace, child: int, processes: Container[int]) -> bool:
    parent, died = int(trace.owners.main_threads[trace.threads["parent"][child]]), trace.threads["died"]
    return parent != child and parent in processes and bool(0 <= died[child] <= died[parent])


def named_times(
    trace: Trace, within: Range, threads: Sequence[str], processes: Sequence[str], groups: Sequence[str] = ()
) -> list[ThreadTime]:
    """By names or ids."""
    chosen = criteria_in(trace, threads=threads, processes=processes, groups=groups)
    leading = chosen.threads if threads else leading_threads(trace, chosen.threads)
    return [life for thread in leading for life in lives(trace, [thread], within.clip(chosen.stay_of(thread)))]


def breakdown(trace: Trace, stretches: Sequence[ThreadTime], most: int = 0) -> Breakdown:
    """It adds up to their lengths exactly, also where it is estimated. `most` is a budget in place of the usual."""
    stretches = sorted(stretches, key=lambda one: one.begin - one.end)
    most = most or BUDGET
    tally, grains, budget, left = _Tally(), list[Grain](), most, list[ThreadTime]()
    for stretch in stretches:
        delay = _walk(trace, stretch, budget) if not left and budget > 0 and _may_fit(trace, stretch, most) else None
        if delay is None or delay.path.cost > budget:
            left.append(stretch)
            continue
        budget -= delay.path.cost + _PATH_COST
        tally.add(delay)
        grains = grains or list(grains_of(delay, delay.wait.length))
    estimated_ns, sampled = _estimate(trace, left, tally, most)
    longest = {
        key.label: sorted(own, key=lambda one: one.begin - one.end)[:_LONGEST_KEPT]
        for key, own in tally.stretches.items()
    }
    rows = [
        BreakdownRow(
            key.kind,
            key.name,
            length,
            key.role,
            key.group,
            key.label,
            dict(tally.waiters[key].most_common()) or None,
            *next(((one.begin, one.end - one.begin) for one in longest.get(key.label, ())), (None, None)),
        )
        for key, length in tally.times.most_common()
        if length
    ]
    name = trace.thread_name(stretches[0].thread, stretches[0].end) if stretches else ""
    return Breakdown(rows, phases(grains or sampled, _PHASES), stretches, estimated_ns, longest, name)


def _may_fit(trace: Trace, stretch: ThreadTime, budget: int) -> bool:
    """A path reads a waker's spans all at once, so in a large trace no thread may have too many."""
    tracks, counts = trace.thread_spans.counts_in(stretch.begin, stretch.end)
    return bool(counts[tracks == stretch.thread].sum() < budget // 2 and counts.max(initial=0) < 4 * BUDGET)


def _walk(trace: Trace, stretch: ThreadTime, budget: int) -> Delay:
    return Delay(trace, Wait(*stretch, cpu=-1, prio=Missing.VALUE, evidence=Evidence.NONE), budget)


def _estimate(trace: Trace, stretches: list[ThreadTime], tally: _Tally, most: int) -> tuple[int, list[Grain]]:
    """Walks evenly spread samples, and shares out the rest like them. Gives that rest, and the first's grains."""
    sample, budget, grains = _Tally(), most, list[Grain]()
    for piece in _spread_pieces(trace, stretches):
        delay = _walk(trace, piece, most // 4)
        sample.add(delay)
        if piece.thread == stretches[0].thread:
            times = sum((grain.times for grain in grains_of(delay, stretches[0].end)), Counter())
            grains.append(Grain(piece.begin, piece.end, times))
        budget -= delay.path.cost + _PATH_COST + len(delay.totals)
        if budget <= 0:
            break
        tell_progress("sampling", 1 - budget / most)
    tell_progress()
    whole, walked = sum(one.end - one.begin for one in stretches), sample.times.total()
    so_far = shared = 0
    for key, length in sample.times.most_common():
        so_far += length
        tally.times[key] += (part := so_far * whole // walked - shared)
        shared += part
        tally.waiters[key] += {name: waited * whole // walked for name, waited in sample.waiters[key].items()}
        tally.stretches[key] += sample.stretches[key]
    grains.sort(key=lambda grain: grain.begin)
    for grain, following in zip(grains, [*grains[1:], None], strict=False):
        grain.end = following.begin if following else stretches[0].end
    return whole - walked, grains


def _spread_pieces(trace: Trace, stretches: list[ThreadTime]) -> Iterator[ThreadTime]:
    """All of the stretches, in pieces of about one length. However few are taken, they are evenly spread.

    A stride of the golden ratio does that. An even one would need to know how many pieces the budget will pay for.
    Without that, its mean error was 10.3%, against 6.6% for this.
    """
    if not stretches:
        return
    begin, end = min(one.begin for one in stretches), max(one.end for one in stretches)
    length = (end - begin) * _SAMPLE_SPANS // max(trace.thread_spans.count_at_most(None, begin, end), 1) + 1
    counts = np.array([-((one.begin - one.end) // length) for one in stretches])
    firsts = counts.cumsum() - counts
    total = int(counts.sum())
    stride = next(step for step in count(int(total * _GOLDEN)) if gcd(step, total) == 1)
    for turn in range(total):
        number = turn * stride % total
        place = int(firsts.searchsorted(number, "right")) - 1
        thread, first, last = stretches[place]
        start = first + (number - int(firsts[place])) * length
        yield ThreadTime(thread, start, min(start + length, last))

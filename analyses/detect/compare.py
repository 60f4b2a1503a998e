"""What differs between two runs. Everything is matched by name, since tids and IRQ numbers change."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range, format_length
from analyses.describe.sentences import root_label, sentence
from analyses.describe.words import cause_name
from analyses.detect.order.findings import Finding, is_notable
from analyses.detect.order.ranking import FIRST_ROWS, triage
from analyses.explain.breakdown import breakdown, named_times
from analyses.explain.delay import Delay
from analyses.explain.finishing import charge, finish
from analyses.model.delays.causes import Culprit
from analyses.model.delays.thresholds import CHANGE_FACTOR, TELLING_SHARE
from analyses.model.recording import Family
from analyses.model.tables import FrameState, LineKind, Status, ThreadId
from analyses.queries.criteria import Criteria
from analyses.queries.io.disks import depth_cells, disks_with_requests
from analyses.queries.sched.irqs import describe_line
from analyses.queries.sched.threads import WAITING, times_by_status
from analyses.trace import Trace

DELAY, TOTAL, WALL = "worst delay", "total", "wall time"
_STATES = {
    "running": (Status.RUNNING,),
    "waiting": WAITING,
    "uninterruptible": (Status.UNINTERRUPTIBLE,),
    "stopped": (Status.STOPPED,),
}
_NEEDED = {
    "waiting": Family.WAKEUPS,
    "hard": Family.HARD_IRQS,
    "softirq": Family.SOFTIRQS,
    "vector": Family.VECTORS,
    "disk": Family.DISK_REQUESTS,
}


class Run(NamedTuple):
    trace: Trace
    within: Range


@dataclass(frozen=True)
class ChangeRow:
    subject: str  # whose figure it is
    kind: str
    name: str
    before_ns: int
    after_ns: int
    change_ns: int
    measure: str
    matters: bool
    summary: str
    begin_ns: int | None = None  # of the delay, in the run where it is longer


@dataclass(frozen=True)
class Comparison:
    rows: list[ChangeRow]  # all, largest change first
    findings: dict[ChangeRow, Finding]  # behind the rows of delays

    @property
    def leading(self) -> list[ChangeRow]:
        """A stall that came or went matters more than any shift in load."""
        telling = [row for row in self.rows if row.matters]
        return [row for row in telling if row.measure == DELAY] or telling

    @property
    def others(self) -> list[ChangeRow]:
        leading = set(self.leading)
        return [row for row in self.rows if row.matters and row not in leading]

    @property
    def headline(self) -> str:
        return next((row.summary for row in self.leading), "Nothing differs that is worth telling")


def _stem(name: str) -> str:
    """The workers of a pool differ in their numbers."""
    return re.sub(r"(?<=[-_/:# ])\d.*", "*", name)


def compare(before: Run, after: Run) -> Comparison:
    findings = dict(_delay_changes(before, after))
    rows = [*findings, *_total_changes(before, after)]
    return Comparison(sorted(rows, key=lambda row: -abs(row.change_ns)), findings)


def _delay_changes(before: Run, after: Run) -> Iterator[tuple[ChangeRow, Finding]]:
    """Each incident, against the other run's longest delay of that victim.

    A victim that the other run lacks is held against that run's longest delay of any.
    """
    found = [triage(run.trace, run.within, Criteria(), FIRST_ROWS).findings for run in (before, after)]
    earlier, later = ([finding for finding in own if finding.background is None] for own in found)
    for is_after, own, others, other_run in ((True, later, earlier, before), (False, earlier, later, after)):
        longest: dict[str, int] = {}
        for finding in others:
            longest[_victim(finding)] = max(longest.get(_victim(finding), 0), finding.worst.wait.length)
        present = set(map(_stem, other_run.trace.facts.names))
        waits, told = [wait for finding in own for wait in finding.waits], set()
        for finding in filter(lambda finding: finding.is_head, own):
            delay, victim = finding.worst, _victim(finding)
            key = victim, delay.main.type.kind, cause_name(finding.explanation.main)
            length, other = delay.wait.length, longest.get(victim, 0)
            if key in told or (length <= other and not is_notable(delay, waits)):
                continue
            told.add(key)
            beside = f"at worst {format_length(other)}" if other else "no such delay"
            of_any = max(longest.values(), default=0)
            usual = other if victim in present else of_any
            matters = is_notable(delay, waits, of_any) and length >= CHANGE_FACTOR * usual
            as_long = [
                one.worst for one in others if _victim(one) == victim and one.worst.wait.length * CHANGE_FACTOR > length
            ]
            if as_long and is_notable(delay, waits) and not any(_may_share_cause(delay, one) for one in as_long):
                beside = f"{beside}, but for another cause: {root_label(finish(as_long[0]))}"
                matters, other = True, 0
            elif length <= other:
                continue
            was, now = (other, length) if is_after else (length, other)
            summary = f"{'After' if is_after else 'Before'}, {sentence(finding.explanation)}"
            summary += f"; {'before' if is_after else 'after'}, {beside}"
            matters = matters and not delay.is_uncertain
            yield ChangeRow(*key, was, now, now - was, DELAY, matters, summary, delay.wait.begin), finding


def _may_share_cause(delay: Delay, other: Delay) -> bool:
    """Whether the root cause of one delay took a good part of another, or might have."""
    if "unknown" in (delay.main.type.kind, other.main.type.kind):
        return True
    root, is_crowd = delay.main, bool(delay.crowd or other.crowd)
    # Two runs may know a disk, a peer or a timer's callback under different names.
    is_named = root.type.kind in ("thread", "hard", "softirq") and not is_crowd

    def name(of: Delay, culprit: Culprit) -> tuple[str, str | None, str]:
        return culprit.type.kind, culprit.type.role, _stem(cause_name(charge(of, culprit))) if is_named else ""

    shared = sum(length for culprit, length in other.totals.items() if name(other, culprit) == name(delay, root))
    return shared >= TELLING_SHARE * other.wait.length


def _victim(finding: Finding) -> str:
    return _stem(finding.worst.trace.thread_name(finding.worst.wait.thread, finding.worst.wait.end))


def _totals(run: Run) -> Counter[tuple[str, str]]:
    """By kind and name. Threads count under their own names, as not every tracer tells their processes."""
    (trace, within), totals = run, Counter[tuple[str, str]]()
    times, edges = times_by_status(trace, within), np.array([within.begin, within.end])
    threads = np.flatnonzero(times.any(axis=1) & ~trace.owners.is_tracer)
    threads = threads[threads >= ThreadId.FIRST]
    names = list(map(_stem, trace.thread_names(threads, within.end)))
    for kind, states in _STATES.items():
        for name, length in zip(names, times[threads][:, list(states)].sum(axis=1).tolist(), strict=True):
            totals[kind, name] += length
    for number, line in enumerate(trace.lines):
        if number and line.kind != LineKind.HRTIMER:  # a callback's address differs from boot to boot
            named = describe_line(trace, number)
            totals[named.kind, named.name] += int(trace.frames.profile(number, edges).times[0, FrameState.COMPLETE])
    for disk in disks_with_requests(trace):
        totals["disk", trace.disk_name(disk, by_number=True)] += int(depth_cells(trace, disk, edges)[0])
    return totals


def _total_changes(before: Run, after: Run) -> Iterator[ChangeRow]:
    """BEFORE is scaled to AFTER's length. The change must show even in the shorter of the two."""
    earlier, later = _totals(before), _totals(after)
    lengths = max(before.within.length, 1), max(after.within.length, 1)
    for kind, name in sorted(earlier + later):
        family = _NEEDED.get(kind, Family.SWITCHES)
        if before.trace.has(family) and after.trace.has(family):
            was, now = earlier[kind, name] * lengths[1] // lengths[0], later[kind, name]
            matters = abs(now - was) >= TELLING_SHARE * lengths[1] and max(was, now) >= CHANGE_FACTOR * min(was, now)
            subject = name if kind in _STATES else "disk" if kind == "disk" else "interrupts"
            what = f"{name} was {kind}" if kind in _STATES else f"{kind} {name} was busy"
            summary = f"{what} for {format_length(now)} of {format_length(lengths[1])}; before, {_amount(was)}"
            if not now:
                summary = f"Only before, {what}: for {format_length(was)} of {format_length(lengths[1])}"
            yield ChangeRow(subject, kind, name, was, now, now - was, TOTAL, matters, summary)


def _amount(length: int) -> str:
    return format_length(length) if length else "not at all"


def compare_times(
    before: Run, after: Run, threads: Sequence[str], processes: Sequence[str], groups: Sequence[str] = ()
) -> Comparison:
    """Breakdowns of the same threads in each run. A job's are held against each other as they are.

    Where the threads outlast either range, BEFORE is scaled to AFTER's length.
    """
    runs, subject = (before, after), ", ".join([*threads, *processes, *groups])
    stretches = [named_times(*run, threads, processes, groups) for run in runs]
    earlier, later = (breakdown(run.trace, own) for run, own in zip(runs, stretches, strict=True))
    is_job = all(
        run.within.begin < one.begin and one.end < run.within.end
        for run, own in zip(runs, stretches, strict=True)
        for one in own
    )
    scale = (1, 1) if is_job else (later.duration_ns, max(earlier.duration_ns, 1))
    was = {row.label: row.duration_ns * scale[0] // scale[1] for row in earlier.rows}
    now = {row.label: row.duration_ns for row in later.rows}
    telling = TELLING_SHARE * max(sum(was.values()), later.duration_ns)
    rows = []
    for label, row in {row.label: row for row in (*earlier.rows, *later.rows)}.items():
        old, new = was.get(label, 0), now.get(label, 0)
        summary = f"{subject}: {label} took {format_length(new) if new else 'no time'}; before, {_amount(old)}"
        rows.append(
            ChangeRow(subject, row.kind, row.name, old, new, new - old, WALL, abs(new - old) >= telling, summary)
        )
    return Comparison(sorted(rows, key=lambda row: -abs(row.change_ns)), {})

"""Where in the code a delay's victim was, and each of its causes."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from analyses.base.times import Range
from analyses.describe.explanation import Location
from analyses.explain.causes.on_cpu import LONG_CALL, throttled, worked
from analyses.explain.clues.work_items import function_of, is_work
from analyses.explain.ledger import Stretches
from analyses.explain.path import Path
from analyses.model.delays.causes import About, Culprit
from analyses.model.delays.thresholds import FEWEST_SAMPLES, MAJORITY, SAMPLED_SHARE
from analyses.model.delays.waits import Wait
from analyses.model.recording import Family
from analyses.model.tables import ChangeSpan, Status
from analyses.native.arrays import Ints
from analyses.queries.stacks.tallies import Tally, has_stacks, merged, of_absences, of_samples, tallies
from analyses.symbols.frame import Stack, StackFrame
from analyses.symbols.meaning import kernel_function, own_function
from analyses.trace import Trace

_MOST_SLEEPS = 64  # of one cause; its longest
_MOST_WORK_ITEMS = 256


def victims_location(trace: Trace, wait: Wait) -> Location:
    """Where it spent most of the delay, on a CPU or off."""
    within = Range(wait.begin, wait.end)
    off, on = (
        [*tallies(trace, within, [wait.thread], kind)] if has_stacks(trace, kind) else [] for kind in (False, True)
    )
    return _sampled(on, wait.length) if _total(on) > _total(off) else _blocked(trace, off, wait.length)


def culprits_location(trace: Trace, wait: Wait, path: Path, culprit: Culprit) -> Location:
    """A kernel thread that is blocked for another's sake has the stack of that other."""
    length = path.ledger.totals[culprit]
    sleeps = path.blocked.get(culprit, [])
    if culprit.type is throttled:
        parts = (zip(one.begins.tolist(), one.ends.tolist(), strict=True) for one in path.ledger.stretches[culprit])
        sleeps = [(culprit.subject, begin, end) for begin, end in chain.from_iterable(parts)]
    if sum(end - begin for _, begin, end in sleeps) > MAJORITY * length:
        return _in_sleeps(trace, sleeps) if has_stacks(trace, False) else Location()
    if culprit.type.about not in (About.THREAD, About.LINE) or not culprit.subject:
        return Location()
    location = _sampled(merged(_samples(trace, wait, path, culprit)) if has_stacks(trace, True) else [], length)
    is_worker = culprit.type.about is About.THREAD and trace.owners.is_kernel[culprit.subject]
    if is_worker and (item := _work_item(trace, wait, culprit.subject, path.ledger.stretches[culprit], length)):
        return Location(location.stack or (item,), location.function if item.lack else item.name, culprit.subject, True)
    return location


def _in_sleeps(trace: Trace, sleeps: list[tuple[int, int, int]]) -> Location:
    """Each is a thread, a beginning and an end."""
    found, length = list[Tally](), 0
    for thread, begin, end in sorted(sleeps, key=lambda sleep: sleep[1] - sleep[2])[:_MOST_SLEEPS]:
        found += of_absences(trace, trace.off_cpu.rows(thread, begin, end), Range(begin, end))
        length += end - begin
    return _blocked(trace, merged(found), length)


def _total(found: list[Tally]) -> int:
    return sum(tally.duration_ns for tally in found)


def _typical(found: list[Tally]) -> tuple[Tally, Stack]:
    """The stack with most of the functions that more than half of the time was spent under, and those functions."""
    times: Counter[StackFrame] = Counter()
    for tally in found:
        times.update(dict.fromkeys(tally.stack, tally.duration_ns))
    total = _total(found)
    usual = {frame for frame, time in times.items() if time > MAJORITY * total}
    best = max(found, key=lambda tally: len(usual.intersection(tally.stack)))
    return best, tuple(frame for frame in best.stack if frame in usual)


def _blocked(trace: Trace, found: list[Tally], length: int) -> Location:
    """Where a call waits by its nature, the kernel's function would add nothing to the call's name."""
    if not found:
        return Location()
    best, usual = _typical(found)
    absence = trace.off_cpu.at(best.longest.thread, best.longest.begin)
    is_stuck = absence is not None and absence.state == Status.UNINTERRUPTIBLE
    function = own_function(usual) or (kernel_function(usual) if is_stuck else None)
    return Location(best.stack, function if _total(found) > MAJORITY * length else None, best.longest.thread)


def _sampled(found: list[Tally], length: int) -> Location:
    if not found:
        return Location()
    best, usual = _typical(found)
    is_enough = sum(tally.count for tally in found) >= FEWEST_SAMPLES and _total(found) > SAMPLED_SHARE * length
    function = kernel_function(usual) or own_function(usual)
    return Location(best.stack, function if is_enough else None, best.longest.thread, True)


def _samples(trace: Trace, wait: Wait, path: Path, culprit: Culprit) -> Iterator[Tally]:
    is_thread = culprit.type.about is About.THREAD
    long_calls = [other.detail for other in path.ledger.totals if other[:2] == (LONG_CALL, culprit.subject)]
    for spans in trace.samples.scan(culprit.subject if is_thread else None, wait.begin, wait.end):
        is_its = np.zeros(len(spans), np.bool_)
        for cpu, begins, ends in path.ledger.stretches[culprit]:
            begun, ended = (edges.searchsorted(spans["begin"], "right") for edges in (begins, ends))
            is_its |= (spans["cpu"] == cpu) & (begun > ended)
        is_its &= spans["line"] == (0 if is_thread else culprit.subject)
        if culprit.type is LONG_CALL:
            is_its &= spans["syscall"] == culprit.detail
        elif culprit.type is worked:
            is_its &= ~np.isin(spans["syscall"], long_calls)
        yield from of_samples(trace, spans[is_its])


def _work_item(trace: Trace, wait: Wait, thread: int, stretches: list[Stretches], length: int) -> StackFrame | None:
    """The function that a kernel worker was given, if one took most of the time. It needs no stacks."""
    if not trace.has(Family.WORK_ITEMS):
        return None
    changes, before = (
        trace.changes.rows(thread, wait.begin, wait.end),
        trace.changes.neighbour(thread, wait.begin, -1, is_work),
    )
    marks = [*filter(None, [before]), *map(ChangeSpan.of, changes[is_work(changes)])]
    ends = [*(mark.begin for mark in marks[1:]), wait.end]
    times: Counter[tuple[int, int]] = Counter()
    for mark, end in zip(marks[:_MOST_WORK_ITEMS], ends, strict=False):
        if (mark.old or mark.new) and not trace.losses_in(mark.begin, end):
            times[mark.old, mark.new] += sum(_overlap(one.begins, one.ends, mark.begin, end) for one in stretches)
    for (name, address), time in times.most_common(1):
        if time > MAJORITY * length:
            return function_of(trace, name, address)
    return None


def _overlap(begins: Ints, ends: Ints, begin: int, end: int) -> int:
    return int((ends.clip(begin, end) - begins.clip(begin, end)).sum())

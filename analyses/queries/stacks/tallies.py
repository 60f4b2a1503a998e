"""Where threads were, off a CPU and on one: their stacks, with the time in each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range
from analyses.model.tables import Counted, Status, ThreadId
from analyses.native.arrays import Ints, Table
from analyses.symbols.frame import Stack, better, names_of
from analyses.trace import Trace, per_trace


@dataclass(frozen=True)
class StackRow:
    """The threads of one name, in one stack."""

    comm: str
    stack: list[str]  # innermost first
    count: int  # of waits, or of samples
    duration_ns: int


class Sighting(NamedTuple):
    """One wait, or one sample."""

    length: int
    begin: int
    thread: int


@dataclass
class Tally:
    comm: str
    stack: Stack
    count: int
    duration_ns: int
    longest: Sighting

    def add(self, other: "Tally") -> None:
        self.count += other.count
        self.duration_ns += other.duration_ns
        self.longest = longer(self.longest, other.longest)


def longer(one: Sighting, other: Sighting) -> Sighting:
    """Of two that are equal, the earlier."""
    return max(one, other, key=lambda sighting: (sighting.length, -sighting.begin))


def has_stacks(trace: Trace, on_cpu: bool) -> bool:
    return not (trace.samples if on_cpu else trace.off_cpu).is_empty


def describe_lack(trace: Trace, on_cpu: bool) -> list[str]:
    """A warning, if the trace has no stacks of that kind."""
    if has_stacks(trace, on_cpu):
        return []
    if on_cpu:
        return ["the trace has no CPU samples; `sudo lttui record --level stacks` records them"]
    return ["the trace has no stacks of switches; `sudo lttui record --level stacks` records them"]


def tallies(trace: Trace, within: Range, threads: Sequence[int] = (), on_cpu: bool = False) -> list[Tally]:
    """Largest first. With no `threads`, for all."""
    table, end = (trace.samples, trace.instance_end(within)) if on_cpu else (trace.off_cpu, within.end)
    tracks: Sequence[int | None] = threads or (None,)
    parts = (spans for thread in tracks for spans in table.scan(thread, within.begin, end))
    if on_cpu:
        return merged(tally for spans in parts for tally in of_samples(trace, spans))
    return merged(tally for spans in parts for tally in of_absences(trace, spans, within))


def stack_row(tally: Tally) -> StackRow:
    return StackRow(tally.comm, names_of(tally.stack), tally.count, tally.duration_ns)


def merged(found: Iterable[Tally]) -> list[Tally]:
    """Many addresses lie in one function."""
    sums: dict[tuple[str, Stack], Tally] = {}
    for tally in found:
        if (known := sums.setdefault((tally.comm, tally.stack), tally)) is not tally:
            known.add(tally)
    return sorted(sums.values(), key=lambda tally: (-tally.duration_ns, tally.comm, tally.stack))


def of_absences(trace: Trace, spans: Table, within: Range) -> Iterator[Tally]:
    """Rows of the table `off_cpu`."""
    begins = spans["begin"].clip(within.begin, within.end)
    lengths = spans["end"].clip(within.begin, within.end) - begins
    is_in = lengths > 0
    return _tally(trace, spans[is_in], spans["user_stack"][is_in], begins[is_in], lengths[is_in])


def of_samples(trace: Trace, spans: Table) -> Iterator[Tally]:
    """Rows of the table `samples`."""
    return _tally(trace, spans, np.zeros(len(spans), np.int64), spans["begin"], sample_lengths(trace, spans))


def sample_lengths(trace: Trace, spans: Table) -> Ints:
    """The time that each stands for."""
    lengths: Ints = spans["period"].clip(0, 1 << 40)
    if (in_cycles := spans["state"] == Counted.CYCLES).any():
        lengths[in_cycles] = np.ceil(lengths[in_cycles] * _ns_per_cycle(trace))
    return lengths


def sampled_stretches(trace: Trace, thread: int, begin: int, end: int) -> Iterator[tuple[int, int, Stack]]:
    """Each of a thread's samples, with the time before it that it stands for."""
    samples = trace.samples.rows(thread, begin, end)
    if len(samples):
        lasts = samples["begin"]
        firsts = np.maximum(lasts - sample_lengths(trace, samples), np.append(begin, lasts[:-1]))
        yield from zip(firsts.tolist(), lasts.tolist(), stacks_of(trace, samples), strict=True)


def stack_at(trace: Trace, thread: int, time: int) -> Stack:
    """Of a thread that is off its CPU then."""
    spans = trace.off_cpu.rows(thread, time, time + 1)
    return stacks_of(trace, spans)[0] if len(spans) else ()


def stacks_of(trace: Trace, spans: Table) -> list[Stack]:
    """For each row of either table."""
    symbols, sides = trace.symbols, [name for name in ("stack", "user_stack") if name in (spans.dtype.names or ())]
    parts = [symbols.stacks(spans[side], symbols.ages(spans[side], spans["begin"])) for side in sides]
    return list(map(_joined, *parts)) if len(parts) > 1 else parts[0]


def _joined(stack: Stack, apart: Stack) -> Stack:
    """A switch's own stack, and the one that was recorded after it for its user frames."""
    if not apart:
        return stack
    kernel, walked, user = (
        tuple(frame for frame in frames if frame.is_kernel == side)
        for frames, side in ((stack, True), (stack, False), (apart, False))
    )
    return kernel + better(user, walked) if stack else apart


def _tally(trace: Trace, spans: Table, user_stacks: Ints, begins: Ints, lengths: Ints) -> Iterator[Tally]:
    if not len(spans):
        return
    ages, user_ages = (trace.symbols.ages(stacks, spans["begin"]) for stacks in (spans["stack"], user_stacks))
    names = trace.name_numbers(spans["thread"], spans["begin"])
    keys = np.array([names, spans["stack"], user_stacks, ages, user_ages])
    order = np.lexsort((begins, -lengths, *keys))
    firsts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    longest = order[firsts]
    counts, totals = np.diff(firsts, append=len(order)), np.add.reduceat(lengths[order], firsts)
    sightings = map(Sighting, lengths[longest].tolist(), begins[longest].tolist(), spans["thread"][longest].tolist())
    stacks, times = stacks_of(trace, spans[longest]), spans["begin"][longest].tolist()
    for sighting, time, stack, count, total in zip(sightings, times, stacks, counts, totals, strict=True):
        yield Tally(trace.thread_name(sighting.thread, time), stack, int(count), int(total), sighting)


@per_trace
def _ns_per_cycle(trace: Trace) -> float:
    """The sampled threads' time on a CPU, over the cycles that their samples count."""
    cycles = np.zeros(len(trace.threads))
    for spans in trace.samples.scan(None, 0, trace.whole.end + 1):
        np.add.at(cycles, spans["thread"], spans["period"])
    cycles[ThreadId.IDLE] = 0
    running = trace.thread_spans.totals(len(cycles)).times[:, Status.RUNNING]
    return float(running[cycles > 0].sum() / max(cycles.sum(), 1))

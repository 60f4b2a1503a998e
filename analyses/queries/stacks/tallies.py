"""Where threads were, off a CPU and on one: their stacks, with the time in each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.frozen import frozen
from analyses.base.in_columns import InColumns
from analyses.base.times import Range
from analyses.model.tables import Counted, Status, ThreadId
from analyses.native.arrays import Ints, Table, joined
from analyses.native.struct import Struct
from analyses.queries.stacks.runs import Runs, ranks_of
from analyses.symbols.frame import Stack, StackFrame, better, hint_for, names_of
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


class Sum(Struct):
    """A tally's figures, with its longest sighting."""

    comm: int  # a number in a list of names
    stack: int  # and one in a list of stacks
    count: int
    duration_ns: int
    length: int
    begin: int
    thread: int


@frozen
class Tallies:
    """Largest first. There may be a million, so objects are made only for those that are read."""

    sums: Table
    stacks: Runs  # of each, as numbers in `frames`
    frames: list[StackFrame]
    comms: list[str]

    def __len__(self) -> int:
        return len(self.sums)

    def __iter__(self) -> Iterator[Tally]:
        for (comm, _, count, duration_ns, *longest), first, end in zip(
            map(np.void.item, self.sums), self.stacks.firsts, self.stacks.ends, strict=True
        ):
            stack = tuple(map(self.frames.__getitem__, self.stacks.numbers[first:end].tolist()))
            yield Tally(self.comms[comm], stack, count, duration_ns, Sighting(*longest))

    def rows(self) -> InColumns[StackRow]:
        names = np.array([frame.name for frame in self.frames], object)

        def columns_of(rows: slice) -> list[list[Any]]:
            sums, stacks = self.sums[rows], self.stacks.take(rows).compact()
            every, ends = names[stacks.numbers].tolist(), stacks.ends.tolist()
            comms = [self.comms[comm] for comm in sums["comm"].tolist()]
            lists = [every[first:end] for first, end in pairwise([0, *ends])]
            return [comms, lists, sums["count"].tolist(), sums["duration_ns"].tolist()]

        return InColumns(StackRow, len(self), columns_of)

    def largest(self, count: int | None) -> Self:
        return replace(self, sums=self.sums[:count], stacks=self.stacks.take(slice(count)))

    @property
    def duration_ns(self) -> int:
        return sum(self.sums["duration_ns"].tolist())

    def hint(self) -> list[str]:
        lacks = np.array([bool(frame.lack) for frame in self.frames], np.bool_)
        counts: Counter[int] = Counter()
        for part in self.stacks.parts() if lacks.any() else ():
            counts.update(part.numbers[lacks[part.numbers]].tolist())
        return hint_for({self.frames[number]: count for number, count in counts.items()})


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


def tallies(trace: Trace, within: Range, threads: Sequence[int] = (), on_cpu: bool = False) -> Tallies:
    """With no `threads`, for all."""
    table, end = (trace.samples, trace.instance_end(within)) if on_cpu else (trace.off_cpu, within.end)
    tracks: Sequence[int | None] = threads or (None,)
    counting = _Counting(trace)
    for thread in tracks:
        for spans in table.scan(thread, within.begin, end):
            counting.add(*(_samples(trace, spans) if on_cpu else _absences(trace, spans, within)))
    return counting.finish()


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
    return _named(trace, *_absences(trace, spans, within))


def of_samples(trace: Trace, spans: Table) -> Iterator[Tally]:
    """Rows of the table `samples`."""
    return _named(trace, *_samples(trace, spans))


def _absences(trace: Trace, spans: Table, within: Range) -> tuple[Table, Table]:
    begins = spans["begin"].clip(within.begin, within.end)
    lengths = spans["end"].clip(within.begin, within.end) - begins
    spans, begins, lengths = (rows.compress(lengths > 0) for rows in (spans, begins, lengths))
    return _summed(trace, spans, spans["user_stack"], begins, lengths)


def _samples(trace: Trace, spans: Table) -> tuple[Table, Table]:
    return _summed(trace, spans, np.zeros(len(spans), np.int64), spans["begin"], sample_lengths(trace, spans))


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


def _summed(trace: Trace, spans: Table, user_stacks: Ints, begins: Ints, lengths: Ints) -> tuple[Table, Table]:
    """For each thread's name and unnamed stack: its longest span, and a Sum that lacks its name and stack."""
    ages, user_ages = (trace.symbols.ages(stacks, spans["begin"]) for stacks in (spans["stack"], user_stacks))
    sums = np.zeros(len(spans), Sum.dtype)
    sums["count"], sums["duration_ns"] = 1, lengths
    sums["length"], sums["begin"], sums["thread"] = lengths, begins, spans["thread"]
    names = trace.name_numbers(spans["thread"], spans["begin"])
    longest, sums = _added_up(sums, [names, spans["stack"], user_stacks, ages, user_ages])
    return spans.take(longest), sums


def _added_up(sums: Table, keys: list[Ints]) -> tuple[Ints, Table]:
    """Those whose keys are all the same become one. Gives the row with the longest sighting of each, and the totals."""
    if not len(sums):
        return np.zeros(0, np.int64), sums
    order = np.lexsort(keys)
    is_first = np.append(True, np.diff(np.array(keys).take(order, axis=1)).any(axis=0))
    if not is_first.all():
        order = order[np.lexsort((sums["begin"][order], -sums["length"][order], is_first.cumsum()))]
    firsts = np.flatnonzero(is_first)
    totals = sums.take(order[firsts])
    for column in ("count", "duration_ns"):
        totals[column] = np.add.reduceat(sums[column][order], firsts)
    return order[firsts], totals


def _named(trace: Trace, spans: Table, sums: Table) -> Iterator[Tally]:
    stacks, times = stacks_of(trace, spans), spans["begin"].tolist()
    for (_, _, count, duration_ns, *longest), time, stack in zip(sums.tolist(), times, stacks, strict=True):
        sighting = Sighting(*longest)
        yield Tally(trace.thread_name(sighting.thread, time), stack, count, duration_ns, sighting)


class _Counting:
    """Does what `_named` and `merged` do, with numbers for the names and the frames."""

    def __init__(self, trace: Trace) -> None:
        from analyses.symbols.numbered import NumberedStacks

        self._trace, self._numbered = trace, NumberedStacks(trace.symbols)
        self._comms: dict[str, int] = {}
        self._stacks: dict[bytes, int] = {}
        self._parts = [np.zeros(0, Sum.dtype)]

    def add(self, spans: Table, sums: Table) -> None:
        checkpoint()
        known = self._stacks
        sums["comm"] = self._number_comms(spans["thread"], spans["begin"])
        sums["stack"] = [known.setdefault(stack, len(known)) for stack in self._name_stacks(spans)]
        self._parts.append(sums)

    def _number_comms(self, threads: Ints, times: Ints) -> Ints:
        names = np.where(threads < ThreadId.FIRST, -1 - threads, self._trace.name_numbers(threads, times))
        _, firsts, places = np.unique(names, True, True)
        texts = map(self._trace.thread_name, threads[firsts].tolist(), times[firsts].tolist())
        return np.array([self._comms.setdefault(text, len(self._comms)) for text in texts], np.int64)[places]

    def _name_stacks(self, spans: Table) -> list[bytes]:
        found = self._numbered.stacks(spans["stack"], self._trace.symbols.ages(spans["stack"], spans["begin"]))
        if "user_stack" in (spans.dtype.names or ()):
            rows = np.flatnonzero(spans["user_stack"])
            for row, stack in zip(rows.tolist(), stacks_of(self._trace, spans[rows]), strict=True):
                found[row] = self._numbered.numbering.of_stack(stack)
        return found

    def finish(self) -> Tallies:
        """Among equals, by name and then by stack."""
        frames, comms, packed = self._numbered.numbering.frames, list(self._comms), list(self._stacks)
        self._stacks.clear()
        stacks, sums = Runs.of(packed), joined(self._parts)
        self._parts.clear()
        if len(sums) > len(stacks.ends):  # else no two have the same stack
            sums = _added_up(sums, [sums["comm"], sums["stack"]])[1]
        sums = sums.take(np.argsort(-sums["duration_ns"]))
        is_same = np.diff(sums["duration_ns"]) == 0
        rows = np.flatnonzero(np.append(is_same, False) | np.append(False, is_same))
        tied = sums.take(rows)
        by_stack = stacks.take(tied["stack"]).ranks(frames) if len(rows) else rows
        sums[rows] = tied.take(np.lexsort((by_stack, ranks_of(comms)[tied["comm"]], -tied["duration_ns"])))
        return Tallies(sums, stacks.take(sums["stack"]), frames, comms)


@per_trace
def _ns_per_cycle(trace: Trace) -> float:
    """The sampled threads' time on a CPU, over the cycles that their samples count."""
    cycles = np.zeros(len(trace.threads))
    for spans in trace.samples.scan(None, 0, trace.whole.end + 1):
        np.add.at(cycles, spans["thread"], spans["period"])
    cycles[ThreadId.IDLE] = 0
    running = trace.thread_spans.totals(len(cycles)).times[:, Status.RUNNING]
    return float(running[cycles > 0].sum() / max(cycles.sum(), 1))

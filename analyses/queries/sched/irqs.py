"""Interrupt statistics and instances, per line and per CPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from analyses.base.statistics import joined, largest_first, spread
from analyses.base.times import Range
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import FrameSpan, FrameState, LineKind
from analyses.native.arrays import Ints, Mask, Table, distinct
from analyses.queries.criteria import Criteria
from analyses.queries.sched.threads import longest_part
from analyses.trace import Trace

_LISTING_ORDER = (LineKind.HARD, LineKind.VECTOR, LineKind.SOFTIRQ, LineKind.HRTIMER)


@dataclass(frozen=True)
class IrqStats:
    line: int
    kind: str
    number: int | None
    name: str
    cpu: int | None  # None: several CPUs together
    count: int
    total_ns: int
    self_ns: int
    min_ns: int | None
    mean_ns: int | None
    max_ns: int | None
    stdev_ns: int | None
    p50_ns: int | None
    p99_ns: int | None
    raise_count: int | None
    raise_min_ns: int | None
    raise_mean_ns: int | None
    raise_max_ns: int | None
    returns: dict[str, int] | None  # hard IRQs: how often each value was returned
    uncertain_count: int  # of `count`, those that overlap a loss on their CPU


@dataclass(frozen=True)
class IrqInstance:
    begin_ns: int
    duration_ns: int
    self_ns: int
    cpu: int
    kind: str
    number: int | None
    name: str
    ret: int | None
    raise_ns: int | None
    tid: int | None  # of the thread that it landed on
    comm: str | None
    uncertain: bool


@dataclass(frozen=True)
class LineMoment:
    state: str  # unknown, idle, raised or busy
    spans: list[FrameSpan]  # what is open, on each CPU


@dataclass(frozen=True)
class LineSamples:
    """One value for each instance of a line, except that `raises` has only those that were raised."""

    durations: Ints
    raises: Ints
    cpus: Ints
    self_ns: int
    returns: dict[str, int]
    uncertain: int
    stolen: list[tuple[int, int]]  # thread and self time, largest first


class LineName(NamedTuple):
    kind: str
    number: int | None
    name: str


def describe_line(trace: Trace, number: int) -> LineName:
    line = trace.lines[number]
    has_number = line.kind != LineKind.HRTIMER and line.number != Missing.VALUE
    return LineName(LineKind(line.kind).name.lower(), line.number if has_number else None, trace.line_name(number))


def line_kind(trace: Trace, line: int) -> LineKind:
    return LineKind(trace.lines[line].kind)


def has_lines(trace: Trace) -> bool:
    return len(trace.lines) > 1  # line 0 stands for no line


def ordered_lines(trace: Trace) -> list[int]:
    def place(line: int) -> tuple[int, int, str]:
        return _LISTING_ORDER.index(line_kind(trace, line)), trace.lines[line].number, trace.line_name(line)

    return sorted(range(1, len(trace.lines)), key=place)


def _keeps(trace: Trace, within: Range, chosen: Criteria, spans: Table) -> Mask:
    kept: Mask = chosen.keeps(trace, within, spans) & (spans["state"] == FrameState.COMPLETE)
    return kept


def line_samples(trace: Trace, line: int, within: Range, chosen: Criteria) -> LineSamples:
    durations, raises, cpus = [], [], []
    returns: dict[str, int] = {}
    stolen = np.zeros(len(trace.threads), np.int64)
    uncertain = 0
    for spans in trace.frames.scan(line, within.begin, trace.instance_end(within)):
        spans = spans[_keeps(trace, within, chosen, spans)]
        durations.append(spans["end"] - spans["begin"])
        raises.append(spans["raise_latency"][spans["raise_latency"] >= 0])
        cpus.append(spans["cpu"].astype(np.int16))
        np.add.at(stolen, spans["thread"], spans["self_time"])
        uncertain += int(trace.overlaps_loss(spans, same_cpu=True).sum())
        for value, count in zip(*np.unique(spans["ret"], return_counts=True), strict=True):
            if value != Missing.VALUE:
                returns[str(value)] = returns.get(str(value), 0) + int(count)
    on_cpus = np.concatenate([np.empty(0, np.int16), *cpus])
    return LineSamples(
        joined(durations), joined(raises), on_cpus, int(stolen.sum()), returns, uncertain, largest_first(stolen)
    )


def line_stats(trace: Trace, line: int, samples: LineSamples, cpu: int | None) -> IrqStats:
    runs, raises, kind = spread(samples.durations), spread(samples.raises), trace.lines[line].kind
    return IrqStats(
        line=line,
        **describe_line(trace, line)._asdict(),
        cpu=cpu,
        count=runs.count,
        total_ns=runs.total,
        self_ns=samples.self_ns,
        min_ns=runs.min,
        mean_ns=runs.mean,
        max_ns=runs.max,
        stdev_ns=runs.stdev,
        p50_ns=runs.p50,
        p99_ns=runs.p99,
        raise_count=raises.count if kind == LineKind.SOFTIRQ and trace.has(Family.RAISES) else None,
        raise_min_ns=raises.min,
        raise_mean_ns=raises.mean,
        raise_max_ns=raises.max,
        returns=samples.returns if kind == LineKind.HARD else None,
        uncertain_count=samples.uncertain,
    )


def irq_stats(trace: Trace, within: Range, chosen: Criteria, per_cpu: bool = False) -> list[IrqStats]:
    """A row for each line that has an instance, or for each such line and CPU."""
    rows = []
    for line in ordered_lines(trace):
        samples = line_samples(trace, line, within, chosen)
        if per_cpu:
            for cpu in distinct(samples.cpus).tolist():
                on_cpu = line_samples(trace, line, within, replace(chosen, cpus=(cpu,)))
                rows.append(line_stats(trace, line, on_cpu, cpu))
        elif len(samples.durations):
            rows.append(line_stats(trace, line, samples, chosen.cpus[0] if len(chosen.cpus) == 1 else None))
    return rows


def slowest_instances(trace: Trace, line: int, within: Range, chosen: Criteria, count: int) -> Table:
    end = trace.instance_end(within)
    return trace.frames.longest(line, within.begin, end, count, keep=partial(_keeps, trace, within, chosen))


def instance_log(trace: Trace, line: int | None, within: Range, chosen: Criteria) -> Iterator[Table]:
    """Instances in the order in which they began, a slice of time at once."""
    keep = partial(_keeps, trace, within, chosen)
    for spans in trace.frames.in_order(line, within.begin, trace.instance_end(within), keep):
        yield spans[np.lexsort((spans["depth"], spans["cpu"], spans["begin"]))]


def instance_table(trace: Trace, line: int, within: Range, chosen: Criteria) -> Table:
    """The whole log. Joining its slices would hold it twice, and it may be the largest thing in memory."""
    most = trace.frames.count_at_most(line, within.begin, trace.instance_end(within))
    table, count = np.empty(most, FrameSpan.dtype), 0
    for spans in instance_log(trace, line, within, chosen):
        table[count : count + len(spans)] = spans
        count += len(spans)
    return table[:count]


def longest_instance_on(trace: Trace, line: int, cpu: int, within: Range) -> Range | None:
    """Of the line's instances on a CPU, each cut to the range."""
    spans = trace.frames.rows(line, within.begin, within.end)
    return longest_part(spans[(spans["cpu"] == cpu) & (spans["state"] != FrameState.RAISED)], within)


def describe_instance(trace: Trace, span: FrameSpan) -> IrqInstance:
    tid = trace.tid(span.thread)
    return IrqInstance(
        begin_ns=span.begin,
        duration_ns=span.end - span.begin,
        self_ns=span.self_time,
        cpu=span.cpu,
        **describe_line(trace, span.line)._asdict(),
        ret=None if span.ret == Missing.VALUE else span.ret,
        raise_ns=None if span.raise_latency < 0 else span.raise_latency,
        tid=tid,
        comm=None if tid is None else trace.thread_name(span.thread, span.begin),
        uncertain=bool(trace.losses_in(span.begin, span.end + 1, span.cpu)),
    )


def line_at(trace: Trace, line: int, time: int) -> LineMoment:
    spans = [FrameSpan.of(span) for span in trace.frames.rows(line, time, time + 1) if span["end"] > time]
    if spans:
        return LineMoment("raised" if all(span.state == FrameState.RAISED for span in spans) else "busy", spans)
    covered = {cpu for cpu, begin, end in trace.facts.coverage if begin <= time <= end}
    is_seen = len(covered) == len(trace.cpus) or not trace.facts.is_complete
    return LineMoment("idle" if is_seen and not trace.losses_in(time, time + 1) else "unknown", [])

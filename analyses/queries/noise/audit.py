"""Every source of noise on each CPU, and how long the CPU was left alone.

Noise is all that a CPU does besides idling and running its workload.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.times import Range, merged_windows
from analyses.derived.callbacks import Asking, Run, RunKind, callbacks_of, holders_at
from analyses.describe.noise import Source, remedy
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.lists import IPI, Softirq
from analyses.model.recording import Family
from analyses.model.tables import FrameState, LineKind, ThreadId
from analyses.native.arrays import Ints, Mask, Table, joined, table_from
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.noise import senders
from analyses.queries.noise.runs import Stretches, frames_by_cpu, holders_on, share_out, stays, work_items
from analyses.queries.noise.senders import IpiSender
from analyses.queries.sched.cpus import INTERRUPT_FAMILIES
from analyses.queries.sched.irqs import describe_line
from analyses.trace import Trace, per_trace

_RAISES_READ = 64  # of each softirq, to find the tick


@dataclass(frozen=True)
class NoiseRow:
    """One source on one CPU. Its times leave out whatever ran inside it."""

    cpu: int
    kind: str  # hard, vector, softirq, hrtimer, timer, call, nmi, work or thread
    number: int | None  # of an interrupt, or a thread's tid
    name: str
    count: int
    uncertain_count: int  # those that overlap a loss on the CPU; they give the maximum only if all do
    total_ns: int | None  # None for IPIs of which only the sending was recorded
    max_ns: int | None
    max_begin_ns: int | None
    setting: str | None  # the advice in a word
    advice: str
    senders: list[IpiSender] | None  # of an IPI, so far as they are known


@dataclass(frozen=True)
class CpuNoise:
    """The first four times add up to the range."""

    cpu: int
    noise_ns: int
    workload_ns: int
    idle_ns: int
    unknown_ns: int
    uncertain_ns: int  # of the noise, in disturbances that overlap a loss
    workload: list[str]  # the threads that are no noise
    disturbances: int  # stretches of noise
    longest_ns: int | None
    longest_begin_ns: int | None
    quiet_ns: int | None  # the longest stretch between them; None if no interrupts were recorded
    quiet_begin_ns: int | None
    is_complete: bool  # False if a kind of interrupt, or the switches, were not recorded


class Audit(NamedTuple):
    cpus: list[CpuNoise]
    rows: list[NoiseRow]  # by CPU, and the most time first


def needs(trace: Trace) -> list[Family]:
    """The events without which some noise is not seen at all."""
    has_vectors = Family.VECTORS in health.missing_families(trace) or trace.has(Family.VECTORS)
    return [Family.SWITCHES, Family.HARD_IRQS, Family.SOFTIRQS, *([Family.VECTORS] if has_vectors else [])]


def audit(trace: Trace, within: Range, chosen: Criteria) -> Audit:
    """The chosen threads are the workload. Unless CPUs are chosen too, only those that it ran on are audited."""
    cpus = [cpu for cpu in trace.cpus if not chosen.cpus or cpu in chosen.cpus]
    auditor, found = _Auditor(trace, within, cpus, sorted(chosen.threads_in(within))), Audit([], [])
    for cpu, frames in frames_by_cpu(trace, cpus, within):
        checkpoint()
        summary, rows = auditor.of_cpu(cpu, frames)
        if summary.workload or chosen.cpus or not chosen.threads:
            found.cpus.append(summary)
            found.rows.extend(sorted(rows, key=lambda row: (-(row.total_ns or 0), -row.count)))
    return found


@per_trace
def _tick_lines(trace: Trace) -> set[int]:
    """The tick needs no name: it is the one hrtimer that raises the softirqs of timers and of the scheduler."""
    found: set[int] = set()
    for number, line in enumerate(trace.lines):
        if line.kind == LineKind.SOFTIRQ and line.number in (Softirq.TIMER, Softirq.SCHED):
            for spans in trace.frames.scan(number, 0, trace.whole.end):
                raises = np.sort(spans[spans["state"] == FrameState.RAISED][:_RAISES_READ], order="begin")
                holders = holders_at(trace, raises["cpu"], raises["begin"]).tolist()
                found.update(-one for one in holders if one < 0 and trace.lines[-one].kind == LineKind.HRTIMER)
                break
    return found


class _Auditor:
    def __init__(self, trace: Trace, within: Range, cpus: list[int], workload: list[int]) -> None:
        self._trace, self._within, self._cpus, self._named = trace, within, cpus, workload
        self._callbacks = callbacks_of(trace)
        self._has_ipis = any(senders.is_ipi(trace, line) for line in range(1, len(trace.lines)))
        self._is_complete = all(map(trace.has, needs(trace)))
        self._functions = self._in_range(joined([self._callbacks.runs, work_items(trace)]))
        if self._has_ipis:  # a thread runs its own calls too, and those are then known to be no IPIs
            is_own = (self._functions["kind"] == RunKind.CALL) & (self._functions["holder"] >= ThreadId.FIRST)
            self._functions = self._functions[~is_own]

    def _in_range(self, runs: Table) -> Table:
        within = self._within
        return runs[
            self._trace.begins_in(runs, within) | ((runs["begin"] < within.begin) & (runs["end"] > within.begin))
        ]

    def of_cpu(self, cpu: int, frames: Table) -> tuple[CpuNoise, list[NoiseRow]]:
        within, functions = self._within, self._functions
        begins, holders, threads = holders_on(self._trace, cpu, within)
        own_stays = stays(cpu, begins, threads, within)
        is_here = (functions["cpu"] == cpu) | (
            (functions["cpu"] < 0) & np.isin(functions["holder"], own_stays["holder"])
        )
        handlers = table_from(Run, cpu=cpu, begin=frames["begin"], end=frames["end"], holder=-frames["line"])
        runs = joined([handlers, own_stays, functions[is_here]])
        stretches = share_out(begins, holders, runs, within)
        times = np.zeros(len(runs) + 1, np.int64)  # the last is for the stretches of no run
        np.add.at(times, stretches.runs, np.diff(stretches.edges))
        times, is_own = times[:-1], runs["kind"] == RunKind.OWN
        workload = self._workload(own_stays["holder"], times[len(handlers) :][: len(own_stays)])
        is_workload = is_own & np.isin(runs["holder"], workload)
        is_noise = ~is_workload & ((runs["cpu"] == cpu) | (times > 0))
        # A frame that lost its exit may have lasted for all of its span, and one of no length leaves no stretch.
        unseen = joined([handlers[frames["state"] == FrameState.CUT], runs[is_noise & (runs["begin"] == runs["end"])]])
        summary = self._summary(cpu, stretches, np.append(is_noise, False)[stretches.runs], workload, unseen)
        return summary, [*self._rows(cpu, runs[is_noise], times[is_noise], frames), *self._sent_only(cpu)]

    def _workload(self, threads: Ints, times: Ints) -> list[int]:
        """Unless it is named, it is the program's thread that had the CPU for most of the range, if one did."""
        if self._named:
            return sorted(set(self._named).intersection(threads.tolist()))
        owners, totals = self._trace.owners, np.bincount(threads, times, len(self._trace.threads))
        found: list[int] = np.flatnonzero(totals > MAJORITY * self._within.length).tolist()
        return [thread for thread in found if not owners.is_kernel[thread] and not owners.is_tracer[thread]]

    def _summary(self, cpu: int, stretches: Stretches, is_noise: Mask, workload: list[int], unseen: Table) -> CpuNoise:
        trace, within, edges = self._trace, self._within, stretches.edges
        lengths = np.diff(edges)
        begins, ends = edges[np.flatnonzero(np.diff(is_noise, prepend=False, append=False))].reshape(-1, 2).T
        is_uncertain = trace.overlaps_loss(table_from(Run, cpu=cpu, begin=begins, end=ends), same_cpu=True)
        is_judged = ~is_uncertain | is_uncertain.all()
        longest = _longest(begins[is_judged], ends[is_judged])
        breaks = np.concatenate([np.column_stack([begins, ends]), np.column_stack([unseen["begin"], unseen["end"]])])
        sees_interrupts = any(map(trace.has, (*INTERRUPT_FAMILIES, Family.SOFTIRQS)))
        quiet = _longest_gap(np.concatenate([breaks, self._blind(cpu)]), within) if sees_interrupts else None
        noise_ns = int(lengths[is_noise].sum())
        workload_ns = int(lengths[~is_noise & np.isin(stretches.holders, workload)].sum())
        idle_ns = int(lengths[~is_noise & (stretches.holders == ThreadId.IDLE)].sum())
        return CpuNoise(
            cpu=cpu,
            noise_ns=noise_ns,
            workload_ns=workload_ns,
            idle_ns=idle_ns,
            unknown_ns=within.length - noise_ns - workload_ns - idle_ns,
            uncertain_ns=int((ends - begins)[is_uncertain].sum()),
            workload=[trace.thread_label(thread) for thread in workload],
            disturbances=len(begins),
            longest_ns=longest.length if longest else None,
            longest_begin_ns=longest.begin if longest else None,
            quiet_ns=quiet.length if quiet else None,
            quiet_begin_ns=quiet.begin if quiet else None,
            is_complete=self._is_complete,
        )

    def _blind(self, cpu: int) -> Ints:
        """The beginning and the end of each stretch in which the CPU's events may be missing."""
        facts, within = self._trace.facts, self._within
        covered = merged_windows([(begin, end) for number, begin, end in facts.coverage if number == cpu])
        edges = [0, *(edge for window in covered for edge in (window.begin, window.end)), facts.duration_ns]
        lost = [(loss.begin_ns, loss.end_ns) for loss in self._trace.losses_in(within.begin, within.end, cpu)]
        return np.concatenate([np.reshape(edges, (-1, 2)), np.array(lost, np.int64).reshape(-1, 2)])

    def _rows(self, cpu: int, runs: Table, times: Ints, frames: Table) -> Iterator[NoiseRow]:
        """A function is one source, whoever ran it."""
        holders = np.where(runs["kind"] == RunKind.OWN, runs["holder"], 0)
        keys = np.stack([runs["kind"], holders, runs["name"], runs["address"]])
        runs["cpu"] = cpu  # work items have none
        order, is_uncertain = np.lexsort(keys), self._trace.overlaps_loss(runs, same_cpu=True)
        firsts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0)).tolist()
        for first, after in pairwise([*firsts, len(order)]):
            own = order[first:after]
            judged = own[~is_uncertain[own] | is_uncertain[own].all()]
            longest = judged[times[judged].argmax()]
            run = Run.of(runs[longest])
            source = self._source(cpu, run)
            setting, advice = remedy(source)
            yield NoiseRow(
                cpu=cpu,
                kind=source.kind,
                number=source.number,
                name=source.name,
                count=len(own),
                uncertain_count=int(is_uncertain[own].sum()),
                total_ns=int(times[own].sum()),
                max_ns=int(times[longest]),
                max_begin_ns=max(run.begin, self._within.begin),
                setting=setting,
                advice=advice,
                senders=self._senders(cpu, frames, -run.holder) if run.kind == RunKind.OWN and run.holder < 0 else None,
            )

    def _source(self, cpu: int, run: Run) -> Source:
        trace, kind = self._trace, RunKind(run.kind)
        if kind != RunKind.OWN:
            names = trace.facts.names if kind == RunKind.WORK else self._callbacks.names
            name = senders.function_name(trace, names, run.name, run.address) or "unknown"
            worker = trace.thread_name(run.holder) if kind == RunKind.WORK else ""
            return Source(cpu, kind.name.lower(), None, name, worker=worker)
        if run.holder < 0:
            line = -run.holder
            is_tick, wakes = line in _tick_lines(trace), trace.lines[line].wakeups > 0
            return Source(cpu, *describe_line(trace, line), is_tick=is_tick, wakes_threads=wakes)
        is_kernel, is_tracer = bool(trace.owners.is_kernel[run.holder]), bool(trace.owners.is_tracer[run.holder])
        name = trace.thread_name(run.holder, min(run.end, self._within.end))
        return Source(cpu, "thread", trace.tid(run.holder), name, is_kernel=is_kernel, is_tracer=is_tracer)

    @cached_property
    def _wakeups(self) -> Table:
        return senders.remote_wakeups(self._trace, self._cpus, self._within)

    def _senders(self, cpu: int, frames: Table, line: int) -> list[IpiSender] | None:
        trace = self._trace
        if not senders.is_ipi(trace, line):
            return None
        recorded = senders.recorded_senders(trace, self._callbacks, cpu, frames, line)
        return recorded or senders.waking_senders(trace, self._wakeups, cpu, frames, line)

    def _sent_only(self, cpu: int) -> list[NoiseRow]:
        """Without the events of their handlers, IPIs can still be counted as they are sent."""
        if self._has_ipis:
            return []
        sends = self._callbacks.sends[self._callbacks.sends["target"] == cpu]
        is_chosen = (sends["time"] >= self._within.begin) & (sends["time"] < self._trace.instance_end(self._within))
        has_newer = (sends["asking"] < Asking.ANY).any()  # ARM has ipi_raise for the same IPIs
        chosen = sends[is_chosen & (sends["asking"] < Asking.ANY if has_newer else sends["asking"] == Asking.ANY)]
        if not len(chosen):
            return []
        who = senders.senders_of(self._trace, self._callbacks, chosen, sends)
        setting, advice = remedy(Source(cpu, "vector", None, IPI))
        return [NoiseRow(cpu, "vector", None, IPI, len(chosen), 0, None, None, None, setting, advice, who)]


def _longest(begins: Ints, ends: Ints) -> Range | None:
    if not len(begins):
        return None
    place = (ends - begins).argmax()
    return Range(int(begins[place]), int(ends[place]))


def _longest_gap(breaks: Ints, within: Range) -> Range | None:
    """`breaks` has a beginning and an end in each row. They may overlap."""
    begins, ends = breaks[breaks[:, 0].argsort()].clip(within.begin, within.end).T
    gap = _longest(np.append(within.begin, np.maximum.accumulate(ends)), np.append(begins, within.end))
    return gap if gap and gap.length > 0 else None

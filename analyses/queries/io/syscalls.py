"""Syscalls: their statistics by name and by thread, and single calls with their arguments."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from analyses.base.ahead import worked_ahead
from analyses.base.cancel import tell_progress
from analyses.base.pool import Pool
from analyses.base.statistics import GroupFigures
from analyses.base.times import Range
from analyses.derived.calls.table import Calls, calls_of
from analyses.model.io.calls import CallSpan, CallState
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.criteria import Criteria
from analyses.queries.events.arguments import MAX_ERRNO, error_name
from analyses.queries.events.calls import arguments_of
from analyses.queries.events.listing import wording_of
from analyses.sources.formats.values import Value
from analyses.trace import Trace

_SPARE_PIECES = 4
_FEW_CALLS = 100_000  # are added up before threads would pay


@dataclass(frozen=True)
class SyscallRow:
    """Of the calls that begin in the range and return in the trace."""

    name: str
    tid: int | None  # None: of all threads
    comm: str | None
    count: int
    errors: int
    total_ns: int | None
    mean_ns: int | None
    p50_ns: int | None
    p99_ns: int | None
    max_ns: int | None
    idle_count: int  # of those that slept until input, a child or their own timer came
    idle_ns: int
    busy_ns: int  # the rest of the total
    busy_max_ns: int
    uncertain_count: int  # left out of the other figures, as their return may have been lost
    id: int | None  # of the thread


@dataclass(frozen=True)
class CallRow:
    begin_ns: int
    duration_ns: int
    busy_ns: int
    tid: int | None
    comm: str
    name: str
    args: dict[str, Value]
    ret: int | None
    error: str | None
    path: str | None
    target: str | None  # the path that it copied to
    unfinished: bool
    uncertain: bool
    id: int  # of the thread


def failed(spans: Table) -> Mask:
    found: Mask = (spans["ret"] < 0) & (spans["ret"] >= -MAX_ERRNO) & (spans["state"] == CallState.DONE)
    return found


def busy_lengths(spans: Table) -> Ints:
    lengths: Ints = spans["end"] - spans["begin"] - spans["idle"]
    return lengths


def _tracks(calls: Calls, chosen: Criteria) -> Mask:
    is_named = np.array([chosen.takes_name(name) for name in calls.names], np.bool_)
    return is_named & np.isin(calls.uses, chosen.uses) if chosen.uses else is_named


def _keeps(trace: Trace, within: Range, chosen: Criteria, spans: Table) -> Mask:
    kept = chosen.keeps(trace, within, spans)
    if chosen.file:
        same = calls_of(trace).same_files
        kept &= (same[spans["file"]] == chosen.file) | (same[spans["target"]] == chosen.file)
    return kept & failed(spans) if chosen.only_failed else kept


def chosen_calls(trace: Trace, within: Range, chosen: Criteria) -> Iterator[Table]:
    calls = calls_of(trace)
    for spans in calls.spans.scan(_tracks(calls, chosen), within.begin, trace.instance_end(within)):
        kept = _keeps(trace, within, chosen, spans)
        if kept.any():
            yield kept_rows(spans, kept)


def kept_rows(spans: Table, kept: Mask) -> Table:
    """No copy is made if all are kept."""
    return spans if kept.all() else spans.compress(kept)


def add_up_calls(trace: Trace, within: Range, chosen: Criteria, add: Callable[[Table], None]) -> None:
    """Gives `add` the chosen calls a part at a time, in no order, and on several threads at once."""
    calls = calls_of(trace)
    place = _tracks(calls, chosen), within.begin, trace.instance_end(within)

    def add_chosen(spans: Table) -> int:
        kept = _keeps(trace, within, chosen, spans)
        if kept.any():
            add(kept_rows(spans, kept))
        return len(spans)

    done, total = 0, calls.spans.count_at_most(*place)
    with closing(Pool(trace.jobs if total > _FEW_CALLS else 1)) as pool:
        for count in worked_ahead(pool, add_chosen, calls.spans.scan(*place), trace.jobs):
            done += count
            tell_progress("adding up", done / total)
    tell_progress()


def syscall_stats(trace: Trace, within: Range, chosen: Criteria, per_thread: bool = False) -> list[SyscallRow]:
    """Most busy time first."""
    names = calls_of(trace).names
    figures = GroupFigures(len(names) * len(trace.threads), trace.whole.end)

    def add(spans: Table) -> None:
        is_done = spans["state"] == CallState.DONE
        busy, idle = np.where(is_done, busy_lengths(spans), 0), np.where(is_done, spans["idle"], 0)
        figures.add(
            spans["call"] + len(names) * spans["thread"] if per_thread else spans["call"],
            (spans["end"] - spans["begin"]).clip(0, trace.whole.end),
            is_done,
            count=is_done,
            errors=failed(spans),
            idle_count=idle > 0,
            idle_ns=idle,
            busy_ns=busy,
            busy_max_ns=busy,
            uncertain_count=spans["state"] == CallState.UNCERTAIN,
        )

    add_up_calls(trace, within, chosen, add)
    rows = []
    for key, own in figures.rows().items():
        thread, call = divmod(key, len(names))
        comm = trace.thread_name(thread, within.end) if thread else None
        if own["count"] or own["uncertain_count"]:
            rows.append(SyscallRow(name=names[call], tid=trace.tid(thread), comm=comm, id=thread or None, **own))
    return sorted(rows, key=lambda row: (-row.busy_ns, row.name))


def slowest_calls(trace: Trace, within: Range, chosen: Criteria, count: int, with_idle: bool = False) -> Table:
    """By their busy time, or by their whole length."""
    best = np.empty(0, CallSpan.dtype)
    least = 0
    for spans in chosen_calls(trace, within, chosen) if count else ():
        lengths = spans["end"] - spans["begin"] if with_idle else busy_lengths(spans)
        best = np.concatenate([best, spans[(lengths >= least) & (spans["state"] != CallState.UNCERTAIN)]])
        lengths = best["end"] - best["begin"] if with_idle else busy_lengths(best)
        order = np.lexsort((best["begin"], -lengths))[:count]
        best, least = best[order], int(lengths[order[-1]]) if len(order) == count else 0
    return best


def call_log(trace: Trace, within: Range, chosen: Criteria) -> Iterator[Table]:
    """In the order in which they began."""
    calls, keep = calls_of(trace), partial(_keeps, trace, within, chosen)
    return calls.spans.in_order(_tracks(calls, chosen), within.begin, trace.instance_end(within), keep)


def describe_calls(trace: Trace, parts: Iterable[Table]) -> Iterator[CallRow]:
    """The arguments come from the trace's own files."""
    calls, piece = calls_of(trace), lru_cache(len(trace.cpus) + _SPARE_PIECES)(trace.open_piece)
    wording = wording_of(trace)
    for span in (CallSpan.of(row) for spans in parts for row in spans):
        has_result = span.state == CallState.DONE
        yield CallRow(
            begin_ns=span.begin,
            duration_ns=span.end - span.begin,
            busy_ns=span.end - span.begin - span.idle,
            tid=trace.tid(span.thread),
            comm=trace.thread_name(span.thread, span.begin),
            name=calls.names[span.call],
            args=arguments_of(trace, wording, piece(span.piece), span),
            ret=span.ret if has_result else None,
            error=error_name(trace.recording.machine, span.ret) if has_result else None,
            path=calls.path(span.file),
            target=calls.path(span.target),
            unfinished=span.state == CallState.UNFINISHED,
            uncertain=span.state == CallState.UNCERTAIN,
            id=span.thread,
        )

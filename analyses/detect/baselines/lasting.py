"""Baselines that outlast a trace: the flight recorder learns them from each look, and a later trace is judged by them.

A service keeps the spread of all its requests. A thread keeps its last spans, if it is so slow that one look sees few.
"""

import zlib
from collections import OrderedDict

import numpy as np

from analyses.base.times import GIGA, Range
from analyses.model.delays.flight import Baselines, EarlierSpan, UsualRequest
from analyses.model.delays.thresholds import HABITUAL
from analyses.model.io.requests import RequestFlag
from analyses.model.tables import Mode, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table, among, joined, last_of_each, stable_order
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace, per_trace

_SPANS_PER_THREAD = 96  # some 16 turns with two sleeps in each
_SLOW_SPANS_PER_S = 64  # a quicker thread shows its habits in any look, and in any file
_MOST_THREADS, _MOST_SERVICES = 512, 1024  # those that were seen last stay
_STEPS_PER_DOUBLING = 16  # so a median is right within 2%
_STEPS = 48 * _STEPS_PER_DOUBLING
_OF_ONE_TRACE = "waker", "waker_line", "subject"  # numbers that mean nothing in another


class Learner:
    def __init__(self) -> None:
        self._spreads: OrderedDict[tuple[str, bool, int, str], Ints] = OrderedDict()
        self.baselines = Baselines()

    def learn(self, trace: Trace, fresh: Range) -> None:
        """From what ended in this range, which no earlier call has had."""
        self.baselines = Baselines(self._learn_services(trace, fresh), self._learn_spans(trace, fresh))

    def _learn_services(self, trace: Trace, fresh: Range) -> tuple[UsualRequest, ...]:
        requests = requests_of(trace)
        rows = requests.rows
        is_new = requests.is_plain & (rows["end"] > fresh.begin) & (rows["flags"] & RequestFlag.UNPROVEN == 0)
        steps = (np.log2(requests.lengths[is_new].clip(1)) * _STEPS_PER_DOUBLING).astype(np.int64).clip(0, _STEPS - 1)
        numbers, which = np.unique(rows["service"][is_new], return_inverse=True)
        spreads = np.bincount(which * _STEPS + steps, minlength=len(numbers) * _STEPS).reshape(-1, _STEPS)
        for number, spread in zip(numbers.tolist(), spreads, strict=True):
            if not (service := requests.services[number]).end:
                key = service.program, service.is_local, service.port, service.unit
                self._spreads[key] = self._spreads.pop(key, 0) + spread
        while len(self._spreads) > _MOST_SERVICES:
            self._spreads.popitem(last=False)
        known = ((key, spread.cumsum()) for key, spread in self._spreads.items())
        return tuple(UsualRequest(*key, _median(below)) for key, below in known if below[-1] >= HABITUAL)

    def _learn_spans(self, trace: Trace, fresh: Range) -> Table:
        counts = trace.thread_spans.totals(len(trace.threads)).counts
        is_slow = (counts > 1) & (trace.threads["died"] < 0)
        is_slow &= counts <= min(_SLOW_SPANS_PER_S * max(fresh.length / GIGA, 1), 2 * _SPANS_PER_THREAD)
        is_slow &= ~trace.owners.is_kernel & ~trace.owners.is_tracer
        is_slow[np.flatnonzero(is_slow)[_MOST_THREADS:]] = is_slow[: ThreadId.FIRST] = False
        own = trace.thread_spans.rows(is_slow, fresh.begin, fresh.end)
        own = own[(own["end"] < fresh.end) & (own["state"] != Status.UNKNOWN)]
        spans = self.baselines.spans
        if len(own):
            spans = joined([spans, _lasting(trace, own)])
        spans = spans[~np.isin(spans["thread"], trace.threads["tid"][trace.threads["died"] > fresh.begin])]
        if not len(own):
            return spans
        spans = spans.take(stable_order(spans["thread"]))
        spans = spans[last_of_each(spans["thread"], _SPANS_PER_THREAD)]
        lasts = spans[last_of_each(spans["thread"], 1)]
        return spans[np.isin(spans["thread"], lasts["thread"][lasts["end"].argsort()[-_MOST_THREADS:]])]


def _median(below: Ints) -> int:
    """`below` counts the requests up to each step."""
    return round(2 ** ((int(below.searchsorted(below[-1] / 2)) + 0.5) / _STEPS_PER_DOUBLING))


def _name_checksums(trace: Trace, threads: Ints) -> Ints:
    numbers, which = np.unique(trace.threads["name"][threads], return_inverse=True)
    return np.array([zlib.crc32(trace.facts.names[number].encode()) for number in numbers.tolist()], np.int64)[which]


def _lasting(trace: Trace, own: Table) -> Table:
    spans = np.zeros(len(own), EarlierSpan.dtype)
    for column in set(ThreadSpan.columns) - set(_OF_ONE_TRACE):
        spans[column] = own[column]
    spans["thread"], spans["name"] = trace.threads["tid"][own["thread"]], _name_checksums(trace, own["thread"])
    spans["syscall"] = _lasting_calls(trace)[own["syscall"]]
    for edge in ("begin", "end"):
        spans[edge] += trace.facts.start_clock_ns
    return spans


def _lasting_calls(trace: Trace) -> Ints:
    """By mode."""
    numbers = trace.syscall_numbers
    return np.append(np.arange(Mode.FIRST_SYSCALL), np.where(numbers < 0, Mode.UNKNOWN, numbers + Mode.FIRST_SYSCALL))


@per_trace
def _earlier_spans(trace: Trace) -> Table:
    """In this trace's terms. A thread is left out if it slept in a call that the trace does not have."""
    lasting = trace.baselines.spans
    spans = np.zeros(len(lasting), ThreadSpan.dtype)
    for column in set(ThreadSpan.columns) - set(_OF_ONE_TRACE):
        spans[column] = lasting[column]
    for edge in ("begin", "end"):
        spans[edge] -= trace.facts.start_clock_ns
    spans["thread"] = threads = trace.holders(lasting["thread"], spans["begin"])
    calls = _lasting_calls(trace)
    by_call = calls.argsort(kind="stable")
    spans["syscall"] = modes = by_call[calls[by_call].searchsorted(lasting["syscall"]).clip(0, len(calls) - 1)]
    is_sleep = ~among(spans["state"], Status.RUNNING, Status.WOKEN, Status.PREEMPTED)
    born = trace.threads["born"][threads]
    is_same: Mask = (threads >= ThreadId.FIRST) & ((born == 0) | (born <= spans["begin"]))
    is_same &= _name_checksums(trace, threads) == lasting["name"]
    return spans[is_same & ~np.isin(threads, threads[is_sleep & (calls[modes] != lasting["syscall"])])]


def with_earlier(trace: Trace, spans: Table) -> Table:
    """Some threads' spans, each thread's led by those that its baseline has from before them."""
    if not len(trace.baselines.spans):
        return spans
    earlier = _earlier_spans(trace)
    is_known = spans["state"] != Status.UNKNOWN
    threads, begins = spans["thread"][is_known], spans["begin"][is_known]
    firsts = np.flatnonzero(np.diff(threads, prepend=-1))
    first_known = np.full(len(trace.threads), np.iinfo(np.int64).min)
    first_known[threads[firsts]] = begins[firsts]
    earlier = earlier[earlier["end"] <= first_known[earlier["thread"]]]
    if not len(earlier):
        return spans
    both = joined([earlier, spans])
    return both.take(stable_order(both["thread"]))

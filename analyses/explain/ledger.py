"""Adds up the time that each culprit took of one delay."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from analyses.explain.causes import unknown
from analyses.explain.causes.on_cpu import HANDLERS, HOLDS, Claim, Hold
from analyses.model.delays.causes import Culprit
from analyses.model.delays.thresholds import REACTION_NS
from analyses.model.tables import CpuSpan, CpuState, ThreadId
from analyses.native.arrays import Ints, among, joined
from analyses.queries.sched.cpus import IN_INTERRUPT, cpu_shares
from analyses.trace import Trace

_STRETCHES_AT_ONCE = 1024


class _Account(NamedTuple):
    """Stretches that can be settled together."""

    cpu: int
    claim: Claim
    claimant: int
    culprit: Culprit | None  # of an interval


class Stretches(NamedTuple):
    """Of one CPU's time; sorted and separate."""

    cpu: int
    begins: Ints
    ends: Ints


def _holder(hold: Hold) -> Culprit:
    return HOLDS.find(hold) or Culprit(unknown.NOT_RECORDED)


class Ledger:
    """Collects the stretches in which the path depends on a CPU, then settles each CPU's in one pass."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._accounts: dict[_Account, list[tuple[int, int]]] = defaultdict(list)
        self.totals: dict[Culprit, int] = defaultdict(int)
        self.cpus: dict[Culprit, tuple[int, int]] = {}  # the most that it took on one CPU, and that CPU
        self.sufferers: dict[Culprit, Counter[int]] = defaultdict(Counter)  # the blocked threads that it held up
        self.stretches: dict[Culprit, list[Stretches]] = defaultdict(list)  # its time on CPUs lies within these
        self.spans_read = 0

    def charge(self, culprit: Culprit, length: int, cpu: int | None = None) -> None:
        if length > 0:
            self.totals[culprit] += length
            if cpu is not None and length > self.cpus.get(culprit, (0, 0))[0]:
                self.cpus[culprit] = length, cpu

    def transfer(self, source: Culprit, target: Culprit, length: int) -> None:
        length = min(length, self.totals.get(source, 0))
        self.charge(target, length, self.cpus.get(source, (0, None))[1])
        self.stretches[target] = self.stretches[source]
        self.totals[source] -= length
        if not self.totals[source]:
            del self.totals[source]

    def claim(self, cpu: int, claim: Claim, thread: int, begin: int, end: int, culprit: Culprit | None = None) -> None:
        """The thread depended on that CPU. Nothing is explained through events that it lost."""
        if begin >= end:
            return
        stretches = self._accounts[_Account(cpu, claim, thread if claim is Claim.THROTTLED else 0, culprit)]
        for loss in self._trace.losses_in(begin, end, cpu):
            lost_from, lost_until = max(loss.begin_ns, begin), max(min(loss.end_ns, end), begin)
            stretches.append((begin, lost_from))
            self.charge(Culprit(unknown.LOST), lost_until - lost_from)
            begin = lost_until
        stretches.append((begin, end))

    def settle(self) -> None:
        for account, stretches in self._accounts.items():
            if account.claim is Claim.OVERDUE:
                self._settle_span_by_span(account, stretches)
            else:
                self._settle_in_sum(account, stretches)
        self._accounts.clear()

    def _settle_in_sum(self, account: _Account, stretches: list[tuple[int, int]]) -> None:
        begins, ends = np.array(sorted(stretches)).T
        within = Stretches(account.cpu, begins, ends)
        if account.claim is Claim.THROTTLED and account.culprit:  # whatever else the CPU did made no difference
            self._charge_on_cpu(account.culprit, int((ends - begins).sum()), within)
            return
        by_thread, by_line, read = cpu_shares(self._trace, account.cpu, begins, ends)
        self.spans_read += read
        for line in by_line.nonzero()[0].tolist():
            self._charge_on_cpu(self._handler(line), int(by_line[line]), within)
        threads = by_thread.nonzero()[0]
        for thread, length in zip(threads.tolist(), by_thread[threads].tolist(), strict=True):
            if account.culprit and thread != ThreadId.UNKNOWN:
                self._charge_on_cpu(account.culprit, length, within)
            else:
                hold = Hold(self._trace, account.cpu, account.claim, account.claimant, thread)
                self._charge_on_cpu(_holder(hold), length, within)

    def _settle_span_by_span(self, account: _Account, stretches: list[tuple[int, int]]) -> None:
        """Why a timer is late depends on the CPU's mode, and on how long it was silent.

        A span that is too short for a silence has the same cause as the others of its thread or line, and its mode.
        """
        for first in range(0, len(stretches), _STRETCHES_AT_ONCE):
            some = stretches[first : first + _STRETCHES_AT_ONCE]
            parts = [self._trace.cpu_spans.rows(account.cpu, begin, end) for begin, end in some]
            spans, edges = joined(parts), np.repeat(some, list(map(len, parts)), axis=0)
            begins, ends = np.maximum(spans["begin"], edges[:, 0]), np.minimum(spans["end"], edges[:, 1])
            owners = np.where(among(spans["state"], *IN_INTERRUPT), spans["detail"], spans["thread"])
            kinds = owners * len(CpuState) + spans["state"]
            kinds = np.where(ends - begins < REACTION_NS, kinds, -1 - np.arange(len(spans)))
            order = kinds.argsort(kind="stable")
            alike = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else []
            for found in sorted(alike, key=lambda rows: rows.item(0)):
                rows = found[begins[found].argsort()]
                self._charge_alike(
                    account, CpuSpan.of(spans[rows[0]]), Stretches(account.cpu, begins[rows], ends[rows])
                )
            unexplained = sum(end - begin for begin, end in some) - int((ends - begins).sum())
            self.charge(Culprit(unknown.NOT_RECORDED), unexplained)

    def _charge_alike(self, account: _Account, span: CpuSpan, within: Stretches) -> None:
        if span.state in IN_INTERRUPT:
            culprit = self._handler(span.detail)
        else:
            current = ThreadId.UNKNOWN if span.state == CpuState.UNKNOWN else span.thread
            begin, end = within.begins.item(0), within.ends.item(0)
            culprit = _holder(Hold(self._trace, account.cpu, account.claim, 0, current, span.state, begin, end))
        lengths = within.ends - within.begins
        self._charge_on_cpu(culprit, int(lengths.max()), within)
        self.charge(culprit, int(lengths.sum() - lengths.max()))

    def _handler(self, line: int) -> Culprit:
        return Culprit(HANDLERS[self._trace.lines[line].kind], line)

    def _charge_on_cpu(self, culprit: Culprit, length: int, within: Stretches) -> None:
        self.charge(culprit, length, within.cpu)
        self.stretches[culprit].append(within)

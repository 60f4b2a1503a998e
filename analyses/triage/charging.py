"""Charges stretches of time to whatever held a CPU during them."""

from collections import defaultdict
from enum import Enum, StrEnum, auto
from typing import NamedTuple

import numpy as np

from analyses.model.tables import LineKind, ThreadId
from analyses.queries.cpus import cpu_shares
from analyses.trace import Trace


class CauseKind(StrEnum):
    UNKNOWN = "unknown"
    HARD = "hard"
    VECTOR = "vector"
    SOFTIRQ = "softirq"
    HRTIMER = "hrtimer"
    IRQS_OFF = "irqs-off"
    THROTTLED = "throttled"
    IDLE = "idle"
    THREAD = "thread"
    DISK = "disk"
    SLEEP = "sleep"


class Role(StrEnum):
    HELD_CPU = "held-cpu"
    WORKED = "worked"


class Why(StrEnum):
    """The names of unknown causes."""

    LOST = "lost events"
    NOT_RECORDED = "not recorded"
    MOVED = "migration not recorded"
    NO_INTERRUPTS = "interrupts not recorded"
    TOO_FAR = "chain of wakers too long"


class Culprit(NamedTuple):
    """What time is charged to. `subject` is a thread, a line, a CPU or a disk, as the kind implies."""

    kind: CauseKind
    subject: int = 0
    detail: Role | Why | None = None


class Claim(Enum):
    """Why a thread on the critical path depends on a CPU."""

    RUNS = auto()
    WAITS = auto()
    THROTTLED = auto()
    OVERDUE = auto()  # its timer is due, and the CPU has not yet taken the interrupt


class Ledger:
    """Collects the stretches of one delay, then settles each CPU's in one pass."""

    def __init__(self, trace: Trace, sees_interrupts: bool) -> None:
        self._trace = trace
        self._sees_interrupts = sees_interrupts
        self._claims: dict[tuple[int, Claim, int], list[tuple[int, int]]] = defaultdict(list)
        self.totals: dict[Culprit, int] = defaultdict(int)
        self.cpus: dict[Culprit, tuple[int, int]] = {}  # the most that it took on one CPU, and that CPU
        self.spans_read = 0

    def charge(self, culprit: Culprit, length: int, cpu: int | None = None) -> None:
        if length > 0:
            self.totals[culprit] += length
            if cpu is not None and length > self.cpus.get(culprit, (0, 0))[0]:
                self.cpus[culprit] = length, cpu

    def charge_unknown(self, why: Why, length: int) -> None:
        self.charge(Culprit(CauseKind.UNKNOWN, 0, why), length)

    def claim(self, cpu: int, claim: Claim, thread: int, begin: int, end: int) -> None:
        """The thread depended on that CPU. Nothing is explained through events that it lost."""
        stretches = self._claims[cpu, claim, thread if claim is Claim.THROTTLED else 0]
        for loss in self._trace.losses_in(begin, end, cpu):
            lost_from, lost_until = max(loss.begin_ns, begin), max(min(loss.end_ns, end), begin)
            stretches.append((begin, lost_from))
            self.charge_unknown(Why.LOST, lost_until - lost_from)
            begin = lost_until
        stretches.append((begin, end))

    def settle(self) -> None:
        for (cpu, claim, claimant), stretches in self._claims.items():
            begins, ends = np.array(sorted(stretches)).T
            by_thread, by_line, read = cpu_shares(self._trace, cpu, begins, ends)
            self.spans_read += read
            for line in by_line.nonzero()[0].tolist():
                kind = CauseKind(LineKind(self._trace.lines[line].kind).name.lower())
                self.charge(Culprit(kind, line), int(by_line[line]), cpu)
            threads = by_thread.nonzero()[0]
            for thread, length in zip(threads.tolist(), by_thread[threads].tolist(), strict=True):
                self.charge(self._blame(cpu, claim, claimant, thread), length, cpu)
        self._claims.clear()

    def _blame(self, cpu: int, claim: Claim, claimant: int, current: int) -> Culprit:
        if current == ThreadId.UNKNOWN:
            return Culprit(CauseKind.UNKNOWN, 0, Why.NOT_RECORDED)
        if claim is Claim.THROTTLED:
            return Culprit(CauseKind.THROTTLED, claimant)
        if claim is Claim.OVERDUE and not self._sees_interrupts:
            return Culprit(CauseKind.UNKNOWN, 0, Why.NO_INTERRUPTS)
        if current == ThreadId.IDLE:
            return Culprit(CauseKind.IDLE, cpu)
        if claim is Claim.OVERDUE:
            return Culprit(CauseKind.IRQS_OFF, current)
        return Culprit(CauseKind.THREAD, current, Role.WORKED if claim is Claim.RUNS else Role.HELD_CPU)

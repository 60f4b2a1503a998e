"""Keeps the flight recorder within its share of a CPU and its memory, by shedding evidence a step at a time."""

from analyses.base.times import GIGA
from analyses.model.recording import Family
from analyses.record.events import SAMPLES, EventPlan, Probe
from analyses.record.levels import SCHEDULER, levels_up_to

_OTHER = "other"
# What tells least for its cost goes first. Each step has its words, and the families that it sheds.
_STEPS: list[tuple[str, set[str]]] = [
    ("CPU samples", {SAMPLES}),
    ("kernel locks, work items and other details", {_OTHER}),
    ("interrupts", {Family.HARD_IRQS, Family.SOFTIRQS, Family.VECTORS, Family.PACKETS}),
    ("syscalls", {Family.SYSCALLS}),
    (
        "sockets, timers, disks and memory",
        {Family.SOCKETS, Family.TCP_READS, Family.CONNECTIONS, Family.RETRANSMISSIONS, Family.TIMERS, Family.DISK}
        | {Family.DISK_REQUESTS, Family.RECLAIM, Family.SIGNALS, Family.FREEZER},
    ),
    ("the scheduler's events", {"", *(family for _, own in levels_up_to(SCHEDULER) for family in own)}),
]
EVERYTHING = len(_STEPS)
_SAVINGS_NS = 20 * GIGA  # it may save up its share of this much time, for a burst
_STRAIN_SHARE = 4  # a second in which events were lost or crowded out costs this part of that
_FIRST_CALM_NS, _LONGEST_CALM_NS = 15 * GIGA, 3600 * GIGA


def usual_share(cpus: int) -> float:
    """Of one CPU: a hundredth of the machine, and at least a quarter."""
    return max(cpus / 100, 0.25)


def step_of(probe: Probe) -> int:
    """The one that sheds it, from 1."""
    steps = {family: step for step, (_, families) in enumerate(_STEPS, 1) for family in families}
    return steps.get(probe.family, steps[_OTHER])


def shed_events(plan: EventPlan, step: int) -> tuple[str, ...]:
    return tuple(probe.name for probe in plan.probes[1:] if step_of(probe) <= step)


def shed_words(plan: EventPlan, step: int) -> str:
    steps = sorted({step_of(probe) for probe in plan.probes[1:]})
    return "; ".join(_STEPS[own - 1][0] for own in steps if own <= step)


class Budget:
    def __init__(self, plan: EventPlan, share: float, now: int, cpu_ns: int) -> None:
        self._steps = sorted({0, *map(step_of, plan.probes[1:])})
        self._share, self._most = share, share * _SAVINGS_NS
        self._credit = self._most
        self._now, self._cpu_ns = now, cpu_ns
        self._calm_since, self._calm_cpu_ns, self._calm_ns = now, cpu_ns, _FIRST_CALM_NS
        self._strained_at = self._restored_at = -_LONGEST_CALM_NS
        self._saves_paid_at = now - _SAVINGS_NS
        self.step = 0

    @property
    def has_to_spare(self) -> bool:
        return self._credit > self._most / 4

    @property
    def can_save(self) -> bool:
        """Files have a share of the same size to themselves."""
        return self._saves_paid_at <= self._now

    def count_save(self, cpu_ns: int) -> None:
        self._saves_paid_at = max(self._saves_paid_at, self._now - _SAVINGS_NS) + round(cpu_ns / self._share)

    def spend(self, now: int, cpu_ns: int, is_strained: bool) -> None:
        """`cpu_ns` is all that the recorder has used. This may change `step`."""
        self._credit = min(self._credit + self._share * (now - self._now) - (cpu_ns - self._cpu_ns), self._most)
        self._now, self._cpu_ns = now, cpu_ns
        if is_strained and now >= self._strained_at + GIGA:
            self._credit -= self._most / _STRAIN_SHARE + self._share * GIGA
            self._strained_at = now
            self._begin_calm()
        if self._credit < 0:
            self._move(1)
            self._credit = self._most / 2  # enough to see what this step has saved
            is_relapse = now < self._restored_at + self._calm_ns
            self._calm_ns = min(2 * self._calm_ns, _LONGEST_CALM_NS) if is_relapse else self._calm_ns
        elif self.step and now >= self._calm_since + self._calm_ns:
            if cpu_ns - self._calm_cpu_ns < self._share * (now - self._calm_since) / 2:
                self._move(-1)
                self._restored_at = now
            self._begin_calm()
        elif not self.step and now >= self._restored_at + self._calm_ns:
            self._calm_ns = _FIRST_CALM_NS

    def _move(self, direction: int) -> None:
        self.step = self._steps[min(self._steps.index(self.step) + direction, len(self._steps) - 1)]
        self._begin_calm()

    def _begin_calm(self) -> None:
        self._calm_since, self._calm_cpu_ns = self._now, self._cpu_ns

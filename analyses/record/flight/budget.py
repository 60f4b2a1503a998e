"""Keeps the flight recorder within its share of a CPU and its memory, by shedding evidence a step at a time."""

from analyses.base.times import GIGA
from analyses.model.recording import Family
from analyses.record.levels import SCHEDULER, levels_up_to
from analyses.record.perf_events.events import SAMPLES, EventPlan, Probe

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
_SAVINGS_NS = 20 * GIGA  # an account holds at most its share of this much time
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


class _Account:
    """It earns a share of the time that passes, and may save some up for a burst."""

    def __init__(self, share: float, now: int) -> None:
        self._share, self._now, self._spent_ns = share, now, 0
        self.most = self.credit = share * _SAVINGS_NS

    def settle(self, now: int, spent_ns: int) -> None:
        """`spent_ns` counts from the start."""
        self.credit = min(self.credit + self._share * (now - self._now) - (spent_ns - self._spent_ns), self.most)
        self._now, self._spent_ns = now, spent_ns


class Budget:
    """Only what grows with the events' rate can be shed. Past the budget, early looks and repeated files are spared."""

    def __init__(self, plan: EventPlan, share: float, now: int) -> None:
        self._steps, self._share = sorted({0, *map(step_of, plan.probes[1:])}), share
        self._for_events, self._for_all, self._for_files = (_Account(share, now) for _ in range(3))
        self._now = self._calm_since = now
        self._events_ns = self._calm_events_ns = 0
        self._calm_ns = _FIRST_CALM_NS
        self._strained_at = self._restored_at = -_LONGEST_CALM_NS
        self.step = 0

    @property
    def has_to_spare(self) -> bool:
        return self._for_all.credit > 0

    @property
    def can_save(self) -> bool:
        """Files have a share of the same size to themselves."""
        return self._for_files.credit > 0

    def spend(self, now: int, cpu_ns: int, events_ns: int, saving_ns: int, is_strained: bool) -> None:
        """The CPU time is from the start: all but saving's, the part of that for events, and saving's."""
        account, self._now, self._events_ns = self._for_events, now, events_ns
        account.settle(now, events_ns)
        self._for_all.settle(now, cpu_ns)
        self._for_all.credit = max(self._for_all.credit, -self._for_all.most)  # an old debt must not blind it
        self._for_files.settle(now, saving_ns)
        if is_strained and now >= self._strained_at + GIGA:
            account.credit -= account.most / _STRAIN_SHARE + self._share * GIGA
            self._strained_at = now
            self._begin_calm()
        is_on_trial = now < self._restored_at + self._calm_ns
        if account.credit < 0:
            self._move(1)
            account.credit = account.most / 2  # enough to see what this step has saved
            self._calm_ns = min(2 * self._calm_ns, _LONGEST_CALM_NS) if is_on_trial else self._calm_ns
        elif self.step and now >= self._calm_since + self._calm_ns:
            if events_ns - self._calm_events_ns < self._share * (now - self._calm_since) / 2:
                self._move(-1)
                self._restored_at = now
            self._begin_calm()
        elif not self.step and not is_on_trial:
            self._calm_ns = _FIRST_CALM_NS

    def _move(self, direction: int) -> None:
        self.step = self._steps[min(self._steps.index(self.step) + direction, len(self._steps) - 1)]
        self._begin_calm()

    def _begin_calm(self) -> None:
        self._calm_since, self._calm_events_ns = self._now, self._events_ns

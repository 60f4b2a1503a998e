"""One delay with its critical path: enough to judge and to rank it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, starmap

from analyses.base.times import Range
from analyses.describe.explanation import Crowd, Neighbour, Quota, Slowdown
from analyses.explain.causes.on_cpu import held_cpu, worked
from analyses.explain.clues.crowds import find_crowd, find_neighbour
from analyses.explain.clues.users import describe_quota
from analyses.explain.path import MAX_SPANS, Leg, Part, Path
from analyses.explain.stages import Stage, stages_of
from analyses.model.delays.causes import Culprit
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.losses import LossReason
from analyses.model.records import Missing
from analyses.model.tables import Status, is_real_time
from analyses.queries.sched.threads import WAITING
from analyses.trace import Trace


class Delay:
    def __init__(
        self, trace: Trace, wait: Wait, max_spans: int = MAX_SPANS, parts: Sequence[Stage | Part] = ()
    ) -> None:
        self.trace = trace
        self.wait = wait
        self.stages = (
            list(stages_of(trace, wait.request)) if wait.request else [one for one in parts if isinstance(one, Stage)]
        )
        self.path = Path(trace, wait.thread, wait.begin, wait.end, max_spans, self.stages or parts)
        self.totals = self.path.ledger.totals
        self._quotas: dict[Culprit, Quota] = {}
        losses = trace.losses_in(wait.begin, wait.end)
        self.is_uncertain = any(loss.reason != LossReason.OMITTED or not wait.has_fired for loss in losses)

    @cached_property
    def culprits(self) -> list[Culprit]:
        """Largest first."""
        return sorted(self.totals, key=self.totals.__getitem__, reverse=True)

    @property
    def _holders(self) -> dict[int, int]:
        return {culprit.subject: length for culprit, length in self.totals.items() if culprit.type is held_cpu}

    @cached_property
    def neighbour(self) -> Neighbour | None:
        """Another cgroup than that of the thread which waited, if its threads on the CPU are the root cause."""
        if self.main.type is not held_cpu or not self.trace.facts.has_groups or self.is_inversion:
            return None
        waiter = self.held_up.thread if self.held_up else self.wait.thread
        return find_neighbour(self.trace, self._holders, waiter, Range(self.wait.begin, self.wait.end))

    def quota(self, culprit: Culprit) -> Quota:
        if culprit not in self._quotas:
            parts = (
                zip(one.begins.tolist(), one.ends.tolist(), strict=True) for one in self.path.ledger.stretches[culprit]
            )
            groups, waits = self.trace.owners.groups, starmap(Range, chain.from_iterable(parts))
            self._quotas[culprit] = describe_quota(self.trace, groups[culprit.subject], groups[culprit.detail], waits)
        return self._quotas[culprit]

    @cached_property
    def crowd(self) -> Crowd | None:
        """The threads that held the CPU, if no one of them is to blame and together they are the largest cause."""
        others = (length for culprit, length in self.totals.items() if culprit.type is not held_cpu)
        return find_crowd(self.trace, self._holders, self.wait.end, max(others, default=0))

    @cached_property
    def slowdown(self) -> Slowdown | None:
        """If the root cause is a thread's work."""
        if self.main.type is not worked or self.trace.frequencies.is_empty:
            return None
        from analyses.explain.clues.speeds import find_slowdown

        return find_slowdown(self.trace, self.path.runs[self.main.subject])

    @cached_property
    def main(self) -> Culprit:
        """The root cause. For a crowd, the thread that stands for it."""
        return Culprit(held_cpu, self.crowd.leader) if self.crowd else self.culprits[0]

    @cached_property
    def inner(self) -> "Delay | None":
        """Where the root cause is a wait for a thread, that thread's time."""
        parts = self.path.inside.get(self.main)
        if not parts:
            return None
        longest = max(parts, key=lambda part: part.end - part.begin)
        begin, end = min(part.begin for part in parts), max(part.end for part in parts)
        return Delay(self.trace, Wait(longest.thread, begin, end, -1, Missing.VALUE, Evidence.NONE), parts=parts)

    def cpu_of(self, culprit: Culprit) -> int | None:
        """Where it took the most."""
        return self.path.ledger.cpus.get(culprit, (0, None))[1]

    def sufferer_of(self, culprit: Culprit) -> int:
        """The blocked thread that it held up for longest: the victim, or one that the victim waited for."""
        sufferers = self.path.ledger.sufferers.get(culprit)
        return sufferers.most_common(1)[0][0] if sufferers else self.wait.thread

    @property
    def listening_share(self) -> float:
        return sum(length for culprit, length in self.totals.items() if culprit.type.is_listening) / self.wait.length

    def priority_of(self, thread: int) -> int:
        """Its most urgent priority during the delay."""
        spans = self.trace.thread_spans.rows(thread, self.wait.begin, self.wait.end)
        known = spans["prio"][spans["prio"] != Missing.VALUE]
        return int(known.min()) if len(known) else Missing.VALUE

    @property
    def was_only_interrupted(self) -> bool:
        return all(leg.status == Status.RUNNING and not leg.depth for leg in self.path.legs) and bool(self.path.legs)

    @cached_property
    def held_up(self) -> Leg | None:
        """The longest wait for a CPU on the path, if any on the CPU of the root cause, unless it is the victim's."""
        waits, cpu = (leg for leg in self.path.legs if leg.status in WAITING), self.cpu_of(self.main)
        longest = max(waits, key=lambda leg: (leg.cpu == cpu, leg.end - leg.begin), default=None)
        return longest if longest and longest.depth else None

    @cached_property
    def is_inversion(self) -> bool:
        """A real-time thread mostly waited for one that threads less urgent than itself kept from running."""
        blocked = self.wait.blocked
        if blocked is None or not is_real_time(blocked.prio) or self.held_up is None:
            return False
        holders = [culprit for culprit in self.culprits if culprit.type is held_cpu]
        needed = MAJORITY * self.wait.length
        if sum(self.totals[culprit] for culprit in holders) < needed:
            return False
        for holder in holders:
            needed -= self.totals[holder] if self.priority_of(holder.subject) > blocked.prio else 0
            if needed <= 0:
                return blocked.state != Status.SLEEPING or not self.trace.owners.is_kernel[self.wait.thread]
        return False

"""timerlat's thread sleeps until a deadline. One line tells how late the timer's interrupt came, and one the thread."""

from analyses.base.times import format_length
from analyses.model.tables import Status
from analyses.sources.tracers.latency.implied import Implied
from analyses.sources.tracers.latency.lines import Line
from analyses.sources.tracers.latency.noise import NoiseFollower

_IRQ, _THREAD = 0, 1  # the contexts
_PRIORITY = 99 - 95  # DEFAULT_TIMERLAT_PRIO, which is also rtla's default


class Timerlat(NoiseFollower):
    def __init__(self, implied: Implied, cpu: int) -> None:
        super().__init__(implied, cpu)
        self._own = self.thread_named("timerlat", "timerlatu")
        self._irq: Line | None = None  # that no line of the thread has followed yet
        self._holders: list[tuple[int, Line]] = []  # since then, each with the time at which it left
        self._is_unanswered = False  # the interrupt before it had none either, as after `grep irq`

    def read(self, line: Line) -> None:
        super().read(line)
        if line.event == "thread_noise" and self._irq:
            self._holders.append((line.time - 1, line))
        elif line.event == "timerlat" and line.fields["context"] in (_IRQ, _THREAD):
            if (length := line.fields["timer_latency"]) > self.implied.measured_ns:
                what = "interrupt came" if line.fields["context"] == _IRQ else "thread ran"
                told = f"timerlat's {what} {format_length(length)} late at worst, on CPU {self.cpu}"
                self.implied.measure(length, told)
            self._read_sample(line)

    def _read_sample(self, line: Line) -> None:
        is_thread = line.fields["context"] == _THREAD
        self._own = line.tid if is_thread and line.tid > 0 else self._own
        is_answer = is_thread and self._irq is not None and self._irq.fields["seqnum"] == line.fields["seqnum"]
        if self._irq and not is_answer:
            self._imply(self._irq, self._irq.time)
            self._irq, self._holders, self._is_unanswered = None, [], True
        if not is_thread:
            self._irq = line
            return
        due = _due(self._irq or line)
        self._imply(self._irq or line._replace(time=due + 1, tid=-1), due + line.fields["timer_latency"], due)
        self._irq, self._holders, self._is_unanswered = None, [], False

    def _imply(self, irq: Line, ran_at: int | None, due: int | None = None) -> None:
        """`ran_at` is None if the trace ends first. timerlat stops it before it wakes its thread."""
        implied, cpu, own = self.implied, self.cpu, self._own
        if not own:
            return
        due = _due(irq) if due is None else due
        woken_at = max(irq.time - 1, due)
        implied.fall_due(due, cpu, own, self.whole_name(own, "timerlat"))
        if not implied.has_switches:
            implied.arrive(due, cpu, irq.tid)  # with interrupts off, nothing else can have run since
        if ran_at is None or not implied.has_wakeups:
            implied.wake(woken_at, cpu, own, prio=_PRIORITY)
        if implied.has_switches:
            return
        free_at = self._imply_holders(irq.tid, woken_at, ran_at)
        if ran_at is not None:
            implied.arrive(ran_at := max(ran_at, free_at), cpu, own)
            implied.depart(ran_at, cpu, own, Status.SLEEPING)

    def _imply_holders(self, interrupted: int, since: int, ran_at: int | None) -> int:
        """Gives the time at which the last of them left."""
        implied, cpu = self.implied, self.cpu
        for left_at, line in self._holders:
            implied.arrive(since, cpu, line.fields["pid"], line.fields.get("comm"))
            implied.depart(since := max(since, left_at), cpu, line.fields["pid"])
        if not self._holders and interrupted <= 0:
            implied.depart(since, cpu, interrupted)  # whatever kept the thread waiting, it was not the idle one
        elif not self._holders and ran_at is not None:
            implied.guesses_holders |= "thread_noise" not in implied.events
            implied.depart(since := max(since, ran_at), cpu, interrupted)
        return since

    def finish(self) -> None:
        if self._irq:
            self._imply(self._irq, self._irq.time if self._is_unanswered else None)


def _due(sample: Line) -> int:
    latency: int = sample.fields["timer_latency"]
    return sample.time - latency

"""osnoise runs a thread that wants its CPU all the time. So that thread waits whenever another runs."""

from analyses.base.times import format_length
from analyses.model.recording import Family
from analyses.model.tables import Status
from analyses.sources.tracers.latency.implied import Implied
from analyses.sources.tracers.latency.lines import Line
from analyses.sources.tracers.latency.noise import NoiseFollower

_HANDOVER_NS = 100_000  # with less between two threads' noise, and no line of its own, it is taken not to have run


class Osnoise(NoiseFollower):
    def __init__(self, implied: Implied, cpu: int) -> None:
        super().__init__(implied, cpu)
        self._own = self.thread_named("osnoise")
        self._is_running = False
        self._freed_at: int | None = None  # when the last thread left, if the tracer's has not been seen since
        self._last_noise = 0  # its end
        self._pauses: list[tuple[int, int]] = []  # longer ones, in which it ran unless it says otherwise

    def read(self, line: Line) -> None:
        is_own = line.event in ("osnoise", "sample_threshold")
        if is_own or self.implied.thread_names.get(line.tid) == "osnoise/":
            self._own = line.tid if line.tid > 0 else self._own
        if is_own:
            self._measure(line.fields["max_sample"] * 1000 if line.event == "osnoise" else line.fields["duration"])
        super().read(line)
        if self.implied.has_switches:
            return
        if line.event == "thread_noise":
            self._make_way(line)
        elif line.event == "sample_threshold" and self._own:
            self._read_gap(line)
        elif line.event == "osnoise" and self._own and (self._is_running or self._freed_at):
            self._resume(line.time)
            self.implied.depart(line.time, self.cpu, self._own)  # it may pause until its next period
            self._is_running = False

    def _measure(self, length: int) -> None:
        if length > self.implied.measured_ns:
            self.implied.measure(length, f"osnoise lost CPU {self.cpu} for {format_length(length)} at the longest")

    def on_interrupt(self, line: Line, begin: int) -> None:
        if line.tid == self._own and not self.implied.has_switches:
            self._resume(begin)

    def _resume(self, latest: int) -> None:
        if self._own and not self._is_running:
            self.implied.families.add(Family.WAKEUPS)  # it needs none
            since = latest if self._freed_at is None else self._freed_at
            self.implied.arrive(since, self.cpu, self._own, self.whole_name(self._own, "osnoise"))
            self._is_running, self._freed_at = True, None

    def _make_way(self, line: Line) -> None:
        begin, end, _ = self.span(line)
        begin, tid = max(begin, self._last_noise), line.fields["pid"]
        if self._own and tid != self._own and self._freed_at is None:
            self._resume(begin)
            self.implied.depart(begin, self.cpu, self._own, Status.PREEMPTED)
        elif self._freed_at is not None and begin - self._freed_at > _HANDOVER_NS:
            self._pauses.append((self._freed_at, begin - 1))
        self.implied.arrive(begin, self.cpu, tid, line.fields.get("comm"))
        self.implied.depart(end := max(begin, end), self.cpu, tid)
        self._is_running, self._freed_at, self._last_noise = False, end, end

    def _read_gap(self, line: Line) -> None:
        """The thread has found a gap in its own time, which the other events may leave unexplained."""
        begin, end, inside = self.span(line)
        self._run_in_pauses(until=begin)
        self._resume(begin)
        if self._own and line.fields["interference"] and self._last_noise < begin and 2 * inside < end - begin:
            self.implied.depart(begin, self.cpu, self._own, Status.PREEMPTED)
            self.implied.arrive(end, self.cpu, self._own)

    def _run_in_pauses(self, until: int) -> None:
        for begin, end in self._pauses:
            if self._own and begin < until:
                self.implied.arrive(begin, self.cpu, self._own)
                self.implied.depart(end, self.cpu, self._own, Status.PREEMPTED)
        self._pauses.clear()

    def finish(self) -> None:
        self._run_in_pauses(until=self._last_noise)
        if self._freed_at is not None:
            self._resume(self._freed_at)

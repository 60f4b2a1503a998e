"""`perf sched timehist` has a row for each thread that leaves a CPU. Source: tools/perf/builtin-sched.c."""

from analyses.model.tables import Status
from analyses.sources.tracers.latency.implied import Follower, Implied
from analyses.sources.tracers.latency.lines import Line

_ROUNDING_NS = 2000  # its times are cut to microseconds
_STATUSES = {
    "R": Status.PREEMPTED,
    **dict.fromkeys("XZx", Status.DEAD),
    **dict.fromkeys("Tt", Status.STOPPED),
    "S": Status.SLEEPING,
    "D": Status.UNINTERRUPTIBLE,
    "I": Status.KERNEL_IDLE,
}


class Timehist(Follower):
    def __init__(self, implied: Implied, cpu: int) -> None:
        super().__init__(implied, cpu)
        self._freed_at = 0
        implied.guesses_holders = True  # a thread may have waited for another CPU than it got
        implied.blind_spot = (
            "`perf sched timehist` may leave out a preempted thread's wait; open the perf.data that it came from"
        )

    def read(self, line: Line) -> None:
        if line.event != "timehist":
            return
        wait, delay, began = line.fields["wait"], line.fields["delay"], line.time - line.fields["run"]
        if abs(began - self._freed_at) <= _ROUNDING_NS:
            began = min(self._freed_at, line.time)
        if delay and line.tid > 0:
            self.implied.wake(began - min(delay, wait or delay), self.cpu, line.tid)
        self.implied.arrive(began, self.cpu, line.tid)
        status = _STATUSES.get(line.fields.get("state", ""), Status.UNKNOWN)
        self.implied.depart(line.time, self.cpu, line.tid, status)
        self._freed_at = line.time

"""Tells which tracer's report a trace is, and hands its lines to that tracer's reader."""

from collections.abc import Callable, Iterator

from analyses.base.times import format_length
from analyses.sources.tracers.latency.implied import Follower, Implied
from analyses.sources.tracers.latency.lines import Line
from analyses.sources.tracers.latency.osnoise import Osnoise
from analyses.sources.tracers.latency.timehist import Timehist
from analyses.sources.tracers.latency.timerlat import Timerlat
from analyses.sources.tracers.latency.wakeup import imply_wakeup


class Hwlat(Follower):
    """It spins with interrupts off, and does not say when in its window the gap came."""

    def read(self, line: Line) -> None:
        if line.event == "hwlat":
            length = 1000 * max(line.fields["duration"], line.fields["outer_duration"])
            told = f"The hardware, its firmware or a hypervisor took CPU {self.cpu} for {format_length(length)}"
            self.implied.measure(length, f"{told}, as hwlat measured")


_FOLLOWERS: dict[str, Callable[[Implied, int], Follower]] = {"timerlat": Timerlat, "timehist": Timehist, "hwlat": Hwlat}


def read_report(implied: Implied, lines: Callable[[bool], Iterator[Line]]) -> None:
    """`lines` gives each CPU's in order: if asked, all of them; or else the report's own, and the switches."""
    if "context_switch" in implied.events:
        imply_wakeup(implied, sorted(lines(True), key=lambda line: line.time))
        return
    new_follower = next((new for event, new in _FOLLOWERS.items() if event in implied.events), Osnoise)
    followers: dict[int, Follower] = {}
    for line in lines(False):
        if line.cpu not in followers:
            followers[line.cpu] = new_follower(implied, line.cpu)
        followers[line.cpu].read(line)
    for follower in followers.values():
        follower.finish()
    if implied.measured and not implied.has_switches and not implied.rows:
        why = "enable the events of `osnoise` too" if new_follower is Osnoise else "record with `sched` events"
        implied.blind_spot = f"the tracer does not say when that was, or who else waited; {why}"

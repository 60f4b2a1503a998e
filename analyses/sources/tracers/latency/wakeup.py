"""The wakeup tracers keep one wake-up, and the switch that ended its wait. Source: trace_sched_wakeup.c."""

from analyses.base.times import format_length
from analyses.sources.tracers.latency.implied import Implied
from analyses.sources.tracers.latency.lines import Line


def imply_wakeup(implied: Implied, lines: list[Line]) -> None:
    """`lines` are all events, in the order of their times."""
    wakes: dict[int, Line] = {}
    last_switches = {line.cpu: line.time for line in lines if line.event == "sched_switch"}
    since = 0
    if "wakeup" in implied.events:  # the lines tell more than the header
        implied.measured, implied.measured_ns, implied.blind_spot = "", 0, ""
    for place, line in enumerate(lines):
        if line.event == "wakeup":
            wakes[line.fields["next_pid"]] = line
        elif line.event == "context_switch":
            tid, name, prio = line.fields["next_pid"], line.fields.get("comm"), line.fields["next_prio"]
            if wake := wakes.pop(tid, None):
                _imply_wait(implied, wake, [one for one in lines[since : place + 1] if one.time >= wake.time])
            if last_switches.get(line.cpu, -1) < line.time:  # one that came just before does no harm
                if line.cpu not in last_switches:
                    implied.depart(line.time, line.cpu, line.fields["prev_pid"], prio=line.fields["prev_prio"])
                implied.arrive(line.time, line.cpu, tid, name, prio)
            since = place + 1


def _imply_wait(implied: Implied, wake: Line, lines: list[Line]) -> None:
    """The tracer arms itself after the wake-up. It misses the switch if another CPU is quicker."""
    if not lines:
        return
    switch, tid = lines[-1], wake.fields["next_pid"]
    name, length = wake.fields.get("comm") or implied.thread_names.get(tid), switch.time - wake.time
    has_run = any(line.tid == tid for line in lines)
    if has_run:
        implied.blind_spot = (
            f"the tracer gives {name or tid} a wait of {format_length(length)}, but missed that it ran in between; "
            "write 0 to tracing_max_latency, and try again"
        )
    else:
        implied.measure(
            length, f"The longest wait that the tracer found is {name or tid}'s, of {format_length(length)}"
        )
    if not implied.has_switches:
        _imply_holders(implied, wake.time, [line for line in lines if line.cpu == switch.cpu])
    if not has_run:
        implied.wake(wake.time, switch.cpu, tid, name, wake.fields["next_prio"])


def _imply_holders(implied: Implied, woken_at: int, lines: list[Line]) -> None:
    """Only the lines' own threads show who ran. Where two differ, the switch came at some time between them."""
    implied.guesses_holders = True
    cpu, holder, seen_at = lines[0].cpu, lines[0].tid, woken_at
    implied.arrive(woken_at, cpu, holder)
    for line in lines:
        if line.tid != holder:
            implied.depart(seen_at, cpu, holder)
            implied.arrive(line.time if holder else seen_at, cpu, line.tid)  # an idle CPU has no reason to tarry
        holder, seen_at = line.tid, line.time

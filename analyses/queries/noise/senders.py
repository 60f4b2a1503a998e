"""Who sent a CPU its IPIs: from the events of sending, or else from what wake-ups show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from analyses.base.times import Range
from analyses.derived.callbacks import Asking, Callbacks, Send
from analyses.model.delays.thresholds import REACTION_NS
from analyses.model.lists import IPI
from analyses.model.tables import LineKind, Status, ThreadId
from analyses.native.arrays import Ints, Table, among, joined, table_from
from analyses.trace import Trace

# What makes each vector fire. Where IPIs are numbered IRQs, they all have one name.
_ANY = Asking.RESCHEDULE, Asking.CALL, Asking.IRQ_WORK, Asking.ANY
_ASKED_BY = {
    "reschedule": (Asking.RESCHEDULE,),
    "call_function": (Asking.CALL,),
    "call_function_single": (Asking.CALL,),
    "irq_work": (Asking.IRQ_WORK,),
    "ipi": _ANY,
    IPI: _ANY,
}
_FOR_WAKEUPS = ("reschedule", "call_function_single", "ipi", IPI)  # `ttwu_queue_wakelist` takes the second from 5.8


@dataclass(frozen=True)
class IpiSender:
    cpu: int
    tid: int | None  # None if an interrupt sent them, or the trace does not show the thread
    name: str  # of the thread or the interrupt
    function: str | None  # that it asked the CPU to run
    woke: str | None  # the thread whose wake-up shows the sender
    count: int
    likely: bool  # no event of sending says so


def is_ipi(trace: Trace, line: int) -> bool:
    return trace.lines[line].kind in (LineKind.HARD, LineKind.VECTOR) and trace.line_name(line) in _ASKED_BY


def function_name(trace: Trace, names: list[str], name: int, address: int) -> str | None:
    return names[name] if name else trace.function_name(address) if address else None


def remote_wakeups(trace: Trace, cpus: list[int], within: Range) -> Table:
    """As rows of Send by time, with the woken thread for `name`, and the time at which it ran for `address`."""
    parts = [np.empty(0, Send.dtype)]
    for spans in trace.thread_spans.scan(None, within.begin - REACTION_NS, within.end):
        is_remote = (spans["waker_cpu"] >= 0) & (spans["waker_cpu"] != spans["cpu"]) & np.isin(spans["cpu"], cpus)
        woken = spans.compress(is_remote & (spans["state"] == Status.WOKEN))
        holders = np.where(woken["waker_line"] > 0, -woken["waker_line"], woken["waker"])
        whose = {"cpu": woken["waker_cpu"], "target": woken["cpu"], "holder": holders}
        parts.append(table_from(Send, time=woken["begin"], name=woken["thread"], address=woken["end"], **whose))
    wakeups = joined(parts)
    by_time: Table = wakeups[wakeups["time"].argsort(kind="stable")]
    return by_time


def _last_before(times: Ints, ipis: Ints) -> Ints:
    """For each IPI, the last of these times since the IPI before it, or -1. Several requests may share one IPI."""
    last = times.searchsorted(ipis, "right") - 1
    return np.where(np.diff(last, prepend=-1) > 0, last, -1)


def recorded_senders(trace: Trace, callbacks: Callbacks, cpu: int, frames: Table, line: int) -> list[IpiSender]:
    """`frames` are all of the CPU's, by their beginnings."""
    asked_by, sends = _ASKED_BY[trace.line_name(line)], callbacks.sends[callbacks.sends["target"] == cpu]
    peers = [n for n in range(1, len(trace.lines)) if is_ipi(trace, n) and _is_alike(trace, n, line)]
    ipis = frames[np.isin(frames["line"], peers)]
    wanted = (*asked_by, Asking.QUEUED_CALL) if Asking.CALL in asked_by else asked_by
    direct = sends[among(sends["asking"], *asked_by)]
    asked = direct if len(direct) else sends[among(sends["asking"], *wanted)]
    found = _last_before(asked["time"], ipis["begin"])[ipis["line"] == line]
    return senders_of(trace, callbacks, asked[found[found >= 0]], sends)


def _is_alike(trace: Trace, one: int, other: int) -> bool:
    """Whether the same requests may lead to either line."""
    names = trace.line_name(one), trace.line_name(other)
    return trace.lines[one].kind == trace.lines[other].kind and _ASKED_BY[names[0]] == _ASKED_BY[names[1]]


def senders_of(trace: Trace, callbacks: Callbacks, chosen: Table, sends: Table) -> list[IpiSender]:
    """The callback of a call's IPI only empties a queue. What its sender has just queued is what it was for."""
    chosen, queued = chosen.copy(), sends[sends["asking"] == Asking.QUEUED_CALL]
    is_call = chosen["asking"] == Asking.CALL
    chosen["name"][is_call] = chosen["address"][is_call] = 0
    if len(queued):
        places = np.full(len(chosen), -1)
        places[is_call] = _last_before(queued["time"], chosen["time"][is_call])
        last = queued[places]
        is_recent = (places >= 0) & (chosen["time"] - last["time"] < REACTION_NS)
        is_its = is_recent & (last["cpu"] == chosen["cpu"])
        for column in ("name", "address"):
            chosen[column][is_its] = last[column][is_its]
    chosen["asking"] = chosen["asking"] == Asking.QUEUED_CALL
    counts = Counter(chosen[["cpu", "holder", "name", "address", "asking"]].tolist())
    return [
        _sender(trace, cpu, holder, function_name(trace, callbacks.names, name, address), None, count, bool(is_likely))
        for (cpu, holder, name, address, is_likely), count in counts.most_common()
    ]


def waking_senders(trace: Trace, wakeups: Table, cpu: int, frames: Table, line: int) -> list[IpiSender]:
    """An IPI is likely a wake-up's if it is the first after that, comes at once, and comes before the thread runs."""
    wakeups = wakeups[wakeups["target"] == cpu]
    if trace.line_name(line) not in _FOR_WAKEUPS or not len(wakeups):
        return []
    peers = [n for n in range(1, len(trace.lines)) if is_ipi(trace, n) and trace.line_name(n) in _FOR_WAKEUPS]
    ipis = frames[np.isin(frames["line"], [n for n in peers if trace.lines[n].kind == trace.lines[line].kind])]
    found = _last_before(wakeups["time"], ipis["begin"])
    last = wakeups[found]
    is_its = (found >= 0) & (ipis["begin"] - last["time"] < REACTION_NS) & (ipis["begin"] <= last["address"])
    counts = Counter(last[is_its & (ipis["line"] == line)][["cpu", "holder", "name"]].tolist())
    return [
        _sender(trace, sender, holder, None, trace.thread_name(woken), count, True)
        for (sender, holder, woken), count in counts.most_common()
    ]


def _sender(
    trace: Trace, cpu: int, holder: int, function: str | None, woke: str | None, count: int, is_likely: bool
) -> IpiSender:
    tid = trace.tid(holder) if holder >= ThreadId.IDLE else None
    name = trace.line_label(-holder) if holder < 0 else trace.thread_name(holder)
    return IpiSender(cpu, tid, name, function, woke, count, is_likely)

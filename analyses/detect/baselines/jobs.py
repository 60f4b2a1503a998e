"""Cuts a long turn where the thread took new work without sleeping.

A thread with a backlog never rests: the call in which it would sleep returns at once. Only the CPUs' spans show that.
"""

from dataclasses import replace

import numpy as np

from analyses.model.delays.thresholds import FLOOR_NS, NOTABLE_NS, UNUSUAL_TURN, UNUSUAL_WORK
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.io.syscalls import Waits
from analyses.model.recording import Family
from analyses.model.tables import CpuState, Status
from analyses.native.arrays import Ints, distinct
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace

_ON_CPU = (Evidence.OVERRUN, Evidence.BUSY_TURN)


def longest_job(trace: Trace, turn: Wait) -> Wait | None:
    """The longest part of a turn that was one piece of work, if that is still far longer than usual."""
    if trace.thread_name(turn.thread, turn.begin) != trace.thread_name(turn.thread, turn.end):
        return None  # likely an exec that was not recorded, so what is usual was learnt from another program
    if turn.evidence == Evidence.LATE_TURN:
        return turn
    is_on_cpu = turn.evidence in _ON_CPU
    rest = trace.thread_spans.at(turn.thread, turn.begin - 1)
    if rest is None or not trace.has(Family.SYSCALLS):
        return replace(turn, evidence=Evidence.BUSY_TURN) if is_on_cpu else turn
    resting = trace.waits_in(rest.syscall)
    # `read` also reads files, so it parts only a turn in which the thread seldom waited.
    calls = [rest.syscall] if is_on_cpu or resting != Waits.INPUT else []
    if is_on_cpu and resting in (Waits.WORK, Waits.READY):  # many servers try their descriptors before they poll
        calls += trace.modes_waiting_for(Waits.INPUT, Waits.WORK)
    edges = np.sort(np.concatenate([[turn.begin, turn.end], _entries(trace, turn, calls), _sent_apart(trace, turn)]))
    longest = int(np.diff(edges).argmax())
    begin, end = edges[longest : longest + 2].tolist()
    least = max(UNUSUAL_WORK * turn.usual_ns, NOTABLE_NS) if is_on_cpu else max(UNUSUAL_TURN * turn.usual_ns, FLOOR_NS)
    if end - begin < least:
        return None
    return replace(turn, begin=begin, end=end, is_unfinished=turn.is_unfinished and end == turn.end)


def _sent_apart(trace: Trace, turn: Wait) -> Ints:
    """When in the turn the thread sent its requests, if it had several out at once.

    Such a client rests only when all its connections do, so its turn may hold any number of jobs.
    """
    requests = requests_of(trace)
    numbers = requests.during(turn.begin, turn.end)
    own = requests.rows[numbers[requests.column("client")[numbers] == turn.thread]]
    own = own[(own["sent"] > turn.begin) & (own["sent"] < turn.end)]
    own = own[own["sent"].argsort()]
    sent: Ints = own["sent"]
    return sent if (sent[1:] < own["end"][:-1]).any() else sent[:0]


def _entries(trace: Trace, turn: Wait, calls: list[int]) -> Ints:
    """When in the turn the thread went from its own code into one of these calls, and did not sleep there."""
    own = trace.thread_spans.rows(turn.thread, turn.begin, turn.end)
    runs = own[own["state"] == Status.RUNNING]
    times = [np.empty(0, np.int64)]
    for cpu in distinct(runs["cpu"]).tolist() if calls else ():
        there = runs[runs["cpu"] == cpu]
        for spans in trace.cpu_spans.scan_stretches(cpu, there["begin"], there["end"]):
            is_own = spans["thread"] == turn.thread
            is_entry = is_own & (spans["state"] == CpuState.SYSCALL) & np.isin(spans["detail"], calls)
            is_entry[1:] &= (is_own & (spans["state"] == CpuState.USER))[:-1]
            times.append(spans["begin"][1:][is_entry[1:]])
    found = np.sort(np.concatenate(times))
    found = found[(found > turn.begin) & (found < turn.end)]
    sleeps = own["begin"][(own["state"] == Status.SLEEPING) & np.isin(own["syscall"], calls)]
    before_sleeps = found.searchsorted(sleeps, "right") - 1
    return np.delete(found, before_sleeps[before_sleeps >= 0])

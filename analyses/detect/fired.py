"""Finds again, in a file of the flight recorder's, the stalls that it was saved for.

The recorder judged them by all that it had seen, of which the file has a few seconds. So its judgement stands.
"""

from dataclasses import replace

import numpy as np

from analyses.base.times import Range
from analyses.detect.candidates import blocked_wait, plain_wait
from analyses.detect.requests import request_wait
from analyses.detect.victims import Victims
from analyses.model.delays.flight import Stall
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.delays.waits import REQUESTS, TURNS, Evidence, Wait
from analyses.model.records import Missing
from analyses.model.tables import DelaySpan, ThreadId, ThreadSpan
from analyses.native.arrays import Table, among
from analyses.queries.requests.table import requests_of
from analyses.queries.sched.threads import ASLEEP
from analyses.trace import Trace


def fired_waits(trace: Trace, victims: Victims) -> list[Wait]:
    """Those that the user's range and filter take."""
    waits = filter(None, (_find(trace, stall) for stall in trace.flight.stalls))
    return [replace(wait, has_fired=True) for wait in waits if _is_taken(victims, wait)]


def _is_taken(victims: Victims, wait: Wait) -> bool:
    row = np.array([(wait.thread, wait.begin, wait.end, 0, wait.cpu, wait.prio)], DelaySpan.dtype)
    return bool(victims.chosen[wait.thread] and victims.take(row)[0])


def _find(trace: Trace, stall: Stall) -> Wait | None:
    origin = trace.facts.start_clock_ns
    during = Range(stall.begin - origin, stall.end - origin).clip(trace.whole)
    thread = int(trace.holders(np.array([stall.tid]), np.array([during.begin]))[0])
    if thread < ThreadId.FIRST or during.length <= 0:
        return None
    as_work = Wait(thread, during.begin, during.end, -1, Missing.VALUE, stall.evidence, usual_ns=stall.usual_ns)
    if stall.evidence in TURNS:
        return as_work
    if stall.evidence == Evidence.WANTED_CPU:
        delays = trace.delays.rows(thread, during.begin, during.end)
        row = _most_alike(delays, during)
        return None if row is None else plain_wait(trace, DelaySpan.of(delays[row]))
    if stall.evidence in REQUESTS:
        requests = requests_of(trace)
        own = np.flatnonzero((requests.rows["client"] == thread) | (requests.rows["server"] == thread))
        if (row := _most_alike(requests.rows[own], during)) is not None:
            wait = request_wait(trace, requests, int(own[row]), thread)
            return replace(wait, evidence=stall.evidence, usual_ns=stall.usual_ns)
    spans = trace.thread_spans.rows(thread, during.begin, during.end)
    sleeps = spans[among(spans["state"], *ASLEEP)]
    if (row := _most_alike(sleeps, during)) is None:  # a file's few seconds may not show that it was a request
        return replace(as_work, evidence=Evidence.HELD_UP_TURN) if stall.evidence in REQUESTS else None
    evidence = Evidence.ASKED if stall.evidence in REQUESTS else stall.evidence
    return blocked_wait(trace, ThreadSpan.of(sleeps[row]), evidence, stall.usual_ns)


def _most_alike(rows: Table, during: Range) -> int | None:
    """Of those that cover most of the time, the one that began nearest to it. It may have gone on for longer."""
    shared = rows["end"].clip(during.begin, during.end) - rows["begin"].clip(during.begin, during.end)
    fitting = np.flatnonzero(shared > MAJORITY * during.length)
    return int(fitting[abs(rows["begin"][fitting] - during.begin).argmin()]) if len(fitting) else None

"""Decides whether a candidate mattered, where that takes its critical path."""

from enum import Enum

import numpy as np

from analyses.detect.baselines.followers import is_followers_rest
from analyses.detect.baselines.jobs import longest_job
from analyses.detect.candidates import ALWAYS_MATTERS, Candidate, blocked_wait, may_be_kernel
from analyses.detect.requests import request_wait
from analyses.explain.causes import unknown
from analyses.explain.causes.on_cpu import worked
from analyses.explain.delay import Delay
from analyses.model.delays.causes import Activity, Culprit
from analyses.model.delays.thresholds import LIKE_USUAL, MAJORITY, MOSTLY, SMALL_CORE
from analyses.model.delays.waits import REQUESTS, TURNS, Evidence, Wait
from analyses.model.io.syscalls import Waits
from analyses.model.tables import Status, ThreadSpan, WakerFlag, is_real_time
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace

_NEVER_A_REST = (Activity.DISK, Activity.FILES, Activity.MEMORY, Activity.STOPPED)
_UNCHOSEN = (Evidence.UNCHOSEN, Evidence.UNCHOSEN_AS_USUAL)
# The wider a call listens, the more its caller is the server.
_BREADTH = {Waits.INPUT: 0, Waits.READY: 1, Waits.WORK: 2}


class Verdict(Enum):
    """The value says why the delay ranks low."""

    MATTERED = None
    HABIT = "usual for this thread"
    USUAL_REQUEST = "usual for its service"
    NO_HISTORY = "too few such waits to tell what is usual"
    OVERLAPPED = "requests overlap on its channel, so lttui cannot tell which one was answered"
    OWN_WORK = "its own work, and nobody was seen to wait for it"
    RUNNING = "it was running"
    ONLY_REST = "it only ever waits this way, as a driver's thread does at rest"
    GUESSED = "it may have been at rest, and its wakers are a guess"
    HARMLESS = "a sleep with no sign of harm"
    AS_USUAL = "short, and no longer than usual"
    DRIVER = "likely a driver's thread, which waited for its device or for work"


REAL_DELAYS = (Verdict.MATTERED, Verdict.AS_USUAL)  # they count against a limit


def wait_of(trace: Trace, candidate: Candidate) -> Wait | None:
    """None where a closer look leaves nothing, or leaves a wait for a CPU that is a candidate itself."""
    evidence = Evidence(candidate.evidence)
    if evidence in REQUESTS:
        return request_wait(trace, requests_of(trace), candidate.request, candidate.thread)
    if evidence == Evidence.WANTED_CPU or evidence in TURNS:
        wait = Wait(
            candidate.thread,
            candidate.begin,
            min(candidate.end, trace.whole.end),
            candidate.cpu,
            candidate.prio,
            evidence,
            is_unfinished=bool(candidate.is_unfinished),
            usual_ns=candidate.usual,
        )
        job = longest_job(trace, wait) if wait.is_turn else wait
        return None if job is None or (job.is_turn and _is_one_delay(trace, job)) else job
    span = trace.thread_spans.at(candidate.thread, candidate.begin)
    if span is None:
        return None
    wait = blocked_wait(trace, span, evidence, candidate.usual)
    return wait if span.end - span.overdue - span.begin > MAJORITY * wait.length else None


def verdict(delay: Delay) -> Verdict:
    wait = delay.wait
    if delay.is_inversion or wait.has_fired:
        return Verdict.MATTERED
    if not wait.is_for_cpu and delay.main.type is unknown.LOST:  # it may have run, and begun another wait
        return Verdict.HARMLESS
    if not wait.is_for_cpu and not wait.request and is_followers_rest(delay):
        return Verdict.HARMLESS
    if wait.evidence in _UNCHOSEN and _is_urgent_driver(delay) and delay.listening_share > MAJORITY:
        return Verdict.DRIVER
    if wait.evidence in ALWAYS_MATTERS:
        return Verdict.MATTERED
    was_listening = 1 - delay.listening_share < MOSTLY
    match wait.evidence:
        case Evidence.UNCHOSEN_AS_USUAL if not was_listening and _is_as_usual(wait):
            return Verdict.AS_USUAL
        case Evidence.UNCHOSEN_AS_USUAL | Evidence.OFTEN_SLOW_REQUEST:  # the second is a long poll
            return Verdict.HABIT if was_listening else Verdict.MATTERED
        case Evidence.MID_TURN | Evidence.DOUBTFUL_TURN if not was_listening:
            return Verdict.GUESSED if delay.path.is_guessed else Verdict.MATTERED
        case Evidence.ONLY_REST:
            return Verdict.MATTERED if delay.main.type.activity in _NEVER_A_REST else Verdict.ONLY_REST
        case Evidence.MAY_BE_REST:
            return Verdict.ONLY_REST if delay.listening_share > MAJORITY else Verdict.MATTERED
        case Evidence.BUSY_TURN | Evidence.LATE_TURN if _is_put_down_to_speed(delay):
            return Verdict.MATTERED
        case Evidence.LOCKSTEP if wait.blocked and is_client(delay.trace, wait.blocked):
            return Verdict.MATTERED
        case Evidence.OUTSIDE_CALL if delay.main.type.kind == "stopped":
            return Verdict.MATTERED
        case Evidence.BUSY_TURN:
            return Verdict.OWN_WORK if delay.main == Culprit(worked, wait.thread) else Verdict.MATTERED
        case Evidence.USUAL_REQUEST:
            return Verdict.USUAL_REQUEST
        case Evidence.HABIT:
            return Verdict.HABIT
        case Evidence.ASKED_ONCE | Evidence.UNJUDGED_REQUEST:
            return Verdict.NO_HISTORY
        case Evidence.OVERLAPPED_REQUEST:
            return Verdict.OVERLAPPED
        case Evidence.RUNNING:
            return Verdict.RUNNING
    return Verdict.HARMLESS


def _is_urgent_driver(delay: Delay) -> bool:
    """Most real-time threads are the kernel's. One that may be a program's gets the benefit of a long wait."""
    wait, trace = delay.wait, delay.trace
    if not is_real_time(wait.prio) or wait.blocked is None:
        return False
    is_in_doubt = wait.blocked.state == Status.UNINTERRUPTIBLE and may_be_kernel(trace)[wait.thread]
    return bool(trace.owners.is_kernel[wait.thread] or (is_in_doubt and wait.length < wait.long_ns))


def _is_as_usual(wait: Wait) -> bool:
    """One that is long in itself is a problem even if it always is."""
    return wait.length <= LIKE_USUAL * wait.usual_ns and wait.length < wait.long_ns


def _is_put_down_to_speed(delay: Delay) -> bool:
    """Whether the usual work could have taken this long on the CPU that it got."""
    wait, slow = delay.wait, delay.slowdown
    if slow is None or delay.main.subject != wait.thread:
        return False
    return wait.length * slow.khz <= SMALL_CORE * wait.usual_ns * slow.usual_khz


def is_client(trace: Trace, sleep: ThreadSpan) -> bool:
    """Of two threads in lockstep, the server is the one that listens to more.

    Where both read one descriptor, the other must have worked on the request without a pause of its own.
    """
    answer = trace.thread_spans.neighbour(
        sleep.subject, sleep.end - 1, 1, lambda spans: np.asarray(spans["state"] == Status.SLEEPING)
    )
    ours, theirs = trace.waits_in(sleep.syscall), trace.waits_in(answer.syscall) if answer else Waits.UNTOLD
    if ours == theirs == Waits.INPUT:
        return bool(sleep.waker_flags & WakerFlag.ANSWER)
    return theirs in _BREADTH and _BREADTH[theirs] > _BREADTH[ours]


def _is_one_delay(trace: Trace, turn: Wait) -> bool:
    """Whether one wait for a CPU accounts for a long turn. Then that wait is the finding."""
    longest = trace.delays.longest(turn.thread, turn.begin, turn.end, 1)
    return bool((longest["end"] - longest["begin"]).sum() >= MOSTLY * (turn.length - turn.usual_ns))

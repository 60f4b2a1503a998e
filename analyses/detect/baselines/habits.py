"""Picks out the sleeps and turns that depart from a thread's habits. docs/delays.md gives the rules in words."""

import numpy as np

from analyses.base.statistics import medians
from analyses.detect.baselines.sites import Habits, Sleeps, learn
from analyses.detect.baselines.spans import are_mid_span
from analyses.detect.baselines.turns import Rests, long_turns
from analyses.detect.candidates import are_real_time, candidate_table, may_be_kernel
from analyses.model.delays.thresholds import HABITUAL, LIKE_USUAL, MAJORITY, UNUSUAL_WAIT
from analyses.model.delays.waits import Evidence
from analyses.model.io.syscalls import Waits
from analyses.model.recording import Family
from analyses.model.tables import Flag, Mode, Reason, Status
from analyses.native.arrays import Ints, Mask, Table, among
from analyses.trace import Trace


def departures(trace: Trace, spans: Table, least_ns: int) -> Table:
    """The candidates in some threads' spans, which are in order of thread and time."""
    sleeps, follows = _sleeps_in(trace, spans)
    habits = learn(sleeps)
    evidence, rests = _judge(trace, sleeps, habits)
    turns, promoted = long_turns(trace, spans, follows, sleeps, rests, least_ns)
    is_weak = among(evidence[promoted], Evidence.NONE, Evidence.REAL_TIME, Evidence.HABIT, Evidence.ASKED_ONCE)
    evidence[promoted[is_weak]] = np.where(rests.is_doubtful[promoted], Evidence.MID_TURN, Evidence.ASKED)[is_weak]
    kept = (evidence != Evidence.NONE) & (sleeps.lengths >= MAJORITY * least_ns)  # a wait for a CPU may add the rest
    waits = candidate_table(sleeps.spans[kept], evidence[kept], habits.usual[kept])
    waits["usual"][waits["evidence"] == Evidence.MID_SPAN] = 0  # its span is unusual, whatever such sleeps take
    waits["may_be_rest"] = sleeps.waits[kept] != Waits.INPUT
    return np.concatenate([waits, turns])


def exchanges(trace: Trace, spans: Table) -> tuple[Table, Table]:
    """The sleeps in which a thread waited for another's answer; and those of threads in lockstep, on either side."""
    sleeps, _ = _sleeps_in(trace, spans)
    habits = learn(sleeps)
    is_answer = sleeps.is_sample & sleeps.is_by_thread & habits.is_descriptor
    return sleeps.spans[is_answer & habits.asks], sleeps.spans[is_answer & habits.is_lockstep]


def _sleeps_in(trace: Trace, spans: Table) -> tuple[Sleeps, Mask]:
    """Also marks the spans that adjoin the one before."""
    is_new = (np.diff(spans["thread"], prepend=spans["thread"][:1]) != 0) | (spans["flags"] & Flag.EXECED > 0)
    programs = np.cumsum(is_new)  # a new program has new habits
    follows = np.append(False, (programs[1:] == programs[:-1]) & (spans["begin"][1:] == spans["end"][:-1]))
    return Sleeps(trace, spans, programs, follows), follows


def _judge(trace: Trace, sleeps: Sleeps, habits: Habits) -> tuple[Ints, Rests]:
    """The evidence that each sleep has by itself, and which are rests."""
    state, reason, prio = sleeps.spans["state"], sleeps.spans["reason"], sleeps.spans["prio"]
    waits, is_light, has_sent = sleeps.waits, sleeps.is_light, sleeps.has_sent
    is_kernel = trace.owners.is_kernel[sleeps.spans["thread"]]
    is_unusual = sleeps.lengths >= UNUSUAL_WAIT * habits.usual  # with no history, every sleep is

    is_unchosen = np.where(is_light, waits == Waits.NOTHING, waits != Waits.EVENT)
    is_unchosen &= state != Status.KERNEL_IDLE
    is_asked_now = sleeps.is_answer | (has_sent & habits.is_paced)
    is_asked = (habits.asks | (habits.is_minor & is_asked_now)) & (sleeps.is_finished | has_sent)
    is_doubtful = habits.is_minor & ~is_asked & (has_sent | among(waits, Waits.FUTEX, Waits.UNTOLD))
    is_doubtful |= is_asked & ~habits.is_descriptor
    is_chosen_rest = ~(is_asked | is_doubtful | habits.is_stray_pause)
    is_chosen_rest |= _are_rests_cut_short(sleeps, is_chosen_rest & ~is_unchosen, is_doubtful)
    is_doubtful &= ~is_chosen_rest
    is_rest = np.where(is_unchosen, habits.is_back_pressure, is_chosen_rest)

    is_real_time = are_real_time(prio)
    is_woken_by_thread = reason == Reason.THREAD
    is_brought = sleeps.is_answer | (has_sent & sleeps.is_by_network)
    # Many drivers' threads rest uninterruptibly.
    may_be_driver = (state == Status.UNINTERRUPTIBLE) & (sleeps.spans["flags"] & Flag.KERNEL_LOCK == 0)
    may_be_driver &= may_be_kernel(trace)[sleeps.spans["thread"]]
    cases = {  # the first that holds
        Evidence.ONLY_REST: may_be_driver & habits.is_only_rest & (not trace.has(Family.SYSCALLS)),
        Evidence.MAY_BE_REST: may_be_driver & (habits.is_only_rest | habits.is_like_rest),
        Evidence.UNCHOSEN: is_unchosen & (is_unusual | (state == Status.STOPPED)),
        Evidence.UNCHOSEN_AS_USUAL: is_unchosen & ~is_light,
        Evidence.NONE: is_kernel,
        Evidence.ASKED: habits.asks & is_asked & is_unusual & habits.is_descriptor,
        Evidence.MID_SPAN: are_mid_span(trace, sleeps),
        Evidence.MID_TURN: habits.asks & is_unusual,
        Evidence.OUTSIDE_CALL: is_woken_by_thread & (sleeps.spans["syscall"] == Mode.USER) & is_unusual,
        Evidence.LOCKSTEP: habits.is_lockstep & sleeps.is_sample & is_unusual,
        Evidence.HABIT: is_unchosen | ((habits.asks | habits.is_lockstep) & sleeps.is_sample),
        Evidence.REAL_TIME: is_real_time & is_woken_by_thread & is_unusual & (waits != Waits.EVENT),
        Evidence.ASKED_ONCE: is_brought & (habits.usual == 0) & (waits != Waits.WORK),
    }
    return np.select(list(cases.values()), list(cases), Evidence.NONE), Rests(is_rest, is_doubtful, may_be_driver)


def _are_rests_cut_short(sleeps: Sleeps, is_rest: Mask, is_doubtful: Mask) -> Mask:
    """Where the call is not known, a rest that a thread ends seems another kind of sleep than one that a timer ends.

    It is a rest if it follows the usual work, and is no longer than the usual rest.
    """
    found: Mask = is_doubtful & (sleeps.waits == Waits.UNTOLD)
    if not found.any():
        return found
    programs, count = sleeps.programs, int(sleeps.programs[-1]) + 1
    awake = sleeps.spans["begin"] - np.roll(sleeps.spans["end"], 1)
    rests, usual = medians(programs[is_rest], sleeps.lengths[is_rest], count)
    _, work = medians(programs[is_rest], awake[is_rest], count)
    found &= (rests[programs] >= HABITUAL) & (sleeps.lengths <= LIKE_USUAL * usual[programs])
    found &= (awake >= MAJORITY * work[programs]) | (np.diff(programs, prepend=-1) != 0)
    return found

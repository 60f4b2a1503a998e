"""Why a stretch of a thread's time may have mattered."""

from enum import IntEnum

import numpy as np

from analyses.native.arrays import Ints, Table
from analyses.native.struct import Struct

NOTABLE_NS = 10_000_000  # a few time slices
FLOOR_NS = 1_000_000
HABITUAL = 5  # times
MOSTLY = 0.8
UNUSUAL_WAIT = 10  # times the median
UNUSUAL_TURN = 5
UNUSUAL_WORK = 10  # for a turn that was mostly on the CPU


class Evidence(IntEnum):
    NONE = 0
    WANTED_CPU = 1  # it was overdue, runnable or interrupted
    # Of one sleep:
    UNCHOSEN = 2  # uninterruptible, stopped, or in a call that does not wait for input
    UNCHOSEN_AS_USUAL = 3  # uninterruptible, and no longer than usual
    ASKED = 4  # the answer took far longer than usual
    LOCKSTEP = 5  # the same, between two threads that only ever wait for each other
    MID_TURN = 6  # nothing shows that it asked, but the sleep made its turn far longer than usual
    REAL_TIME = 7  # a real-time thread, woken by another thread
    OUTSIDE_CALL = 8  # another thread ended a sleep outside any syscall: it may have been frozen
    HABIT = 9  # asked for or unchosen, and no longer than usual
    ASKED_ONCE = 10  # too seldom to tell what is usual
    # Of a turn that was far longer than usual:
    HELD_UP_TURN = 11  # and mostly off the CPU
    DOUBTFUL_TURN = 12  # partly in sleeps that may have been rests
    OVERRUN = 13  # mostly on the CPU, and for so long that new work had to wait
    BUSY_TURN = 14  # mostly on the CPU
    # Only where a user asks:
    RUNNING = 15
    # Of one sleep, where the trace does not tell kernel threads from others:
    ONLY_REST = 16  # uninterruptible, by a thread that has no other rest and is handed work by others


TURNS = (Evidence.HELD_UP_TURN, Evidence.DOUBTFUL_TURN, Evidence.OVERRUN, Evidence.BUSY_TURN)
NEVER_MATTERS = (Evidence.HABIT, Evidence.ASKED_ONCE)
ALWAYS_MATTERS = (Evidence.WANTED_CPU, Evidence.UNCHOSEN, Evidence.ASKED, Evidence.HELD_UP_TURN, Evidence.OVERRUN)


class Candidate(Struct):
    thread: int
    begin: int
    end: int
    cpu: int
    prio: int
    evidence: int
    usual: int  # how long such a sleep or turn takes as a rule, or 0
    is_unfinished: int
    may_be_rest: int  # it is in a call in which daemons rest


def candidate_table(spans: Table, evidence: Ints | int, usual: Ints | int = 0) -> Table:
    """From rows of the thread table or of the delay table."""
    table = np.zeros(len(spans), Candidate.dtype)
    for column in ("thread", "begin", "end", "cpu", "prio"):
        table[column] = spans[column]
    table["evidence"], table["usual"] = evidence, usual
    return table

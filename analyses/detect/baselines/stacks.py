"""What the stacks of switches tell of sleeps that no syscall event accounts for."""

from typing import NamedTuple

import numpy as np

from analyses.model.io.syscalls import Waits, meaning
from analyses.model.tables import Mode
from analyses.native.arrays import Ints, Mask, Table, distinct
from analyses.symbols.meaning import Sign, signs, syscall_in
from analyses.trace import Trace


class Sites(NamedTuple):
    """For each of some sleeps."""

    calls: Ints  # as in a syscall column, with further numbers for calls that only stacks show
    waits: Ints
    is_frozen: Mask


def sleep_sites(trace: Trace, sleeps: Table) -> Sites:
    calls, is_frozen = sleeps["syscall"].copy(), np.zeros(len(sleeps), np.bool_)
    waits = [trace.waits_in(mode) for mode in range(trace.mode_count)]
    rows = np.flatnonzero(calls < Mode.FIRST_SYSCALL)
    if len(rows) and not trace.off_cpu.is_empty:
        numbers, sites = np.unique(trace.symbols.without_copies(_stacks_of(trace, sleeps[rows])), return_inverse=True)
        stacks = [trace.symbols.kernel_part(number) for number in numbers.tolist()]
        is_frozen[rows] = np.array([Sign.FROZEN in (signs(stack) or ()) for stack in stacks])[sites]
        names, which = np.unique([syscall_in(stack) or "" for stack in stacks], return_inverse=True)
        calls[rows] = np.where((names != "")[which[sites]], len(waits) + which[sites], calls[rows])
        waits += (Waits(meaning(name).waits) for name in names.tolist())
    return Sites(calls, np.array(waits)[calls], is_frozen)


def _stacks_of(trace: Trace, sleeps: Table) -> Ints:
    """0 for a sleep that has none."""
    threads = np.isin(np.arange(len(trace.threads)), sleeps["thread"])
    absences = trace.off_cpu.rows(threads, int(sleeps["begin"].min()), int(sleeps["begin"].max()) + 1)
    if not len(absences):
        return np.zeros(len(sleeps), np.int64)
    times = distinct(np.concatenate([absences["begin"], sleeps["begin"]]))
    keys, wanted = (spans["thread"] * len(times) + times.searchsorted(spans["begin"]) for spans in (absences, sleeps))
    sites = keys.searchsorted(wanted).clip(0, len(keys) - 1)
    return np.where(keys[sites] == wanted, absences["stack"][sites], 0)

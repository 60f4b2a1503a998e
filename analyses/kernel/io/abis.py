"""Settles which programs are 32-bit, from what `programs` has gathered."""

from collections.abc import Collection
from functools import cache

import numpy as np

from analyses.kernel.results import table_of
from analyses.kernel.state import CallRole, ProgramSigns, Thread
from analyses.kernel.tracker import Tracker
from analyses.model.lists import Abi, AbiChange, ProgramRun
from analyses.native.arrays import Ints
from analyses.sources.tracers.syscall_tables import syscall_names

_EXECS = ("execve", "execveat")


@cache
def call_roles(machine: str | None) -> dict[int, CallRole]:
    """Nothing, if the machine runs no programs of another ABI."""
    native, compat = syscall_names(machine), syscall_names(machine, Abi.COMPAT)
    roles = dict.fromkeys(compat.keys() - native.keys(), CallRole.COMPAT_ONLY)
    roles |= {number: CallRole.COMPAT_EXEC for number, name in compat.items() if name in _EXECS}
    return roles and roles | {number: CallRole.EXEC for number, name in native.items() if name in _EXECS}


def other_abis(tracker: Tracker, compat_processes: Collection[int]) -> dict[int, Abi]:
    """By program, for those that are not native. `compat_processes` had a 32-bit address space as the trace began.

    No 32-bit program has a wider value in a register. One that never has any, and has an address where 32-bit
    programs keep their stacks and libraries, may be either.
    """
    programs, runs = (
        table_of(tracker.calls.programs.programs, ProgramSigns),
        table_of(tracker.calls.programs.runs, ProgramRun),
    )
    signs = np.column_stack([programs["has_wide_value"], programs["compat_signs"], programs["has_compat_address"]]) > 0
    if not compat_processes and not signs[:, 1:].any():
        return {}
    pids = table_of(tracker.machine.threads, Thread)["process"][runs["thread"]]
    # Threads that were there from the start share their process's program, until an exec.
    is_shared = (pids > 0) & ~np.isin(pids, pids[runs["since"] > 0])
    processes, places = np.unique(pids[is_shared], return_inverse=True)
    pooled = np.zeros((len(processes), signs.shape[1]), np.bool_)
    np.logical_or.at(pooled, places, signs[runs["program"][is_shared]])
    np.logical_or.at(signs, runs["program"][is_shared], pooled[places])
    is_wide, is_compat, may_be_compat = signs.T
    is_compat[runs["program"][(runs["since"] == 0) & np.isin(pids, list(compat_processes))]] = True
    abis = np.select([is_wide, is_compat, may_be_compat], [Abi.NATIVE, Abi.COMPAT, Abi.UNKNOWN], Abi.NATIVE)
    return {int(program): Abi(abis[program]) for program in np.flatnonzero(abis != Abi.NATIVE)}


def settle_abis(tracker: Tracker) -> Ints:
    """For events that cannot be tracked twice: from now on, calls get the right names. Gives whose had wrong ones."""
    programs, abis = table_of(tracker.calls.programs.programs, ProgramSigns), other_abis(tracker, ())
    settled = np.full(len(programs), Abi.NATIVE)
    settled[list(abis)] = list(abis.values())
    was_wrong, programs["abi"] = (programs["abi"] == Abi.NATIVE) & (settled != Abi.NATIVE), settled
    runs = table_of(tracker.calls.programs.runs, ProgramRun)
    threads: Ints = runs["thread"][was_wrong[runs["program"]]]
    return threads


def abi_changes(tracker: Tracker) -> Ints:
    """Rows of AbiChange in time order, for the threads that ever ran a program that is not native."""
    runs = table_of(tracker.calls.programs.runs, ProgramRun)
    abis = table_of(tracker.calls.programs.programs, ProgramSigns)["abi"][runs["program"]]
    columns = {"thread": runs["thread"], "since": runs["since"], "abi": abis}
    rows: Ints = np.column_stack([columns[name] for name in AbiChange.columns])
    return rows[np.isin(runs["thread"], runs["thread"][abis != Abi.NATIVE])]

"""What a file may not say of its kernel, told from a sample of its records."""

from dataclasses import replace

import numpy as np

from analyses.base.names import Names
from analyses.model.delays.thresholds import REACTION_NS
from analyses.model.recording import Family, Recording
from analyses.model.records import RECORD_WIDTH, Call, Kind, Switch, Wake
from analyses.native.arrays import Ints
from analyses.sources.formats.source import StreamLog, column
from analyses.sources.formats.tracepoints.container import Findings
from analyses.sources.formats.tracepoints.survey.lanes import Lane
from analyses.sources.tracers.known import PERF
from analyses.sources.tracers.syscall_tables import likely_machine
from analyses.sources.tracers.task_states import name_encoding

_SAMPLED_PIECES = 16


def completed(recording: Recording, findings: Findings, everything: Lane) -> Recording:
    """Adds to `findings` a warning for each guess that could be wrong."""
    lacks_states = not findings.state_encoding and not (recording.kernel_version and findings.has_raw_states)
    lacks_machine = recording.machine is None and recording.has(Family.SYSCALLS)
    recording = replace(recording, state_encoding=findings.state_encoding)
    if not lacks_states and not lacks_machine:
        return recording
    sampled = replace(everything, pieces=everything.pieces[:: len(everything.pieces) // _SAMPLED_PIECES + 1])
    batches = list(sampled.batches(StreamLog()))
    if lacks_states:
        records = np.concatenate([np.empty((0, RECORD_WIDTH), np.int64), *batches])
        switches = records[column(records, "kind") == Kind.SWITCH]
        states, is_idle = column(switches, "prev_state", Switch), column(switches, "prev_tid", Switch) == 0
        encoding = name_encoding(np.unique(states).tolist(), states[is_idle].tolist())
        recording = replace(recording, state_encoding=encoding)
    if lacks_machine and (numbers := {number for batch in batches for number in _calls_that_slept(batch)}):
        recording = replace(recording, machine=likely_machine(numbers))
        outcome = f"are likely those of {recording.machine}" if recording.machine else "stay numbers"
        if recording.machine != "x86_64" or not recording.has(Family.VECTORS):  # else two signs agree
            findings.warnings.append(f"the trace does not name its architecture, so its syscalls {outcome}")
    return recording


def first_running(everything: Lane, names: Names) -> dict[int, tuple[int, int]]:
    """By CPU, the tid that its first switch takes off it, and a time since when that ran. It reads the first piece.

    A CPU has no event while one thread keeps it. If it then takes a thread that was woken to it, the first had it
    since that wake-up; unless it is perf, which has come to turn that CPU's events on.
    """
    batches = replace(everything, pieces=everything.pieces[:1]).batches(StreamLog())
    records = np.concatenate([np.empty((0, RECORD_WIDTH), np.int64), *batches])
    switches = records[column(records, "kind") == Kind.SWITCH]
    wakes = records[np.isin(column(records, "kind"), (Kind.WAKING, Kind.WAKEUP))]
    found = {}
    for row in switches[np.unique(column(switches, "cpu"), return_index=True)[1]].tolist():
        switch = Switch(*row[: Switch.width])
        own = wakes[(column(wakes, "tid", Wake) == switch.next_tid) & (column(wakes, "time") <= switch.time)][-2:]
        times = column(own, "time")[column(own, "target_cpu", Wake) == switch.cpu]
        times = times[times >= column(own, "time").max(initial=0) - REACTION_NS]  # the two events of one wake-up
        is_perf = PERF.own_threads.fullmatch(names.texts[max(switch.prev_name, 0)])
        found[switch.cpu] = switch.prev_tid, switch.time if is_perf else int(times.min(initial=switch.time))
    return found


def _calls_that_slept(records: Ints) -> list[int]:
    records = records[np.isin(column(records, "kind"), (Kind.SYSCALL_ENTRY, Kind.SYSCALL_EXIT, Kind.SWITCH))]
    records = records[column(records, "cpu").argsort(kind="stable")]
    calls, following = records[:-1], records[1:]
    is_sleep = (column(following, "kind") == Kind.SWITCH) & np.isin(column(following, "prev_state", Switch), (1, 2))
    is_call = (column(calls, "kind") == Kind.SYSCALL_ENTRY) & (column(calls, "cpu") == column(following, "cpu"))
    numbers = column(calls, "number", Call)[is_call & is_sleep]
    found: list[int] = np.unique(numbers[numbers >= 0]).tolist()
    return found

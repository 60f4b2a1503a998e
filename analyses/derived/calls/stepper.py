"""Turns one piece's events into steps for the tracker of calls. Compiled; several threads may share one."""

import cython
import numpy as np
from cython.cimports.analyses.model.io.calls import CallKind, CallStep, Holder, Move, Unnamed
from cython.cimports.analyses.model.records import Listed, Missing
from cython.cimports.analyses.model.tables import CpuSpan, ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows, bytes_at

from analyses.model.io import calls
from analyses.native.arrays import Ints, Mask, Table
from analyses.trace import Trace


def _rows_of(table: Table) -> Rows:
    rows = Rows(table.itemsize // 8, 1)
    rows.load(table.view(np.int64).reshape(-1, rows.width))
    return rows


class Stepper:
    def __init__(self, trace: Trace, kinds: Ints, sleeps: list[int]) -> None:
        """`kinds` has a CallKind for each kind of event, and `sleeps` the values of `prev_state` that may be idle."""
        self.origin, self.cpus = trace.facts.start_clock_ns, max(trace.cpus, default=0) + 1
        self.kinds, self.threads = Rows(calls.CallKind.width, 1), Rows(calls.Holder.width, 1)
        self.kinds.load(kinds)
        self.first_holders, self.sleeps = IntMap(), IntMap()
        for state in sleeps:
            self.sleeps.put(state, 1)
        tids = trace.threads["tid"]
        self.threads.load(np.column_stack([tids, trace.threads["born"], np.zeros_like(tids)]))
        for thread in range(self.threads.count - 1, ThreadId.FIRST - 1, -1):
            holder = cython.cast(cython.pointer[Holder], self.threads.at(thread))
            if holder.tid > 0:
                holder.successor = self.first_holders.get(holder.tid)
                self.first_holders.put(holder.tid, thread)

    def survey(self, listed: Table) -> tuple[Mask, list[int]]:
        """The CPUs that have events, and the rows that must be read whole."""
        events, has_events, whole_rows = _rows_of(listed), np.zeros(self.cpus, np.uint8), []
        cpus, kinds = bytes_at(has_events), cython.cast(cython.pointer[CallKind], self.kinds.data)
        for row in range(events.count):
            event = cython.cast(cython.pointer[Listed], events.at(row))
            if 0 <= event.cpu < self.cpus:
                cpus[event.cpu] = True
            if 0 <= event.kind < self.kinds.count and kinds[event.kind].is_read_whole:
                whole_rows.append(row)
        return has_events.view(np.bool_), whole_rows

    def steps(self, piece: int, listed: Table, cpu_spans: Table) -> Ints:
        """A CallStep for each event that has a rule, as if nothing was lost. `cpu_spans` cover the events."""
        events, spans = _rows_of(listed), _rows_of(cpu_spans)
        cursors, steps = Rows(1, self.cpus), Rows(calls.CallStep.width, 1)
        steps.renew(events.count)
        with cython.nogil:
            self.find_running(events, spans, cursors, steps)
            trusts_tids = self.trusts_tids(events, steps)
            for index in range(steps.count):
                step = cython.cast(cython.pointer[CallStep], steps.at(index))
                step.piece = piece
                self.fill(step, cython.cast(cython.pointer[Listed], events.at(step.row)), trusts_tids)
        return steps.view()

    def holder(self, tid: int, time: int) -> int:
        """As `Trace.holders`."""
        threads, thread = cython.cast(cython.pointer[Holder], self.threads.data), self.first_holders.get(tid)
        while threads[thread].successor and threads[threads[thread].successor].born <= time:
            thread = threads[thread].successor
        return thread

    def find_running(self, events: Rows, spans: Rows, cursors: Rows, steps: Rows) -> None:
        """Begins each step with the thread on its CPU just before it: for a switch, the one that leaves."""
        first = cython.cast(cython.pointer[CpuSpan], spans.data)
        for index in range(spans.count, 0, -1):
            if 0 <= first[index - 1].cpu < self.cpus:
                cursors.data[first[index - 1].cpu] = index  # counts from 1, as 0 stands for none
        for row in range(events.count):
            event = cython.cast(cython.pointer[Listed], events.at(row))
            if not 0 <= event.kind < self.kinds.count:
                continue
            step = cython.cast(cython.pointer[CallStep], steps.at(steps.count))
            steps.count += 1
            step.time, step.row, step.thread = event.time - self.origin, row, ThreadId.UNKNOWN
            if 0 <= event.cpu < self.cpus and cursors.data[event.cpu]:
                index, before = cursors.data[event.cpu], max(step.time - 1, 0)
                while first[index - 1].end <= before and index < spans.count and first[index].cpu == event.cpu:
                    index += 1
                cursors.data[event.cpu] = index
                if 0 <= first[index - 1].thread < self.threads.count:
                    step.thread = first[index - 1].thread

    def trusts_tids(self, events: Rows, steps: Rows) -> bool:
        """As in `running_threads`, the tid in an event decides, unless most are another namespace's."""
        threads = cython.cast(cython.pointer[Holder], self.threads.data)
        balance = 0
        for index in range(steps.count):
            step = cython.cast(cython.pointer[CallStep], steps.at(index))
            tid = cython.cast(cython.pointer[Listed], events.at(step.row)).tid
            if tid > 0 and step.thread >= ThreadId.FIRST:
                balance += 1 if threads[step.thread].tid == tid else -1
        return balance >= 0

    def fill(self, step: CallStep, event: Listed, trusts_tids: bool) -> None:
        kind = cython.cast(cython.pointer[CallKind], self.kinds.at(event.kind))
        step.move, step.call, step.losses, step.own_losses = kind.move, kind.call, 0, 0
        step.first, step.second, step.third, step.name = event.first, event.second, event.third, event.text_or_number
        if step.move in (Move.ENTRY, Move.EXIT, Move.SWITCH):
            running = cython.cast(cython.pointer[Holder], self.threads.at(step.thread))
            if trusts_tids and event.tid > 0 and running.tid != event.tid:
                step.thread = self.holder(event.tid, step.time)
        else:
            step.thread = self.holder(event.first if step.move == Move.DUMP_DESCRIPTOR else event.first_tid, step.time)
        if step.move == Move.SWITCH:
            step.first = self.sleeps.get(event.first)
        elif step.call == Unnamed.CALL and event.first != Missing.VALUE:
            step.first = event.first << 32 >> 32  # a register holds an int in its low half; the rest may be anything
        if step.thread < ThreadId.FIRST and step.move != Move.DUMP_DESCRIPTOR:
            step.move = Move.NONE

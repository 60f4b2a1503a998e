"""Undoes what Perfetto does to the kernel's pointers and device numbers. Source: src/traced/probes/ftrace/cpu_reader.h.

`ReadSymbolAddr` replaces each pointer by a count that starts afresh whenever the buffers are read. So it identifies
no timer, and names a function only through the symbols that were sent since that read began.
"""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.base.limits import Limit
from analyses.base.names import Names, decode
from analyses.model.records import BlockEvent, Interrupt, Kind, Missing, Named
from analyses.model.tables import LineKind
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.perfetto.messages import MessageFiller
from analyses.sources.formats.source import column
from analyses.sources.formats.tracepoints.container import Decoded, column_of

_REQUESTS = (Kind.DISK_INSERT, Kind.DISK_ISSUE, Kind.DISK_REQUEUE, Kind.DISK_DONE)
_NAMELESS_TIMER = "unknown"


class KernelSymbols:
    """What `symbolize_ksyms` sends: a table for each read, which grows from bundle to bundle."""

    def __init__(self) -> None:
        self._tables: list[dict[int, str]] = [{}]
        self._sequence: int | None = None
        self._starts: dict[int, dict[int, int]] = defaultdict(dict)  # by CPU: each table's first event there
        self._timeline = cache(self._as_arrays)  # after the scan

    def read(self, decoded: Decoded, packets: list[tuple[int, Any]]) -> None:
        """Each packet comes with the row of its first event."""
        first = 0
        for row, packet in packets:
            is_cleared = packet.sequence_flags & protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
            if symbols := packet.interned_data.kernel_symbols:
                if is_cleared or packet.trusted_packet_sequence_id != self._sequence:
                    self._note_events(decoded.events[first:row])
                    first, self._sequence = row, packet.trusted_packet_sequence_id
                    self._tables.append({})
                self._tables[-1] |= {symbol.iid: decode(symbol.str[: Limit.NAME_BYTES]) for symbol in symbols}
        self._note_events(decoded.events[first:])

    def _note_events(self, events: Ints) -> None:
        cpus, times, table = column_of(events, "cpu"), column_of(events, "time"), len(self._tables) - 1
        for cpu in np.unique(cpus).tolist() if table else ():
            self._starts[cpu].setdefault(table, int(times[cpus == cpu].min()))

    def names(self, records: Ints, numbers: Ints) -> list[str]:
        """The function that each record's number stood for, or nothing."""
        tables = np.zeros(len(records), np.int64)
        cpus, times = column(records, "cpu"), column(records, "time")
        for cpu in np.unique(cpus).tolist():
            own, starts = self._timeline(cpu)
            tables[cpus == cpu] = own[starts.searchsorted(times[cpus == cpu], "right")]
        pairs = zip(tables.tolist(), numbers.tolist(), strict=True)
        return [self._tables[table].get(number, "") for table, number in pairs]

    def _as_arrays(self, cpu: int) -> tuple[Ints, Ints]:
        starts = self._starts.get(cpu, {})
        return np.array([0, *starts], np.int64), np.array([*starts.values()], np.int64)


class RecordFiller(MessageFiller):
    """Gives the trackers the kernel's own values, or none."""

    def __init__(self, plans: Ints, steps: Ints, names: Names, symbols: KernelSymbols) -> None:
        super().__init__(plans, steps, names)
        self._names, self._symbols = names, symbols

    def fill(self, events: Ints, payloads: Bytes) -> Ints:
        records = super().fill(events, payloads)
        kinds = column(records, "kind")
        is_interrupt = (kinds == Kind.INTERRUPT_ENTRY) | (kinds == Kind.INTERRUPT_EXIT)
        is_timer = is_interrupt & (column(records, "line_kind", Interrupt) == LineKind.HRTIMER)
        column(records, "timer", Interrupt)[is_timer] = Missing.VALUE
        self._name(records, np.flatnonzero(is_timer & (kinds == Kind.INTERRUPT_ENTRY)), Interrupt, _NAMELESS_TIMER)
        self._name(records, np.flatnonzero(kinds == Kind.WORK_BEGIN), Named, "")
        devices = column(records, "device", BlockEvent)
        is_request = np.isin(kinds, _REQUESTS) & (devices != Missing.VALUE)
        devices[is_request] = _in_kernel(devices[is_request])
        is_start = kinds == Kind.TIMER_START
        return records[~is_start] if is_start.any() else records

    def _name(self, records: Ints, rows: Ints, record: type[Interrupt | Named], otherwise: str) -> None:
        numbers = column(records, "number", record)
        names = self._symbols.names(records[rows], numbers[rows])
        numbered = {name: self._names.number(name or otherwise) for name in set(names)}
        column(records, "name", record)[rows], numbers[rows] = [numbered[name] for name in names], Missing.VALUE


def _in_kernel(devices: Ints) -> Ints:
    """From `makedev`'s layout to the kernel's, in which the minor number has the low 20 bits."""
    major, minor = devices >> 8 & 0xFFF, devices & 0xFF | devices >> 12 & 0xFFF00
    return major << 20 | minor

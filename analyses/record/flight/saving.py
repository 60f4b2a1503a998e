"""Writes an incident's file, and reads from it what to say. This runs in a Helper of its own, as a disk may hang."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from analyses.base.errors import NoSchedulingError, TraceError
from analyses.derived.calls.building import held_throughout
from analyses.detect.order.ranking import FIRST_ROWS, triage
from analyses.detect.order.rows import FindingRow, finding_row
from analyses.index.build import index_in_memory
from analyses.model.delays.flight import Flight
from analyses.model.io.descriptors import Descriptor
from analyses.queries.criteria import Criteria
from analyses.record.flight.history import Held, History, unpacked
from analyses.record.output import Destination, unwritable
from analyses.record.perf_events.events import EventPlan
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_file import PerfFile, descriptor_record
from analyses.sources.formats.format import Part, Reading
from analyses.sources.formats.perfdata.abi import Notes
from analyses.sources.formats.perfdata.flight import pack_flight
from analyses.sources.formats.perfdata.format import PerfData
from analyses.sources.formats.perfdata.running import keep_nothing
from analyses.trace import Trace

_MOST_BACKDATED_BYTES = 64 << 20  # of events between a file's end and the notes of descriptors


class Saved(NamedTuple):
    path: Path | None
    inode: int = 0
    size: int = 0
    headline: str | None = None
    row: FindingRow | None = None  # of the stall that it was saved for
    problem: str | None = None  # with no path, why not


@dataclass
class Saving:
    plan: EventPlan
    inventory: Inventory
    history: History
    destination: Destination
    notes: bytes  # of threads and groups
    rounds: list[Held]
    flight: Flight
    replaces: Path | None
    descriptors: Sequence[Descriptor] = ()
    baselines: bytes = b""
    is_read_back: bool = True

    def save(self) -> Saved:
        size = len(self.notes) + len(self.inventory.kallsyms) + sum(one.size for one in self.rounds)
        size += len(self.baselines) + self.inventory.reserved_bytes
        self.destination.make_room(size, self.replaces)
        if lack := self.destination.lack_of_room(size, self.replaces):
            return Saved(None, problem=lack)
        descriptors = self._descriptors()
        path, descriptor = self.destination.create()
        try:
            problem = self._write(descriptor, descriptors)
        except OSError as error:
            self.destination.remove(path)
            return Saved(None, problem=str(unwritable(path, error)))
        path = self.destination.put_in_place(path, self.replaces) if self.replaces else path
        status = os.fstat(descriptor)
        found = self._read_back(descriptor) if self.is_read_back else (None, None)
        return Saved(path, status.st_ino, status.st_size, *found, problem)

    def _write(self, descriptor: int, descriptors: list[Descriptor]) -> str | None:
        file = self._file(descriptor, self.notes, self.rounds, self.inventory.kallsyms)
        file.add_notes(Notes.DISKS, self.inventory.disks())
        file.add_notes(Notes.LAST_DESCRIPTORS, map(descriptor_record, descriptors))
        file.finish(self.inventory.build_ids())
        file.add_last(Notes.FLIGHT, pack_flight(self.flight))
        file.add_last(Notes.BASELINES, self.baselines)
        if not self.inventory.code:
            return None
        from analyses.record.stacks.user_names import save_names

        return save_names(file, self.inventory.code.reach(), self.destination.room - file.size)

    def _file(self, descriptor: int, notes: bytes, rounds: list[Held], kallsyms: bytes = b"") -> PerfFile:
        file = PerfFile(descriptor, self.plan, kallsyms)
        file.add(notes)
        for one in rounds:
            window, size = unpacked(one.parts)
            file.add(window[:size].data)
        return file

    def _descriptors(self) -> list[Descriptor]:
        """They could be noted only now. The events since the file's end show which notes already held then."""
        begin, end = (self.rounds[0].since, self.rounds[-1].time) if self.rounds else (0, 0)
        inside = [note for note in self.descriptors if begin < note.time <= end]
        later, since = [note for note in self.descriptors if note.time > end], self.history.after(end)
        is_whole = self.history.since <= end and not any(one.shed for one in since)
        if not later or not is_whole or sum(one.size for one in since) > _MOST_BACKDATED_BYTES:
            return inside
        with os.fdopen(os.memfd_create("since"), "rb") as memory, suppress(NoSchedulingError):
            self._file(memory.fileno(), self.history.notes_before(end), since)
            trace = open_memory(memory.fileno())
            held = held_throughout(
                trace, [note._replace(time=note.time - trace.facts.start_clock_ns) for note in later]
            )
            inside += (note._replace(time=end) for note in compress(later, held))
        return inside

    def _read_back(self, descriptor: int) -> tuple[str | None, FindingRow | None]:
        """What the file opens on. Unlike a look, it has symbols, addresses and the names of files."""
        try:
            trace = open_memory(descriptor)
            found = triage(trace, trace.whole, Criteria(), FIRST_ROWS)
            if self.flight.stalls and not any(one.worst.wait.has_fired for one in found.findings):
                return None, None
            return found.headline, finding_row(found.notable) if found.notable else None
        except NoSchedulingError:
            return "no thread ran", None
        except TraceError as error:
            return None if self.flight.stalls else str(error), None


def open_memory(descriptor: int) -> Trace:
    """A recording that is open under this descriptor. Its index is in memory."""
    path, format = Path(f"/proc/self/fd/{descriptor}"), PerfData()
    reading = Reading(path, [Part(path, [path])], "native", keep_nothing)
    return Trace("recording", index_in_memory(format.source(reading)), lambda: format.events(reading), [])

"""Records everything, straight to a file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from analyses.base.errors import TraceError
from analyses.native.memory import reuse_memory_for_long
from analyses.record.output import Destination, unwritable
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.tap import Flow
from analyses.record.perf_file import PerfFile, descriptor_record
from analyses.record.progress import Controls, Progress
from analyses.sources.formats.perfdata.abi import Notes


class _CutError(Exception):
    """Says why the recording ends early."""


class Recorded(NamedTuple):
    path: Path
    progress: Progress
    cut: str | None  # why it ended early


def record_all(flow: Flow, inventory: Inventory, destination: Destination, controls: Controls) -> Recorded:
    reuse_memory_for_long()
    existing = inventory.records()
    path, descriptor = destination.create()
    try:
        try:
            file = PerfFile(descriptor, flow.plan, inventory.kallsyms)
            file.add(existing)
        except OSError as error:
            path.unlink()
            raise unwritable(path, error) from None
        progress = Progress()
        progress.started, readings = inventory.start(flow)
        progress.now = progress.started
        controls.on_start()
        cut = None
        try:
            _Copying(flow, inventory, file, destination, progress).run(controls, readings)
        except _CutError as error:
            cut = str(error)
        except OSError as error:
            cut = f"it cannot be written ({error.strerror})"
        flow.stop()
        try:
            file.finish(inventory.build_ids())
        except (OSError, TraceError) as error:  # the file is whole without them
            progress.problems.append(f"the recording has no build ids: {getattr(error, 'strerror', error)}")
        else:
            if inventory.code:
                from analyses.record.stacks.user_names import save_names

                destination.used_bytes = os.fstat(descriptor).st_size
                progress.problems += filter(None, [save_names(file, inventory.code.reach(), destination.room)])
        return Recorded(path, progress, cut)
    finally:
        os.close(descriptor)


@dataclass
class _Copying:
    flow: Flow
    inventory: Inventory
    file: PerfFile
    destination: Destination
    progress: Progress

    def run(self, controls: Controls, first_readings: bytes) -> None:
        self._add(first_readings)
        self._note(Notes.FIRST_DESCRIPTORS)
        while not controls.is_fired and (wait_s := controls.wait_s(self.progress)):
            self._copy(wait_s)
            controls.on_round(self.progress)
        self._note(Notes.LAST_DESCRIPTORS)
        self._add(self.inventory.last_notes().records)

    def _note(self, feature: Notes) -> None:
        census = self.inventory.census(self.flow.plan)
        census.run(self._copy)
        records = list(map(descriptor_record, census.notes))
        self._check_room(sum(map(len, records)))
        self.file.add_notes(Notes.DISKS, self.inventory.disks())
        self.file.add_notes(feature, records)
        self.progress.note(census)

    def _copy(self, wait_s: float) -> None:
        taken = self.inventory.annotated(self.flow.take(wait_s))
        if self.flow.cut:
            raise _CutError(self.flow.cut)
        self._add(taken.records)
        self.progress.add(taken)

    def _add(self, records: bytes) -> None:
        self._check_room(len(records))
        self.file.add(records)
        self.progress.bytes = self.file.size

    def _check_room(self, size: int) -> None:
        self.destination.used_bytes = self.file.size
        if lack := self.destination.lack_of_room(size + self.inventory.reserved_bytes):
            raise _CutError(lack)

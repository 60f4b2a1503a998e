"""Records everything, straight to a file."""

import os
from pathlib import Path
from typing import NamedTuple

from analyses.base.errors import TraceError
from analyses.record.existing import Inventory
from analyses.record.output import Destination, unwritable
from analyses.record.perf_file import PerfFile
from analyses.record.progress import Controls, Progress
from analyses.record.tap import Flow


class Recorded(NamedTuple):
    path: Path
    progress: Progress
    cut: str | None  # why it ended early


def record_all(flow: Flow, inventory: Inventory, destination: Destination, controls: Controls) -> Recorded:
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
        progress.started = progress.now = flow.start()
        controls.on_start()
        cut = _copy(flow, inventory, file, destination, controls, progress)
        flow.stop()
        try:
            file.finish(inventory.build_ids())
        except (OSError, TraceError) as error:  # the file is whole without them
            progress.problems.append(f"the recording has no build ids: {getattr(error, 'strerror', error)}")
        return Recorded(path, progress, cut)
    finally:
        os.close(descriptor)


def _copy(
    flow: Flow, inventory: Inventory, file: PerfFile, destination: Destination, controls: Controls, progress: Progress
) -> str | None:
    while True:
        wait_s = 0 if controls.is_fired else controls.wait_s(progress)
        taken = flow.take(wait_s)
        if flow.cut:
            return flow.cut
        destination.used_bytes = file.size
        if lack := destination.lack_of_room(len(taken.records)):
            return lack
        try:
            file.add(taken.records)
        except OSError as error:
            return f"it cannot be written ({error.strerror})"
        inventory.note(taken.notes)
        progress.add(taken)
        progress.bytes = file.size
        if not wait_s:
            return None
        controls.on_round(progress)

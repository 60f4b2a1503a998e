"""Recordings in memory. They have no name in any folder, and so go with the process, however that ends."""

import os
import weakref
from pathlib import Path

from analyses.base.invocation import Invocation
from analyses.record.checks import open_memory
from analyses.record.output import Destination
from analyses.trace import Trace

UNSAVED = Path("SAVED.data")  # stands for the file in the commands that lttui suggests, until there is one


class Evidence:
    """It owns the descriptor, which is closed when nothing refers to it any more."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.size = os.fstat(descriptor).st_size
        weakref.finalize(self, os.close, descriptor)

    def open(self, name: str) -> Trace:
        """Its index is in memory too. Keep the evidence for as long as the trace is used."""
        trace = open_memory(self.descriptor)
        trace.name, trace.invocation = name, Invocation(UNSAVED)
        return trace

    def save(self, output: Path | None) -> Path:
        """As `lttui record --output` would."""
        from analyses.base.errors import TraceError
        from analyses.record.helper import _copy_out

        destination = Destination(output, self.size)
        if lack := destination.lack_of_room(self.size):
            raise TraceError(f"cannot write in {destination.folder.absolute()}, as {lack}")
        return _copy_out(self.descriptor, destination).absolute()

"""Recordings in memory. They have no name in any folder, and so go with the process, however that ends."""

import os
import weakref
from pathlib import Path

from analyses.base.invocation import Invocation
from analyses.record.flight.saving import open_memory
from analyses.trace import Trace

UNSAVED = Path("SAVED.data")  # stands for the file in the commands that lttui suggests, until there is one


class Evidence:
    """It owns the descriptor, which is closed when nothing refers to it any more."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.path = descriptor, Path(f"/proc/self/fd/{descriptor}")
        self.size = os.fstat(descriptor).st_size
        weakref.finalize(self, os.close, descriptor)

    def open(self, name: str) -> Trace:
        """Its index is in memory too. Keep the evidence for as long as the trace is used."""
        trace = open_memory(self.descriptor)
        trace.name, trace.invocation = name, Invocation(UNSAVED)
        return trace

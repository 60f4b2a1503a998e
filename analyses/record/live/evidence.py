"""Recordings in memory. They have no name in any folder, and so go with the process, however that ends."""

import os
import weakref
from pathlib import Path
from typing import NoReturn

from analyses.base.errors import TraceError
from analyses.base.invocation import Invocation
from analyses.index.build import index_in_memory
from analyses.sources.formats.format import Part, Reading
from analyses.sources.formats.perfdata.format import PerfData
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
        format, reading = PerfData(), Reading(self.path, [Part(self.path, [self.path])], "native", _keep_nothing)
        index = index_in_memory(format.source(reading))
        return Trace(name, index, lambda: format.events(reading), [], invocation=Invocation(UNSAVED))


def _keep_nothing(*_: object) -> NoReturn:
    raise TraceError("a recording in memory is never compressed")

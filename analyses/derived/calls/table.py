"""A trace's syscalls, with their results and their files."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from analyses.derived.calls.excerpts import Excerpt, excerpt_for
from analyses.index.derived import DerivedTable, DerivedTables
from analyses.index.facts import Facts
from analyses.index.store import Index, IndexWriter
from analyses.index.table import SpanTable
from analyses.model.io.calls import CallSpan, CallState, Ending, File
from analyses.model.io.syscalls import meaning
from analyses.model.recording import Family
from analyses.model.tables import Mode
from analyses.native.arrays import Ints, Table
from analyses.trace import Trace

_TABLE = DerivedTable("calls", ("call",))


class Calls:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._texts = index.facts.names
        self.spans = SpanTable(index, "call", CallSpan)
        self.names = [self._texts[name] for name in index.array("syscalls")[:, 0].tolist()]
        self.uses: Ints = np.array([meaning(name).use for name in self.names], np.int64)

    @cached_property
    def files(self) -> Table:
        return self._index.array("files").view(File.dtype)[:, 0]

    @cached_property
    def same_files(self) -> Ints:
        """For each file, the first that has its name. With no name, the first of its process and descriptor."""
        files = self.files
        keys = np.where(files["name"] > 0, -files["name"], files["process"] << 32 | files["descriptor"] & 0xFFFFFFFF)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return firsts[places]

    @cached_property
    def endings(self) -> dict[int, Ending]:
        return {row[0]: Ending(*row) for row in self._index.array("endings").tolist()}

    def at(self, thread: int, time: int) -> CallSpan | None:
        spans = self.spans.rows(None, time, time + 1)
        spans = spans[(spans["thread"] == thread) & (spans["state"] != CallState.UNCERTAIN)]
        return CallSpan.of(spans[-1]) if len(spans) else None

    def path(self, file: int) -> str | None:
        if not file:
            return None
        found = File.of(self.files[file])
        return self._texts[found.name] if found.name else f"fd {found.descriptor}"


def has_calls(trace: Trace) -> bool:
    """Some, or all."""
    return trace.has(Family.SYSCALLS) or trace.mode_count > Mode.FIRST_SYSCALL


def calls_of(trace: Trace) -> Calls:
    """The first time, this reads the whole trace."""
    return trace.derived.get(_TABLE, partial(_fill, trace, None), Calls)


def path_in_call(trace: Trace, thread: int, time: int) -> str | None:
    """The file or peer of the call that the thread is in. Where it can, it reads only a little of the trace."""
    excerpt = excerpt_for(trace, thread, time)
    calls = DerivedTables().get(_TABLE, partial(_fill, trace, excerpt), Calls) if excerpt else calls_of(trace)
    call = calls.at(thread, time)
    return calls.path(call.file) if call and calls.files["name"][call.file] else None


def _fill(
    trace: Trace, excerpt: Excerpt | None, writer: IndexWriter, on_progress: Callable[[float], None]
) -> tuple[Facts, dict[str, Ints]]:
    from analyses.derived.calls.building import build_calls

    return build_calls(trace, excerpt, writer, on_progress)

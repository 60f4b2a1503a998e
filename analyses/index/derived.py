"""Tables that few commands need. They are built from the raw events at first use, and cached beside the index."""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from analyses.base.cancel import checkpoint, tell_progress
from analyses.base.errors import BrokenIndexError, ClosedError, TraceError
from analyses.index.cache import fingerprint
from analyses.index.facts import Facts
from analyses.index.store import Index, IndexWriter, load_index
from analyses.index.workspace import Workspace
from analyses.native.arrays import Ints

T = TypeVar("T")
_POLL_S = 0.02
# Adds spans to the writer, tells its progress, and gives the table's own facts and arrays.
Fill = Callable[[IndexWriter, Callable[[float], None]], tuple[Facts, Mapping[str, Ints]]]


class DerivedTable(NamedTuple):
    name: str  # tells it from the trace's others
    tables: tuple[str, ...]


class DerivedTables:
    """Those of one trace. Without a workspace, they are kept in memory."""

    def __init__(self, workspace: Workspace | None = None, key: str = "") -> None:
        self._workspace, self._key = workspace, key
        self._open: dict[DerivedTable, Any] = {}
        self._indexes: list[Index] = []
        self._is_closed = False
        self._locks: dict[DerivedTable, threading.Lock] = {}
        self.progress: float | None = None  # of the one that is being built

    def get(self, table: DerivedTable, fill: Fill, read: Callable[[Index], T]) -> T:
        """What `read` makes of it, which is kept."""
        lock = self._locks.setdefault(table, threading.Lock())
        while not lock.acquire(timeout=_POLL_S):
            checkpoint()
        try:
            if self._is_closed:
                raise ClosedError
            if table not in self._open:
                self._indexes.append(index := self._find(table) or self._build(table, fill))
                self._open[table] = read(index)
            found: T = self._open[table]
            return found
        finally:
            lock.release()

    def close(self) -> None:
        """With the workspace."""
        self._is_closed = True
        for index in self._indexes:
            index.close()
        if self._workspace:
            self._workspace.close()

    def _entry(self, table: DerivedTable) -> str:
        return f"index-{fingerprint([], self._key, table)}"

    def _find(self, table: DerivedTable) -> Index | None:
        if self._workspace and (cached := self._workspace.find(self._entry(table))):
            with suppress(BrokenIndexError):
                return load_index(cached)
        return None

    def _build(self, table: DerivedTable, fill: Fill) -> Index:
        def write(folder: Path) -> None:
            with closing(IndexWriter(folder, table.tables)) as writer:
                writer.finish(*fill(writer, self._tell))

        try:
            if self._workspace:
                return load_index(self._workspace.make(self._entry(table), write))
            with closing(IndexWriter(None, table.tables)) as writer:
                facts, arrays = fill(writer, self._tell)
                return writer.snapshot(facts, {}, arrays)
        except OSError as error:
            raise TraceError(
                f"cannot add to the index: {error.strerror}; free some space, or use --cache-dir"
            ) from None
        finally:
            self._tell(None)

    def _tell(self, fraction: float | None) -> None:
        self.progress = fraction
        tell_progress("working" if fraction is None else "indexing", fraction)

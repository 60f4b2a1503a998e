"""Which file lay at an address of a process at a given time."""

import json
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from analyses.model.code import EXEC, KERNEL, CodeFile, Mapping, Origin
from analyses.native.arrays import Ints, Table, distinct, from_words
from analyses.native.struct import Struct

_MOST_ANCESTORS = 64
_MOST_USES = 256
_REMEMBERED = 1 << 16


class Mapped(NamedTuple):
    start: int
    size: int
    offset: int
    file: CodeFile

    def offset_of(self, address: int) -> int:
        """In the file."""
        return (address - self.start + self.offset) % (1 << 64)


class _ByProcess:
    """A table's rows, found by process and then in time order."""

    def __init__(self, rows: Ints, row: type[Struct]) -> None:
        table: Table = rows.view(row.dtype)[:, 0]
        self.table = table[np.lexsort((table["time"], table["process"]))]
        self._processes = np.ascontiguousarray(self.table["process"])

    def __getitem__(self, process: int) -> Table:
        first, end = self._processes.searchsorted((process, process + 1))
        rows: Table = self.table[first:end]
        return rows


class Spaces:
    """Times are on the trace's clock."""

    def __init__(self, array: Callable[[str], Ints]) -> None:
        self._array = array
        self._mappings = _ByProcess(array("mappings"), Mapping)
        self._origins = _ByProcess(array("origins"), Origin)
        self._in_kernel = lru_cache(_REMEMBERED)(self._search_kernel)
        self._in_process = lru_cache(_REMEMBERED)(self._search_process)

    @cached_property
    def _files(self) -> list[CodeFile]:
        return [CodeFile(*file) for file in json.loads(from_words(self._array("code_files")))]

    def _mapped(self, row: np.void) -> Mapped:
        mapping = Mapping.of(row)
        start, size, offset = (value % (1 << 64) for value in (mapping.start, mapping.size, mapping.offset))
        return Mapped(start, size, offset, self._files[mapping.file])

    @property
    def of_kernel(self) -> list[Mapped]:
        return [self._mapped(row) for row in self._mappings[KERNEL]]

    @cached_property
    def _edges(self) -> list[int]:
        starts, sizes = self._mappings.table["start"], self._mappings.table["size"]
        return sorted(distinct(np.concatenate([starts, starts + sizes, [0]])).view(np.uint64).tolist())

    def _edge_before(self, address: int) -> int:
        """No mapping begins or ends between the two, so one search serves all the addresses there."""
        return self._edges[bisect_right(self._edges, address) - 1]

    def in_kernel(self, address: int) -> Mapped | None:
        return self._in_kernel(self._edge_before(address))

    def in_process(self, process: int, time: int, address: int) -> Mapped | None:
        return self._in_process(process, time, self._edge_before(address))

    def _search_kernel(self, address: int) -> Mapped | None:
        """The one that starts nearest. If a BPF program took another's place, neither is named."""
        rows = _holding(self._mappings[KERNEL], address)
        found = {self._mapped(row) for row in rows}
        if len({mapped.file.function for mapped in found} - {""}) > 1:
            return None
        return max(found, key=lambda mapped: (bool(mapped.file.function), mapped.start), default=None)

    def changes(self, process: int) -> Ints:
        """The times at which its mappings changed, and 0."""
        return np.concatenate([np.zeros(1, np.int64), self._mappings[process]["time"], self._origins[process]["time"]])

    def uses(self, file: CodeFile) -> list[tuple[int, Mapped]]:
        """The latest mappings of a file, each with its process."""
        rows = self._rows_of(lambda one: one == file)
        rows = rows[rows["time"].argsort(kind="stable")][:-_MOST_USES:-1]
        return [(int(row["process"]), self._mapped(row)) for row in rows]

    def jitdumps(self, process: int) -> list[CodeFile]:
        return [self._files[file] for file in self._mappings[process]["file"].tolist() if file in self._jitdumps]

    @cached_property
    def _jitdumps(self) -> set[int]:
        return {number for number, file in enumerate(self._files) if file.is_jitdump}

    @cached_property
    def anonymous_code(self) -> dict[int, list[tuple[int, int]]]:
        """By process: the start and the size of each place where a JIT may have written."""
        found: dict[int, list[tuple[int, int]]] = {}
        for row in self._rows_of(lambda file: file.is_anonymous):
            found.setdefault(int(row["process"]), []).append(self._mapped(row)[:2])
        return found

    def has_forked(self, process: int) -> bool:
        """Whether a child has kept its memory, and not gone on to another program."""
        origins = self._origins.table
        children = origins["process"][origins["parent"] == process]
        return not np.isin(children, origins["process"][origins["parent"] == EXEC]).all()

    def _rows_of(self, is_wanted: Callable[[CodeFile], bool]) -> Table:
        rows = self._mappings.table
        found: Table = rows[np.isin(rows["file"], [n for n, file in enumerate(self._files) if is_wanted(file)])]
        return found

    def files_of(self, process: int) -> set[str]:
        """The paths that it last had mapped."""
        paths: set[str] = set()
        for _ in range(_MOST_ANCESTORS):
            rows, origin = self._mappings[process], next(map(Origin.of, self._origins[process][-1:]), None)
            paths.update(
                self._files[file].path for file in rows["file"][rows["time"] >= (origin.time if origin else 0)]
            )
            if origin is None or origin.parent == EXEC:
                break
            process = origin.parent
        return paths

    def _search_process(self, process: int, time: int, address: int) -> Mapped | None:
        """perf records no unmapping, so the latest mapping of an address stands."""
        for _ in range(_MOST_ANCESTORS):
            origins, rows = self._origins[process], _holding(self._mappings[process], address)
            origin = next(map(Origin.of, origins[origins["time"] <= time][-1:]), Origin(process, 0, EXEC))
            rows = rows[(rows["time"] >= origin.time) & (rows["time"] <= time)]
            if len(rows):
                return self._mapped(rows[-1])
            if origin.parent == EXEC:
                break
            process, time = origin.parent, origin.time
        return None


def _holding(mappings: Table, address: int) -> Table:
    starts, sizes = mappings["start"].astype(np.uint64), mappings["size"].astype(np.uint64)
    return mappings[(starts <= address) & (np.uint64(address) - starts < sizes)]

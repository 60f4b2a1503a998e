"""The files of an index: one of blocks, one of arrays, and a manifest that is written last."""

import io
import json
import mmap
import os
import shutil
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, BinaryIO, NoReturn

import numpy as np

from analyses.base.errors import BrokenIndexError, ClosedError
from analyses.index.facts import Facts
from analyses.index.format import ENTRY_WIDTH, SUMMED_TABLE, SUMS, Block, Entry
from analyses.index.packed import PackedArray, pack_array
from analyses.index.writer import BlockWriter
from analyses.kernel.pages import Pages
from analyses.model.tables import TABLES
from analyses.native.arrays import Ints

_MANIFEST = "manifest"
_BLOCKS, _ARRAYS = "blocks", "arrays"
_DIRECTORY_BYTES_IN_MEMORY = 1 << 16
_ROWS_AT_ONCE = 8 * Block.ROWS


@dataclass
class Index:
    """Everything that queries read. Its files stay open, so it outlives its removal from the cache."""

    facts: Facts
    blocks: BinaryIO
    arrays: BinaryIO | None  # a snapshot has them in memory
    packed: Callable[[str], PackedArray]  # a table's directory, sorted by track, or one of the trackers' lists
    discard: Callable[[], None] = lambda: None
    is_closed: bool = False

    def array(self, name: str) -> Ints:
        return self.packed(name).unpacked()

    def close(self) -> None:
        self.is_closed = True
        for file in filter(None, (self.blocks, self.arrays)):
            file.close()

    __del__ = close

    def check_open(self) -> None:
        """The number of a closed descriptor may be another file's by now."""
        if self.is_closed:
            raise ClosedError


def _write_rows(file: BinaryIO, array: Ints, order: Ints | None = None) -> tuple[int, ...]:
    """Gives the offset, size, shape and checksum. A copy of the whole could be the largest thing in memory."""
    offset, checksum = file.tell(), 0
    for first in range(0, len(array if order is None else order), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        data = pack_array(array[rows].copy() if order is None else array[order[rows]])
        checksum = zlib.crc32(data, checksum)
        file.write(data)
    return offset, file.tell() - offset, *array.shape, checksum


def _packed(array: Ints) -> PackedArray:
    content = pack_array(array) + bytes(Block.SLACK_BYTES)
    return PackedArray(np.frombuffer(content, np.uint8), *array.shape)


class IndexWriter:
    """Large directories wait in files, so that memory does not grow with the trace."""

    def __init__(self, folder: Path | None, tables: Collection[str] = TABLES) -> None:
        """With no folder, its files are in memory, and only a snapshot can be read."""
        self._folder = folder
        self._writers = {name: BlockWriter(has_sums=name == SUMMED_TABLE) for name in tables}
        self._blocks, self._dropped_bytes = self._new_file(_BLOCKS), 0
        self._directories = {name: self._new_directory() for name in tables}

    def _new_directory(self) -> IO[bytes]:
        if not self._folder:
            return io.BytesIO()
        return SpooledTemporaryFile(_DIRECTORY_BYTES_IN_MEMORY, dir=str(self._folder))

    def _new_file(self, name: str) -> BinaryIO:
        if not self._folder:
            return os.fdopen(os.memfd_create(name), "w+b")
        path = self._folder / name
        path.unlink(missing_ok=True)  # a snapshot of an earlier pass may still be reading it
        return path.open("w+b")

    def add(self, spans: Mapping[str, Pages]) -> None:
        for name, pages in spans.items():
            self._writers[name].write(pages, self._blocks, self._directories[name])

    @property
    def size(self) -> int:
        """Of its blocks."""
        return self._blocks.tell() - self._dropped_bytes

    @property
    def blocks(self) -> int:
        return sum(file.tell() // (8 * self._writers[name].entry_width) for name, file in self._directories.items())

    def _entries(self, name: str) -> Ints:
        file = self._directories[name]
        file.seek(0)
        return np.frombuffer(file.read(), np.int64).reshape(-1, self._writers[name].entry_width)

    def drop_before(self, times: Mapping[str, int]) -> None:
        """Each table's blocks that end earlier, of an index in memory. No snapshot from before may be read again.

        Blocks lie in the order in which they were written, so what is dropped is a hole at the file's start.
        """
        first_kept = self._blocks.tell()
        for name, directory in self._directories.items():
            if directory.tell():
                entries = self._entries(name)
                entries = entries[entries[:, Entry.columns.index("end")] >= times[name]]
                first_kept = int(entries[:, Entry.columns.index("offset")].min(initial=first_kept))
                directory.truncate(directory.seek(0))
                directory.write(entries.tobytes())
        if length := (first_kept - self._dropped_bytes) // mmap.PAGESIZE * mmap.PAGESIZE:
            with mmap.mmap(self._blocks.fileno(), length, offset=self._dropped_bytes) as dropped:
                dropped.madvise(mmap.MADV_REMOVE)
            self._dropped_bytes += length

    def _parts(self) -> Iterator[tuple[str, Ints, Ints]]:
        """The arrays that the directories are stored as, and their order. Sums are apart, as few queries need them."""
        for name in self._directories:
            entries = self._entries(name)
            by_track = np.argsort(entries[:, Entry.columns.index("track")], kind="stable")
            yield name, entries[:, :ENTRY_WIDTH], by_track
            if name == SUMMED_TABLE:
                yield SUMS, entries[:, ENTRY_WIDTH:], by_track

    def snapshot(self, facts: Facts, open_spans: Mapping[str, Pages], arrays: Mapping[str, Ints]) -> Index:
        """An index of the trace so far. The spans that are still open are in it, and in no later one."""
        lasting = {name: file.tell() for name, file in self._directories.items()}
        self.add(open_spans)
        packed = {name: _packed(array) for name, array in arrays.items()}
        packed |= {name: _packed(rows[order]) for name, rows, order in self._parts()}
        for name, file in self._directories.items():
            file.truncate(file.seek(lasting[name]))
        return Index(facts, os.fdopen(os.dup(self._blocks.fileno()), "rb", buffering=0), None, packed.__getitem__)

    def finish(self, facts: Facts, arrays: Mapping[str, Ints]) -> None:
        with self._new_file(_ARRAYS) as file:
            places = {name: _write_rows(file, array) for name, array in arrays.items()}
            places |= {name: _write_rows(file, rows, order) for name, rows, order in self._parts()}
        text = json.dumps({"facts": facts.to_json(), "arrays": places}).encode()
        with self._new_file(_MANIFEST) as file:
            file.write(b"%08x" % zlib.crc32(text) + text)

    def close(self) -> None:
        for file in (self._blocks, *self._directories.values()):
            file.close()


def load_index(folder: Path) -> Index:
    """Open a finished index. If it turns out to be damaged, now or later, it is removed."""
    discard = partial(shutil.rmtree, folder, ignore_errors=True)

    def give_up() -> NoReturn:
        discard()
        raise BrokenIndexError

    try:
        raw = (folder / _MANIFEST).read_bytes()
        blocks, arrays = ((folder / name).open("rb", buffering=0) for name in (_BLOCKS, _ARRAYS))
    except OSError:
        give_up()

    def packed(name: str) -> PackedArray:
        if arrays.closed:
            raise ClosedError
        offset, size, rows, width, checksum = manifest["arrays"][name]
        content = np.zeros(size + Block.SLACK_BYTES, np.uint8)
        os.preadv(arrays.fileno(), [content[:size].data], offset)
        return PackedArray(content, rows, width) if zlib.crc32(content[:size].data) == checksum else give_up()

    manifest = json.loads(raw[8:]) if raw[:8] == b"%08x" % zlib.crc32(raw[8:]) else give_up()
    return Index(Facts.from_json(manifest["facts"]), blocks, arrays, packed, discard)

"""Packs pages of spans into blocks, and lists them in the table's directory."""

from typing import BinaryIO

import cython
from cython.cimports.analyses.index.blocks import checksum, pack, sum_in
from cython.cimports.analyses.index.format import Entry, Span, Summary
from cython.cimports.analyses.kernel.pages import Pages, page_at, rows_of
from cython.cimports.analyses.kernel.state import Page
from cython.cimports.analyses.native.rows import Rows, prefetch
from cython.cimports.libc.string import memset

from analyses.index.format import ENTRY_WIDTH, largest_block_words

_WRITE_BYTES = 1 << 20


def summarise(rows: cython.p_longlong, width: int, entry: Entry) -> None:
    """Fill in a blank entry that has its count."""
    first = cython.cast(cython.pointer[Span], rows)
    begin = end = first.begin
    for index in range(entry.count):
        span = cython.cast(cython.pointer[Span], rows + index * width)
        prefetch(rows + index * width + 256)
        prefetch(rows + index * width + 264)
        begin, end = min(begin, span.begin), max(end, span.end)
        sum_in(cython.cast(cython.pointer[Summary], entry + 1), span, span.end - span.begin)
    entry.track, entry.first_begin, entry.begin, entry.end = first.track, first.begin, begin, end


class BlockWriter:
    def __init__(self) -> None:
        self.entries = Rows(ENTRY_WIDTH)
        self.packed = Rows(1)
        self.written = 0

    def write(self, pages: Pages, blocks: BinaryIO, directory: BinaryIO) -> None:
        """Append to the table's two files. This spoils the pages."""
        done, total = 0, pages.finished.count
        self.packed.reserve(_WRITE_BYTES // 8 + largest_block_words(pages.width))
        out, full = cython.cast(cython.p_uchar, self.packed.data), _WRITE_BYTES
        while done < total:
            size = self.entries.count = 0
            with cython.nogil:
                while done < total and size < full:
                    size += self.pack_page(page_at(pages.finished.data[done]), pages.width, out + size)
                    done += 1
            blocks.write(self.packed.array.reshape(-1).view("u1")[:size].data)
            directory.write(self.entries.view().data)
        blocks.flush()

    def pack_page(self, page: Page, width: int, out: cython.p_uchar) -> int:
        entry = cython.cast(cython.pointer[Entry], self.entries.add())
        memset(entry, 0, 8 * self.entries.width)
        entry.count, entry.offset = page.count, self.written
        summarise(rows_of(page), width, entry)
        entry.size = pack(rows_of(page), page.count, width, out)
        entry.checksum = checksum(out, entry.size)
        self.written += entry.size
        return entry.size

"""Packs pages of spans into blocks, and lists them in the table's directory."""

import cython
from cython.cimports.analyses.index.blocks import checksum, pack, state_times
from cython.cimports.analyses.index.format import Entry, Span, Summary
from cython.cimports.analyses.kernel.pages import Pages, page_at, rows_of
from cython.cimports.analyses.kernel.state import Page
from cython.cimports.analyses.native.rows import Rows, prefetch
from cython.cimports.libc.string import memset

from analyses.index.format import ENTRY_WIDTH
from analyses.native.arrays import Bytes


def summarise(rows: cython.p_longlong, width: int, entry: Entry) -> None:
    """Fill in a blank entry that has its count. This is `vote` too, without branches that data would decide."""
    summary = cython.cast(cython.pointer[Summary], entry + 1)
    times = state_times(summary)
    begin = end = rows[1]
    longest = owner = lead = cython.cast(cython.longlong, 0)
    for index in range(entry.count):
        span = cython.cast(cython.pointer[Span], rows + index * width)
        prefetch(rows + index * width + 256)
        prefetch(rows + index * width + 264)
        length = span.end - span.begin
        begin, end, longest = min(begin, span.begin), max(end, span.end), max(longest, length)
        times[span.state] += length
        is_other = -cython.cast(cython.longlong, span.owner != owner)
        lead += (length ^ is_other) - is_other
        has_lost = lead >> 63
        owner ^= (owner ^ span.owner) & has_lost
        lead = (lead ^ has_lost) - has_lost
    entry.track, entry.first_begin, entry.begin, entry.end = rows[0], rows[1], begin, end
    summary.longest, summary.owner, summary.lead = longest, owner, lead


class BlockWriter:
    def __init__(self) -> None:
        self.entries = Rows(ENTRY_WIDTH)
        self.packed = Rows(1)
        self.written = 0

    def pack_all(self, pages: Pages) -> Bytes:
        """Their blocks, to be appended to the table's file before the next call. This spoils the pages."""
        count = pages.finished.count
        self.entries.reserve(count)
        self.packed.count = 0
        self.packed.reserve(pages.finished_bytes // 8 + 2 * pages.width * count)  # with the columns' headers
        out, start = cython.cast(cython.p_uchar, self.packed.data), self.written
        with cython.nogil:
            for index in range(count):
                out += self.pack_page(page_at(pages.finished.data[index]), pages.width, out)
        self.packed.count = (self.written - start + 7) // 8
        data: Bytes = self.packed.view().reshape(-1).view("u1")[: self.written - start]
        return data

    def pack_page(self, page: Page, width: int, out: cython.p_uchar) -> int:
        entry = cython.cast(cython.pointer[Entry], self.entries.add())
        memset(entry, 0, 8 * self.entries.width)
        entry.count, entry.offset = page.count, self.written
        summarise(rows_of(page), width, entry)
        entry.size = pack(rows_of(page), page.count, width, out)
        entry.checksum = checksum(out, entry.size)
        self.written += entry.size
        return entry.size

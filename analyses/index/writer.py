"""Packs pages of spans into blocks, and lists them in the table's directory."""

from typing import IO, BinaryIO

import cython
from cython.cimports.analyses.index.blocks import checksum, pack, state_times, vote
from cython.cimports.analyses.index.format import Entry, Span, Summary, ThreadSums
from cython.cimports.analyses.kernel.pages import Pages, page_at, rows_of
from cython.cimports.analyses.kernel.state import Page
from cython.cimports.analyses.model.tables import Flag, Status, ThreadSpan
from cython.cimports.analyses.native.rows import Rows, prefetch
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset

from analyses.index import format

_WRITE_BYTES = 1 << 20


def summarise(rows: cython.p_longlong, width: int, entry: Entry) -> None:
    """Fill in a blank entry that has its count. On the way, turn the spans' times into gaps and lengths."""
    first = cython.cast(cython.pointer[Span], rows)
    entry.track, entry.first_begin = first.track, first.begin
    begin = end = previous_end = first.begin
    summary = cython.cast(cython.pointer[Summary], entry + 1)
    times, running = state_times(summary), summary[0]  # a copy can stay in registers
    for index in range(entry.count):
        span = cython.cast(cython.pointer[Span], rows + index * width)
        prefetch(rows + index * width + 256)
        prefetch(rows + index * width + 264)
        length = span.end - span.begin
        begin, end = min(begin, span.begin), max(end, span.end)
        span.begin, span.end, previous_end = span.begin - previous_end, length, span.end
        times[span.state] += length
        running.longest = max(running.longest, length)
        vote(cython.address(running), span.owner, length)
    summary[0], entry.begin, entry.end = running, begin, end


def sum_thread(spans: ThreadSpan, count: int, sums: ThreadSums) -> None:
    """Fill in blank sums, after `summarise`."""
    running = sums[0]
    for index in range(count):
        span = spans + index
        is_wakeup = (span.state == Status.WOKEN) & (span.flags & Flag.SERVED > 0)
        running.stolen += span.stolen
        running.switches += span.flags & Flag.SWITCHED_IN > 0
        running.wakeups += is_wakeup
        running.wakeup_total += is_wakeup * span.end
        running.wakeup_max = max(running.wakeup_max, is_wakeup * span.end)
    running.last_prio = spans[count - 1].prio
    sums[0] = running


class BlockWriter:
    def __init__(self, has_sums: bool) -> None:
        """With `has_sums`, each entry that it lists is followed by a ThreadSums."""
        self.entry_width = format.ENTRY_WIDTH + has_sums * format.ThreadSums.width
        self.sums_at = has_sums * format.ENTRY_WIDTH
        self.entries = Rows(self.entry_width)
        self.packed = Rows(1)

    def write(self, pages: Pages, blocks: BinaryIO, directory: IO[bytes]) -> None:
        """Append to the file of blocks, and to the table's directory. This uses the pages up."""
        done, total = 0, pages.finished.count
        if not total:
            return
        self.written = blocks.tell()
        self.packed.reserve(_WRITE_BYTES // 8 + format.largest_block_words(pages.width))
        out, full = cython.cast(cython.p_uchar, self.packed.data), _WRITE_BYTES
        while done < total:
            size = self.entries.count = 0
            with cython.nogil:
                while done < total and size + 8 * self.entry_width * self.entries.count < full:
                    page, pages.finished.data[done] = page_at(pages.finished.data[done]), 0
                    size += self.pack_page(page, pages.width, out + size)
                    free(page)  # at once: the trackers are filling new ones meanwhile
                    done += 1
            blocks.write(self.packed.array.reshape(-1).view("u1")[:size].data)
            directory.write(self.entries.view().data)
        blocks.flush()

    def pack_page(self, page: Page, width: int, out: cython.p_uchar) -> int:
        entry = cython.cast(cython.pointer[Entry], self.entries.add())
        memset(entry, 0, 8 * self.entries.width)
        entry.count, entry.offset = page.count, self.written
        summarise(rows_of(page), width, entry)
        if self.sums_at:
            sums = cython.cast(cython.pointer[ThreadSums], cython.cast(cython.p_longlong, entry) + self.sums_at)
            sum_thread(cython.cast(cython.pointer[ThreadSpan], rows_of(page)), page.count, sums)
        entry.size = pack(rows_of(page), page.count, width, out)
        entry.checksum = checksum(out, entry.size)
        self.written += entry.size
        return entry.size

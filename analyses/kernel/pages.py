"""Collects a table's spans by track. The trackers write each span once, into the page that becomes its block."""

import cython
from cython.cimports.analyses.kernel.state import Page, Paging
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy

from analyses.kernel import state
from analyses.native.arrays import Ints

_UNFINISHED_BYTES = 32 << 20  # many threads can each hold a few spans


def page_at(address: int) -> Page:
    return cython.cast(cython.pointer[Page], cython.cast(cython.size_t, address))


def rows_of(page: Page) -> cython.p_longlong:
    return cython.cast(cython.p_longlong, page + 1)


@cython.no_gc  # the collector would clear the lists of pages before `__dealloc__` has freed them
@cython.cclass
class Pages:
    def __init__(self, width: int) -> None:
        self.width = width
        self.spare = Rows(state.Page.width + width, 1)  # takes the spans that there is no memory for
        self.tails = Rows(1)  # per track: the address of its unfinished page, or 0
        self.finished = Rows(1)
        self.unfinished_bytes = self.finished_bytes = 0
        self.failed = False

    def __dealloc__(self) -> None:
        if self.finished is not None:
            for index in range(self.tails.count):
                free(page_at(self.tails.data[index]))
            for index in range(self.finished.count):
                free(page_at(self.finished.data[index]))

    def add_all(self, spans: Ints) -> None:
        rows = Rows(self.width, 1)
        rows.load(spans)
        for index in range(rows.count):
            memcpy(self.add(rows.at(index)[0]), rows.at(index), 8 * self.width)

    def take(self, everything: bool) -> "Pages":
        """Hand over the full pages; also the others, if asked to or if they take too much memory."""
        if everything or self.unfinished_bytes > _UNFINISHED_BYTES:
            for track in range(self.tails.count):
                if self.tails.data[track]:
                    self.finish(track)
        if self.failed or self.tails.overflowed or self.finished.overflowed:
            raise MemoryError
        taken = Pages(self.width)
        taken.finished, self.finished = self.finished, taken.finished
        taken.finished_bytes, self.finished_bytes = self.finished_bytes, 0
        return taken

    def is_due(self, least_bytes: int) -> bool:
        """Whether `take` would hand over at least this much."""
        return self.finished_bytes >= least_bytes or self.unfinished_bytes > _UNFINISHED_BYTES

    def add(self, track: int) -> cython.p_longlong:
        """A new span for the caller to fill."""
        page = page_at(self.tails.data[track] if 0 <= track < self.tails.count else 0)
        if not page or page.count == page.capacity:
            page = self.make_room(track)
        page.count += 1
        return rows_of(page) + (page.count - 1) * self.width

    def make_room(self, track: int) -> Page:
        """A track's first page starts small, since most threads have few spans."""
        while self.tails.count <= track and not self.tails.overflowed:
            self.tails.add()[0] = 0
        if 0 <= track < self.tails.count:
            page = page_at(self.tails.data[track])
            count = page.count if page else 0
            capacity = min(max(4 * count, 2), Paging.ROWS)
            if count == Paging.ROWS:
                self.finish(track)
                page, count = page_at(0), 0
            page = cython.cast(cython.pointer[Page], realloc(page, cython.sizeof(Page) + 8 * self.width * capacity))
            if page:
                page.count, page.capacity = count, capacity
                self.unfinished_bytes += 8 * self.width * (capacity - count)
                self.tails.data[track] = cython.cast(cython.size_t, page)
                return page
        self.failed = True  # code without the GIL cannot raise, so `take` does it later
        self.spare.data[0] = 0
        return cython.cast(cython.pointer[Page], self.spare.data)

    def finish(self, track: int) -> None:
        size = 8 * self.width * page_at(self.tails.data[track]).capacity
        self.unfinished_bytes -= size
        self.finished_bytes += size
        self.finished.add()[0] = self.tails.data[track]
        self.tails.data[track] = 0

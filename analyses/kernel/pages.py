"""Collects a table's spans by track. The trackers write each span once, into the page that becomes its block."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
from cython.cimports.analyses.kernel.state import Page, Paging, Tail
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memcpy, memset

from analyses.kernel import state
from analyses.native.arrays import Ints

# What pages that are not full may take. Less would cost more: a block of two spans is mostly header and directory.
_UNFINISHED_BYTES = 16 << 20
_UNFINISHED_SPANS_PER_TRACK = 4


def page_at(address: int) -> Page:
    return cython.cast(cython.pointer[Page], cython.cast(cython.size_t, address))


def rows_of(page: Page) -> cython.p_longlong:
    return cython.cast(cython.p_longlong, page + 1)


@cython.no_gc  # the collector would clear the lists of pages before `__dealloc__` has freed them
@cython.cclass
class Pages:
    def __init__(self, width: int) -> None:
        self.width = width
        self.spare = Rows(width, 1)  # takes the spans that there is no memory for
        self.tails = Rows(state.Tail.width)  # per track
        self.finished = Rows(1)
        self.unfinished_bytes = self.finished_bytes = 0
        self.failed = False

    def __dealloc__(self) -> None:
        if self.finished is not None:
            for index in range(self.tails.count):
                free(page_at(self.tail(index).page))
            for index in range(self.finished.count):
                free(page_at(self.finished.data[index]))

    def add_all(self, spans: Ints) -> None:
        rows = Rows(self.width, 1)
        rows.load(spans)
        for index in range(rows.count):
            track = rows.at(index)[0]  # every table's first column
            memcpy(self.add(track), rows.at(index), 8 * self.width)

    def take(self, everything: bool) -> "Pages":
        """Hand over the full pages; also the others, if asked to or if they take too much memory."""
        if everything or self.is_crowded():
            for track in range(self.tails.count):
                if self.tail(track).page:
                    self.finish(self.tail(track))
        if self.failed or self.tails.overflowed or self.finished.overflowed:
            raise MemoryError
        taken = Pages(self.width)
        taken.finished, self.finished = self.finished, taken.finished
        taken.finished_bytes, self.finished_bytes = self.finished_bytes, 0
        return taken

    def is_due(self, least_bytes: int) -> bool:
        """Whether `take` would hand over at least this much."""
        return self.finished_bytes >= least_bytes or self.is_crowded()

    def is_crowded(self) -> bool:
        per_track = 8 * self.width * _UNFINISHED_SPANS_PER_TRACK
        return self.unfinished_bytes > _UNFINISHED_BYTES + self.tails.count * per_track

    if TYPE_CHECKING:  # in the .pxd, so that other modules can inline them
        tail: Callable[[int], Tail]
        add: Callable[[int], cython.p_longlong]

    def add_to_full(self, track: int) -> cython.p_longlong:
        if self.make_room(track):
            return self.add(track)
        self.failed = True  # code without the GIL cannot raise, so `take` does it later
        return self.spare.data

    def make_room(self, track: int) -> bool:
        """A track's first page starts small, since most threads have few spans. Later ones go by the last."""
        while self.tails.count <= track and not self.tails.overflowed:
            memset(self.tails.add(), 0, cython.sizeof(Tail))
        if not 0 <= track < self.tails.count:
            return False
        tail = self.tail(track)
        capacity = min(max(2 * tail.capacity if tail.page else tail.capacity // 2, Paging.FIRST_ROWS), Paging.ROWS)
        if tail.page and tail.capacity == Paging.ROWS:
            self.finish(tail)
        page = realloc(page_at(tail.page), cython.sizeof(Page) + 8 * self.width * capacity)
        if not page:
            return False
        count = tail.capacity if tail.page else 0
        self.unfinished_bytes += 8 * self.width * (capacity - count)
        rows = rows_of(cython.cast(cython.pointer[Page], page))
        tail.next = cython.cast(cython.size_t, rows + self.width * count)
        tail.end = cython.cast(cython.size_t, rows + self.width * capacity)
        tail.page, tail.capacity = cython.cast(cython.size_t, page), capacity
        return True

    def finish(self, tail: Tail) -> None:
        size = 8 * self.width * tail.capacity
        self.unfinished_bytes -= size
        self.finished_bytes += size
        page_at(tail.page).count = tail.capacity - (tail.end - tail.next) // (8 * self.width)
        self.finished.add()[0] = tail.page
        tail.page = tail.next = tail.end = 0

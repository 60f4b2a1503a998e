"""The base of each format's compiled scanner. The bytes are untrusted: a scanner never reads past `size`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import cython
import numpy as np
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows, bytes_at
from cython.cimports.analyses.native.slack import Slack
from cython.cimports.analyses.sources.formats.stack_interner import StackInterner
from cython.cimports.analyses.sources.formats.tracepoints.rows import Located, Noticed

from analyses.native.arrays import Bytes
from analyses.sources.formats.tracepoints import rows


class Locator:
    def __init__(self) -> None:
        self.events = Rows(rows.Located.width)
        self.notices = Rows(rows.Noticed.width)
        self.stack_forms = IntMap()

    def keep_stacks(self, stacks: StackInterner, forms: Mapping[int, int]) -> None:
        """Number the stacks of these classes of events."""
        self.stacks = stacks
        for class_id, form in forms.items():
            self.stack_forms.put(class_id, form)

    if TYPE_CHECKING:  # in the .pxd, so that other modules can inline them
        stack_form: Callable[[int], int]  # of a class, or 0
        add: Callable[[int, int, int, int, int], Located]

    def locate(self, window: Bytes, size: int, is_last: bool, cpu: int) -> int:
        """Fill `events` and `notices`. Returns where the next window should start.

        `is_last` says that no more bytes follow. `cpu` is for formats that keep each CPU's events apart.
        """
        if not 0 <= size <= len(window) - Slack.BYTES:
            raise ValueError("the window is too small")
        self.data = bytes_at(window)
        self.window, self.size, self.is_last, self.cpu = window, size, is_last, cpu
        self.events.renew(self.events.capacity)  # the last window's may still be in use
        self.notices.count = 0
        with cython.nogil:
            self.used = self.parse()
        return self.used

    def release(self) -> None:
        """Let go of its buffers. With many locators, the next to be used gets memory that is still in the cache."""
        self.events.renew(1)
        self.window, self.size = np.empty(0, np.uint8), 0

    def payloads(self) -> Bytes:
        """What the `at` of each event counts from."""
        return self.window

    def parse(self) -> int:
        return self.size

    def notice(self, notice: int, cpu: int, at: int, size: int) -> None:
        row = cython.cast(cython.pointer[Noticed], self.notices.add())
        row.notice, row.row, row.cpu, row.at, row.size = notice, self.events.count, cpu, at, size

"""Finds the events in ftrace's ring-buffer pages."""

from cython.cimports.analyses.model.records import StackForm
from cython.cimports.analyses.native.loads import signed_at, unsigned_at
from cython.cimports.analyses.sources.formats.tracedat.abi import RingBuffer
from cython.cimports.analyses.sources.formats.tracepoints.locator import Locator
from cython.cimports.analyses.sources.formats.tracepoints.rows import Common, Located, Notice

from analyses.sources.formats.tracedat import abi


class PageLocator(Locator):
    def __init__(
        self, page_size: int, long_size: int, data_offset: int, is_big_endian: bool, stacks: abi.StackLayout
    ) -> None:
        super().__init__()
        if long_size not in (4, 8) or not 8 + long_size <= data_offset < page_size:
            raise ValueError("no such page")
        self.page_size, self.long_size, self.data_offset = page_size, long_size, data_offset
        self.is_big_endian = is_big_endian
        self.depth_at, self.kernel_at, self.user_at = stacks.values()

    def parse(self) -> int:
        start = 0
        while start + self.page_size <= self.size:
            self.read_page(start, start + self.page_size)
            start += self.page_size
        if self.is_last and start < self.size:
            if start + self.data_offset <= self.size:
                self.read_page(start, self.size)
            return self.size
        return start

    def word(self, at: int, size: int) -> int:
        return unsigned_at(self.data + at, size, self.is_big_endian)

    def read_page(self, start: int, limit: int) -> None:
        """`limit` is the page's end, or the file's if that is cut short."""
        time, commit = self.word(start, 8), self.word(start + 8, self.long_size)
        first = start + self.data_offset
        end = first + (commit & RingBuffer.LENGTH_MASK)
        if end > start + self.page_size or (time == 0 and commit == 0):
            self.notice(Notice.DAMAGE, self.cpu, start, 0)
            return
        if commit & RingBuffer.MISSED_EVENTS:
            has_count = commit & RingBuffer.MISSED_STORED and end + self.long_size <= limit
            self.notice(Notice.LOSS, self.cpu, start, self.word(end, self.long_size) if has_count else 0)
        events_before = self.events.count
        stopped_at = self.read_events(first, min(end, limit), time)
        if stopped_at < end <= limit:
            # The damage may have begun inside the last event.
            self.events.count = max(self.events.count - 1, events_before)
            self.notice(Notice.DAMAGE, self.cpu, stopped_at, 0)

    def read_events(self, at: int, end: int, time: int) -> int:
        """Returns where it had to stop."""
        while at + 4 <= end:
            header = self.word(at, 4)
            if self.is_big_endian:
                kind, delta = header >> RingBuffer.DELTA_BITS, header & (1 << RingBuffer.DELTA_BITS) - 1
            else:
                kind, delta = header & RingBuffer.TYPE_MASK, header >> 32 - RingBuffer.DELTA_BITS
            if kind == RingBuffer.PADDING and delta == 0:
                return end
            if at + 8 > end:
                return at
            if kind >= RingBuffer.TIME_EXTEND:
                value = (self.word(at + 4, 4) << RingBuffer.DELTA_BITS) + delta
                time = time + value if kind == RingBuffer.TIME_EXTEND else absolute(value, time)
                at += 8
                continue
            if kind == 0 or kind == RingBuffer.PADDING:
                payload, following = at + 8, at + 4 + (self.word(at + 4, 4) + 3 & ~3)
            else:
                payload, following = at + 4, at + 4 + 4 * kind
            least = 0 if kind == RingBuffer.PADDING else Common.BYTES
            if not payload + least <= following <= end:
                return at
            time += delta
            if kind != RingBuffer.PADDING:
                event = self.add(time, self.cpu, self.word(payload, 2), payload, following - payload)
                event.flags = self.data[payload + Common.FLAGS_AT]
                event.tid = signed_at(self.data + payload + Common.PID_AT, 4, self.is_big_endian)
                if self.stack_form(event.class_id) in (StackForm.KERNEL, StackForm.USER):
                    self.read_stack(event)
            at = following
        return at

    def read_stack(self, event: Located) -> None:
        """Some kernels leave what was in the buffer after the last frame."""
        form = self.stack_form(event.class_id)
        first = self.kernel_at if form == StackForm.KERNEL else self.user_at
        count = (event.size - first) // self.long_size
        if form == StackForm.KERNEL and 0 < self.depth_at <= event.size - 4:
            count = min(count, self.word(event.at + self.depth_at, 4))
        if first > 0 and count > 0:
            frames = self.data + event.at + first
            event.stack = self.stacks.of_addresses(form, 0, 0, frames, count, self.long_size, self.is_big_endian)


def absolute(stamp: int, before: int) -> int:
    """A time stamp has 59 bits. The others are those of the time before it."""
    high = before >> RingBuffer.STAMP_BITS
    if high and high << RingBuffer.STAMP_BITS | stamp < before:
        high += 1
    return high << RingBuffer.STAMP_BITS | stamp

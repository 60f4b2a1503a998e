"""Merges the streams' batches of records by time. At equal times, the lower stream goes first."""

import cython
import numpy as np
from cython.cimports.analyses.model.records import Record, Time
from cython.cimports.analyses.native.rows import Rows, prefetch

from analyses.model.records import RECORD_WIDTH
from analyses.native.arrays import Ints


class Merger:
    """A tournament between the streams' next records."""

    def __init__(self, streams: int) -> None:
        self.batches: list[Rows | None] = [None] * streams
        self.leaves = 1 << (streams - 1).bit_length()
        # For each node of the tree, from 1: the earliest time below it, and whose it is.
        self.times, self.winners = Rows(1, 1), Rows(1, 2 * self.leaves)
        self.times.load(np.full((2 * self.leaves, 1), Time.NEVER, np.int64))
        # For each stream, the addresses of its next record and of its batch's end.
        self.cursors, self.ends = Rows(1, streams), Rows(1, streams)
        self.next_stream = 0
        self.width = RECORD_WIDTH
        self.ahead = RECORD_WIDTH * min(2 + 32 // self.leaves, 8)  # with many streams, more would be evicted unread
        self.has_records = False
        self.count = 0  # of the records handed out
        self.exhausted = -1  # the stream whose batch has just run out, until the caller has seen to it

    def supply(self, stream: int, batch: Ints) -> None:
        """Give a stream that has no records left its next batch."""
        rows = Rows(RECORD_WIDTH, 1)
        rows.load(batch)
        if not rows.count or not 0 <= stream < len(self.batches):
            raise ValueError("an empty or unwanted batch")
        self.batches[stream] = rows
        self.cursors.at(stream)[0] = cython.cast(cython.size_t, rows.data)
        self.ends.at(stream)[0] = cython.cast(cython.size_t, rows.at(rows.count))
        self.replay(stream, min(cython.cast(cython.pointer[Record], rows.data).time, Time.NEVER - 1))

    def take(self) -> Record:
        """The earliest record, where it lies in its batch. Call this only if there is one, and none is `exhausted`."""
        stream, cursors = self.next_stream, self.cursors.data
        record = cython.cast(cython.p_longlong, cython.cast(cython.size_t, cursors[stream]))
        prefetch(record + self.ahead)
        prefetch(record + self.ahead + 8)
        cursors[stream] += 8 * self.width
        self.count += 1
        if cursors[stream] == self.ends.data[stream]:
            self.exhausted = stream
            self.replay(stream, Time.NEVER)
        else:
            following = cython.cast(cython.pointer[Record], record + self.width)
            self.replay(stream, min(following.time, Time.NEVER - 1))
        return cython.cast(cython.pointer[Record], record)

    def replay(self, stream: int, time: int) -> None:
        """Play a stream's matches again, now that its next record is at `time`."""
        times, winners, node = self.times.data, self.winners.data, self.leaves + stream
        while node > 1:
            times[node], winners[node] = time, stream
            rival, is_right_child = node ^ 1, node & 1
            # The rival wins if it is earlier, or equal and lower. A branch here could not be predicted.
            stream ^= (stream ^ winners[rival]) & -cython.cast(cython.longlong, times[rival] - is_right_child < time)
            time = min(time, times[rival])
            node >>= 1
        self.has_records, self.next_stream = time != Time.NEVER, stream

"""Merges the streams' batches of records by time. At equal times, the lower stream goes first."""

import cython
import numpy as np
from cython.cimports.analyses.model.records import Record, Time
from cython.cimports.analyses.native.rows import Rows, prefetch

from analyses.model.records import RECORD_WIDTH
from analyses.native.arrays import Ints


class Merger:
    """A tournament. Which stream comes next is unpredictable, so the matches are decided without branches."""

    def __init__(self, streams: int) -> None:
        self.batches: list[Rows | None] = [None] * streams
        self.leaves = 1 << (streams - 1).bit_length()
        self.tree = Rows(2, 1)  # per node, from 1: the earliest time below it, and whose it is
        self.tree.load(np.full((2 * self.leaves, 2), Time.NEVER, np.int64))
        self.cursors = Rows(2, streams)  # addresses of the next record and of the batch's end
        self.width = RECORD_WIDTH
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
        cursor = self.cursors.at(stream)
        cursor[0] = cython.cast(cython.size_t, rows.data)
        cursor[1] = cython.cast(cython.size_t, rows.at(rows.count))
        self.replay(stream, min(rows.data[0], Time.NEVER - 1))

    def take(self) -> Record:
        """The earliest record, where it lies in its batch. Call this only if there is one, and none is `exhausted`."""
        stream = self.tree.data[3]
        cursor = self.cursors.data + 2 * stream
        record = cython.cast(cython.p_longlong, cython.cast(cython.size_t, cursor[0]))
        prefetch(record + 8 * self.width)
        prefetch(record + 8 * self.width + 8)
        cursor[0] += 8 * self.width
        self.count += 1
        if cursor[0] == cursor[1]:
            self.exhausted = stream
            self.replay(stream, Time.NEVER)
        else:
            self.replay(stream, min(record[self.width], Time.NEVER - 1))
        return cython.cast(cython.pointer[Record], record)

    def replay(self, stream: int, time: int) -> None:
        """Play a stream's matches again, now that its next record is at `time`."""
        tree, node = self.tree.data, self.leaves + stream
        while True:
            tree[2 * node], tree[2 * node + 1] = time, stream
            if node == 1:
                self.has_records = time != Time.NEVER
                return
            rival = tree + 2 * (node ^ 1)
            loses = -cython.cast(cython.longlong, (rival[0] < time) | (rival[0] == time) & node)
            time, stream = min(time, rival[0]), stream ^ (stream ^ rival[1]) & loses
            node >>= 1

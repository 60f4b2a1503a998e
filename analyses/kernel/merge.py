"""Merges the streams' batches of records by time. At equal times, the lower stream goes first."""

import cython
import numpy as np
from cython.cimports.analyses.kernel.state import Run
from cython.cimports.analyses.model.records import Record, Time
from cython.cimports.analyses.native.rows import Rows, prefetch

from analyses.model.records import RECORD_WIDTH
from analyses.native.arrays import Ints

_RECORDS_AHEAD = 8  # of each stream, that are on their way into the processor's cache


def record_at(address: int) -> Record:
    return cython.cast(cython.pointer[Record], cython.cast(cython.size_t, address))


def time_of(record: Record) -> int:
    """Such that the difference of two cannot overflow."""
    return min(max(record.time, 0), Time.NEVER - 1)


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
        self.run = Rows(1, Run.RECORDS)  # the addresses of the records last taken
        self.next_stream = 0
        self.width = RECORD_WIDTH
        self.ahead = RECORD_WIDTH * _RECORDS_AHEAD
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
        self.replay(stream, time_of(record_at(self.cursors.at(stream)[0])))

    def take(self) -> int:
        """Put the next records in `run`, and give their number. It ends early at the last record of a batch."""
        run, cursors, ends = self.run.data, self.cursors.data, self.ends.data
        stream, count = self.next_stream, cython.cast(cython.longlong, 0)
        while count < Run.RECORDS and self.has_records and self.exhausted < 0:
            run[count] = cursors[stream]
            record = cython.cast(cython.p_longlong, record_at(run[count]))
            prefetch(record + self.ahead)
            prefetch(record + self.ahead + 8)
            cursors[stream] += 8 * self.width
            count += 1
            if cursors[stream] == ends[stream]:
                self.exhausted = stream
                stream = self.replay(stream, Time.NEVER)
            else:
                stream = self.replay(stream, time_of(record_at(cursors[stream])))
        self.count += count
        return count

    def replay(self, stream: int, time: int) -> int:
        """Play a stream's matches again, now that its next record is at `time`. Gives the winner."""
        times, winners, node = self.times.data, self.winners.data, self.leaves + stream
        while node > 1:
            times[node], winners[node] = time, stream
            rival, is_right_child = node ^ 1, node & 1
            # The rival wins if it is earlier, or equal and lower. A branch here could not be predicted.
            if_rival_wins = (times[rival] - is_right_child - time) >> 63
            stream ^= (stream ^ winners[rival]) & if_rival_wins
            time = min(time, times[rival])
            node >>= 1
        self.has_records, self.next_stream = time != Time.NEVER, stream
        return stream

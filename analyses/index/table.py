"""Looks spans up by track and time."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.errors import BrokenIndexError
from analyses.base.frozen import frozen
from analyses.index.format import SUMS, Block, Entry, Span, Summary, ThreadSums
from analyses.index.keys import BlockKeys
from analyses.index.packed import PackedArray
from analyses.index.reader import BlockReader
from analyses.index.store import Index
from analyses.native.arrays import Ints, Mask, Table, joined
from analyses.native.struct import Struct

Row = TypeVar("Row", bound=Struct)
T = TypeVar("T")
Filter = Callable[[Table], Mask]
_BLOCKS_AT_ONCE = 64
_ROWS_IN_SLICE = 200_000
_TRACK, _BEGIN, _END, _COUNT = map(Entry.columns.index, ("track", "begin", "end", "count"))
_SPAN_TRACK = Span.columns.index("track")
_TIMES = Entry.width + Summary.width
_LONGEST = Entry.width + Summary.columns.index("longest")


@frozen
class Profile:
    """A track, summed into the cells of a timeline. For several, each array has a row for each."""

    longest: Ints  # of the spans that touch each cell
    owner: Ints
    lead: Ints
    times: Ints  # by cell and state

    @classmethod
    def of(cls, summaries: Ints) -> Self:
        columns = {name: summaries[..., place] for place, name in enumerate(Summary.columns)}
        return cls(**columns, times=summaries[..., Summary.width :])


@frozen
class Totals:
    """Every track, over the whole trace."""

    counts: Ints  # of spans, by track
    times: Ints  # by track and state


class Split(NamedTuple):
    """The spans in a range, in the order of time within each track."""

    early: Iterator[Table]
    blocks: Ints  # that lie wholly inside, and are not read
    tracks: Ints  # of those
    late: Iterator[Table]


class SpanTable(Generic[Row]):
    """A span is in the range [begin, end) if it overlaps it, or takes no time and lies in it."""

    def __init__(self, index: Index, name: str, row: type[Row]) -> None:
        self._index = index
        self._name = name
        self._row = row
        self._dtype = np.dtype(row.dtype)
        self._local = threading.local()
        self._totals: dict[int, Totals] = {}

    @cached_property
    def _directory(self) -> PackedArray:
        return self._index.packed(self._name)

    @cached_property
    def _keys(self) -> BlockKeys:
        return BlockKeys(*map(self._directory.column, (_TRACK, _BEGIN, _END)))

    @cached_property
    def _counts(self) -> Ints:
        return self._directory.column(_COUNT)

    @cached_property
    def _peaks(self) -> Ints:
        return self._directory.column(_LONGEST)

    @cached_property
    def _sums(self) -> PackedArray:
        return self._index.packed(SUMS)

    def _read(self, action: Callable[[BlockReader], T]) -> T:
        self._index.check_open()
        if not hasattr(self._local, "reader"):
            self._local.reader = BlockReader(self._index.blocks.fileno(), self._row.width, self._directory)
        try:
            return action(self._local.reader)
        except BrokenIndexError:
            self._index.discard()
            raise

    def _blocks(self, track: int | Mask | None, begin: int, end: int) -> Ints:
        keys = self._keys
        if track is not None and not isinstance(track, np.ndarray):
            return keys.find([track], begin, end)
        in_range = (keys.begins < end) & (keys.ends >= begin)
        return (in_range if track is None else in_range & track[keys.tracks]).nonzero()[0]

    def _spans(self, blocks: Ints, begin: int, end: int, least: int = 0) -> Table:
        plain = self._read(lambda reader: reader.rows(blocks, begin, end, least))
        return plain.view(self._dtype)[:, 0]

    def rows(self, track: int | Mask | None, begin: int, end: int) -> Table:
        """The spans of one track, in the order in which they ended; with a mask or None for all, track by track."""
        return self._spans(self._blocks(track, begin, end), begin, end)

    def scan(self, track: int | Mask | None, begin: int, end: int, backwards: bool = False) -> Iterator[Table]:
        """The same as `rows`, a bounded number at a time. The first parts are small, for early exits."""
        return self._scan_blocks(self._blocks(track, begin, end), begin, end, backwards)

    def _scan_blocks(self, blocks: Ints, begin: int, end: int, backwards: bool = False) -> Iterator[Table]:
        blocks = blocks[::-1] if backwards else blocks
        totals = self._counts[blocks].cumsum()  # blocks of short-lived threads are nearly empty
        done, size = 0, 1
        while done < len(blocks):
            checkpoint()
            after = int(totals.searchsorted(totals[done] + size * Block.ROWS))
            part, done, size = blocks[done:after], after, min(4 * size, _BLOCKS_AT_ONCE)
            yield self._spans(part[::-1] if backwards else part, begin, end)

    def in_order(self, track: int | Mask | None, begin: int, end: int, keep: Filter) -> Iterator[Table]:
        """Those that begin in the range, in that order, a slice of time at once."""
        slices = self.count_at_most(track, begin, end) // _ROWS_IN_SLICE + 1
        for first, after in pairwise(begin + (end - begin) * step // slices for step in range(slices + 1)):
            parts = [spans[(spans["begin"] >= first) & keep(spans)] for spans in self.scan(track, first, after)]
            if parts:
                spans = joined(parts)
                yield spans[spans["begin"].argsort(kind="stable")]

    def scan_stretches(self, track: int, begins: Ints, ends: Ints) -> Iterator[Table]:
        """At least the spans that overlap some sorted, separate stretches of time."""
        begin, end = int(begins[0]), int(ends[-1])
        blocks = self._blocks(track, begin, end)
        if len(begins) > 1:
            first = ends.searchsorted(self._keys.begins[blocks], "right").clip(0, len(ends) - 1)
            blocks = blocks[begins[first] < self._keys.ends[blocks]]
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            checkpoint()
            yield self._spans(blocks[start : start + _BLOCKS_AT_ONCE], begin, end)

    @property
    def is_empty(self) -> bool:
        return not self._directory.count

    def count_at_most(self, track: int | Mask | None, begin: int, end: int) -> int:
        return int(self._counts[self._blocks(track, begin, end)].sum())

    def counts_in(self, begin: int, end: int) -> tuple[Ints, Ints]:
        """Tracks, and for each at most how many spans it has in the range."""
        blocks = self._blocks(None, begin, end)
        starts = np.flatnonzero(np.diff(self._keys.tracks[blocks], prepend=-1))
        return self._keys.tracks[blocks[starts]], np.add.reduceat(self._counts[blocks], starts)

    def at(self, track: int, time: int) -> Row | None:
        spans = self.rows(track, time, time + 1)
        spans = spans[spans["end"] > time]
        return self._row.of(spans[-1]) if len(spans) else None

    def neighbour(self, track: int | None, time: int, direction: int, keep: Filter | None = None) -> Row | None:
        """The first span that begins after `time`, or with direction -1 the last that begins before it."""
        begin, end = (time + 1, 1 << 62) if direction > 0 else (0, time)
        blocks = self._blocks(track, begin, end)
        nearest = self._keys.begins[blocks] if direction > 0 else -self._keys.ends[blocks]
        best: Row | None = None
        best_distance = 1 << 62
        for place in np.argsort(nearest, kind="stable"):
            if nearest[place] > best_distance:
                break
            checkpoint()
            spans = self._spans(blocks[place : place + 1], begin, end)
            spans = spans[(spans["begin"] >= begin) & (keep(spans) if keep else True)]
            distances = direction * spans["begin"]
            if len(spans) and distances.min() < best_distance:
                best, best_distance = self._row.of(spans[distances.argmin()]), distances.min()
        return best

    def longest(
        self, tracks: Mask | int | None, begin: int, end: int, count: int, least: int = 0, keep: Filter | None = None
    ) -> Table:
        """The `count` longest spans, longest first. Reads only the blocks whose own longest could be one."""
        blocks = self._blocks(tracks, begin, end)
        peaks = self._peaks[blocks]
        order = np.argsort(-peaks, kind="stable")
        best = np.empty(0, self._dtype)
        done, size = 0, 1
        while done < len(blocks) and peaks[order[done]] >= least:
            checkpoint()
            spans = self._spans(blocks[order[done : done + size]], begin, end, least)
            done, size = done + size, min(4 * size, _BLOCKS_AT_ONCE)
            spans = spans[keep(spans)] if keep else spans
            best = joined([best, spans]) if len(best) else spans
            track = best[self._row.columns[_SPAN_TRACK]]
            best = best[np.lexsort((track, best["begin"], best["begin"] - best["end"]))[:count]]
            if len(best) == count:
                least = int(best["end"][-1] - best["begin"][-1]) if count else 1 << 62
        return best

    def peaks(self) -> tuple[Ints, Ints]:
        """The track and the longest span of each block."""
        return self._keys.tracks, self._peaks

    def totals(self, n_tracks: int) -> Totals:
        """Reads no block. `n_tracks` is more than the highest track."""
        if n_tracks not in self._totals:
            blocks, counts = np.arange(self._directory.count), np.zeros((n_tracks, 1), np.int64)
            self._directory.add_to(counts, self._keys.tracks, blocks, _COUNT)
            self._totals[n_tracks] = Totals(counts[:, 0], self.times_of(blocks, n_tracks))
        return self._totals[n_tracks]

    def split(self, track: int | None, begin: int, end: int) -> Split:
        """For a table whose spans tile each track. Only the blocks that cross an end of the range need be read."""
        blocks = self._blocks(track, begin, end)
        is_early, is_late = self._keys.begins[blocks] < begin, self._keys.ends[blocks] >= end
        inside = blocks[~is_early & ~is_late]
        return Split(
            self._scan_blocks(blocks[is_early], begin, end),
            inside,
            self._keys.tracks[inside],
            self._scan_blocks(blocks[is_late & ~is_early], begin, end),
        )

    def sums(self, blocks: Ints) -> Table:
        """The ThreadSums of some blocks of the threads' table."""
        return self._sums.take(blocks, 0, ThreadSums.width).view(ThreadSums.dtype)[:, 0]

    def times_of(self, blocks: Ints, n_tracks: int) -> Ints:
        """By track and state."""
        times = np.zeros((n_tracks, Block.STATES), np.int64)
        self._directory.add_to(times, self._keys.tracks[blocks], blocks, _TIMES)
        return times

    def times_in(self, n_tracks: int, begin: int, end: int) -> Ints:
        """By track and state."""
        split = self.split(None, begin, end)
        times = self.times_of(split.blocks, n_tracks)
        for spans in chain(split.early, split.late):
            lengths = spans["end"].clip(begin, end) - spans["begin"].clip(begin, end)
            np.add.at(times, (spans[self._row.columns[_SPAN_TRACK]], spans["state"]), lengths)
        return times

    def wide(self, tracks: list[int], begin: int, end: int, count: int, least: int) -> list[list[Row]]:
        """For each of some tracks, the `count` longest spans that are at least that long, longest first."""
        blocks = self._keys.find(tracks, begin, end)
        spans = self._spans(blocks[self._peaks[blocks] >= least], begin, end, least)
        found: dict[int, list[Row]] = {track: [] for track in tracks}
        for values in spans[np.lexsort((spans["begin"], spans["begin"] - spans["end"]))].tolist():
            if len(own := found[values[_SPAN_TRACK]]) < count:
                own.append(self._row(*values))
        return list(found.values())

    def profile(self, track: int | None, edges: Ints) -> Profile:
        """With None, of all tracks together."""
        blocks = self._blocks(track, int(edges[0]), int(edges[-1]))
        return Profile.of(self._read(lambda reader: reader.profile(blocks, np.zeros_like(blocks), 1, edges))[0])

    def profiles(self, tracks: list[int], edges: Ints) -> Profile:
        """Of some tracks, which are in rising order."""
        blocks = self._keys.find(tracks, int(edges[0]), int(edges[-1]))
        ends = blocks.searchsorted(self._keys.tracks.searchsorted(tracks, "right"))
        places = np.repeat(np.arange(len(tracks)), ends - np.append(0, ends[:-1]))
        return Profile.of(self._read(lambda reader: reader.profile(blocks, places, len(tracks), edges)))

"""Which group each thread was in, over time."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from analyses.model.tables import ThreadId
from analyses.native.arrays import Ints, Mask, Table, distinct

NO_GROUP = 0  # where the trace does not tell
FOR_EVER = 1 << 62
Holders = Callable[[Ints, Ints], Ints]  # the thread that had each tid at its time


class Memberships:
    """Stays, sorted by thread and time. Every thread has one from -1, and each lasts until its next."""

    def __init__(self, threads: Ints, begins: Ints, groups: Ints) -> None:
        order = np.lexsort((begins, threads))
        threads, begins, groups = threads[order], begins[order], groups[order]
        is_new = (np.diff(threads, prepend=-1) != 0) | (np.diff(groups, prepend=-1) != 0)
        self.threads, self.begins, self.groups = threads[is_new], begins[is_new], groups[is_new]

    @classmethod
    def starting_in(cls, firsts: Ints, threads: Ints, begins: Ints, groups: Ints) -> Self:
        """`firsts` has a group for every thread."""
        first_columns = np.arange(len(firsts)), np.full(len(firsts), -1), firsts
        return cls(*map(np.concatenate, zip(first_columns, (threads, begins, groups), strict=True)))

    @cached_property
    def ends(self) -> Ints:
        return np.where(np.diff(self.threads, append=-1) == 0, np.roll(self.begins, -1), FOR_EVER)

    @cached_property
    def _times(self) -> Ints:
        return distinct(self.begins)

    @cached_property
    def _keys(self) -> Ints:
        return self._key(self.threads, self.begins)

    def _key(self, threads: Ints | int, times: Ints | int) -> Ints:
        """With times as ranks, both fit in one number."""
        key: Ints = threads * (len(self._times) + 1) + self._times.searchsorted(np.maximum(times, -1), "right")
        return key

    def stay_at(self, threads: Ints | int, times: Ints | int) -> Ints:
        return self._keys.searchsorted(self._key(threads, times), "right") - 1

    def at(self, threads: Ints | int, times: Ints | int) -> Ints:
        found: Ints = self.groups[self.stay_at(threads, times)]
        return found

    def stays_in(self, groups: Mask, begin: int = 0, end: int = FOR_EVER) -> Mask:
        found: Mask = groups[self.groups] & (self.begins < end) & (self.ends > begin)
        return found


def follow(threads: Table, sightings: Table, holders: Holders) -> Memberships:
    """From the Sightings of one hierarchy.

    A thread's first sighting holds from its birth, unless it is a move: clone3 can put it into any group, with no
    event. Before that it is where its parent was, or where it or its process was last seen before the trace.
    """
    sightings = sightings[sightings["time"].argsort(kind="stable")]
    earlier, sightings = sightings[sightings["time"] < 0], sightings[sightings["time"] >= 0]
    own, times, groups, is_move = _by_thread(threads, sightings, holders)
    is_forked = threads["parent"] >= ThreadId.FIRST
    firsts = last_of(earlier["tid"], earlier["group"], threads["tid"]) * ~is_forked
    seen, first = np.unique(own, return_index=True)
    firsts[seen] = np.where(is_move[first], firsts[seen], groups[first])
    pids = threads["process"]
    is_sibling = (firsts != NO_GROUP) & (pids > 0) & ~is_forked
    for keys, values in ((earlier["tid"], earlier["group"]), (pids[is_sibling], firsts[is_sibling])):
        firsts = np.where((firsts == NO_GROUP) & ~is_forked, last_of(keys, values, pids), firsts)
    heirs = np.flatnonzero((firsts == NO_GROUP) & is_forked)
    firsts[heirs] = -1 - heirs  # stands for "as that thread began", until that is known
    inherited = Memberships.starting_in(firsts, own, times, groups).at(threads["parent"][heirs], threads["born"][heirs])
    firsts[heirs] = inherited
    for _ in range(len(firsts).bit_length() + 1):  # each turn halves every line of descent
        firsts = np.where(firsts < 0, firsts[(-1 - firsts).clip(0)], firsts)
    return Memberships.starting_in(firsts.clip(NO_GROUP), own, times, groups)


def last_of(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """For each that is wanted, the last value with that key, or 0."""
    order = keys.argsort(kind="stable")
    keys, values = np.append(-FOR_EVER, keys[order]), np.append(NO_GROUP, values[order])
    places = keys.searchsorted(wanted, "right") - 1
    return np.where(keys[places] == wanted, values[places], NO_GROUP)


def _by_thread(threads: Table, sightings: Table, holders: Holders) -> tuple[Ints, Ints, Ints, Mask]:
    """Threads, times, groups and which are moves, in the order of time.

    The event for a move does not say whether a whole process moved. If it names a first thread, one nearly always did.
    """
    own, rows = holders(sightings["tid"], sightings["time"]), np.arange(len(sightings))
    moves = np.flatnonzero(sightings["is_move"])
    by_process = threads["process"].argsort(kind="stable")
    pids = threads["process"][by_process]
    first = pids.searchsorted(sightings["tid"][moves])
    counts = pids.searchsorted(sightings["tid"][moves], "right") - first
    places = np.repeat(first - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    own, rows = np.append(own, by_process[places]), np.append(rows, np.repeat(moves, counts))
    times, born, died = sightings["time"][rows], threads["born"][own], threads["died"][own]
    kept = np.flatnonzero((own >= ThreadId.FIRST) & (born <= times) & ((died < 0) | (times <= died)))
    kept = kept[rows[kept].argsort(kind="stable")]
    return own[kept], times[kept], sightings["group"][rows[kept]], sightings["is_move"][rows[kept]] > 0


def most_specific(hierarchies: Sequence[Memberships], depths: Ints) -> Memberships:
    """At each time, a thread's deepest group in any of them; among equals, that of the first."""
    if len(hierarchies) == 1:
        return hierarchies[0]
    threads = np.concatenate([one.threads for one in hierarchies])
    begins = np.concatenate([one.begins for one in hierarchies])
    choices = np.array([one.at(threads, begins) for one in hierarchies])
    return Memberships(threads, begins, choices[depths[choices].argmax(axis=0), np.arange(len(threads))])

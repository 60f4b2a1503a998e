"""Whose each thread is."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from analyses.base.frozen import frozen
from analyses.model.cgroups.groups import Group, Groups
from analyses.model.cgroups.log import InnerPid, Sighting
from analyses.model.cgroups.memberships import Holders, last_of
from analyses.model.cgroups.readings import Reading, Readings
from analyses.model.tables import ThreadId
from analyses.model.threads.kernel_threads import KERNEL_THREAD
from analyses.native.arrays import Ints, Mask, Table, from_words
from analyses.native.struct import Struct


@frozen
class Owner:
    """A thread's process. Where the trace does not tell, the thread stands for itself."""

    name: str
    pid: int | None
    is_kernel: bool
    is_tracer: bool


class Owners:
    """Each array has a value for every thread."""

    def __init__(
        self,
        threads: Table,
        names: Sequence[str],
        tracers: re.Pattern[str],
        name_at: Callable[[int, int], str],
        holders: Holders,
        logged: Callable[[str], Ints],
    ) -> None:
        """`logged` gives the arrays of a GroupLog."""
        self._holders, self._logged = holders, logged
        self._threads, self._names, self._tracers, self._name_at = threads, names, tracers, name_at

    def owner_of(self, thread: int, time: int) -> Owner:
        main, pid = int(self.main_threads[thread]), int(self._threads["process"][thread])
        is_kernel, is_tracer = bool(self.is_kernel[thread]), bool(self.is_tracer[thread])
        return Owner(self._name_at(main, time), pid if pid > 0 else None, is_kernel, is_tracer)

    def group_of(self, thread: int, time: int) -> Group | None:
        return self.groups.of(thread, time)

    def _table(self, name: str, row: type[Struct]) -> Table:
        return self._logged(name).reshape(-1, row.width).view(row.dtype)[:, 0]

    @cached_property
    def groups(self) -> Groups:
        notes, sightings = from_words(self._logged("groups")), self._table("sightings", Sighting)
        return Groups(notes, sightings, self._threads, self._holders)

    @cached_property
    def readings(self) -> Readings:
        return Readings(json.loads(from_words(self._logged("series")) or b"[]"), self._table("readings", Reading))

    @cached_property
    def inner_pids(self) -> Ints:
        """The number that its process has in a container's PID namespace, or 0.

        A pid is used again, so what was seen before a process's birth or after its end is not its own.
        """
        seen, threads = self._table("inner_pids", InnerPid), self._threads
        found = np.zeros(len(threads), np.int64)
        if not len(seen):
            return found
        seen = seen[seen["time"].argsort(kind="stable")]
        own, times = self._holders(seen["tid"], seen["time"]), seen["time"].clip(0)
        born, died = threads["born"][own], threads["died"][own]
        is_own = (own >= ThreadId.FIRST) & (born <= times) & ((died < 0) | (times <= died))
        found[self.main_threads[own[is_own]]] = seen["inner"][is_own]
        resting = seen[own < ThreadId.FIRST]  # a first thread that slept throughout
        found = np.where(found, found, last_of(resting["tid"], resting["inner"], threads["process"]))
        found = found[self.main_threads]
        return np.where(found == threads["process"], 0, found)

    @cached_property
    def is_kernel(self) -> Mask:
        seems_so = (self._threads["is_kernel"] > 0) | self.named(KERNEL_THREAD)
        found: Mask = seems_so & (self._threads["made_syscall"] == 0)
        return found

    @cached_property
    def is_program(self) -> Mask:
        """Surely not the kernel's, whose threads make no syscalls and are each a process."""
        processes = self._threads["process"]
        found: Mask = (self._threads["made_syscall"] > 0) | ((processes > 0) & (processes != self._threads["tid"]))
        return found

    @cached_property
    def is_tracer(self) -> Mask:
        """A tracer's other threads have names of their own."""
        processes, named = self._threads["process"], self.named(self._tracers)
        found: Mask = named | np.isin(processes, processes[named & (processes > 0)])
        return found

    @cached_property
    def main_threads(self) -> Ints:
        """The first thread of its process: the last to get that tid before it. If that is unknown, itself."""
        count, pids, identities = len(self._threads), self._threads["process"], np.arange(len(self._threads))
        by_tid = np.argsort(self._threads["tid"], kind="stable")
        tids = self._threads["tid"][by_tid]
        first, last = tids.searchsorted(pids), tids.searchsorted(pids, "right")
        before = (tids * count + by_tid).searchsorted(pids * count + identities, "right") - 1
        return np.where((pids > 0) & (first < last), by_tid[np.maximum(before, first).clip(0, count - 1)], identities)

    @cached_property
    def pools(self) -> Ints:
        """A number that threads share if their names differ only in digits, as a pool's workers' do."""
        used, which = np.unique(self._threads["name"], return_inverse=True)
        stems: dict[str, int] = {}
        lines = "\n".join(self._names[name] for name in used.tolist())  # names are printable, and there may be many
        numbers = [stems.setdefault(stem, len(stems)) for stem in re.sub(r"\d+", "", lines).split("\n")]
        return np.array(numbers, np.int64)[which]

    @cached_property
    def eldest(self) -> Ints:
        """One thread that stands for its process: the main thread or, if that slept through the trace, the first."""
        pids, main = self._threads["process"], self.main_threads
        _, firsts, which = np.unique(pids, return_index=True, return_inverse=True)
        return np.where((pids > 0) & (self._threads["tid"][main] != pids), firsts[which], main)

    def siblings(self, thread: int) -> Mask:
        """The threads of its process, with itself."""
        found: Mask = self.eldest == self.eldest[thread]
        return found

    def may_be_siblings(self, one: int, other: int) -> bool:
        pids = self._threads["process"][[one, other]]
        return bool(pids[0] == pids[1] or pids.min() <= 0)

    def named(self, pattern: re.Pattern[str]) -> Mask:
        matches = np.fromiter(map(bool, map(pattern.fullmatch, self._names)), np.bool_)
        found: Mask = matches[self._threads["name"]]
        return found

"""With --group or --process, has the kernel record only the syscalls of those cgroups.

Most events are syscalls. The others are needed from the whole machine, as a stall's cause may lie anywhere.
"""

import os
import re

from analyses.base.times import GIGA
from analyses.record.cgroups.hierarchies import find_hierarchies, is_sampled
from analyses.record.flight.trigger import Trigger
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.tap import Flow

_AGAIN_NS = 3 * GIGA
_MOST_GROUPS = 8  # each takes two descriptors on each CPU, and some work at each switch


class Narrowing:
    """Once begun it only widens: a thread whose syscalls ceased would seem to stay in its last."""

    def __init__(self, flow: Flow, inventory: Inventory, trigger: Trigger) -> None:
        self._flow, self._groups, self._system, self._trigger = flow, inventory.groups, inventory.system, trigger
        self._inodes: dict[str, int] = {}  # by path. A service that is restarted gets a new group of the same path
        self._root = ""
        self._looked_at = 0

    @property
    def paths(self) -> tuple[str, ...]:
        """None, if all syscalls are recorded."""
        return tuple(self._inodes)

    def begin(self) -> None:
        """Before the events start. What is not there yet may turn up in any group."""
        trigger, system = self._trigger, self._system
        names = trigger.groups or trigger.processes
        if not names or not self._flow.plan.has_syscalls or not is_sampled(system):
            return
        self._root = next(one.folder for one in find_hierarchies(system) if not one.number)
        found = [self._paths_of([name]) for name in names]
        if all(found):
            self._cover(set[str]().union(*found))

    def follow(self, now: int) -> None:
        if self._inodes and now >= self._looked_at + _AGAIN_NS:
            self._looked_at = now
            self._cover(self._paths_of(self._trigger.groups or self._trigger.processes))

    def _paths_of(self, names: tuple[str, ...] | list[str]) -> set[str]:
        if self._trigger.groups:
            return {path for name in names for path in self._groups.called(name.strip())}
        listings = (self._system.read(f"proc/{pid}/cgroup") for pid in self._system.processes_named(names))
        return {os.fsdecode(path) for listing in listings for path in re.findall(rb"(?m)^0::(.*)$", listing)}

    def _cover(self, wanted: set[str]) -> None:
        """The kernel's filter takes in a group's children."""
        inodes = {path: self._system.folder_inode(self._root + path) for path in {*wanted, *self._inodes}}
        there = {path: inode for path, inode in sorted(inodes.items()) if inode}
        outermost = {path: there[path] for path in there if not any(path.startswith(f"{one}/") for one in there)}
        if not outermost or outermost == self._inodes:
            return
        folders = {inode: self._system.root / (self._root + path) for path, inode in outermost.items()}
        is_narrow = "/" not in outermost and len(outermost) <= _MOST_GROUPS and self._flow.narrow(folders)
        if not is_narrow:
            self._flow.narrow({})
        self._inodes = outermost if is_narrow else {}

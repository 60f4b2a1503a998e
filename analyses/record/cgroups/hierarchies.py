"""Finds the trees of cgroups that matter. Sources: cgroups(7) and proc_pid_mountinfo(5)."""

import os
import re
from typing import NamedTuple

from analyses.record.system import System

_LIMITING = {"cpu", "memory", "io", "blkio"}
_SYSTEMD = "name=systemd"  # with v1, it alone has a group for every unit
_MOUNT = re.compile(r"(?m)^(?:\S+ ){4}/(\S*) .*- (cgroup2?) \S+ (\S+)$")
_HOST = "proc/1/root/"


class Hierarchy(NamedTuple):
    number: int  # 0 for v2
    controllers: tuple[str, ...]
    folder: str
    host: str  # the way to the host's files from a container, or nothing

    @property
    def members_file(self) -> str:
        return "tasks" if self.number else "cgroup.threads"


def find_hierarchies(system: System) -> list[Hierarchy]:
    """In a PID namespace, their lists do not have the ids that the events give."""
    if system.has_own_pids:
        return []
    found = (system.is_container and _mounted(system, "1", _HOST)) or _mounted(system, "self", "")
    has_units = any(_SYSTEMD in one.controllers for one in found)
    return [one for one in found if {*_LIMITING, _SYSTEMD} & {*one.controllers} or not (one.number or has_units)]


def is_sampled(system: System) -> bool:
    """Whether the group in a sample, which is the perf_event controller's, is one that gets recorded."""
    is_apart = any("perf_event" in controllers for controllers in _version_1(system).values())
    return not is_apart and any(not hierarchy.number for hierarchy in find_hierarchies(system))


def _version_1(system: System) -> dict[int, tuple[str, ...]]:
    listed = re.findall(r"(?m)^(\d+):([^:\n]+):", os.fsdecode(system.read("proc/self/cgroup")))
    return {int(number): tuple(controllers.split(",")) for number, controllers in listed}


def _mounted(system: System, process: str, host: str) -> list[Hierarchy]:
    """A mount of part of a tree, as a container has, would give wrong paths. Some files show which it is."""
    found: dict[int, Hierarchy] = {}
    version_1 = _version_1(system)
    for place, kind, options in _MOUNT.findall(os.fsdecode(system.read(f"proc/{process}/mountinfo"))):
        names = set(system.names_in(folder := host + place))
        if kind == "cgroup2" and "cgroup.controllers" in names and "cgroup.events" not in names:
            controllers = tuple(os.fsdecode(system.read(f"{folder}/cgroup.controllers")).split())
            found.setdefault(0, Hierarchy(0, controllers, folder, host))
        elif "release_agent" in names:
            for number, controllers in version_1.items():
                if controllers[0] in options.split(","):
                    found.setdefault(number, Hierarchy(number, controllers, folder, host))
    return list(found.values())

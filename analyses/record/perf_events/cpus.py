"""Notices CPUs that go offline and come online."""

from analyses.base.times import GIGA
from analyses.record.system import System

_CLOSER_LOOK_NS = 5 * GIGA


class CpuWatch:
    def __init__(self, system: System) -> None:
        self._system = system
        self._marks = {cpu: self._mark(cpu) for cpu in system.cpus}
        self._looked_closer_at = 0

    @property
    def followed(self) -> list[int]:
        return sorted(self._marks)

    def _mark(self, cpu: int) -> int | None:
        """The kernel makes this folder anew each time that the CPU comes online, as all but one do after a suspend."""
        return self._system.folder_inode(f"sys/devices/system/cpu/cpu{cpu}/topology")

    def changes(self, now: int) -> tuple[set[int], list[int]]:
        """Those that have gone, and those that have come. One may be among both."""
        online = set(self._system.cpus)
        gone = self._marks.keys() - online
        if now >= self._looked_closer_at + _CLOSER_LOOK_NS:
            gone |= {cpu for cpu, mark in self._marks.items() if self._mark(cpu) != mark}
            self._looked_closer_at = now
        for cpu in gone:
            self.forget(cpu)
        new = sorted(online - self._marks.keys())
        self._marks |= {cpu: self._mark(cpu) for cpu in new}
        return gone, new

    def forget(self, cpu: int) -> None:
        """If it is online at the next look, it has come."""
        del self._marks[cpu]

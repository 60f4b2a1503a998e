"""The machine's own counters of what leaves no event: pages that come from swap, and connections that are dropped."""

import re

from analyses.model.cgroups.readings import LISTEN_OVERFLOWS, MACHINE, NETWORK, SWAPPED_IN
from analyses.record.notes.readings import Meter, Readings
from analyses.record.system import System


def _vmstat(content: bytes) -> dict[str, int]:
    found = re.search(rb"(?m)^pswpin (\d+)$", content)
    return {SWAPPED_IN: int(found[1])} if found else {}


def _netstat(content: bytes) -> dict[str, int]:
    """A line of names, and then one of values."""
    lines = [line.split() for line in content.splitlines() if line.startswith(b"TcpExt:")]
    count = dict(zip(*lines, strict=False)).get(b"ListenOverflows")
    return {LISTEN_OVERFLOWS: int(count)} if count else {}


class Counters:
    def __init__(self, system: System, readings: Readings) -> None:
        self._system, self._readings = system, readings
        self._paths: set[str] = set()

    def survey(self) -> None:
        """A network namespace is read through its oldest process."""
        meters = {"": Meter(MACHINE, "proc/vmstat", _vmstat)}
        for process in self._system.numbers_in("proc"):
            namespace = self._system.target(f"proc/{process}/ns/net")
            meters.setdefault(namespace, Meter(NETWORK + namespace[4:], f"proc/{process}/net/netstat", _netstat))
        for meter in meters.values():
            self._readings.add(meter)
        paths = {meter.path for meter in meters.values()}
        for path in self._paths - paths:
            self._readings.remove(path)
        self._paths = paths

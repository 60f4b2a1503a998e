"""The files of a cgroup that hold its limits, and those that show a limit biting.

Sources: admin-guide/cgroup-v2.rst, admin-guide/cgroup-v1/ and scheduler/sched-bwc.rst in Linux's Documentation.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from analyses.model.cgroups.limits import MEMORY, Limits
from analyses.record.notes.readings import Meter, Parse

_MOST_COUNTERS = 256  # of one file; io.stat has some for each disk
# For each file: which of its counters are kept.
_KEPT = {
    "cpu.stat": "usage_usec|nr_periods|nr_throttled|throttled_usec|throttled_time|nr_bursts",
    "memory.events": "high|max|oom|oom_kill",
    "memory.events.local": "high|max|oom|oom_kill",
    "memory.stat": r"(total_)?(workingset_refault\w*|pgmajfault|pswpin|pgscan|pgsteal|anon|file|rss|cache|swap)",
}


def _flat(file: str, content: bytes) -> dict[str, int]:
    pairs = re.findall(r"(?m)^(\w+) (\d+)$", content.decode(errors="replace"))
    return {f"{file} {key}": int(value) for key, value in pairs if re.fullmatch(_KEPT[file], key)}


def _single(file: str, content: bytes) -> dict[str, int]:
    return {file: int(content)} if content.strip().isdigit() else {}


def _nested(file: str, content: bytes) -> dict[str, int]:
    """Lines such as `8:16 rbytes=1 wbytes=2`, `8:16 Read 1` or `full avg10=0.00 total=3`."""
    counters = (
        (f"{file} {line.split()[0]} {key}", int(value))
        for line in content.decode(errors="replace").splitlines()
        for key, value in re.findall(r" ([rw]bytes|[rw]ios|total|Read|Write)[= ](\d+)", line)
    )
    return dict(islice(counters, _MOST_COUNTERS))


def _parser(file: str) -> Parse:
    is_nested = file.startswith(("io.", "blkio.")) or file.endswith(".pressure")
    return partial(_flat if file in _KEPT else _nested if is_nested else _single, file)


def _meter(subject: str, folder: str, file: str, signs: str = "", details: str = "") -> Meter:
    more = {f"{folder}/{name}": _parser(name) for name in details.split()}
    return Meter(subject, f"{folder}/{file}", _parser(file), (signs,) if signs else (), more)


def cpu_meter(subject: str, folder: str) -> Meter:
    return _meter(subject, folder, "cpu.stat", signs="cpu.stat nr_throttled")


def meters_for(limits: Limits, subject: str, folder: str, is_version_1: bool) -> Iterator[Meter]:
    """To read memory.stat, the kernel sums over all CPUs. So it waits until a cheap file shows the limit reached."""
    meter = partial(_meter, subject, folder)
    if limits.quota_ns:
        yield cpu_meter(subject, folder)
    if limits.has(MEMORY):
        if is_version_1:
            yield meter("memory.failcnt", details="memory.stat memory.usage_in_bytes")
        else:
            yield meter("memory.events", details="memory.events.local memory.stat memory.current memory.pressure")
    if limits.io:
        if is_version_1:
            yield meter("blkio.throttle.io_serviced", details="blkio.throttle.io_service_bytes")
        else:
            yield meter("io.stat", details="io.pressure")

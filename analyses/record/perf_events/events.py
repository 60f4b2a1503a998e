"""The events to record, as `perf_event_open` takes them. Source: include/uapi/linux/perf_event.h in Linux."""

import os
import re
import struct
import sys
import time
from dataclasses import dataclass, field, replace
from enum import IntFlag
from pathlib import Path

from analyses.base.errors import TraceError
from analyses.model.recording import Family, parse_version
from analyses.record.cgroups.hierarchies import is_sampled
from analyses.record.levels import FULL, NEWER, STACKS, levels_up_to
from analyses.record.stacks.copying import Copying
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Sampled
from analyses.sources.tracers.known import PERF

ATTRIBUTE_BYTES = 112  # enough for the clock, and short enough for old versions of perf to read
SAMPLE_PERIOD_NS = 2_003_000  # out of step with the tick
_SOFTWARE, _TRACEPOINT = 1, 2
_CPU_CLOCK, _CONTEXT_SWITCHES, _DUMMY = 0, 3, 9
SWITCH_COPIES = "context-switches"
SAMPLES = "CPU samples"  # as a probe's family
_SAMPLED = Sampled.IDENTIFIER | Sampled.IP | Sampled.TID | Sampled.TIME | Sampled.CPU
_SWITCH = "sched:sched_switch"
_GROUP_EVENTS = ("cgroup:cgroup_attach_task", "cgroup:cgroup_mkdir")  # a kernel need not have cgroups
# Work items, and the rest that the noise report names: timers, and from Linux 6.4 who sent each IPI.
_DETAILS = ["workqueue:workqueue_execute_*", "timer:timer_expire_*", "ipi:ipi_send_cpu*"]
_BESIDES = {Family.RECLAIM: ["compaction:mm_compaction_begin", "compaction:mm_compaction_end"]}


class Setting(IntFlag):
    DISABLED = 1 << 0
    MMAP = 1 << 8
    COMM = 1 << 9
    TASK = 1 << 13
    WATERMARK = 1 << 14
    SAMPLE_ID_ALL = 1 << 18
    EXCLUDE_CALLCHAIN_KERNEL = 1 << 21
    EXCLUDE_CALLCHAIN_USER = 1 << 22
    MMAP2 = 1 << 23
    COMM_EXEC = 1 << 24
    USE_CLOCKID = 1 << 25
    BUILD_ID = 1 << 34  # from Linux 5.12


@dataclass(eq=False)
class Probe:
    """One event, on every CPU."""

    name: str
    type: int
    config: int
    sampled: int = _SAMPLED
    period: int = 1
    settings: int = 0
    watermark: int = 0
    format: bytes = b""  # of a tracepoint
    ids: list[int] = field(default_factory=list)  # that the kernel has given it
    copying: Copying | None = None
    family: str = ""  # that it is recorded for

    @property
    def attribute(self) -> bytes:
        settings = int(self.settings | Setting.DISABLED | Setting.SAMPLE_ID_ALL | Setting.USE_CLOCKID)
        if sys.byteorder == "big":  # bit fields then start at the top
            settings = int(f"{settings:064b}"[::-1], 2)
        start = struct.pack(
            "=IIQQQ8xQI", self.type, ATTRIBUTE_BYTES, self.config, self.period, self.sampled, settings, self.watermark
        )
        copy = (self.copying.registers, self.copying.size) if self.copying else (0, 0)
        return (start.ljust(80, b"\0") + struct.pack("=QIi", *copy, time.CLOCK_MONOTONIC)).ljust(ATTRIBUTE_BYTES, b"\0")


@dataclass
class EventPlan:
    probes: list[Probe]  # the first owns the ring buffers, and tells of threads and mappings
    headers: dict[str, bytes]  # tracefs's descriptions of its own
    lacking: list[str]  # of this kernel, though its version has them
    version: int = 0  # rises as its probes get other ids

    @property
    def has_stacks(self) -> bool:
        return any(probe.sampled & Sampled.CALLCHAIN for probe in self.probes)

    @property
    def has_syscalls(self) -> bool:
        return {probe.name for probe in self.probes}.issuperset(PERF.event_names([Family.SYSCALLS]))


def plan_events(system: System, level: str, copying: Copying | None = None) -> EventPlan:
    folder = system.tracefs() / "events"
    wanted = {
        str(family): PERF.event_names([family]) + _BESIDES.get(family, [])
        for _, families in levels_up_to(level)
        for family in families
        if family in PERF.events and (family != Family.VECTORS or re.fullmatch("x86_64|i.86", os.uname().machine))
    }
    wanted |= {"work items": _DETAILS} if level in (FULL, STACKS) else {}
    try:
        found = {
            about: [probe for name in names for probe in _tracepoints(folder, name)] for about, names in wanted.items()
        }
        of_groups = [probe for name in _GROUP_EVENTS for probe in _tracepoints(folder, name)]
        headers = {name: (folder / name).read_bytes() for name in ("header_page", "header_event")}
    except OSError as error:
        raise system.refused(error, "read tracefs") from None
    if not found[Family.SWITCHES]:
        raise TraceError(f"{folder} has no {_SWITCH}; the kernel needs CONFIG_EVENT_TRACING")
    tracking = Setting.MMAP | Setting.MMAP2 | Setting.COMM | Setting.COMM_EXEC | Setting.TASK | Setting.BUILD_ID
    probes = [Probe("dummy", _SOFTWARE, _DUMMY, settings=tracking | Setting.WATERMARK)]
    for about, some in found.items():
        for probe in some:
            probe.family = about
        probes += some
    probes += of_groups
    if is_sampled(system):  # no event tells of a thread that is born into another group than its parent's
        found[Family.SWITCHES][0].sampled |= Sampled.CGROUP
    if level == STACKS:
        found[Family.SWITCHES][0].sampled |= Sampled.CALLCHAIN
        probes += (replace(probe, family=SAMPLES) for probe in _samplers(copying, len(system.cpus)))
    version = parse_version(system.read("proc/sys/kernel/osrelease").decode())
    too_new = [family for family, since in NEWER.items() if version < since]
    return EventPlan(probes, headers, [about for about, some in found.items() if not some and about not in too_new])


def _samplers(copying: Copying | None, cpus: int) -> list[Probe]:
    """A switch's copy comes with an event of its own, which can be paused with no switch lost or doubled."""
    sampled = _SAMPLED | Sampled.CALLCHAIN
    if copying is None:
        return [Probe("cpu-clock", _SOFTWARE, _CPU_CLOCK, sampled, SAMPLE_PERIOD_NS)]
    sampled, settings = sampled | Sampled.REGS_USER | Sampled.STACK_USER, Setting.EXCLUDE_CALLCHAIN_USER
    period = copying.sample_period_ns(SAMPLE_PERIOD_NS, cpus)
    no_chain = settings | Setting.EXCLUDE_CALLCHAIN_KERNEL
    return [
        Probe("cpu-clock", _SOFTWARE, _CPU_CLOCK, sampled, period, settings, copying=copying),
        Probe(SWITCH_COPIES, _SOFTWARE, _CONTEXT_SWITCHES, sampled, 1, no_chain, copying=copying),
    ]


def _tracepoints(folder: Path, pattern: str) -> list[Probe]:
    found = []
    for path in sorted(folder.glob(f"{pattern.replace(':', '/')}/format")):
        text, event = path.read_bytes(), path.parent
        if number := re.search(rb"(?m)^ID: (\d+)$", text):
            name = f"{event.parent.name}:{event.name}"
            found.append(Probe(name, _TRACEPOINT, int(number[1]), _SAMPLED | Sampled.RAW, format=text))
    return found

"""What a trace says about how it was recorded: the kernel, the tracer, and which events were on."""

import re
from enum import StrEnum

from analyses.base.frozen import frozen


class Family(StrEnum):
    """Events that are useful together. `analyses.sources.tracers.layout` says which make up each."""

    SWITCHES = "switches"
    WAKEUPS = "wake-ups"
    WAKERS = "wakers"
    MIGRATIONS = "migrations"
    PROCESSES = "forks and exits"
    HARD_IRQS = "hard IRQs"
    SOFTIRQS = "softirqs"
    RAISES = "softirq raises"
    VECTORS = "x86 vectors"
    TIMERS = "timers"
    SYSCALLS = "syscalls"
    DISK = "disk completions"
    DISK_REQUESTS = "disk requests"
    RECLAIM = "memory reclaim"
    SIGNALS = "signals"
    PACKETS = "packets"
    STATE_DUMP = "the state dump"
    FAULTS = "page faults"
    LOCKS = "kernel locks"
    RETRANSMISSIONS = "TCP retransmissions"
    CONNECTIONS = "TCP connections"
    TCP_READS = "TCP reads"
    SOCKETS = "socket events"
    FREEZER = "the freezer"
    WORK_ITEMS = "work items"
    BIOS = "bios"
    WRITEBACK = "writeback"


@frozen
class Recording:
    hostname: str | None = None
    kernel: str | None = None
    tracer: str | None = None
    tracer_version: tuple[int, ...] = ()
    is_real_time: bool = False
    is_monotonic: bool = False  # the trace's clock is CLOCK_MONOTONIC
    families: tuple[str, ...] = ()
    dialect: str = "lttng"  # which of `analyses.sources.tracers.known.TRACERS` wrote it
    machine: str | None = None  # as `uname -m` prints it
    state_encoding: str | None = None  # of `prev_state`, where the events tell it better than the kernel's version
    lists_events: bool = True  # False if an event that never occurred may have been enabled all the same
    # Of a latency tracer's report, or another that does not show every switch:
    measured: str = ""  # a sentence on the worst that the tracer itself found
    measured_ns: int = 0
    blind_spot: str = ""  # why a long delay could be missing, and what to do about it
    guesses_holders: bool = False  # a thread that was seen on a CPU is only taken to have stayed there

    def has(self, family: Family) -> bool:
        return family in self.families

    @property
    def kernel_version(self) -> tuple[int, ...]:
        return parse_version(self.kernel or "")

    @property
    def has_ipi_irqs(self) -> bool:
        """Whether the kernel's IPIs are numbered IRQs, so that those events show every interrupt."""
        return (self.machine or "").startswith(("aarch64", "arm")) and self.kernel_version >= (5, 10)

    @property
    def tracer_label(self) -> str | None:
        version = ".".join(map(str, self.tracer_version))
        return self.tracer and f"{self.tracer} {version}".strip()


def parse_version(text: str) -> tuple[int, ...]:
    match = re.match(r"\d{1,6}(\.\d{1,6}){0,2}", text, re.ASCII)
    return tuple(map(int, match[0].split("."))) if match else ()

"""What states are called on the screen and in reports."""

from analyses.base.sizes import format_size
from analyses.base.times import format_length
from analyses.model.cgroups.limits import Limits
from analyses.model.tables import CpuState, Status

STATUS_WORDS = {
    Status.UNKNOWN: "unknown",
    Status.RUNNING: "running",
    Status.WOKEN: "waiting for a CPU",
    Status.PREEMPTED: "preempted",
    Status.SLEEPING: "sleeping",
    Status.UNINTERRUPTIBLE: "in uninterruptible sleep",
    Status.KERNEL_IDLE: "idle",
    Status.STOPPED: "stopped",
    Status.DEAD: "dead",
}
CPU_STATE_WORDS = {
    CpuState.UNKNOWN: "unknown",
    CpuState.IDLE: "idle",
    CpuState.USER: "user mode",
    CpuState.SYSCALL: "syscall",
    CpuState.RUNNING: "running",
    CpuState.SOFTIRQ: "softirq",
    CpuState.INTERRUPT: "interrupt",
}


def plural(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def describe_owner(pid: int | None, inner_pid: int | None, group: str | None) -> str:
    """As in "pid 4711 (1 inside) in search". The root group goes without saying."""
    parts = (
        pid and f"pid {pid}",
        pid and inner_pid and f"({inner_pid} inside)",
        group not in (None, "/") and f"in {group}",
    )
    return " ".join(part for part in parts if isinstance(part, str))


def describe_limits(limits: Limits | None) -> str:
    if limits is None:
        return "its limits were not recorded"
    sizes = {"memory.high": limits.memory_high, "memory.max": limits.memory_max}
    parts = [f"{name} {format_size(size)}" for name, size in sizes.items() if size is not None]
    if limits.quota_ns and limits.period_ns:
        parts.insert(0, f"{format_length(limits.quota_ns)} of CPU in each {format_length(limits.period_ns)}")
    parts += (f"io.max {limit}" for limit in limits.io)
    return ", ".join(parts or ["no limits"]) + (f"; weight {limits.weight}" if limits.weight else "")

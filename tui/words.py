"""What states are called on the screen and in reports."""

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

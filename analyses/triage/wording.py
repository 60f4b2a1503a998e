"""Puts delays into plain words, and says where to look next."""

from analyses.kernel.tables import Status
from analyses.times import format_length
from analyses.triage.charging import CauseKind, Culprit, Role, Why
from analyses.triage.delay import INTERRUPT_KINDS, Delay
from analyses.triage.ranking import Triage

_ADVICE = {
    CauseKind.HARD: "Find the driver in /proc/interrupts. Move the IRQ to another CPU (smp_affinity_list), "
    "or boot with threadirqs so that it can be preempted.",
    CauseKind.VECTOR: "Look at what ran inside the vector, or at which CPU sent the IPI.",
    CauseKind.SOFTIRQ: "A softirq runs where it was raised: look at the IRQ just before it, and move that one. "
    "For NET_RX, see RPS and net.core.netdev_budget.",
    CauseKind.HRTIMER: "Look the callback's address up in /proc/kallsyms, in the same boot, to find its driver.",
    CauseKind.IRQS_OFF: "Confirm with ftrace's irqsoff tracer. Firmware (SMIs) or a paused vCPU leaves the same "
    "gap: try hwlatdetect, and check steal time.",
    CauseKind.THROTTLED: "Check cpu.max and nr_throttled (cpu.stat) of the thread's cgroup; for a real-time "
    "thread, kernel.sched_rt_runtime_us.",
    CauseKind.IDLE: "The CPU was slow to leave idle: check its C-states (cpupower idle-info), or steal time in a "
    "guest. If it took many ms, check the cgroup's CPU quota.",
    CauseKind.DISK: "Compare block_rq_issue with block_rq_complete to tell the device from its queue, and check "
    "iostat -x and io.max.",
    CauseKind.SLEEP: "The chain ends in a sleep: on a timer, or for something outside this trace, such as the network.",
    Role.HELD_CPU: "Compare the two threads' priorities (chrt -p) and affinities (taskset -p), or give the victim "
    "a CPU of its own.",
    Role.WORKED: "The time went into that thread's own work: see its syscalls here, or profile it with perf record -t.",
    Why.LOST: "Record again with larger buffers (lttng enable-channel --subbuf-size), or with fewer events.",
}
_INVERSION_ADVICE = (
    "Use a priority-inheritance mutex (PTHREAD_PRIO_INHERIT), or run the thread that is waited for at the "
    "waiter's priority."
)
_UNKNOWN_ADVICE = "`lttui info` shows which events this trace lacks."


def label(delay: Delay, culprit: Culprit) -> str:
    """A cause in a few words."""
    cause = delay.cause(culprit)
    if culprit.kind in INTERRUPT_KINDS:
        return delay.trace.line_label(culprit.subject)
    return {
        CauseKind.THREAD: f"{cause.name} {'working' if culprit.detail is Role.WORKED else 'on the CPU'}",
        CauseKind.IRQS_OFF: f"IRQs likely off in {cause.name}",
        CauseKind.THROTTLED: "likely throttled",
        CauseKind.IDLE: f"{cause.name} idle",
        CauseKind.DISK: cause.name if culprit.subject < 0 else f"disk {cause.name}",
        CauseKind.SLEEP: f"{cause.name} asleep",
        CauseKind.UNKNOWN: f"unknown: {cause.name}",
    }[culprit.kind]


def percent(part: int, whole: int) -> str:
    """Rounded, but never up to 100% or down to 0%."""
    return "<1%" if 0 < 200 * part < whole else f"{min(round(100 * part / whole), 99 + (part == whole))}%"


def sentence(delay: Delay) -> str:
    wait, trace = delay.wait, delay.trace
    length = ("at least " if wait.is_unfinished else "") + format_length(wait.length)
    if wait.blocked is not None:
        syscall = trace.syscall_name(wait.blocked.syscall)
        verb = "stopped" if wait.blocked.state == Status.STOPPED else "blocked"
        what = f"was {verb} for {length}" + (f" in {syscall}" if syscall else "")
    elif delay.was_only_interrupted:
        what = f"was interrupted for {length}"
    else:
        what = f"waited {length} for a CPU" if wait.is_unfinished else f"ran {length} late"
    doubt = "; uncertain, as events were lost" if delay.is_uncertain and delay.main.detail is not Why.LOST else ""
    return f"{trace.thread_name(wait.thread, wait.end)} {what}: {_reason(delay)}{doubt}"


def _reason(delay: Delay) -> str:
    main, trace = delay.main, delay.trace
    cause = delay.cause(main)
    amount = f"{format_length(cause.duration_ns)} ({percent(cause.duration_ns, delay.wait.length)})"
    likely = "likely, " if delay.path.is_guessed else ""
    if main.kind in INTERRUPT_KINDS:
        return f"{likely}{label(delay, main)} held CPU {cause.cpu} for {amount}"
    if main.detail is Role.HELD_CPU:
        if 2 * cause.duration_ns < delay.wait.length:
            holders = [length for culprit, length in delay.totals.items() if culprit.detail is Role.HELD_CPU]
            if len(holders) > 2:
                all_of_them = f"{format_length(sum(holders))} ({percent(sum(holders), delay.wait.length)})"
                whose = "the CPU" if delay.wait.blocked is None else "the CPUs that its wakers needed"
                return f"{likely}{len(holders)} threads held {whose} for {all_of_them}, {cause.name} the longest"
        if delay.wait.blocked is None or delay.held_up is None:
            return f"{cause.name} held CPU {cause.cpu} for {amount}"
        waker = trace.thread_name(delay.held_up.thread, delay.wait.end)
        inversion = "priority inversion, as " if delay.is_inversion else ""
        return f"{likely}{inversion}{cause.name} kept {waker} off CPU {cause.cpu} for {amount}"
    whom = "it" if main.subject == delay.wait.thread else cause.name
    return {
        CauseKind.THREAD: f"{likely}{cause.name} was working for {amount}",
        CauseKind.IRQS_OFF: f"interrupts were likely off on CPU {cause.cpu}, in {cause.name}, for {amount}",
        CauseKind.THROTTLED: f"{whom} was likely throttled for {amount}, as CPU {cause.cpu} went idle instead",
        CauseKind.IDLE: f"{likely}{cause.name} stayed idle for {amount}",
        CauseKind.DISK: f"{'likely, ' if main.subject < 0 else likely}{label(delay, main)} took {amount}",
        CauseKind.SLEEP: f"{likely}{whom} slept for {amount}",
        CauseKind.UNKNOWN: f"the cause of {amount} is unknown ({cause.name})",
    }[main.kind]


def advice(delay: Delay) -> str:
    if delay.is_inversion:
        return _INVERSION_ADVICE
    return _ADVICE.get(delay.main.detail or delay.main.kind, _UNKNOWN_ADVICE)


def headline(result: Triage, is_sure: bool) -> str:
    """What the whole list amounts to. `is_sure` is false if events were lost or not recorded."""
    if result.stands_out and result.longest is not None:
        return sentence(result.findings[0].worst if result.findings[0].background is None else result.longest.worst)
    longest = result.longest and f": the longest delay is {format_length(result.longest.worst.wait.length)}"
    if not is_sure:
        return f"No long delay was found, but lttui cannot be sure{longest or ''}"
    return f"Nothing stands out{longest or ''}"

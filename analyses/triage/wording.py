"""Puts delays into plain words, and says where to look next."""

from analyses.base.times import format_length
from analyses.model.tables import Status
from analyses.triage.charging import CauseKind, Culprit, Role, Why
from analyses.triage.delay import INTERRUPT_KINDS, Delay
from analyses.triage.findings import Triage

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
_BECAUSE = {
    Why.LOST: "events were lost",
    Why.NOT_RECORDED: "the trace does not show it",
    Why.MOVED: "migrations were not recorded",
    Why.NO_INTERRUPTS: "interrupts were not recorded",
    Why.TOO_FAR: "the chain of wakers is too long to follow",
}


def label(delay: Delay, culprit: Culprit) -> str:
    """A cause in a few words."""
    cause = delay.cause(culprit)
    if culprit.kind in INTERRUPT_KINDS:
        return delay.trace.line_label(culprit.subject)
    is_twin = cause.tid is not None and culprit != delay.main and cause.name == delay.cause(delay.main).name
    thread = f"{cause.name} ({cause.tid})" if is_twin and culprit.subject != delay.main.subject else cause.name
    return {
        CauseKind.THREAD: f"{thread} {'working' if culprit.detail is Role.WORKED else 'on the CPU'}",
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
    doubt = ""
    if delay.is_uncertain and delay.main.detail is not Why.LOST:
        doubt = "; uncertain, as events were lost"
    elif delay.path.is_guessed:
        doubt = "; the wakers are a guess, as not all interrupts were recorded"
    return f"{delay.trace.thread_name(delay.wait.thread, delay.wait.end)} {_symptom(delay)}: {_reason(delay)}{doubt}"


def _symptom(delay: Delay) -> str:
    wait = delay.wait
    length = ("at least " if wait.is_unfinished else "") + format_length(wait.length)
    is_unseen = delay.main.detail is Why.LOST  # it may as well have run, and begun another wait
    was = "may have been" if is_unseen else "was"
    if wait.blocked is not None:
        syscall = delay.trace.syscall_name(wait.blocked.syscall)
        verb = "stopped" if wait.blocked.state == Status.STOPPED else "blocked"
        return f"{was} {verb} for {length}" + (f" in {syscall}" if syscall else "")
    if delay.was_only_interrupted:
        return f"{was} interrupted for {length}"
    if wait.is_unfinished:
        return f"waited {length} for a CPU"
    return f"may have run up to {length} late" if is_unseen else f"ran {length} late"


def _amount(delay: Delay, length: int) -> str:
    return f"{format_length(length)} ({percent(length, delay.wait.length)})"


def _who(delay: Delay, thread: int) -> str:
    """A thread as seen from the victim, which may have the same name."""
    trace, wait = delay.trace, delay.wait
    if thread == wait.thread:
        return "it"
    name = trace.thread_name(thread, wait.end)
    return (
        f"another {trace.thread_label(thread, wait.end)}" if name == trace.thread_name(wait.thread, wait.end) else name
    )


def _reason(delay: Delay) -> str:
    kind, subject, detail = main = delay.main
    cause = delay.cause(main)
    amount = _amount(delay, cause.duration_ns)
    if kind in INTERRUPT_KINDS:
        return f"{label(delay, main)} held CPU {cause.cpu} for {amount}"
    if detail is Role.HELD_CPU:
        return _crowd(delay) or _holder(delay)
    if isinstance(detail, Why):
        return f"{amount} cannot be explained, as {_BECAUSE[detail]}"
    if kind is CauseKind.IDLE:
        return f"{cause.name} stayed idle for {amount}"
    if kind is CauseKind.DISK:
        return f"{label(delay, main)} {'likely took' if subject < 0 else 'took'} {amount}"
    who = _who(delay, subject)
    return {
        CauseKind.THREAD: f"{who} was working for {amount}",
        CauseKind.IRQS_OFF: f"interrupts were likely off on CPU {cause.cpu}, in {who}, for {amount}",
        CauseKind.THROTTLED: f"{who} was likely throttled for {amount}, as CPU {cause.cpu} went idle instead",
        CauseKind.SLEEP: f"{who} slept for {amount}",
    }[kind]


def _holder(delay: Delay) -> str:
    cause, leg = delay.cause(delay.main), delay.held_up
    holder, amount = _who(delay, delay.main.subject), _amount(delay, cause.duration_ns)
    inversion = "priority inversion, as " if delay.is_inversion else ""
    if leg is None or leg.cpu != cause.cpu:
        return f"{inversion}{holder} held CPU {cause.cpu} for {amount}"
    return f"{inversion}{holder} kept {_who(delay, leg.thread)} off CPU {cause.cpu} for {amount}"


def _crowd(delay: Delay) -> str | None:
    """Where no one thread is to blame: how many were ahead, and what most of them are called."""
    holders = [culprit for culprit in delay.culprits if culprit.detail is Role.HELD_CPU]
    if len(holders) < 3 or 2 * delay.totals[delay.main] >= delay.wait.length:
        return None
    by_name: dict[str, list[int]] = {}
    for culprit in holders:
        by_name.setdefault(delay.trace.thread_name(culprit.subject, delay.wait.end), []).append(delay.totals[culprit])
    name = max(by_name, key=lambda name: sum(by_name[name]))
    total = sum(map(sum, by_name.values()))
    queued = "it" if delay.held_up is None else "the threads that it waited for"
    start = f"{'priority inversion, as ' if delay.is_inversion else ''}{queued} queued behind {len(holders):,}"
    if len(by_name) == 1:
        return f"{start} {name} threads for {_amount(delay, total)}"
    leaders = name if len(by_name[name]) == 1 else f"{len(by_name[name]):,} {name} threads"
    return f"{start} threads for {_amount(delay, total)}; {leaders} took {format_length(sum(by_name[name]))}"


def advice(delay: Delay) -> str:
    if delay.is_inversion:
        return _INVERSION_ADVICE
    return _ADVICE.get(delay.main.detail or delay.main.kind, _UNKNOWN_ADVICE)


def headline(result: Triage, is_sure: bool) -> str:
    """What the whole list amounts to. `is_sure` is false if events were lost or not recorded."""
    longest = result.longest
    if longest is not None and result.stands_out:
        first = result.findings[0]
        top = first if first.background is None and result.is_notable(first) else longest
        return ("lttui cannot be sure, but " if top.worst.is_uncertain else "") + sentence(top.worst)
    size = f": the longest delay is {format_length(longest.worst.wait.length)}" if longest else ""
    return f"Nothing stands out{size}" if is_sure else f"No long delay was found, but lttui cannot be sure{size}"

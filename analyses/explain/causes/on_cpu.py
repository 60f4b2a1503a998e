"""Who is charged while a thread on the critical path runs, or waits for a CPU."""

from enum import Enum, auto
from typing import NamedTuple

from analyses.explain.causes import unknown
from analyses.explain.causes.entry import Causes, Match
from analyses.model.cgroups.groups import Group
from analyses.model.delays.causes import About, Activity, CauseType, Culprit
from analyses.model.delays.thresholds import REACTION_NS, SILENCE_MARGIN
from analyses.model.recording import Family
from analyses.model.tables import CpuState, LineKind, ThreadId
from analyses.queries.sched.cpus import state_times
from analyses.trace import Trace


class Claim(Enum):
    """Why a thread on the critical path depends on a CPU."""

    RUNS = auto()
    INTERVAL = auto()  # it runs, in an interval that has a cause of its own
    WAITS = auto()
    THROTTLED = auto()
    OVERDUE = auto()  # its timer is due, and the CPU has not yet taken the interrupt


class Hold(NamedTuple):
    """A CPU that a thread depends on runs `current`, outside any interrupt."""

    trace: Trace
    cpu: int
    claim: Claim
    claimant: int
    current: int
    # For an overdue timer only:
    state: int = CpuState.UNKNOWN
    begin: int = 0
    end: int = 0


HOLDS: Causes[Hold] = Causes()


def _handler(kind: str, advice: str) -> CauseType:
    clause = "{line} held CPU {cpu} for {amount}"
    return CauseType(
        kind=kind, activity=Activity.INTERRUPTS, about=About.LINE, label="{line}", clause=clause, advice=advice
    )


# Time inside an interrupt goes to the innermost frame, and never to the thread that it landed on.
HANDLERS: dict[int, CauseType] = {
    LineKind.HARD: _handler("hard", "{irq_advice}"),
    LineKind.VECTOR: _handler("vector", "{irq_advice}"),
    LineKind.SOFTIRQ: _handler(
        "softirq",
        "A softirq runs where it was raised: look at the IRQ just before it, and move that one. "
        "For NET_RX, see RPS and net.core.netdev_budget.",
    ),
    LineKind.HRTIMER: _handler(
        "hrtimer", "Find the driver that {subject} belongs to. With --kallsyms, lttui names a callback's address."
    ),
}
FLAGGED = CauseType(
    kind="interrupts",
    activity=Activity.INTERRUPTS,
    about=About.CPU,
    name="interrupts on {subject}",
    label="likely interrupts on {subject}",
    clause="{subject} likely took one interrupt after another for {amount}, as its wake-ups show",
    advice="See which threads they woke, and which counts grow in /proc/interrupts. Move those IRQs to another CPU "
    "(smp_affinity_list).",
    wants=(Family.HARD_IRQS, Family.SOFTIRQS),
)


@HOLDS.add(unknown.UNSEEN_HOLDER)
def _unseen_holder(hold: Hold) -> Match:
    """A tickless CPU with one busy thread has no events at all."""
    if hold.current != ThreadId.UNKNOWN or hold.claim is not Claim.WAITS:
        return None
    times = state_times(hold.trace, hold.cpu, 0, hold.trace.whole.end)
    return 0 if times[CpuState.UNKNOWN] == sum(times.values()) else None


@HOLDS.add(unknown.NOT_RECORDED)
def _not_recorded(hold: Hold) -> Match:
    return 0 if hold.current == ThreadId.UNKNOWN else None


@HOLDS.add(
    CauseType(
        kind="throttled",
        activity=Activity.CPU,
        about=About.THREAD,
        label="{subject} likely throttled",
        clause="{who} was likely throttled for {amount}, as CPU {cpu} could have run it and did not",
        advice="{throttle_advice}",
    )
)
def throttled(hold: Hold) -> Match:
    """`analyses.explain.clues.throttling` weighs the signs."""
    return hold.claimant if hold.claim is Claim.THROTTLED else None


QUOTA = CauseType(
    kind="throttled",
    activity=Activity.CPU,
    about=About.GROUP,
    role="quota",
    label="{likely}CPU quota of {subject}",
    clause="{held_group} was {likely}throttled for {amount} by {whose_quota}{used_up_by}",
    advice="{quota_advice}",
)


def quota_of(trace: Trace, group: Group, thread: int, time: int) -> Culprit:
    """Its detail is the thread's own group, which may lie below the one with the quota."""
    groups = trace.owners.groups
    own = groups.of(thread, time) or group
    owner = next((one for one in own.lineage if group in groups.sharing_quota(one, time)), None)
    return Culprit(QUOTA, owner.number, own.number) if owner else Culprit(QUOTA, group.number, group.number)


@HOLDS.add(unknown.NO_INTERRUPTS)
def _no_interrupts(hold: Hold) -> Match:
    """timerlat tells when the timer's interrupt came, so until then it was held off."""
    is_known = hold.trace.has(Family.HARD_IRQS) or hold.trace.recording.measured
    return 0 if hold.claim is Claim.OVERDUE and not is_known else None


_PAUSE_ADVICE = "In a guest, check steal time and the host's load. On hardware, look for SMIs with hwlatdetect."


@HOLDS.add(
    CauseType(
        kind="machine",
        activity=Activity.CPU,
        about=About.NOTHING,
        name="all CPUs",
        label="machine likely paused",
        clause="the whole machine was likely paused for {amount}, as all CPUs fell silent together",
        advice=_PAUSE_ADVICE,
    )
)
def _machine_paused(hold: Hold) -> Match:
    """User code cannot turn interrupts off. If it ran on one of the silent CPUs, the kernel did not silence them."""
    if hold.claim is not Claim.OVERDUE or hold.end - hold.begin < REACTION_NS:
        return None
    margin, states = int(SILENCE_MARGIN * (hold.end - hold.begin)), []
    for cpu in hold.trace.cpus:
        span = hold.trace.cpu_spans.at(cpu, hold.begin + margin)
        if span is None or span.end < hold.end - margin:
            return None
        states.append(span.state)
    busy = [state for state in states if state not in (CpuState.IDLE, CpuState.UNKNOWN)]
    return 0 if CpuState.USER in busy and len(busy) > 1 else None


@HOLDS.add(
    CauseType(
        kind="machine",
        activity=Activity.CPU,
        about=About.CPU,
        label="{subject} likely paused",
        clause="{subject} was likely paused for {amount}, as it took no interrupt while in user code",
        advice=_PAUSE_ADVICE,
    )
)
def _cpu_paused(hold: Hold) -> Match:
    is_silent = hold.claim is Claim.OVERDUE and hold.end - hold.begin >= REACTION_NS
    return hold.cpu if is_silent and hold.state == CpuState.USER else None


@HOLDS.add(unknown.INTERRUPT_ENTRY)
def _interrupt_entry(hold: Hold) -> Match:
    return 0 if hold.claim is Claim.OVERDUE and hold.state == CpuState.USER else None


@HOLDS.add(
    CauseType(
        kind="idle",
        activity=Activity.CPU,
        about=About.CPU,
        label="{subject} idle",
        clause="{subject} {stayed} idle for {amount}",
        advice="The CPU was slow to leave idle: check its C-states (`cpupower idle-info`), or steal time in a guest. "
        "A CPU quota can look the same: see nr_throttled in the cgroup's cpu.stat.",
    )
)
def idle(hold: Hold) -> Match:
    return hold.cpu if hold.current == ThreadId.IDLE else None


@HOLDS.add(
    CauseType(
        kind="irqs-off",
        activity=Activity.CPU,
        about=About.THREAD,
        label="IRQs likely off in {subject}",
        clause="interrupts were likely off on CPU {cpu}, in {who}, for {amount}",
        advice="Confirm with ftrace's irqsoff tracer. Firmware (SMIs) or a paused vCPU leaves the same gap: "
        "try hwlatdetect, and check steal time.",
    )
)
def irqs_off(hold: Hold) -> Match:
    return hold.current if hold.claim is Claim.OVERDUE else None


@HOLDS.add(
    CauseType(
        kind="thread",
        activity=Activity.WORKING,
        about=About.THREAD,
        role="worked",
        label="{twin} working",
        clause="{who} was working{in_span}{in_long_call} for {amount}",
        advice="{work_advice}",
    )
)
def worked(hold: Hold) -> Match:
    return hold.current if hold.claim is Claim.RUNS else None


@HOLDS.add(
    CauseType(
        kind="thread",
        activity=Activity.CPU,
        about=About.THREAD,
        role="held-cpu",
        label="{twin} on the CPU",
        clause="{who} {held} CPU {cpu} for {amount}",
        advice="{holder_advice}",
    )
)
def held_cpu(hold: Hold) -> Match:
    return hold.current


# The path takes this out of the victim's own work, where that was one long call.
LONG_CALL = CauseType(
    kind="syscall",
    activity=Activity.WORKING,
    about=About.THREAD,
    name="{call}",
    label="in {call}",
    clause="one call to {call} ran for {amount}",
    advice="The kernel did this work for the thread itself. Make the call smaller, or move it to another thread; "
    "{profile} shows what it does.",
)
RECLAIM = CauseType(
    kind="reclaim",
    activity=Activity.MEMORY,
    about=About.THREAD,
    name="{reclaim}",
    label="{subject} in {reclaim}",
    clause="{who} was short of memory, and spent {amount} in {reclaim}",
    advice="{reclaim_advice}",
)

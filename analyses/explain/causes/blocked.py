"""Who is charged while a thread on the critical path is blocked. Where no cause applies, the path goes to its waker."""

from analyses.explain.causes import unknown
from analyses.explain.causes.disks import DISKS
from analyses.explain.causes.entry import Causes, Match
from analyses.explain.causes.filesystems import FILESYSTEMS
from analyses.explain.causes.on_cpu import RECLAIM
from analyses.explain.causes.packets import PACKETS
from analyses.explain.causes.runtimes import PAUSES
from analyses.explain.causes.sleep import Sleep
from analyses.model.delays.causes import About, Activity, CauseType
from analyses.model.delays.thresholds import REACTION_NS
from analyses.model.io.syscalls import Waits, writes_file
from analyses.model.lists import Softirq
from analyses.model.losses import LossReason
from analyses.model.recording import Family
from analyses.model.tables import Change, Flag, LineKind, Mode, Reason, Reclaim, Status
from analyses.model.threads.kernel_threads import RCU_THREAD
from analyses.queries.events.nesting import spans_around
from analyses.symbols.meaning import Sign

_RECLAIMS = {
    Sign.GROUP_RECLAIM: Reclaim.GROUP,
    Sign.COMPACTION: Reclaim.COMPACTION,
    Sign.DIRECT_RECLAIM: Reclaim.DIRECT,
}


SLEEPS: Causes[Sleep] = Causes()


@SLEEPS.add(unknown.LOST)
def _lost(sleep: Sleep) -> Match:
    """Its real wake-up may be among the lost events."""
    losses = sleep.trace.losses_in(sleep.span.begin, sleep.ending.end)
    return 0 if any(loss.reason != LossReason.OMITTED for loss in losses) else None


@SLEEPS.add(
    CauseType(
        kind="stopped",
        activity=Activity.STOPPED,
        about=About.THREAD,
        label="stopped by {subject}",
        clause="{sufferer} was stopped by {who} for {amount}",
        advice="A signal or ptrace stopped it. Find out why {subject} did that: a debugger, a profiler or job control.",
        wants=(Family.SIGNALS,),
    )
)
def _stopped(sleep: Sleep) -> Match:
    """A tracer is known by the call that lets it go on, and so is a sender whose signal was not recorded."""
    return (sleep.span.subject or sleep.span.waker) if sleep.span.state == Status.STOPPED else None


def _freezer(likely: str) -> CauseType:
    return CauseType(
        kind="stopped",
        activity=Activity.STOPPED,
        about=About.THREAD,
        label=f"{likely}frozen by {{subject}}",
        clause=f"{{sufferer}} was {likely}frozen by {{who}} for {{amount}}",
        advice="Its cgroup was frozen, as container runtimes do to pause, update or checkpoint one. "
        "See what {subject} was asked to do then.",
    )


@SLEEPS.add(_freezer(""))
def _thawed(sleep: Sleep) -> Match:
    """cgroup v2 announces a thaw, and then wakes the group's threads, which sleep outside any syscall."""
    trace, span = sleep.trace, sleep.span
    if sleep.shows(Sign.FROZEN):
        return span.waker
    if not trace.has(Family.FREEZER) or (span.state, span.reason) != (Status.SLEEPING, Reason.THREAD):
        return None
    if span.syscall >= Mode.FIRST_SYSCALL:
        return None
    call = trace.cpu_spans.at(span.waker_cpu, span.end - 1) if span.syscall == Mode.USER else None
    since = min(call.begin if call else span.end, span.end - REACTION_NS)
    changes = trace.changes.rows(span.waker, max(since, span.begin), span.end + 1)
    return span.waker if (changes["state"] == Change.THAW).any() else None


@SLEEPS.add(_freezer("likely "))
def _frozen(sleep: Sleep) -> Match:
    """The freezer catches a thread on its way to user code, and a write to a cgroup's file lets it go.

    Only a page fault also blocks a thread outside any syscall. A fault sleeps uninterruptibly, as does the freezer of
    cgroup v1. But a writer that holds the lock which a fault needs cannot have returned from its call in the meantime.
    """
    trace, span = sleep.trace, sleep.span
    if span.syscall != Mode.USER or span.reason != Reason.THREAD or sleep.is_on_kernel_lock or sleep.signs is not None:
        return None
    changes = trace.changes.rows(span.thread, span.begin - REACTION_NS, span.begin + 1)
    call = trace.cpu_spans.at(span.waker_cpu, span.end - 1)
    if (changes["state"] == Change.PAGE_FAULT).any() or call is None or call.thread != span.waker:
        return None
    if call.detail >= trace.mode_count or not writes_file(trace.syscall_name(call.detail)):
        return None
    if not sleep.is_uninterruptible:
        return span.waker
    stays = trace.thread_spans.rows(span.waker, span.begin, span.end)
    has_left = (stays["state"] == Status.SLEEPING) & (stays["syscall"] != call.detail)
    return span.waker if has_left.any() or trace.threads["born"][span.waker] > span.begin else None


@SLEEPS.add(RECLAIM)
def _in_reclaim(sleep: Sleep) -> Match:
    """Reclaim waits for writeback, swap and other CPUs. Past memory.high, a nap follows if it freed too little."""
    span = sleep.span
    if kinds := [kind for sign, kind in _RECLAIMS.items() if sleep.shows(sign)]:
        return span.thread, kinds[0]
    if not sleep.is_uninterruptible or not sleep.trace.has(Family.RECLAIM):
        return None
    since = span.begin - REACTION_NS if sleep.is_nap else span.begin
    reclaims = sleep.trace.reclaims.rows(span.thread, since, span.begin + 1)
    return (span.thread, int(reclaims["state"][-1])) if len(reclaims) else None


SLEEPS.include(FILESYSTEMS)
SLEEPS.include(DISKS)
SLEEPS.include(PACKETS)
SLEEPS.include(PAUSES)


@SLEEPS.add(
    CauseType(
        kind="reclaim",
        activity=Activity.MEMORY,
        about=About.THREAD,
        name="{reclaim}",
        label="{subject} likely in {reclaim}",
        clause="{who} was likely short of memory, as the kernel made it nap for {amount} outside any syscall",
        advice="{reclaim_advice}",
        wants=(Family.RECLAIM,),
    )
)
def _likely_reclaim(sleep: Sleep) -> Match:
    """The penalty for passing memory.high is paid on the way back to user code."""
    is_penalty = sleep.is_nap and sleep.span.syscall == Mode.USER and sleep.signs is None
    return (sleep.span.thread, Reclaim.GROUP) if is_penalty else None


@SLEEPS.add(
    CauseType(
        kind="syscall",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        name="{call}",
        role="napped",
        label="{subject} napping in {call}",
        clause="{who} was made to nap in {call} for {amount}",
        advice="Kernel code slept on a timer, as drivers do when they poll a device. "
        "Its stack shows where, if the trace has stacks (`sudo lttui record --level stacks`).",
        is_listening=True,
    )
)
def _napped(sleep: Sleep) -> Match:
    return (sleep.span.thread, sleep.span.syscall) if sleep.is_nap else None


@SLEEPS.add(
    CauseType(
        kind="rcu",
        activity=Activity.ASLEEP,
        about=About.NOTHING,
        name="grace period",
        label="an RCU grace period",
        awaited="an RCU grace period",
        advice="The call waits until every CPU has passed through the scheduler. Take it off the hot path, "
        "or try /sys/kernel/rcu_expedited.",
    )
)
def _grace_period(sleep: Sleep) -> Match:
    """One ends in the RCU softirq, or in RCU's own thread, which polls the CPUs on a timer."""
    trace, ending = sleep.trace, sleep.ending
    if sleep.shows(Sign.GRACE_PERIOD):
        return 0
    if ending.reason == Reason.INTERRUPT:
        line = trace.lines[ending.subject]
        return 0 if (line.kind, line.number) == (LineKind.SOFTIRQ, Softirq.RCU) else None
    if ending.reason == Reason.THREAD and sleep.is_uninterruptible and trace.owners.is_kernel[ending.subject]:
        return 0 if RCU_THREAD.fullmatch(trace.thread_name(ending.subject)) else None
    return None


@SLEEPS.add(
    CauseType(
        kind="sleep",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        role="backed-off",
        label="{subject} backing off from a file lock",
        clause="{who} was refused a file lock, and slept for {amount} between tries",
        advice="Another process held the lock: `lslocks` shows which, while it lasts. For a database file, look for a "
        "long transaction.",
    )
)
def _backed_off(sleep: Sleep) -> Match:
    is_pause = sleep.trace.waits_in(sleep.span.syscall) == Waits.PAUSE
    return sleep.span.thread if is_pause and sleep.span.flags & Flag.LOCK else None


@SLEEPS.add(
    CauseType(
        kind="sleep",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        label="{subject} asleep",
        clause="{who} chose to sleep{in_span} for {amount}",
        advice="Find out why {subject} sleeps while others wait for it: a back-off, a rate limit, or a sleep "
        "with a lock held.",
    )
)
def paused(sleep: Sleep) -> Match:
    is_pause = sleep.trace.waits_in(sleep.span.syscall) == Waits.PAUSE
    return sleep.span.thread if is_pause and not sleep.waker else None


@SLEEPS.add(
    CauseType(
        kind="sleep",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        label="{subject} asleep",
        clause="{who} slept{in_span} until a timer fired, for {amount}",
        advice="{subject} slept, or waited until its time limit. See what it expected in that call.",
        is_listening=True,
    )
)
def timed_out(sleep: Sleep) -> Match:
    return sleep.span.thread if sleep.ending.reason == Reason.TIMER else None


@SLEEPS.add(
    CauseType(
        kind="device",
        activity=Activity.DEVICE,
        about=About.LINE,
        label="waiting for {line}",
        awaited="a device ({line})",
        advice="The wait ended with that interrupt. Find its device in /proc/interrupts, and see the kernel's log.",
        is_listening=True,
    )
)
def _device(sleep: Sleep) -> Match:
    return (sleep.ending.subject or None) if sleep.ending.reason == Reason.INTERRUPT else None


@SLEEPS.add(
    CauseType(
        kind="sleep",
        activity=Activity.ASLEEP,
        about=About.THREAD,
        role="in-span",
        label="{subject} asleep in {span}",
        clause="{who} slept{in_span} for {amount}, and the trace does not show what woke it",
        advice="See what {subject} waits for in {span}.",
        wants=(Family.WAKERS, Family.HARD_IRQS, Family.TIMERS),
        is_listening=True,
    )
)
def in_span(sleep: Sleep) -> Match:
    """Where the kernel's events do not tell what it waited for, the application's own may."""
    span = sleep.span
    is_untold = sleep.ending.reason in (Reason.UNKNOWN, Reason.INTERRUPT) and sleep.ending.waker_cpu >= 0
    if span.state != Status.SLEEPING or not is_untold:
        return None
    around = spans_around(sleep.trace, span.thread, span.begin, span.end)
    return (span.thread, around[-1]) if around else None


@SLEEPS.add(unknown.NO_INTERRUPTS)
def _unrecorded_interrupt(sleep: Sleep) -> Match:
    return 0 if sleep.ending.reason == Reason.INTERRUPT else None


@SLEEPS.add(unknown.NO_WAKEUPS)
def _no_wakeups(sleep: Sleep) -> Match:
    return None if sleep.trace.has(Family.WAKEUPS) else 0


@SLEEPS.add(
    CauseType(
        kind="lock",
        activity=Activity.ASLEEP,
        about=About.NOTHING,
        name="never released",
        label="a lock that was never released",
        awaited="a lock that nobody released before the trace ended",
        advice="That may be a deadlock. If the program still hangs, a debugger shows each thread's stack, and so who "
        "holds the lock. Else record for longer.",
        is_listening=True,
    )
)
def _never_released(sleep: Sleep) -> Match:
    return 0 if sleep.ending.waker_cpu < 0 and sleep.span.flags & Flag.LOCK else None


@SLEEPS.add(unknown.NOT_WOKEN)
def _not_woken(sleep: Sleep) -> Match:
    return 0 if sleep.ending.waker_cpu < 0 else None


@SLEEPS.add(unknown.NO_WAKER)
def _no_waker(sleep: Sleep) -> Match:
    return None if sleep.waker else 0

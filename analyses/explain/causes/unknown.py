"""The reasons why some time cannot be explained."""

from analyses.model.delays.causes import About, Activity, CauseType
from analyses.model.recording import Family


def _unknown(name: str, because: str, advice: str = "", *wants: Family) -> CauseType:
    return CauseType(
        kind="unknown",
        activity=Activity.UNKNOWN,
        about=About.NOTHING,
        name=name,
        label=f"unknown: {name}",
        clause=f"{{amount}} cannot be explained, as {because}",
        advice=advice or "{info} shows which events this trace lacks.",
        wants=wants,
        is_listening=True,
    )


LOST = _unknown("lost events", "events were lost", "Record again with fewer events, or with {larger_buffers}.")
OMITTED = CauseType(
    kind="unknown",
    activity=Activity.UNKNOWN,
    about=About.THREAD,
    name="left out by the recorder",
    label="unknown: {subject}, in time that was left out",
    clause="{amount} went to {who}, in the middle of the stall, which the recorder left out",
    advice="Explain the beginning or the end of it, with --at. With a longer --keep, the recorder saves more.",
)
NOT_RECORDED = _unknown("not recorded", "the trace does not show it")
MOVED = _unknown("migration not recorded", "migrations were not recorded", "Record again.", Family.MIGRATIONS)
NO_INTERRUPTS = _unknown(
    "interrupts not recorded", "interrupts were not recorded", "Record again.", Family.HARD_IRQS, Family.SOFTIRQS
)
NO_WAKEUPS = _unknown("wake-ups not recorded", "wake-ups were not recorded", "Record again.", Family.WAKERS)
NO_WAKER = _unknown("waker not recorded", "the trace does not show the waker", "Record again.", Family.WAKERS)
NOT_WOKEN = _unknown(
    "never woken",
    "no wake-up came before the trace ended",
    "If the thread still hangs, read /proc/PID/task/TID/stack. Else record for longer.",
)
UNSEEN_HOLDER = _unknown(
    "a thread that no event names",
    "CPU {cpu} ran a thread that no event names",
    "The CPU may be isolated, and busy since before the trace: look for its thread with `ps -eLo psr,tid,cls,comm`.",
)
TOO_FAR = _unknown(
    "chain of wakers too long", "the chain of wakers is too long to follow", "Explain a shorter part of it, with --at."
)
INTERRUPT_ENTRY = _unknown(
    "interrupt entry", "it passed before the timer's interrupt left an event", "This is the hardware's own latency."
)

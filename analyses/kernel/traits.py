"""Tells the trackers, which see only numbers, what the names of threads, syscalls and devices imply."""

from analyses.kernel.state import Trait
from analyses.model import syscalls
from analyses.model.kernel_threads import SOFTIRQ_THREAD


def trait_of(name: str) -> Trait:
    if SOFTIRQ_THREAD.match(name):
        return Trait.RUNS_SOFTIRQS
    if syscalls.SENDS.fullmatch(name):
        return Trait.SENDS
    if syscalls.MAY_SEND.fullmatch(name):
        return Trait.MAY_SEND
    if syscalls.YIELDS.fullmatch(name):
        return Trait.YIELDS
    if syscalls.LOCKS_FILE.fullmatch(name):
        return Trait.LOCKS_FILE
    if syscalls.waits_in(name) == syscalls.Waits.PAUSE:
        return Trait.PAUSES
    return {"futex": Trait.FUTEX, "lo": Trait.LOOPBACK}.get(name, Trait.NONE)

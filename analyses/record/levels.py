"""How much to record."""

from itertools import islice

from analyses.model.recording import Family

NEWER = {  # the first Linux that has them
    Family.LOCKS: (5, 19),
    Family.RETRANSMISSIONS: (4, 15),
    Family.FREEZER: (5, 2),
    Family.CONNECTIONS: (4, 16),
    Family.TCP_READS: (4, 18),
    Family.SOCKETS: (6, 3),
    Family.WRITEBACK: (4, 0),
}
_OF_DISKS = Family.DISK, Family.DISK_REQUESTS, Family.BIOS
# Each level records its own events and those of the levels before it.
_ADDED_BY = {
    "scheduler": (
        "The cheapest: who waited for a CPU, and who held it",
        [Family.SWITCHES, Family.WAKERS, Family.WAKEUPS, Family.MIGRATIONS, Family.PROCESSES, Family.STATE_DUMP],
    ),
    "interrupts": (
        "Adds slow interrupt handlers and late timers",
        [Family.HARD_IRQS, Family.SOFTIRQS, Family.RAISES, Family.TIMERS, Family.VECTORS],
    ),
    "full": (
        "The costliest: adds syscalls, disks, memory, signals and packets, for blocked threads",
        [*_OF_DISKS, Family.RECLAIM, Family.SIGNALS, Family.PACKETS, Family.SYSCALLS, *NEWER],
    ),
}
SCHEDULER, FULL, STACKS = "scheduler", "full", "stacks"  # the last adds stacks and CPU samples, and no family
LEVELS = [*_ADDED_BY, STACKS]


def levels_up_to(level: str) -> list[tuple[str, list[Family]]]:
    """What each is for, and what it adds."""
    levels = islice(_ADDED_BY.items(), LEVELS.index(level) + 1)
    return [(f"Level {name}. {about}.", families) for name, (about, families) in levels]

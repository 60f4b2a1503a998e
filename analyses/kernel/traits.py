"""Tells the trackers, which see only numbers, what the names of threads, handlers and devices imply."""

import re

from analyses.kernel.state import Trait
from analyses.model.lists import CLOCK, IPI
from analyses.model.threads.kernel_threads import SOFTIRQ_THREAD

_NAMES = {  # the first that matches
    Trait.RUNS_SOFTIRQS: f"(?:{SOFTIRQ_THREAD.pattern}).*",
    Trait.LOOPBACK: "lo",
    Trait.IPI: IPI,
    Trait.IDLES: r"kworker/.*|rcu_.*|rcuo[a-z]/\d+|nfsd",
    Trait.CLOCK: CLOCK,
}
_ANY = re.compile("|".join(f"(?P<{trait.name}>{names})" for trait, names in _NAMES.items()))


def trait_of(name: str) -> Trait:
    match = _ANY.fullmatch(name)
    return Trait[match.lastgroup] if match and match.lastgroup else Trait.NONE

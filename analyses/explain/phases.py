"""Tells a critical path as a few phases, each with what it mostly was."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from analyses.base.frozen import frozen
from analyses.base.sizes import percent
from analyses.describe.words import label
from analyses.explain.delay import Delay
from analyses.explain.finishing import charge
from analyses.explain.path import Leg
from analyses.model.delays.thresholds import NEARLY_ALL, PHASE_SHARE
from analyses.model.tables import Status
from analyses.queries.sched.threads import WAITING

_GRAINS = 200
_UNKNOWN = "unknown"


@frozen
class Phase:
    begin_ns: int
    duration_ns: int
    summary: str


@dataclass
class Grain:
    """Some time, and what it went into."""

    begin: int
    end: int
    times: Counter[str]

    def __add__(self, later: "Grain") -> "Grain":
        return Grain(self.begin, later.end, self.times + later.times)

    @property
    def most(self) -> int:
        return max(self.times.values(), default=0)


def _doing(delay: Delay, leg: Leg) -> str:
    name = delay.trace.thread_name(leg.thread, leg.end)
    if leg.culprit:
        return label(charge(delay, leg.culprit))
    return f"{name} waiting for a CPU" if leg.status in WAITING else f"{name} working"


def grains_of(delay: Delay, length: int) -> Iterator[Grain]:
    """They tile the delay. `length` is that of all that will be told."""
    least, names = length // _GRAINS + 1, dict[object, str]()
    grain = Grain(delay.wait.begin, delay.wait.begin, Counter())
    for leg in [*delay.path.legs, Leg(0, delay.wait.end, delay.wait.end, Status.UNKNOWN, 0)]:
        key = leg.culprit or (leg.thread, leg.status, leg.end // least)
        if key not in names:
            names[key] = _doing(delay, leg)
        for what, end in ((_UNKNOWN, leg.begin), (names[key], leg.end)):
            if end > grain.end:
                if grain.times and max(end - grain.end, grain.end - grain.begin) >= least:
                    yield grain
                    grain = Grain(grain.end, grain.end, Counter())
                grain.times[what] += end - grain.end
                grain.end = end
    if grain.times:
        yield grain


def phases(grains: Iterable[Grain], most: int) -> list[Phase]:
    """Neighbours are merged, those first whose merging hides least of what each mostly was."""
    found = _coarse(list(grains))
    telling = PHASE_SHARE * sum(grain.times.total() for grain in found)
    costs = [_hidden(*pair) for pair in pairwise(found)]
    while costs and (len(found) > most or min(costs) < telling):
        place = costs.index(min(costs))
        found[place : place + 2] = [found[place] + found[place + 1]]
        del costs[place]
        for near in range(max(place - 1, 0), min(place + 1, len(costs))):
            costs[near] = _hidden(found[near], found[near + 1])
    return [Phase(grain.begin, grain.end - grain.begin, _summary(grain)) for grain in found]


def _coarse(grains: list[Grain]) -> list[Grain]:
    while len(grains) > 4 * _GRAINS:
        grains = [sum(grains[first + 1 : first + 2], grains[first]) for first in range(0, len(grains), 2)]
    return grains


def _hidden(first: Grain, second: Grain) -> int:
    return first.most + second.most - (first + second).most


def _summary(grain: Grain) -> str:
    total, largest = grain.times.total(), grain.times.most_common(2)
    if largest[0][1] >= NEARLY_ALL * total:
        return largest[0][0]
    return ", ".join(f"{what} {percent(length, total)}" for what, length in largest)


def phases_of(delay: Delay, most: int) -> list[Phase]:
    return phases(grains_of(delay, delay.wait.length), most)

"""Stacks merged from their outermost frames, as a flame graph draws them."""

from dataclasses import dataclass, field

from analyses.base.cancel import checkpoint
from analyses.base.times import Range
from analyses.queries.stacks.tallies import Sighting, longer, tallies
from analyses.symbols.frame import StackFrame, hint
from analyses.symbols.meaning import without_tracer
from analyses.trace import Trace

Trail = tuple[str, ...]  # the names from the root's child down to a flame


@dataclass(eq=False)
class Flame:
    """A function, with all that ran or waited under it by one chain of callers. The root's children are threads."""

    frame: StackFrame
    longest: Sighting
    duration_ns: int = 0
    count: int = 0
    children: dict[str, "Flame"] = field(default_factory=dict)  # widest first

    def along(self, trail: Trail) -> list["Flame"]:
        """Itself, and those on the trail as far as that exists."""
        found = [self]
        for name in trail:
            if name not in found[-1].children:
                break
            found.append(found[-1].children[name])
        return found


@dataclass(frozen=True)
class FlameGraph:
    root: Flame
    hints: list[str]


def flame_graph(trace: Trace, within: Range, threads: tuple[int, ...], on_cpu: bool) -> FlameGraph:
    found = tallies(trace, within, threads, on_cpu)
    root = Flame(StackFrame("all", False), Sighting(0, 0, 0))
    every = [root]
    for tally in found:
        checkpoint()
        passed = [root]
        for frame in (StackFrame(tally.comm, False), *reversed(without_tracer(tally.stack))):
            if frame.name not in passed[-1].children:
                every.append(passed[-1].children.setdefault(frame.name, Flame(frame, tally.longest)))
            passed.append(passed[-1].children[frame.name])
        for flame in passed:
            flame.duration_ns, flame.count = flame.duration_ns + tally.duration_ns, flame.count + tally.count
            flame.longest = longer(flame.longest, tally.longest)
    for flame in every:
        if len(flame.children) > 1:
            flame.children = dict(sorted(flame.children.items(), key=lambda item: (-item[1].duration_ns, item[0])))
    return FlameGraph(root, hint(tally.stack for tally in found))


def is_match(flame: Flame, text: str) -> bool:
    return bool(text) and text.lower() in flame.frame.name.lower()


def matches(root: Flame, text: str) -> list[tuple[Trail, Flame]]:
    """Widest first. One that lies under another is left out, so their times add up."""
    found = []
    pending: list[tuple[Trail, Flame]] = [((), root)]
    while pending:
        checkpoint()
        trail, flame = pending.pop()
        if trail and is_match(flame, text):
            found.append((trail, flame))
        else:
            pending += (((*trail, name), child) for name, child in flame.children.items())
    return sorted(found, key=lambda match: (-match[1].duration_ns, match[0]))


def beside(root: Flame, top: Trail, trail: Trail, direction: int) -> Trail | None:
    """The next flame to the right, or with direction -1 to the left, at the same depth under `top`."""
    flames = root.along(trail)
    for depth in reversed(range(len(top), len(trail))):
        names = list(flames[depth].children)[::direction]
        further = names[names.index(trail[depth]) + 1 :]
        pending = [((*trail[:depth], name), flames[depth].children[name]) for name in reversed(further)]
        while pending:
            other, flame = pending.pop()
            if len(other) == len(trail):
                return other
            pending += [((*other, name), child) for name, child in flame.children.items()][::-direction]
    return None

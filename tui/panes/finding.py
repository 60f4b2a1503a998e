"""One delay as a picture: the bar of its causes, its critical path, and its place on the timeline."""

from collections import Counter
from functools import partial
from itertools import cycle, pairwise

import numpy as np
from textual.strip import Strip

from analyses.base.times import Range, format_length
from analyses.model.tables import Status, ThreadId
from analyses.queries.irqs import longest_instance_on
from analyses.queries.thread_details import longest_stay_on
from analyses.queries.threads import WAITING
from analyses.symbols.meaning import without_scheduler
from analyses.triage import wording
from analyses.triage.causes.entry import About
from analyses.triage.delay import Delay
from analyses.triage.spots import Spot
from analyses.triage.words import percent
from tui.drawing.lines import Part, fitted, flowed, line, padded
from tui.drawing.look import BOLD, FAINT, PLAIN, Ink
from tui.drawing.scale import Scale
from tui.reports.triage import spot_title
from tui.state.position import Spotlight
from tui.timeline.cells import CODES, Cells
from tui.timeline.labels import label_width
from tui.timeline.painting import STATUS_INKS
from tui.timeline.tracks import Track, TrackKind
from tui.words import STATUS_WORDS, plural

_BAR_INKS = (Ink.USER, Ink.SYSCALL, Ink.KERNEL, Ink.WAITING, Ink.SOFTIRQ)
_THREADS_IN_SPOTLIGHT = 3


def cause_bar(delay: Delay, width: int, most_lines: int) -> list[Strip]:
    """Causes, largest first, and under them what each glyph stands for."""
    room, inks = width - 2, cycle(_BAR_INKS)
    parts, keys, charged, drawn = [], [], 0, 0
    for culprit in delay.culprits[: len(_BAR_INKS)]:
        ink, length = Ink.UNKNOWN if culprit.type.kind == "unknown" else next(inks), delay.totals[culprit]
        charged += length
        cells = round(room * charged / delay.wait.length) - drawn
        drawn += cells
        parts.append((ink.glyph * cells, ink.style))
        amount = f" {format_length(length)} {percent(length, delay.wait.length)}"
        keys.append(line((ink.glyph, ink.style), f" {wording.label(delay, culprit)}", (amount, FAINT)))
    if rest := len(delay.culprits) - len(keys):
        parts.append((Ink.IDLE.glyph * (room - drawn), FAINT))
        keys.append(
            line((f"{Ink.IDLE.glyph} {plural(rest, 'other')} {format_length(delay.wait.length - charged)}", FAINT))
        )
    return [line(" ", *parts), *flowed(keys, width)[: most_lines - 1]]


def stack_line(delay: Delay, spot: Spot, width: int) -> Strip:
    """Innermost first. Where not all fit, the frames that tell most stay."""
    head, frames = f" {spot_title(delay, spot)}  ", without_scheduler(spot.stack)
    places = sorted(
        range(len(frames)),
        key=lambda n: (frames[n].name != spot.function, n > 0, bool(frames[n].lack), frames[n].is_kernel, n),
    )
    room, kept = width - len(head), list[int]()
    for place in places:
        room -= len(frames[place].name) + len(" ← … ")
        if room >= 0 or not kept:
            kept.append(place)
    parts: list[Part] = [(head, FAINT)]
    for before, place in pairwise([-1, *sorted(kept)]):
        name = frames[place].name
        parts += (
            (" ← " * (before >= 0) + "… " * (place > before + 1), FAINT),
            (name, BOLD if name == spot.function else PLAIN),
        )
    return fitted(line(*parts), width)


def _path_threads(delay: Delay, most: int) -> list[int]:
    """The victim, and the threads that the path spends longest on."""
    times: Counter[int] = Counter()
    for leg in delay.path.legs:
        times[leg.thread] += leg.end - leg.begin
    victim = delay.wait.thread
    return [victim, *[thread for thread, _ in times.most_common() if thread != victim][: most - 1]]


def critical_path(delay: Delay, width: int, most_lines: int) -> list[Strip]:
    """A row for each thread, drawn where the path is on it."""
    trace, wait, margin = delay.trace, delay.wait, label_width(width)
    scale = Scale(Range(wait.begin, wait.end), max(width - margin - 1, 1))
    lines = []
    for thread in _path_threads(delay, most_lines):
        legs = sorted((leg for leg in delay.path.legs if leg.thread == thread), key=lambda leg: leg.end - leg.begin)
        cells = Cells(np.full(scale.width, CODES[Ink.SLEEPING if thread == wait.thread else Ink.NOTHING]))
        for leg in legs:
            cells.paint(slice(scale.cell(leg.begin), scale.cell(leg.end - 1) + 1), STATUS_INKS[Status(leg.status)])
        for leg in legs[-scale.width // 8 :]:
            what = f"waits for CPU {leg.cpu}" if leg.status in WAITING else STATUS_WORDS[Status(leg.status)]
            cells.label(*scale.covered(leg.begin, leg.end), what)
        lines.append(line(" ", padded(trace.thread_label(thread, wait.end), margin - 2), " ", cells.strip()))
    return lines


def spotlight(delay: Delay) -> tuple[Spotlight, Track, int]:
    """The rows that tell the story, and the row and time at which the largest cause takes hold."""
    trace, wait, (cause, subject, _) = delay.trace, delay.wait, delay.main
    cpu = delay.cpu_of(delay.main)
    victim, *others = (Track(TrackKind.THREAD, thread) for thread in _path_threads(delay, _THREADS_IN_SPOTLIGHT))
    roles = {victim: "victim"} | dict.fromkeys(others, "path")
    whole_wait, find_turn = Range(wait.begin, wait.end), None
    if cause.about is About.LINE and subject:
        roles[Track(TrackKind.LINE, subject)] = "culprit"
        find_turn = partial(longest_instance_on, trace, subject)
    elif cause.about is About.THREAD and ThreadId.FIRST <= subject != wait.thread:
        roles[Track(TrackKind.THREAD, subject)] = "culprit"
        find_turn = partial(longest_stay_on, trace, subject)
    track, time = victim, wait.begin
    if cpu is not None and cpu in trace.cpus:
        roles[Track(TrackKind.CPU, cpu)] = ""
        if find_turn and (turn := find_turn(cpu, whole_wait)):
            track, time = Track(TrackKind.CPU, cpu), turn.begin
    if cause.role == "worked" and track != victim:
        track = Track(TrackKind.THREAD, subject)
    return Spotlight(whole_wait, wording.sentence(delay), tuple(roles.items())), track, time

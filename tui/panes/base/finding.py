"""One delay as a picture: who waited for whom, its causes and stacks, and its place on the timeline."""

import math
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise

from textual.strip import Strip

from analyses.base.sizes import percent
from analyses.base.times import Range, format_length
from analyses.describe.explanation import Explanation, Location
from analyses.describe.sentences import sentence
from analyses.describe.words import label
from analyses.detect.order.findings import Finding
from analyses.explain.delay import Delay
from analyses.explain.phases import phases_of
from analyses.model.delays.causes import About
from analyses.model.tables import ThreadId
from analyses.queries.io.disks import disks_with_requests
from analyses.queries.sched.irqs import longest_instance_on
from analyses.queries.sched.thread_details import longest_stay_on
from analyses.symbols.meaning import without_scheduler
from tui.drawing.lines import Part, fitted, line, padded, while_they_fit
from tui.drawing.look import ALERT, BOLD, FAINT, KEY, PLAIN
from tui.drawing.scale import Scale, framing
from tui.reports.triage import PHASES, location_title
from tui.state.position import Spotlight
from tui.timeline import ruler
from tui.timeline.labels import label_width
from tui.timeline.painting import painter
from tui.timeline.tracks import Track, TrackKind, name_of

_THREADS_IN_SPOTLIGHT = 3
_LEAST_SHARE = 100  # a smaller part of a delay than this is not drawn
_SHARE_CELLS = 8


def grouped_causes(told: Explanation, width: int) -> list[Strip]:
    """A line for each activity, largest first."""
    groups = defaultdict(list)
    for cause in told.causes:
        groups[cause.type.activity].append(cause)
    totals = Counter({group: sum(cause.duration_ns for cause in own) for group, own in groups.items()})
    whole, lines = told.wait.length, []
    for group, total in totals.most_common():
        if _LEAST_SHARE * total >= whole:
            bar = "━" * math.ceil(_SHARE_CELLS * total / whole)
            start = line(f" {percent(total, whole):>4} ", (f"{bar:<{_SHARE_CELLS}} ", KEY), (f"{group}  ", BOLD))
            causes = (line(label(cause), (f" {format_length(cause.duration_ns)}", FAINT)) for cause in groups[group])
            lines.append(line(start, while_they_fit(causes, width - start.cell_length, ", ")))
    return lines


def phase_strips(delay: Delay, width: int) -> list[Strip]:
    phases = phases_of(delay, PHASES)
    return [
        fitted(
            line((" then " if n else " first", FAINT), f" {format_length(one.duration_ns):>8}  {one.summary}"), width
        )
        for n, one in enumerate(phases if len(phases) > 1 else [])
    ]


def stack_line(told: Explanation, location: Location, width: int) -> Strip:
    """Innermost first. Where not all fit, the frames that tell most stay."""
    head, frames = f" {location_title(told, location)}  ", without_scheduler(location.stack)
    places = sorted(
        range(len(frames)),
        key=lambda n: (frames[n].name != location.function, n > 0, bool(frames[n].lack), frames[n].is_kernel, n),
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
            (name, BOLD if name == location.function else PLAIN),
        )
    return fitted(line(*parts), width)


def _path_threads(delay: Delay, most: int) -> dict[int, int]:
    """The victim and the threads that the path spends longest on, each with how many threads away it is."""
    times: Counter[int] = Counter()
    depths = {delay.wait.thread: 0}
    for leg in delay.path.legs:
        times[leg.thread] += leg.end - leg.begin
        depths[leg.thread] = min(depths.get(leg.thread, leg.depth), leg.depth)
    others = [thread for thread, _ in times.most_common() if thread != delay.wait.thread][: most - 1]
    return {thread: depths[thread] for thread in sorted([delay.wait.thread, *others], key=depths.__getitem__)}


def small_timeline(delay: Delay, width: int, most_rows: int) -> list[Strip]:
    """Each thread is indented under the one that waited for it. Then come the culprit and its CPU or disk."""
    trace, margin = delay.trace, label_width(width)
    roles = dict(spotlight_on(delay, "")[0].roles)
    depths = _path_threads(delay, most_rows)
    chain = [Track(TrackKind.THREAD, thread) for thread in depths]
    tracks = list(dict.fromkeys([*chain, *roles]))
    needed = sorted(tracks, key=lambda track: (roles.get(track) == "path") + 2 * (track not in roles))[:most_rows]
    scale = Scale(framing(Range(delay.wait.begin, delay.wait.end), width, trace.whole, 8), max(width - margin, 1))
    lines = [line(" " * margin, ruler.pointers(scale, -1, Range(delay.wait.begin, delay.wait.end), ()))]
    levels = sorted({depths[track.number] for track in needed if track in chain})
    for track in filter(needed.__contains__, tracks):
        level = levels.index(depths[track.number]) if track in chain else 0
        indent = " " * level + ("└ " if level else " ")
        name = trace.thread_name(track.number, delay.wait.end) if track.kind == TrackKind.THREAD else None
        text = padded(name or name_of(trace, track), margin - len(indent) - 1)
        style = ALERT if roles.get(track) == "culprit" else BOLD if roles.get(track) == "victim" else PLAIN
        lines.append(line((indent, FAINT), (text, style), " ", painter(trace, scale, None).row(track)))
    return lines


def spotlight(finding: Finding) -> tuple[Spotlight, Track, int]:
    return spotlight_on(finding.worst, sentence(finding.explanation))


def spotlight_on(delay: Delay, title: str) -> tuple[Spotlight, Track, int]:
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
    elif cause.about is About.DISK and subject in disks_with_requests(trace):
        roles[Track(TrackKind.DISK, subject)] = "culprit"
    track, time = victim, wait.begin
    if cpu is not None and cpu in trace.cpus:
        roles[Track(TrackKind.CPU, cpu)] = ""
        if find_turn and (turn := find_turn(cpu, whole_wait)):
            track, time = Track(TrackKind.CPU, cpu), turn.begin
    if cause.role == "worked" and track != victim:
        track = Track(TrackKind.THREAD, subject)
    return Spotlight(whole_wait, title, tuple(roles.items())), track, time

"""The names at the left of the timeline's rows."""

from functools import lru_cache

from rich.cells import cell_len
from textual.strip import Strip

from analyses.model.tables import LineKind
from analyses.queries.sched.irqs import line_kind
from analyses.trace import Trace
from tui.drawing.lines import line, padded, shortened
from tui.drawing.look import ALERT, BOLD, CHOSEN, FAINT, PLAIN
from tui.timeline.tracks import POWERS, Track, TrackKind, name_of, tree

_ROOMY = 30


def label_width(screen_width: int) -> int:
    return min(max(screen_width // 6, 21), 34, screen_width // 2)


def _name(trace: Trace, track: Track, room: int) -> tuple[str, str]:
    """The name, and what may follow it if there is room."""
    if track.kind == TrackKind.THREAD:
        return trace.thread_name(track.number), f" {trace.tid(track.number)}"
    if track.kind in (TrackKind.STACK, TrackKind.QUEUE) and not track.is_pinned:
        return f"stack {track.level + 1}" if track.kind == TrackKind.STACK else "run queue", ""
    if track.kind in POWERS and not track.is_pinned:
        return POWERS[track.kind].value, ""
    if track.own and not track.number:
        return track.own.label(trace), ""
    if track.own:
        return f"spans of {trace.thread_name(track.number)}" if track.is_pinned else "└ its spans", ""
    name = name_of(trace, track)
    if track.kind == TrackKind.LINE and line_kind(trace, track.number) == LineKind.HRTIMER and len(name) > room:
        return f"hrtimer …{name[-max(room - len('hrtimer …'), 1) :]}", ""  # addresses differ at their ends
    return name, ""


def _start(trace: Trace, track: Track, toggled: frozenset[Track]) -> str:
    """The indent, with an arrow if the row can be folded."""
    rows = tree(trace)
    depth = rows.depth(track)
    if track in rows.children:
        return f"{' ' * depth}{'▾' if rows.is_open(track, toggled) else '▸'} "
    return " " if track.is_pinned else " " * (2 + max(depth - (track.kind == TrackKind.OWN and depth > 2), 1))


@lru_cache(maxsize=256)
def label(
    trace: Trace, track: Track, toggled: frozenset[Track], width: int | None, is_chosen: bool, role: str
) -> Strip:
    """With no width, the row is a heading, and may take the whole line."""
    rows, start = tree(trace), _start(trace, track, toggled)
    if width is None:
        count = "" if rows.is_open(track, toggled) else f"  {len(rows.children[track]):,}"
        return line((start, FAINT), (name_of(trace, track), CHOSEN if is_chosen else BOLD), (count, FAINT))
    role = role if width >= _ROOMY else role[:1].upper()
    end = f" {role}" if role else ""
    room = width - len(start) - len(end) - 1
    name, extra = _name(trace, track, room)
    name = shortened(name, room)
    extra = padded(extra if cell_len(name + extra) <= room else "", room - cell_len(name))
    style, faint = (CHOSEN, CHOSEN) if is_chosen else (PLAIN, FAINT)
    return line((start, FAINT), (name, style), (extra, faint), (end, ALERT), " ")

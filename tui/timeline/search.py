"""Finds a row or an event by name."""

from analyses.base.errors import TraceError
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events_from
from analyses.queries.events.wanted import names_something
from analyses.trace import Trace
from tui.timeline.moves import Jump, track_of
from tui.timeline.tracks import RowLayout, Track, TrackKind, all_tracks, name_of

_NAMED = (TrackKind.CPU, TrackKind.DISK, TrackKind.LINE, TrackKind.GROUP, TrackKind.THREAD)


def _has(name: str, wanted: str) -> bool:
    """`apt 2724` finds `apt (2724)` too."""
    return wanted in name.lower() or wanted in name.lower().replace(" (", " ")


def find(trace: Trace, wanted: str, layout: RowLayout, here: Track, time: int, direction: int) -> Jump:
    """The next row whose name has the text; failing that, or if an event is called just that, the next event."""
    is_event = any(wanted == name.lower() for name in trace.facts.event_counts)
    tracks = [] if is_event else all_tracks(trace, layout)
    places = [n for n, track in enumerate(tracks) if track.kind in _NAMED and _has(name_of(trace, track), wanted)]
    if places:
        start = tracks.index(here)
        place = min(places, key=lambda place: (direction * (place - start) - 1) % len(tracks))
        message = f"row {places.index(place) + 1:,} of {len(places):,} that match; n finds the next"
        return Jump(tracks[place], time, message)
    names = tuple(name for name in trace.facts.event_counts if wanted in name.lower())
    if not names and not names_something(trace, wanted):
        raise TraceError(f"no thread, interrupt, event or syscall has {wanted!r} in its name")
    is_call = any(trace.syscall_name(mode) == wanted for mode in range(trace.mode_count))
    chosen = Criteria(names=(wanted,) if is_event or is_call or not names else names)
    start_at = Place(time + 1 if direction > 0 else time)  # either way, past the events at the cursor
    for event in events_from(trace, start_at, chosen, backwards=direction < 0):
        return Jump(track_of(trace, event) or here, event.place.time, f"{event.name}: {event.text}")
    raise TraceError(f"no such event {'after' if direction > 0 else 'before'} the cursor")

"""Finds which notes of descriptors already held at an earlier time."""

from analyses.base.errors import NoSchedulingError
from analyses.derived.call_building import held_throughout
from analyses.record.checks import open_memory


def backdate(memory: int) -> list[bool]:
    """`memory` has the notes, and the events since that time. Nothing, if too little happened to tell."""
    try:
        trace = open_memory(memory)
    except NoSchedulingError:
        return []
    origin = trace.facts.start_clock_ns
    return held_throughout(trace, [note._replace(time=note.time - origin) for note in trace.event_reader.descriptors()])

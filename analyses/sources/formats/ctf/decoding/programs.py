"""Joins the plans for a stream's header and its event classes into one program for the decoder."""

import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.native.arrays import Ints, as_rows
from analyses.sources.formats.ctf.decoding.plan import Planner
from analyses.sources.formats.ctf.decoding.shortcuts import with_short_header
from analyses.sources.formats.ctf.decoding.steps import Op, Step
from analyses.sources.formats.ctf.metadata.fields import Scope, Structure
from analyses.sources.formats.ctf.metadata.reading import blaming
from analyses.sources.formats.ctf.metadata.schema import EventClass, StreamClass

Roots = dict[Scope, Structure]


def event_roots(stream: StreamClass, event: EventClass) -> Roots:
    context, payload = event.body
    return {Scope.COMMON_CONTEXT: stream.common_context, Scope.SPECIFIC_CONTEXT: context, Scope.PAYLOAD: payload}


class Program:
    """Grows as event classes turn up. The threads that decode streams of one class share it."""

    def __init__(
        self,
        metadata: Path,
        big_endian: bool,
        stream: StreamClass,
        plan_event: Callable[[int, EventClass, Roots], list[Step]],
    ) -> None:
        self.stream = stream
        self._metadata = metadata
        self._plan_event = plan_event
        self._lock = threading.Lock()
        with blaming(metadata):
            if not 0 <= min(stream.events, default=0) <= max(stream.events, default=0) < Limit.EVENT_ID:
                raise LimitError(f"an event id is outside 0 to {Limit.EVENT_ID - 1:,}")
            header = Planner(big_endian, {Scope.HEADER: stream.event_header}).plan({}, Step(Op.DISPATCH))
        entries = np.zeros((max(stream.events, default=0) + 1, 1), np.int64)
        # Replaced, never changed: a decoder may be running the previous pair.
        self.current = as_rows(with_short_header(header), Step), entries

    def new_counts(self) -> Ints:
        """For a decoder to tally event classes in."""
        return np.zeros(self.current[1].shape, np.int64)

    def add(self, class_id: int) -> bool:
        """Plan an event class. False if the metadata declares no such class."""
        event = self.stream.events.get(class_id)
        if event is None:
            return False
        with self._lock, blaming(self._metadata):
            steps, entries = self.current
            if not entries[class_id, 0]:
                added = as_rows(self._plan_event(class_id, event, event_roots(self.stream, event)), Step)
                if len(steps) + len(added) > Limit.STEPS:
                    raise LimitError(f"a channel's events take more than {Limit.STEPS:,} steps to decode")
                entries = entries.copy()
                entries[class_id] = len(steps)
                self.current = np.concatenate([steps, added]), entries
        return True

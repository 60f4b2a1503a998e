"""Raw events as plain values, for reports and the API."""

from dataclasses import dataclass

from analyses.formats.values import Value
from analyses.queries.events import Event, Place


@dataclass(frozen=True)
class EventRow:
    time_ns: int
    cpu: int
    name: str
    fields: dict[str, Value]
    context: dict[str, Value]

    @property
    def text(self) -> str:
        return Event(Place(self.time_ns), self.cpu, self.name, self.context, self.fields).text


def event_row(event: Event) -> EventRow:
    return EventRow(event.place.time, event.cpu, event.name, event.fields, event.context)

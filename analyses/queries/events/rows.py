"""Raw events as plain values, for reports and the API."""

from dataclasses import dataclass

from analyses.queries.events.listing import Event, Place
from analyses.sources.formats.values import Function, Value


@dataclass(frozen=True)
class EventRow:
    time_ns: int
    cpu: int | None
    name: str
    fields: dict[str, Value]
    context: dict[str, Value]
    functions: dict[str, str] | None = None  # for each field that holds the address of a kernel function

    @property
    def text(self) -> str:
        return Event(Place(self.time_ns), self.cpu, self.name, self.context, self.fields).text


def event_row(event: Event) -> EventRow:
    functions = {key: value.text for key, value in event.fields.items() if isinstance(value, Function)}
    return EventRow(event.place.time, event.cpu, event.name, event.fields, event.context, functions or None)

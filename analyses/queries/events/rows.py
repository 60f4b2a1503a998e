"""Raw events as plain values, for reports and the API."""

from dataclasses import dataclass

from analyses.queries.events.listing import Event
from analyses.sources.formats.values import Function, Value, format_members


@dataclass(frozen=True)
class EventRow:
    time_ns: int
    cpu: int | None
    name: str
    fields: dict[str, Value]
    context: dict[str, Value]
    functions: dict[str, str] | None = None  # for each field that holds the address of a kernel function
    syscall: str | None = None  # the one that it enters or leaves

    @property
    def text(self) -> str:
        context = f"[{format_members(self.context)}]" if self.context else ""
        return f"{format_members(self.fields)} {context}".strip()


def event_row(event: Event) -> EventRow:
    functions = {key: value.text for key, value in event.fields.items() if isinstance(value, Function)}
    return EventRow(
        event.place.time, event.cpu, event.name, event.fields, event.context, functions or None, event.syscall
    )

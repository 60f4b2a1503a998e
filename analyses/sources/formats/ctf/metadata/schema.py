"""What a metadata file declares, whichever language it was written in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from analyses.base.frozen import frozen
from analyses.base.times import GIGA
from analyses.sources.formats.ctf.metadata.fields import Structure


@frozen
class Clock:
    name: str = ""
    frequency: int = GIGA
    offset_seconds: int = 0
    offset_cycles: int = 0
    identity: str = ""  # LTTng gives the boot's id

    def to_ns(self, cycles: int) -> int:
        return cycles * GIGA // self.frequency

    @property
    def epoch_offset_ns(self) -> int:
        return self.offset_seconds * GIGA + self.to_ns(self.offset_cycles)


@dataclass
class EventClass:
    name: str
    parse_body: Callable[[], tuple[Structure, Structure]]

    @cached_property
    def body(self) -> tuple[Structure, Structure]:
        """The specific context and the payload. Most classes never occur, so they are parsed late."""
        return self.parse_body()


@dataclass
class StreamClass:
    packet_context: Structure
    event_header: Structure
    common_context: Structure
    events: dict[int, EventClass] = field(default_factory=dict)


@dataclass
class Schema:
    uuid: str | None = None
    big_endian: bool = False
    environment: dict[str, str | int] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)
    packet_header: Structure = field(default_factory=Structure)
    streams: dict[int, StreamClass] = field(default_factory=dict)

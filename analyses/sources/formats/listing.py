"""What reading raw events needs from a trace format. The index keeps only where pieces of the trace are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from analyses.base.names import Names
from analyses.model.delays.flight import Baselines, Flight
from analyses.model.io.descriptors import Descriptor
from analyses.model.records import Listed, Missing, Record
from analyses.model.stacks import CopyPlace, StackCopy
from analyses.native.arrays import Ints, Table
from analyses.native.struct import Struct
from analyses.sources.tracers.tracer import Rule

if TYPE_CHECKING:
    from analyses.sources.formats.shapes import Search
    from analyses.sources.formats.values import Value

SeekPoint = Sequence[int]  # where a piece is, in terms that only its format knows; all of one trace are equally long
NO_RULE = -1


class Piece(Struct):
    """A run of trusted events in time order, short enough to decode at once. Times are on the trace's clock."""

    first_time: int
    last_time: int
    count: int


@dataclass(frozen=True, eq=False)
class Projection:
    """Reads some fields of many events, at the decoder's speed."""

    rule: Callable[[str], Rule | None] = lambda _: None  # by an event's name, with Listed for its record
    names: Names = field(default_factory=Names)


NOTHING = Projection()


def blank_columns(class_id: int) -> dict[int, int]:
    """The constants of a Listed."""
    blank: dict[int, int] = dict.fromkeys(range(Record.width, Listed.width), Missing.VALUE)
    return blank | {Listed.columns.index("class_id"): class_id}


def tid_columns(fields: Sequence[str]) -> dict[str, int]:
    return dict(zip(fields, map(Listed.columns.index, ("first_tid", "second_tid")), strict=False))


class OpenPiece(Protocol):
    """Serves one thread at a time."""

    @property
    def events(self) -> Table:
        """A Listed for each event."""

    def name(self, class_id: int) -> str: ...

    def fields(self, row: int) -> tuple[dict[str, "Value"], dict[str, "Value"]]:
        """An event's contexts and its payload."""

    def sift(self, search: "Search", abis: Ints | None = None) -> Ints:
        """The rows that may hold its words: all that do, and as few others as the format can tell.

        `abis` says for each row whose numbers its syscalls have, if any are not native.
        """


class EventReader(Protocol):
    def open(self, piece: Piece, seek_point: SeekPoint, projection: Projection) -> OpenPiece:
        """Raises TraceError if the trace no longer holds that piece."""

    def stack_copy(self, place: CopyPlace) -> StackCopy | None:
        """None if it is damaged."""
        return None

    def descriptors(self) -> list[Descriptor]:
        """Those that the tracer noted beside the events, with times on the trace's clock."""
        return []

    def flight(self) -> Flight:
        return Flight()

    def baselines(self) -> Baselines:
        return Baselines()

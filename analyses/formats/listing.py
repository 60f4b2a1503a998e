"""What the event list needs from a trace format. The index keeps only where pieces of the trace are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from analyses.native.arrays import Table
from analyses.native.struct import Struct

if TYPE_CHECKING:
    from analyses.formats.values import Value

SeekPoint = Sequence[int]  # where a piece is, in terms that only its format knows; all of one trace are equally long


class Piece(Struct):
    """A run of trusted events in time order, short enough to decode at once. Times are on the trace's clock."""

    first_time: int
    last_time: int
    count: int


class OpenPiece(Protocol):
    """Serves one thread at a time."""

    @property
    def events(self) -> Table:
        """A row for each event, with at least these columns.

        `time` and `cpu`; `class_id`, which stands for its name; `first_tid` and `second_tid`, the threads that its
        fields name, or Missing.VALUE.
        """

    def name(self, class_id: int) -> str: ...

    def fields(self, row: int) -> tuple[dict[str, "Value"], dict[str, "Value"]]:
        """An event's contexts and its payload."""


class EventReader(Protocol):
    def open(self, piece: Piece, seek_point: SeekPoint) -> OpenPiece:
        """Raises TraceError if the trace no longer holds that piece."""

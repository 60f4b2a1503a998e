"""Where the user is: all that going back restores."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from analyses.base.times import Range
from analyses.detect.order.findings import Finding
from analyses.queries.events.listing import Place
from analyses.queries.stacks.flames import Trail
from tui.state.terms import Terms
from tui.timeline.tracks import RowLayout, Track


class RowChoice(NamedTuple):
    """The chosen row of a table, and the table's order."""

    row: int = 0
    identity: object = None  # finds the row again when the rows change
    top: int = 0
    sort: str | None = None
    reverse: bool = False


class EventChoice(NamedTuple):
    """The chosen event is `offset` events after `anchor`. It holds for as long as the cursor stays at `cursor`."""

    anchor: Place
    offset: int
    line: int  # on the screen
    cursor: int


class FlameChoice(NamedTuple):
    """What the flame graph shows."""

    threads: tuple[int, ...] = ()
    shows_all: bool = False  # although some threads are chosen
    on_cpu: bool = False
    top: Trail = ()  # the frame that is zoomed to
    chosen: Trail = ()
    search: str = ""

    @property
    def shown_threads(self) -> tuple[int, ...]:
        return () if self.shows_all else self.threads


class Spotlight(NamedTuple):
    """What a jump to the timeline was about: a stretch of time, and the rows that play a part in it."""

    span: Range
    title: str
    roles: tuple[tuple[Track, str], ...]
    subject: "Subject | None" = None  # the span or call that it is


class Subject(NamedTuple):
    """Whose wall time is broken down."""

    title: str
    threads: tuple[int, ...]
    span: Range | None = None  # None: it follows the range


@dataclass
class Position:
    pane: str
    view: Range
    cursor: int
    track: Track
    top: int = 0  # the first scrolling row of the timeline
    layout: RowLayout = field(default_factory=RowLayout)
    mark: Range | None = None
    mark_from: int | None = None  # while a range is being marked
    spotlight: Spotlight | None = None
    explained: Finding | None = None
    request: Finding | None = None  # whose waterfall is shown
    subject: Subject | None = None
    pairs: tuple[str, ...] = ()  # of events that make spans, as they were typed
    event: EventChoice | None = None
    flames: FlameChoice = field(default_factory=FlameChoice)
    choices: dict[str, RowChoice] = field(default_factory=dict)  # by table
    filters: dict[str, Terms] = field(default_factory=dict)  # by pane
    sections: dict[str, int] = field(default_factory=dict)  # by pane: which has the focus

    def copy(self) -> Self:
        return replace(self, choices={**self.choices}, filters={**self.filters}, sections={**self.sections})

    @property
    def marked(self) -> Range | None:
        """Also while it is being marked."""
        return self.mark if self.mark_from is None else Range(*sorted((self.mark_from, self.cursor)))

    @property
    def within(self) -> Range:
        """What tables and charts are about."""
        return self.mark or self.view

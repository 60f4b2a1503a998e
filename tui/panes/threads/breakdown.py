"""Where the wall time of a thread, a process or one call went: a tree of causes, phases, and the longest stretches."""

from dataclasses import dataclass

from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_length
from analyses.explain.breakdown import Breakdown, breakdown, lives
from analyses.explain.phases import Phase
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import BOLD, FAINT, PLAIN
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import Section, TablePane
from tui.reports.breakdown import Twig, breakdown_lines, estimate_warning, twigs
from tui.reports.output import title
from tui.state.position import Subject
from tui.state.session import Session
from tui.timeline.tracks import Track, TrackKind

_BAR_CELLS = 16
_TWIGS = [
    columns.length("duration_ns", "time"),
    columns.share("share", "share"),
    columns.Column("share", "", lambda part: "━" * round(_BAR_CELLS * part), is_text=True, rank=1),
    columns.text("what", "cause"),
]
_STRETCHES = [columns.moment("begin_ns", "at"), columns.length("duration_ns", "length"), columns.text("name", "thread")]
_PHASES = [*_STRETCHES[:2], columns.text("summary", "mostly")]


@dataclass(frozen=True)
class _Tree:
    found: Breakdown
    twigs: list[Twig]


@dataclass(frozen=True)
class _StretchRow:
    begin_ns: int
    duration_ns: int
    name: str
    thread: int


def _answer(trace: Trace, threads: tuple[int, ...], within: Range) -> _Tree:
    found = breakdown(trace, lives(trace, threads, within))
    return _Tree(found, list(twigs(found)))


def _ask(session: Session, subject: Subject) -> _Tree | None:
    return session.queries.ask(_answer, session.trace, subject.threads, subject.span or session.position.within)


def _identify(twig: Twig) -> object:
    return twig.what, twig.row.label


def time_listing(session: Session, subject: Subject, name: str) -> Listing:
    """The tree, as a section of another pane. Enter leads to this one."""

    def fetch() -> list[Twig] | None:
        answer = _ask(session, subject)
        return None if answer is None else answer.twigs

    answer = _ask(session, subject)
    return Listing(
        f"{name} time",
        "Where its time went",
        _TWIGS,
        fetch,
        lambda twig: session.show_breakdown(subject, _identify(twig)),
        empty="it was not alive in this range",
        identify=_identify,
        style=lambda twig: PLAIN if twig.what.startswith(" ") else BOLD,
        note="estimated" if answer and answer.found.estimated_ns else "",
    )


class BreakdownPane(TablePane):
    NAME = "breakdown"
    MAIN_SHARE = 0.6
    HINTS = "enter go deeper  tab section  x explain  y copy"

    @property
    def _subject(self) -> Subject:
        return self.session.position.subject or Subject("", ())

    def main(self) -> Listing:
        subject, listing = self._subject, time_listing(self.session, self._subject, self.NAME)
        listing.name, listing.title, listing.enter = self.NAME, subject.title, self.open_section
        listing.note = str(subject.span or self.session.range_name)
        return listing

    def preface(self, width: int) -> list[Strip]:
        answer = _ask(self.session, self._subject)
        return wrapped(" ".join(estimate_warning(answer.found)), width, FAINT) if answer else []

    def summary(self, row: Twig, width: int, height: int) -> list[Strip]:
        return [rule(row.row.label, width, note=format_length(row.row.duration_ns))]

    def sections(self, row: Twig) -> list[Section]:
        session, answer = self.session, _ask(self.session, self._subject)
        if answer is None:
            return []
        found, label = answer.found, row.row.label
        longest = [
            _StretchRow(begin, end - begin, session.trace.thread_label(thread, end), thread)
            for thread, begin, end in found.longest.get(label, ())
        ]

        def show(one: _StretchRow | Phase, what: str, *threads: int) -> None:
            tracks = (Track(TrackKind.THREAD, own) for own in dict.fromkeys([*threads, found.stretches[0].thread]))
            heading = f"{what}, {format_length(one.duration_ns)}"
            session.show_stretch(Range(one.begin_ns, one.begin_ns + one.duration_ns), heading, *tracks)

        no_stretch = "it is made of parts of waits for a CPU; tab leads to the phases"
        return [
            Listing(
                "stretches", "Longest", _STRETCHES, lambda: longest, lambda s: show(s, label, s.thread), no_stretch
            ),
            Listing("phases", "Phases", _PHASES, lambda: found.phases, lambda phase: show(phase, phase.summary)),
        ]

    def as_text(self) -> str:
        self.patiently_focused()
        session, subject = self.session, self._subject
        if (answer := _ask(session, subject)) is None:
            raise TraceError("the breakdown is not ready yet")
        heading = title(session.trace, subject.span or session.position.within)
        return "\n".join([heading, "", *breakdown_lines(session.trace, answer.found)])

    def action_find(self) -> None:
        self.session.say("there is nothing to find here; escape goes back")

    def action_explain(self) -> None:
        chosen = self.patiently_focused().chosen
        if not isinstance(chosen, _StretchRow):
            raise TraceError("enter leads to single stretches, which x explains")
        self.explain(lambda: ([chosen.thread], chosen.begin_ns + chosen.duration_ns // 2))

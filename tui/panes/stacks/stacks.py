"""A flame graph of the range and the threads that were chosen."""

from typing import ClassVar

from textual.binding import BindingType
from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.names import printable
from analyses.base.sizes import percent
from analyses.base.times import Range, format_length, format_time
from analyses.model.tables import ThreadId
from analyses.queries.stacks.flames import Flame, FlameGraph, Trail, beside, flame_graph, matches
from analyses.queries.stacks.tallies import describe_lack, has_stacks, tallies
from tui.drawing.flames import Box, draw_row, layout
from tui.drawing.lines import exactly, fitted, line, rule, wrapped
from tui.drawing.look import FAINT, KEY
from tui.panes.base.listing import placeholder
from tui.panes.base.pane import Pane, key
from tui.reports.stacks import folded_lines
from tui.state.position import FlameChoice, Spotlight
from tui.state.session import Question, Session
from tui.timeline.tracks import Track, TrackKind
from tui.words import plural

_KEY_WAITS_S = 1.0  # so that keys typed ahead are not lost
_PAGE = 10


class StacksPane(Pane):
    NAME = "stacks"
    HINTS = "enter zoom  c on/off CPU  e longest  / search  t threads  y copy  f whole trace"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k", "move(-1)", "To the caller"),
        key("down,j", "move(1)", "To the widest callee"),
        key("left,h", "sideways(-1)", "Frame to the left"),
        key("right,l", "sideways(1)", "Frame to the right"),
        key("pageup", f"move({-_PAGE})", "Ten callers up"),
        key("pagedown", f"move({_PAGE})", "Ten callees down"),
        key("enter", "enter", "Zoom to the frame"),
        key("n", "next_match(1)", "Next match"),
        key("N", "next_match(-1)", "Previous match"),
        key("c", "swap", "Swap off-CPU and on-CPU"),
        key("t", "threads", "Swap the chosen thread and all threads"),
        key("e", "longest", "Show the longest wait with this stack"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._first_row = 0
        self._drawn: list[list[Box]] = []

    @property
    def _choice(self) -> FlameChoice:
        return self.session.position.flames

    def _choose(self, trail: Trail) -> None:
        """Going above the zoomed frame zooms out."""
        top = self._choice.top
        while trail[: len(top)] != top:
            top = top[:-1]
        self.session.position.flames = self._choice._replace(top=top, chosen=trail)

    def _graph(self) -> FlameGraph | None:
        session, choice = self.session, self._choice
        return self.ask(flame_graph, session.trace, session.position.within, choice.shown_threads, choice.on_cpu)

    def _trails(self, root: Flame) -> tuple[Trail, Trail]:
        """The zoomed frame and the chosen one, as far as this range has them."""
        top, chosen = (trail[: len(root.along(trail)) - 1] for trail in (self._choice.top, self._choice.chosen))
        return top, chosen

    def _chosen(self) -> tuple[Flame, Trail, Trail]:
        """The root, and those two."""
        self.session.queries.be_patient(_KEY_WAITS_S)
        graph = self._graph()
        if graph is None or not graph.root.count:
            raise TraceError("the graph is not ready yet" if graph is None else "there are no stacks here")
        return graph.root, *self._trails(graph.root)

    def draw(self, width: int, height: int) -> list[Strip]:
        choice, graph, self._drawn = self._choice, self._graph(), []
        note = f"{self._whose()}, {self.session.range_name}"
        title = "On-CPU stacks" if choice.on_cpu else "Off-CPU stacks"
        if graph is None or not graph.root.count:
            why = placeholder(self.waiting) if graph is None else wrapped(self._why_empty(), width)
            return [rule(title, width, KEY, note), *why]
        top, chosen = self._trails(graph.root)
        rows = layout(graph.root, top, chosen, max(width - 2, 1))
        details = self._details(graph, chosen, width)
        room = max(height - 1 - len(details), 1)
        first = min(max(self._first_row, len(chosen) + min(3, room) - room), len(chosen), len(rows) - room)
        self._first_row = max(first, 0)
        self._drawn = rows[self._first_row : self._first_row + room]
        below = len(rows) - self._first_row - room
        heading = rule(title, width, KEY, note + (f"; {plural(below, 'row')} below" if below > 0 else ""))
        flames = [line(" ", draw_row(boxes, top, chosen, choice.search)) for boxes in self._drawn]
        return [heading, *exactly(flames, room), *details]

    def _whose(self) -> str:
        threads = self._choice.shown_threads
        return ", ".join(map(self.session.trace.thread_label, threads)) if threads else "all threads"

    def _why_empty(self) -> str:
        trace, choice = self.session.trace, self._choice
        wider = "t shows all threads" if choice.shown_threads else "f shows the whole trace"
        reason = next(iter(describe_lack(trace, choice.on_cpu)), f"there are none here; {wider}")
        other = f" Press c for those {'off' if choice.on_cpu else 'on'} CPU." * has_stacks(trace, not choice.on_cpu)
        return f"{reason[0].upper()}{reason[1:]}.{other}"

    def _details(self, graph: FlameGraph, chosen: Trail, width: int) -> list[Strip]:
        root, choice = graph.root, self._choice
        flame = root.along(chosen)[-1]
        frame, longest = flame.frame, flame.longest
        figures = f"{format_length(flame.duration_ns)} ({percent(flame.duration_ns, root.duration_ns)})"
        figures += f" in {plural(flame.count, 'sample' if choice.on_cpu else 'wait')}"
        if not choice.on_cpu:
            figures += f"; longest {format_length(longest.length)}, at {format_time(longest.begin)}"
        file = frame.file or ("kernel" if frame.is_kernel else "")
        lines = [rule(frame.name, width, note=file), fitted(line(" ", figures), width)]
        if choice.search and (found := self.ask(matches, root, choice.search)) is not None:
            total = sum(match.duration_ns for _, match in found)
            share = f"{format_length(total)} ({percent(total, root.duration_ns)}); n goes to the next"
            return [*lines, fitted(line(f" • {choice.search}: ", share if found else "no match"), width)]
        hints = [frame.lack] if frame.lack else [] if chosen else graph.hints
        return lines + [strip for text in hints for strip in wrapped(printable(text), width, FAINT)[:3]]

    def as_text(self) -> str:
        session, choice = self.session, self._choice
        found = tallies(session.trace, session.position.within, choice.shown_threads, choice.on_cpu)
        return "\n".join(folded_lines(found.rows()))

    def click(self, x: int, y: int, is_double: bool) -> None:
        boxes = self._drawn[y - 1] if 0 < y <= len(self._drawn) else []
        if box := next((box for box in boxes if box.x <= x - 1 < box.x + box.width), None):
            self._choose(box.trail)
            if is_double:
                self.action_enter()

    def action_move(self, rows: int) -> None:
        root, _, chosen = self._chosen()
        flame = root.along(chosen)[-1]
        for _ in range(rows):
            if flame.children:
                name, flame = next(iter(flame.children.items()))
                chosen = (*chosen, name)
        self._choose(chosen[: max(len(chosen) + rows, 0)] if rows < 0 else chosen)

    def action_sideways(self, direction: int) -> None:
        root, top, chosen = self._chosen()
        self._choose(beside(root, top, chosen, direction) or chosen)

    def action_enter(self) -> None:
        _, top, chosen = self._chosen()
        if chosen != top:
            self.session.go(self.NAME).flames = self._choice._replace(top=chosen, chosen=chosen)

    def action_swap(self) -> None:
        self.session.position.flames = self._choice._replace(on_cpu=not self._choice.on_cpu, top=(), chosen=())

    def action_threads(self) -> None:
        choice = self._choice
        if choice.threads:
            self.session.position.flames = choice._replace(shows_all=not choice.shows_all, top=())
        else:
            root, _, chosen = self._chosen()
            thread = root.along(chosen)[-1].longest.thread
            self.session.go(self.NAME).flames = choice._replace(threads=(thread,), shows_all=False, top=())

    def action_find(self) -> None:
        def search(text: str) -> None:
            self.session.position.flames = self._choice._replace(search=text.strip())
            if text.strip():
                self._go_to_match(0)

        self.session.question = Question("search", "part of a function's name", search, self._choice.search)

    def action_next_match(self, direction: int) -> None:
        if not self._choice.search:
            raise TraceError("search with / first")
        self._go_to_match(direction)

    def _go_to_match(self, step: int) -> None:
        root, _, chosen = self._chosen()
        if trails := [trail for trail, _ in matches(root, self._choice.search)]:
            self._choose(trails[(trails.index(chosen) + step) % len(trails) if step and chosen in trails else 0])

    def action_longest(self) -> None:
        """For samples, the first of them."""
        root, _, chosen = self._chosen()
        flame = root.along(chosen)[-1]
        length, begin, thread = flame.longest
        what = "a sample" if self._choice.on_cpu else f"its longest wait, {format_length(length)},"
        heading = f"{self.session.trace.thread_name(thread, begin)}: {what} in {flame.frame.name}"
        track = Track(TrackKind.THREAD, thread)
        if thread < ThreadId.FIRST:
            self.session.show_time(self.session.position.track, begin)
        else:
            self.session.show_span(Spotlight(Range(begin, begin + length), heading, ((track, ""),)), track, begin)

    def action_explain(self) -> None:
        root, _, chosen = self._chosen()
        length, begin, thread = root.along(chosen)[-1].longest
        self.explain(lambda: ([thread], begin if self._choice.on_cpu else begin + length // 2))

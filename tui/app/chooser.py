"""Asks which of several things to open."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Label, OptionList

from analyses.base.names import printable
from tui.app.terminal import TerminalApp


class Chooser(TerminalApp[int]):
    """Its result is the place of the line that was chosen."""

    ENABLE_COMMAND_PALETTE = False
    CSS = "Label { width: 1fr; padding: 0 1; } OptionList { height: 1fr; max-height: 100%; margin: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,escape", "quit"),
        Binding("j", "move('down')", priority=True),
        Binding("k", "move('up')", priority=True),
    ]

    def __init__(self, heading: str, lines: list[str], use_ascii: bool, first: int = 0, note: str = "") -> None:
        super().__init__(use_ascii)
        self._heading, self._lines, self._first, self._note = heading, lines, first, note

    def compose(self) -> ComposeResult:
        yield Label(Content(printable(self._heading)))
        options = OptionList(*(Content(printable(text)) for text in self._lines), compact=True)
        options.highlighted = self._first
        yield options
        if self._note:
            yield Label(Content(self._note))

    async def action_move(self, direction: str) -> None:
        await self.run_action(f"cursor_{direction}", self.query_one(OptionList))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.exit(event.option_index)

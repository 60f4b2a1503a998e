"""Asks which trace to open, where a folder holds several."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Label, OptionList

from analyses.base.names import printable
from tui.app.terminal import TerminalApp


class Chooser(TerminalApp[Path]):
    ENABLE_COMMAND_PALETTE = False
    CSS = "Label { width: 1fr; padding: 0 1; } OptionList { height: 1fr; max-height: 100%; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,escape", "quit"),
        Binding("j", "move('down')", priority=True),
        Binding("k", "move('up')", priority=True),
    ]

    def __init__(self, root: Path, choices: list[tuple[Path, str]], use_ascii: bool) -> None:
        super().__init__(use_ascii)
        self._root = root
        self._choices = choices

    def compose(self) -> ComposeResult:
        heading = f"Enter opens one of these {len(self._choices)} kernel traces, and q quits. They are in {self._root}"
        yield Label(Content(printable(heading)))
        lines = (f"{path.relative_to(self._root)}  {about}" for path, about in self._choices)
        yield OptionList(*(Content(printable(text)) for text in lines))

    async def action_move(self, direction: str) -> None:
        await self.run_action(f"cursor_{direction}", self.query_one(OptionList))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.exit(self._choices[event.option_index][0])

"""The line in which the user answers a question."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from tui.panes.base.pane import key
from tui.state.session import Session


class Prompt(Input):
    """Input takes text and editing keys by different routes, so what is typed ahead would come out of order.

    Here every editing key has priority, and the app hands over text with `take`, both in the order of arrival.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            replace(binding, priority=True)
            for binding in Input.BINDINGS
            if isinstance(binding, Binding) and binding.action not in ("submit", "copy")
        ),
        key("enter", "answer", "Answer"),
        key("escape,ctrl+c", "cancel", "Cancel"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(compact=True, select_on_focus=False)
        self.cursor_blink = False
        self._session = session

    def begin(self, text: str) -> None:
        """The suggested text is selected, so that typing replaces it."""
        self.value = text
        self.select_all()

    def take(self, text: str) -> None:
        self.replace("".join(char if char.isprintable() else " " for char in text), *self.selection)

    def action_answer(self) -> None:
        if question := self._session.question:
            question.answer(self.value)
        self.action_cancel()

    def action_cancel(self) -> None:
        self._session.question = None

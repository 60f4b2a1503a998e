"""The command palette."""

from textual import events, on
from textual.command import CommandPalette
from textual.message import Message
from textual.widgets import Input, OptionList


class Palette(CommandPalette):
    """Textual 8.2's goes on with the keys and clicks in its queue once it has closed, and then closes a second time."""

    @on(events.Click)
    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _drop_if_closed(self, message: Message) -> None:
        message.stop()  # the click that closes it is not meant for the pane beneath
        if self not in self.app.screen_stack:
            message.prevent_default()

"""What Textual costs by itself: one line of text, and any key repaints the whole screen."""

from textual.app import App
from textual.widgets import Static


class Empty(App):
    def compose(self):
        yield Static("nothing here")

    def on_key(self):
        self.screen.refresh(layout=True)


if __name__ == "__main__":
    Empty(ansi_color=True).run()

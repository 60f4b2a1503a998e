"""Every glyph and colour. The colours are the terminal's own, so they suit its background, light or dark."""

from enum import Enum

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

PLAIN = Style.null()
FAINT = Style(dim=True)
BOLD = Style(bold=True)
CHOSEN = Style(reverse=True)
KEY = Style(color="cyan", bold=True)
ALERT = Style(color="red", bold=True)
CURSOR = Style(reverse=True, bold=True)

RAMP = "▁▂▃▄▅▆"


class Ink(Enum):
    """How a state is drawn. No two share a glyph, so colour is never needed to tell them apart."""

    USER = "▇", "green", "user"  # not a full block, which would run into the row above
    SYSCALL = "▒", "cyan", "syscall"
    KERNEL = "▓", "blue", "kernel thread, or mode unknown"
    SOFTIRQ = "▚", "magenta", "softirq"
    INTERRUPT = "▌", "red", "interrupt"
    IDLE = "·", None, "idle"
    WAITING = "░", "yellow", "waiting or raised"
    OVERDUE = "▞", "red", "overdue"
    SLEEPING = "─", None, "asleep"
    STUCK = "═", "magenta", "uninterruptible"
    STOPPED = "┄", "blue", "stopped"
    BRIEF = "┸", None, "briefly busy"
    DISK = "▜", "blue", "a disk request; digits count them"
    SPAN = "■", "cyan", "in a span of the application"
    EVENT = "¦", "cyan", "an event of the application"
    DELAY = "!", "red", "a rare long delay or interrupt"
    UNKNOWN = "?", None, "unknown"
    LOST = "×", "red", "events lost"
    ANOMALY = "▲", "magenta", "anomaly"
    BOOKMARK = "◆", "cyan", "bookmark"
    VIEW = "[", "cyan", "the view, in the overview"
    NOTHING = " ", None, ""

    def __init__(self, glyph: str, colour: str | None, meaning: str) -> None:
        self.glyph = glyph
        self.meaning = meaning
        self.style = Style(color=colour) if colour else FAINT if meaning else PLAIN
        # Reversed, so that a name still stands in a bar when NO_COLOR takes the colours away.
        text = "black" if colour in ("green", "cyan", "yellow") else "bright_white"
        self.label_style = Style(color=colour, bgcolor=text, reverse=True) if colour else FAINT


_ASCII = {
    **dict(zip("▇█▒▓▚▌·░▞─═┄×▲◆┸▜■¦", '##+%:|.~/-="x^*,@$;', strict=True)),
    **dict(zip(RAMP, "__ooOO", strict=True)),
    **dict(zip("▼▾▸▴│┃▏━…•←→↑↓", "vv>^|||=~*<>^v", strict=True)),
    **dict.fromkeys("┌┐└┘├┤┬┴┼╭╮╰╯", "+"),
    **dict.fromkeys("▔▀▎▊", " "),
}


class AsciiFilter(LineFilter):
    """Replaces what is not ASCII, cell for cell, in every widget."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(_to_ascii(text), style) for text, style, _ in segments]


def _to_ascii(text: str) -> str:
    if text.isascii():
        return text
    return "".join(char if char.isascii() else _ASCII.get(char) or "?" * cell_len(char) for char in text)

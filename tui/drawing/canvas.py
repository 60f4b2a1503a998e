"""A widget that is drawn whole, and sends the terminal only the lines that changed."""

from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tui.drawing.lines import BLANK, exactly
from tui.drawing.look import PLAIN


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Strip] = []

    def draw(self, width: int, height: int) -> list[Strip]:
        raise NotImplementedError

    def redraw(self, width: int, height: int) -> None:
        """Textual does not compare frames: it would send every line of a widget that is refreshed."""
        before = exactly(self.lines, height)
        self.lines = [strip.adjust_cell_length(width, PLAIN) for strip in exactly(self.draw(width, height), height)]
        changed = [y for y, (old, new) in enumerate(zip(before, self.lines, strict=True)) if old != new]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def watch_has_focus(self, _has_focus: bool) -> None:
        """No style depends on it, and Textual would match them all again."""

    def render_lines(self, crop: Region) -> list[Strip]:
        """With no border, padding or background to add, Textual's own pass over each segment can be skipped."""
        filters, background = self.get_line_filters(), self.styles.background
        strips = []
        for y in crop.line_range:
            strip = self.lines[y] if y < len(self.lines) else BLANK
            for line_filter in filters:
                strip = strip.apply_filter(line_filter, background)
            strips.append(strip.crop_extend(crop.x, crop.right, PLAIN))
        return strips

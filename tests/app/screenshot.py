"""Saves the app's screen as SVG: python -m tests.app.screenshot OUTPUT TRACE WIDTHxHEIGHT [KEY...]"""

import sys
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.color import blend_rgb
from rich.terminal_theme import TerminalTheme

from tests.app.driver import Driver

_CELL, _LINE, _MARGIN = 9, 18, 10
_COLOURS = [(0, 0, 0), (224, 80, 80), (70, 170, 90), (205, 165, 40), (75, 125, 220), (185, 100, 200), (45, 170, 185)]
DARK = TerminalTheme((22, 24, 29), (215, 218, 224), [*_COLOURS, (200, 200, 200)], [*_COLOURS, (255, 255, 255)])
_BARS = {glyph: ((height + 1) / 8, 1) for height, glyph in enumerate("▁▂▃▄▅▆▇█")}
_BARS |= {"░": (1, 0.3), "▒": (1, 0.55), "▓": (1, 0.8)}


def _colours(style, theme):
    front = style.color.get_truecolor(theme) if style and style.color else theme.foreground_color
    back = style.bgcolor.get_truecolor(theme, foreground=False) if style and style.bgcolor else theme.background_color
    if style and style.dim:
        front = blend_rgb(front, back, 0.45)
    return (back.hex, front.hex) if style and style.reverse else (front.hex, back.hex)


def _box(x, y, width, height, fill, opacity=1):
    return f'<path d="M{x} {y:g}h{width}v{height:g}h-{width}z" fill="{fill}" opacity="{opacity}"/>'


def _shapes(strips, theme):
    """Each glyph is placed in its cell, and bars are drawn as boxes, so that the viewer's font does not matter."""
    for row, strip in enumerate(strips):
        x, y = _MARGIN, _MARGIN + row * _LINE
        for text, style, _ in strip.simplify():
            front, back = _colours(style, theme)
            if back != theme.background_color.hex:
                yield _box(x, y, cell_len(text) * _CELL, _LINE, back)
            letters = []
            for char in text:
                if char in _BARS:
                    height, opacity = _BARS[char]
                    yield _box(x, y + (1 - height) * _LINE, _CELL, height * _LINE, front, opacity)
                elif char != " ":
                    letters.append(f'<tspan x="{x}">{escape(char)}</tspan>')
                x += cell_len(char) * _CELL
            weight = ' font-weight="bold"' if style and style.bold else ""
            if letters:
                yield f'<text y="{y + _LINE - 4}" fill="{front}"{weight}>{"".join(letters)}</text>'


def as_svg(strips, theme=DARK):
    width, height = strips[0].cell_length * _CELL + 2 * _MARGIN, len(strips) * _LINE + 2 * _MARGIN
    font = 'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15" shape-rendering="crispEdges"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}" {font}>'
    return "".join([start, _box(0, 0, width, height, theme.background_color.hex), *_shapes(strips, theme), "</svg>\n"])


if __name__ == "__main__":
    output, trace, size, *keys = sys.argv[1:]
    with Driver(Path(trace).absolute(), tuple(map(int, size.split("x")))) as ui:
        Path(output).write_text(as_svg(ui.press(*keys).strips), encoding="utf-8")

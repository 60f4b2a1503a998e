"""One incident as a web page that loads nothing else."""

import io
from collections.abc import Iterable
from html import escape

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme
from textual.strip import Strip

from analyses.describe.sentences import sentence
from analyses.detect.order.findings import Finding
from tui.drawing.lines import flowed, line
from tui.drawing.look import Ink
from tui.panes.base.finding import grouped_causes, small_timeline
from tui.reports.output import title
from tui.reports.triage import circumstances, details_of, provenance

_WIDTH = 120
_ROWS = 12
_COLOURS = [(0, 0, 0), (190, 30, 30), (40, 150, 70), (200, 150, 0), (40, 90, 200), (160, 60, 170), (20, 150, 170)]
_THEME = TerminalTheme((255, 255, 255), (30, 30, 30), [*_COLOURS, (255, 255, 255)])
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{sentence}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1e1e1e; background: #fff; max-width: 64rem; margin: 2rem auto; }}
h1 {{ font-size: 1.3rem; }}
h2 {{ font-size: 1rem; margin-top: 2rem; border-bottom: 1px solid #ddd; }}
pre {{ font: 13px/1.4 "DejaVu Sans Mono", Menlo, Consolas, monospace; overflow-x: auto; }}
pre.text {{ white-space: pre-wrap; }}
</style>
<h1>{sentence}</h1>
<p>{circumstances}<br>{trace}</p>
<h2>Who waited for whom</h2>
<pre>{picture}</pre>
<h2>What took the time</h2>
<pre>{causes}</pre>
<pre class="text">{details}</pre>
<h2>Source</h2>
<pre class="text">{provenance}</pre>
</html>"""


def _coloured(strips: Iterable[Strip]) -> str:
    console = Console(file=io.StringIO(), record=True, width=_WIDTH)
    console.print(Segments(segment for strip in strips for segment in (*strip, Segment.line())))
    return console.export_html(theme=_THEME, inline_styles=True, code_format="{code}")


def incident_page(finding: Finding) -> str:
    delay = finding.worst
    picture = small_timeline(delay, _WIDTH, _ROWS)
    drawn = {glyph for strip in picture for glyph in strip.text}
    legend = [line((ink.glyph, ink.style), f" {ink.meaning}") for ink in Ink if ink.meaning and ink.glyph in drawn]
    return _PAGE.format(
        sentence=escape(sentence(finding.explanation)),
        circumstances=escape(circumstances(finding)),
        trace=escape(title(delay.trace, delay.trace.whole)),
        picture=_coloured([*picture, line(), *flowed(legend, _WIDTH)]),
        causes=_coloured(grouped_causes(finding.explanation, _WIDTH)),
        details=escape("\n".join(details_of(finding))),
        provenance=escape("\n".join(provenance(finding))),
    )

"""One incident as a web page that loads nothing else. The sentence, the waterfall and the advice come first."""

import io
import re
from collections.abc import Iterable, Iterator
from html import escape

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme
from textual.strip import Strip

from analyses.base.sizes import percent
from analyses.base.times import format_length
from analyses.describe.advice import advice
from analyses.describe.explanation import Explanation
from analyses.describe.sentences import sentence
from analyses.describe.words import label
from analyses.detect.order.findings import Finding
from analyses.explain.delay import Delay
from analyses.explain.waterfall import StageRow, waterfall
from tui.drawing.lines import flowed, line
from tui.drawing.look import Ink
from tui.panes.base.finding import small_timeline
from tui.reports.triage import circumstances, evidence_lines, incident_cautions, provenance, sized_causes
from tui.reports.waterfall import STAGES_IN_FULL, longest_places, main_causes, shorter_stages
from tui.words import plural

_WIDTH = 110
_ROWS = 12
_COLOURS = [(0, 0, 0), (190, 30, 30), (40, 150, 70), (200, 150, 0), (40, 90, 200), (160, 60, 170), (20, 150, 170)]
_THEME = TerminalTheme((255, 255, 255), (30, 30, 30), [*_COLOURS, (255, 255, 255)])
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{sentence}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1e1e1e; background: #fff; overflow-wrap: anywhere; }}
body {{ max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }}
h1 {{ font-size: 1.35rem; line-height: 1.3; margin-bottom: 0; }}
h2 {{ font-size: 1rem; margin: 1.8rem 0 0.5rem; border-bottom: 1px solid #ddd; }}
pre, code {{ font: 13px/1.4 "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
pre {{ overflow-x: auto; }}
pre.text {{ white-space: pre-wrap; }}
table {{ width: 100%; border-collapse: collapse; }}
td {{ padding: 0.1rem 0.6rem 0.1rem 0; }}
td.figure {{ width: 4.6rem; text-align: right; white-space: nowrap; }}
td.bar {{ width: 36%; }}
td.bar div {{ height: 0.9rem; min-width: 2px; background: #285ac8; }}
summary {{ cursor: pointer; }}
.faint, summary {{ color: #595959; }}
.advice, .caution {{ padding: 0.6rem 0.9rem; border-left: 4px solid #289646; background: #eff8f1; }}
.caution {{ border-color: #c89600; background: #fdf7e3; }}
</style>
<h1>{sentence}</h1>
<p class="faint">{circumstances}</p>
{body}
</html>"""


def _coloured(strips: Iterable[Strip]) -> str:
    console = Console(file=io.StringIO(), record=True, width=_WIDTH)
    console.print(Segments(segment for strip in strips for segment in (*strip, Segment.line())))
    return console.export_html(theme=_THEME, inline_styles=True, code_format="{code}")


def _picture(delay: Delay) -> str:
    picture = small_timeline(delay, _WIDTH, _ROWS)
    drawn = {glyph for strip in picture for glyph in strip.text}
    legend = [line((ink.glyph, ink.style), f" {ink.meaning}") for ink in Ink if ink.meaning and ink.glyph in drawn]
    return f"<h2>Who waited for whom</h2>\n<pre>{_coloured([*picture, line(), *flowed(legend, _WIDTH)])}</pre>"


def _bar(begin_ns: int, duration_ns: int, whole_ns: int) -> str:
    place = f"margin-left: {begin_ns / whole_ns:.2%}; width: {duration_ns / whole_ns:.2%}"
    return f'<td class="bar"><div style="{place}"></div></td>'


def _stage_rows(stages: list[StageRow]) -> Iterator[str]:
    whole = sum(stage.duration_ns for stage in stages)
    for stage in map(stages.__getitem__, longest_places(stages, STAGES_IN_FULL)):
        causes = ", ".join(f"{one.label} {format_length(one.duration_ns)}" for one in main_causes(stage, whole))
        why = f'<br><span class="faint">{escape(causes)}</span>' if causes else ""
        yield (
            f'<tr><td class="figure">{format_length(stage.duration_ns)}</td>'
            f"{_bar(stage.begin_ns - stages[0].begin_ns, stage.duration_ns, whole)}"
            f'<td style="padding-left: {stage.hop}rem">{escape(stage.label)}{why}</td></tr>'
        )
    if rest := shorter_stages(stages):
        yield f'<tr class="faint"><td class="figure">{format_length(rest[0])}</td><td></td><td>{rest[1]}</td></tr>'


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["<table>", *rows, "</table>"])


def _causes(told: Explanation) -> Iterator[str]:
    whole = told.wait.length
    large, small = (
        [
            f'<tr><td class="figure">{format_length(one.duration_ns)}</td>{_bar(0, one.duration_ns, whole)}'
            f'<td>{escape(label(one))} <span class="faint">{escape(percent(one.duration_ns, whole))}</span></td></tr>'
            for one in causes
        ]
        for causes in sized_causes(told)
    )
    yield f"<h2>What took the time</h2>\n{_table(large)}"
    if small:
        yield f"<details><summary>{plural(len(small), 'cause')} under 1%</summary>\n{_table(small)}</details>"


def _with_code(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))


def _text(heading: str, lines: Iterable[str]) -> Iterator[str]:
    if text := "\n".join(lines):
        yield f'<h2>{heading}</h2>\n<pre class="text">{escape(text)}</pre>'


def _body(finding: Finding) -> Iterator[str]:
    stages = waterfall(finding.worst)
    yield from (f'<p class="caution">{_with_code(caution)}</p>' for caution in incident_cautions(finding))
    yield f"<h2>Waterfall</h2>\n{_table(_stage_rows(stages))}" if stages else _picture(finding.worst)
    yield f'<h2>What to do next</h2>\n<p class="advice">{_with_code(advice(finding.explanation))}</p>'
    yield from _causes(finding.explanation)
    if stages:
        yield _picture(finding.worst)
    yield from _text("Evidence", evidence_lines(finding))
    yield from _text("Source", provenance(finding))


def incident_page(finding: Finding) -> str:
    return _PAGE.format(
        sentence=escape(sentence(finding.explanation)),
        circumstances=escape(circumstances(finding)),
        body="\n".join(_body(finding)),
    )

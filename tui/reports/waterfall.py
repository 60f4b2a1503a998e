"""The lines of a request's waterfall, for reports and panes alike."""

import textwrap
from collections.abc import Iterator

from analyses.base.frozen import frozen
from analyses.base.times import format_length
from analyses.explain.waterfall import StageCause, StageRow
from tui.words import plural

TEXT_WIDTH = 80
_CELLS = 24
STAGES_IN_FULL = 16
_LEAST_SHARE = 20  # a cause that is less than this part of the request gets no line


@frozen
class Rung:
    """A stage; or with no bar, one of the causes of the stage above."""

    duration_ns: int
    bar: str
    what: str
    stage: int  # its place among the stages


def longest_places(stages: list[StageRow], most: int | None) -> list[int]:
    """In order of time."""
    return sorted(sorted(range(len(stages)), key=lambda place: -stages[place].duration_ns)[:most])


def shorter_stages(stages: list[StageRow]) -> tuple[int, str] | None:
    """The time in those that a ticket leaves out, and what to call them."""
    rest = sorted(stage.duration_ns for stage in stages)[:-STAGES_IN_FULL]
    return (sum(rest), f"in {plural(len(rest), 'shorter stage')}") if rest else None


def main_causes(stage: StageRow, whole_ns: int) -> list[StageCause]:
    return [cause for cause in stage.causes if _LEAST_SHARE * cause.duration_ns >= whole_ns]


def rungs(stages: list[StageRow], cells: int, glyphs: str, most: int | None = None) -> Iterator[Rung]:
    """Of the longest stages, in order of time. The glyphs are for a stage, for one under a cell long, and for none."""
    full, brief, blank = list(glyphs)
    whole = sum(stage.duration_ns for stage in stages)
    for place in longest_places(stages, most):
        stage = stages[place]
        offset, indent = stage.begin_ns - stages[0].begin_ns, "  " * stage.hop
        first, last = (round(cells * time / whole) for time in (offset, offset + stage.duration_ns))
        bar = blank * min(first, cells - 1) + (full * (last - first) if cells * stage.duration_ns >= whole else brief)
        yield Rung(stage.duration_ns, bar.ljust(cells, blank), indent + stage.label, place)
        for cause in main_causes(stage, whole):
            yield Rung(cause.duration_ns, "", f"{indent}- {cause.label}", place)


def waterfall_lines(stages: list[StageRow]) -> Iterator[str]:
    yield "Waterfall:"
    for rung in rungs(stages, _CELLS, "#|.", STAGES_IN_FULL):
        head = f"  {format_length(rung.duration_ns):>8}  {rung.bar:<{_CELLS}}  "
        yield from textwrap.wrap(rung.what, TEXT_WIDTH, initial_indent=head, subsequent_indent=" " * (len(head) + 4))
    if rest := shorter_stages(stages):
        yield f"  {format_length(rest[0]):>8}  {rest[1]}"

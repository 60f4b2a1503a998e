"""A report, and the three forms that it is printed in."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import chain, islice
from typing import Any, Self

from analyses.errors import TraceError
from analyses.names import printable
from analyses.summary import summarize
from analyses.times import Range, format_length
from analyses.trace import Trace
from tui.columns import Column, table_lines

SCHEMA = 1
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Report:
    trace: Trace
    within: Range
    warnings: list[str]
    row_type: Any  # a dataclass, whose fields are the JSON keys and the CSV columns
    rows: Iterable[Any]
    columns: Sequence[Column] = ()
    prose: Callable[[Iterable[Any]], Iterable[str]] | None = None  # the text form, where it is no table
    extra: dict[str, object] = field(default_factory=dict)  # more top-level JSON keys

    def __post_init__(self) -> None:
        self.warnings[:] = map(printable, self.warnings)

    @property
    def keys(self) -> list[str]:
        return [column.name for column in fields(self.row_type)]

    def limited(self, limit: int | None) -> Self:
        return replace(self, rows=islice(self.rows, limit))

    def sorted_by(self, key: str | None) -> Self:
        if key is None:
            return self
        keys = [name for name in self.keys if name != "returns"]
        found = next((name for name in (key, f"{key}_ns") if name in keys), None)
        if found is None:
            raise TraceError(f"cannot sort by {key!r}; the keys are {', '.join(keys)}")
        rows = list(self.rows)
        is_text = any(isinstance(getattr(row, found), str) for row in rows)
        return replace(self, rows=Column(found, "", is_text=is_text).sort(rows))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def title(trace: Trace, within: Range) -> str:
    recording = trace.recording
    parts = [recording.hostname, recording.kernel and f"Linux {recording.kernel}", plural(len(trace.cpus), "CPU")]
    parts += [format_length(trace.whole.length), plural(trace.event_count, "event")]
    return f"{trace.name}: {', '.join(filter(None, parts))}" + (f"; from {within}" if within != trace.whole else "")


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if value is None or isinstance(value, int | str):
        return value
    if is_dataclass(value):
        return {column.name: plain(getattr(value, column.name)) for column in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return [plain(item) for item in value]


def json_lines(report: Report) -> Iterator[str]:
    """One document, with a row to a line."""
    within = report.within
    head = {
        "schema": SCHEMA,
        "trace": plain(summarize(report.trace)),
        "range": {"begin_ns": within.begin, "end_ns": within.end, "duration_ns": within.length},
        "warnings": report.warnings,
        **plain(report.extra),
    }
    rows = (json.dumps(plain(row)) for row in report.rows)
    previous = next(rows, None)
    yield json.dumps(head)[:-1] + ', "rows": ['
    for row in rows:
        yield f"{previous},"
        previous = row
    yield f"{previous}\n]}}" if previous else "]}"


def _csv_cell(value: Any) -> object:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe."""
    if isinstance(value, bool | list | dict):
        return json.dumps(plain(value))
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def csv_lines(report: Report) -> Iterator[str]:
    keys, line = report.keys, io.StringIO()
    writer = csv.writer(line, lineterminator="")
    rows: Iterable[Sequence[object]] = ([_csv_cell(getattr(row, key)) for key in keys] for row in report.rows)
    for cells in chain([keys], rows):
        line.seek(0)
        line.truncate()
        writer.writerow(cells)
        yield line.getvalue()


def text_lines(report: Report) -> Iterator[str]:
    lines = iter(report.prose(report.rows) if report.prose else table_lines(report.columns, report.rows))
    first = list(islice(lines, 1))
    yield from chain([title(report.trace, report.within), ""], first, lines)


WRITERS = {"text": text_lines, "json": json_lines, "csv": csv_lines}

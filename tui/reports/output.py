"""A report, and the three forms that it is printed in."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, fields, is_dataclass, replace
from functools import cache
from itertools import chain, islice
from json.encoder import encode_basestring_ascii as json_string
from typing import Any, Self

from analyses.base.errors import TraceError
from analyses.base.frozen import frozen
from analyses.base.in_columns import InColumns
from analyses.base.names import printable
from analyses.base.times import Range, format_length
from analyses.queries.health import briefly
from analyses.queries.summary import summarize
from analyses.trace import Trace
from tui.columns import Column, length, table_lines
from tui.words import plural

SCHEMA = 1
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_SORTED_AT_ONCE = 50_000
_AS_THEY_ARE = {int, str, bool, type(None)}


@frozen
class Report:
    trace: Trace
    within: Range
    warnings: list[str]
    row_type: Any  # a dataclass, whose fields are the JSON keys and the CSV columns
    rows: Iterable[Any]
    columns: Sequence[Column] = ()
    prose: Callable[[Iterable[Any]], Iterable[str]] | None = None  # the text form, where it is no table
    extra: dict[str, object] = field(default_factory=dict)  # more top-level JSON keys
    room: int | None = None  # the width that a table must fit
    after: Callable[[int | None], Iterable[str]] | None = None  # more text below the table, given that width
    heading: str | None = None  # in place of the trace's title
    cautions: Sequence[str] = ()  # warnings that the prose gives

    def __post_init__(self) -> None:
        self.warnings[:] = map(printable, self.warnings)

    @property
    def brief_warnings(self) -> list[str]:
        """What is left to say beside the text form."""
        return [briefly(self.trace, warning) for warning in self.warnings if warning not in self.cautions]

    @property
    def keys(self) -> tuple[str, ...]:
        return _keys(self.row_type)

    def limited(self, limit: int | None) -> Self:
        return self if limit is None else replace(self, rows=islice(self.rows, limit))

    def sorted_by(self, wanted: str | None, limit: int | None = None) -> Self:
        """By a JSON key or a column's title. With a limit, the rows need not all fit in memory."""
        if wanted is None:
            return self
        types = {item.name: item.type for item in fields(self.row_type) if "dict" not in str(item.type)}
        titled = (column.key for column in self.columns if column.title == wanted)
        key = next((name for name in (wanted, f"{wanted}_ns", *titled) if name in types), None)
        if key is None:
            raise TraceError(f"cannot sort by {wanted!r}; the keys are {', '.join(types)}")
        order = Column(key, key, is_text=types[key] in (str, str | None))
        source, rows = iter(self.rows), list[Any]()
        while more := list(islice(source, None if limit is None else _SORTED_AT_ONCE)):
            rows = order.sort(rows + more)[:limit]
        shown = [replace(column, rank=0) if column.key == key else column for column in self.columns]
        if all(column.key != key for column in shown):
            shown.append(length(key, key.removesuffix("_ns")) if key.endswith("_ns") else Column(key, key))
        return replace(self, rows=rows, columns=shown)


@cache
def _keys(row_type: Any) -> tuple[str, ...]:
    return tuple(item.name for item in fields(row_type))


def describe_events(trace: Trace) -> str:
    own = trace.user_event_count
    return plural(trace.event_count, "event") + (f" and {own:,} of the application" if own else "")


def title(trace: Trace, within: Range) -> str:
    recording = trace.recording
    parts = [recording.hostname, recording.kernel and f"Linux {recording.kernel}", plural(len(trace.cpus), "CPU")]
    parts += [format_length(trace.whole.length), describe_events(trace)]
    return f"{trace.name}: {', '.join(filter(None, parts))}" + (f"\nFrom {within}" if within != trace.whole else "")


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if value is None or isinstance(value, int | str):
        return value
    if is_dataclass(value):
        value = {key: getattr(value, key) for key in _keys(value.__class__)}
    if isinstance(value, dict):
        return {key: item if type(item) in _AS_THEY_ARE else plain(item) for key, item in value.items()}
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
    rows = _json_rows(report)
    previous = next(rows, None)
    yield json.dumps(head)[:-1] + ', "rows": ['
    for row in rows:
        yield f"{previous},"
        previous = row
    yield f"{previous}\n]}}" if previous else "]}"


def _json_rows(report: Report) -> Iterator[str]:
    """A row at a time, or many."""
    if not isinstance(report.rows, InColumns):
        return (json.dumps(plain(row)) for row in report.rows)
    return (_json_batch(report.keys, columns) for columns in report.rows.batches())


def _json_batch(keys: tuple[str, ...], columns: list[list[Any]]) -> str:
    """One list holds all the text, with a key before each value."""
    row = [part for key in keys for part in (f', "{key}": ', "")]
    row[0] = f'}},\n{{"{keys[0]}": '
    parts = row * len(columns[0])
    for place, values in enumerate(columns):
        parts[2 * place + 1 :: len(row)] = _json_column(values)
    parts[0] = parts[0].removeprefix("},\n")
    parts.append("}")
    return "".join(parts)


def _json_column(values: list[Any]) -> Iterable[str]:
    """What to print for each. A list holds only text."""
    kinds = set(map(type, values))
    if kinds == {list}:
        needs_escapes = any(json_string(text) != f'"{text}"' for text in set(chain.from_iterable(values)))
        return map(json.dumps if needs_escapes else _json_list, values)
    if kinds == {str}:
        return map(json_string, values)
    if kinds == {int}:
        return map(repr, values)
    return map({value: json.dumps(value) for value in set(values)}.__getitem__, values)


def _json_list(texts: list[str]) -> str:
    return '["' + '", "'.join(texts) + '"]' if texts else "[]"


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
    lines = iter(report.prose(report.rows) if report.prose else table_lines(report.columns, report.rows, report.room))
    first = list(islice(lines, 1))  # an error is likeliest here, and should come before any output
    yield from chain([report.heading or title(report.trace, report.within), ""], first, lines)
    yield from report.after(report.room) if report.after else ()


def bare_lines(report: Report) -> Iterator[str]:
    """Its prose with no title, for another program."""
    return iter(report.prose(report.rows) if report.prose else ())


WRITERS = {"text": text_lines, "bare": bare_lines, "json": json_lines, "csv": csv_lines}

"""Why text that may well hold the scheduler's events cannot be read."""

import re

from analyses.sources.formats.text.damage.faults import Margin
from analyses.sources.formats.text.fields.fitting import Scheduling
from analyses.sources.formats.text.remarks import Remarks

NO_ORDER = "has times that fall as often as they rise; print it in its own order, and without `perf script --deltatime`"
_AS_IT_WAS = "print it with no options, and copy the file itself, so that no line is cut or wrapped"
_PRINT_AGAIN = "print it again with `perf script -F +{}`"
# By the first line that may be an event, and is not understood.
_CAUSES = {
    r"(\[\d+\]|-\d+ +\d+[\w.]{3,8}) +([\w.]{3,8} +)?\d+: \w": (
        "is on a clock that does not count nanoseconds; record with the clock `mono`, and print it without --raw-ts"
    ),
    r"\[\d+\] +\w+:\w+:": f"has no times; {_PRINT_AGAIN.format('time')}",
    r"^[^\[]* \d+\.\d+: +(\d+ +)?\w+:\w+:": (
        f"has no CPUs in brackets; record with `perf record -a`, and {_PRINT_AGAIN.format('cpu')}, without -L"
    ),
    r"^\w+: ": "has no times and no CPUs; print it again with ftrace's option `context-info` on",
}
_NO_FIELDS = re.compile(r"([0-9a-f]{6,16}( .*)?)?")  # nothing, or just the address that `-F ip` prints


def cause_of_lack(found: Scheduling, remarks: Remarks, margin: Margin, events: int, is_from_perf: bool) -> str | None:
    """None if the scheduler's events were just not recorded."""
    are_nameless = 2 * found.messages > events
    if is_from_perf and found.odd_fields is not None and _NO_FIELDS.fullmatch(found.odd_fields):
        return f"has no fields in its events; {_PRINT_AGAIN.format('trace')}"
    if (found.odd_fields is not None or are_nameless or margin.fault()) and margin.is_flush():
        return f"has lines that are cut at column {margin.width}, which leaves no switch whole; copy the file itself"
    if found.odd_fields is not None:
        return (
            f"has fields that are cut, or in a form that lttui does not know, as in `{found.odd_fields}`; {_AS_IT_WAS}"
        )
    if remarks.unknown > events:
        causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, remarks.first_unread))
        return next(causes, f"has no scheduler events that lttui can read: {remarks.describe_unknown()}; {_AS_IT_WAS}")
    return f"does not name its events; {_PRINT_AGAIN.format('event')}" if is_from_perf and are_nameless else None

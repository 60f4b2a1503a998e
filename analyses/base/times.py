"""Ranges of time, and times as people write and read them."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Self

from analyses.base.errors import TraceError
from analyses.base.frozen import frozen

GIGA = 1_000_000_000
_DAY = 86_400 * GIGA
_UNITS = {
    **dict.fromkeys(("ns", "nsec", "nanosecond"), 1),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microsecond"), 1_000),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1_000_000),
    **dict.fromkeys(("s", "sec", "second"), GIGA),
    **dict.fromkeys(("m", "min", "minute"), 60 * GIGA),
    **dict.fromkeys(("h", "hour"), 3600 * GIGA),
}
# These are compiled on first use: most runs are given no time.
_TERM = r"(\d[\d_,]{0,30}(?:\.\d{0,30})?|\.\d{1,30})\s*([^\W\d_]+|$)\s*"
_CLOCK_TIME = (
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun),? )?(?:(?P<date>.{4,30}?)(?:,? |[T_:]))??"
    r"(?P<time>\d\d?:\d\d(?::\d\d)?)(?:[.,](?P<fraction>\d{1,18}(?: \d{3}\b){0,2}))? ?(?P<half>[ap]m)? ?"
    r"(?:(?:UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?))? ?(?P<zone>[a-z]{1,5})?(?: (?P<year>\d{4}))?"
)
_BRACKETED = r"\s*\[([^\]]*)\]"  # the rest of a pasted line may follow
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d/%b/%Y", "%d %b %Y", "%b %d %Y", "%b %d, %Y")


@frozen
class Range:
    """[begin, end), in nanoseconds from the trace's first event."""

    begin: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.begin

    def overlaps(self, begin: int, end: int) -> bool:
        return begin < self.end and end > self.begin

    def clip(self, other: Self) -> "Range":
        begin = min(max(self.begin, other.begin), other.end)
        return Range(begin, max(min(self.end, other.end), begin))

    def __str__(self) -> str:
        return f"{format_time(self.begin, self.length // 100)} to {format_time(self.end, self.length // 100)}"


def _unit(ns: int) -> tuple[int, str]:
    for unit in ((GIGA, "s"), (10**6, "ms"), (1000, "us")):
        if ns >= unit[0]:
            return unit
    return 1, "ns"


@lru_cache(maxsize=4096)  # a table on the screen asks for the same ones in every frame
def format_length(ns: float) -> str:
    """A duration to three figures, such as `25.2 ms`."""
    rounded = int(float(f"{ns:.3g}"))
    size, name = _unit(rounded)
    decimals = max(3 - len(str(rounded // size)), 0) if size > 1 else 0
    return f"{ns / size:.{decimals}f} {name}"


def format_time(ns: int, resolution: int = 1000) -> str:
    """A time from the trace's start, with the digits that tell it from one `resolution` ns later."""
    size, name = _unit(max(ns, resolution))
    decimals = max(len(str(size)) - len(str(max(resolution, 1))), 0)
    whole, fraction = divmod(ns, size)
    digits = str(fraction).zfill(len(str(size)) - 1)[:decimals]
    return f"{whole}.{digits} {name}" if digits else f"{whole} {name}"


def format_date(epoch_ns: int) -> str | None:
    """ISO 8601 in UTC, to the nanosecond. None if the clock's offset is past any calendar."""
    seconds, fraction = divmod(epoch_ns, GIGA)
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{fraction:09d}+00:00"
    except (ValueError, OverflowError, OSError):
        return None


def parse_length(text: str) -> int:
    """`620ms`, `1.5 s` or `1m30s` in nanoseconds."""
    bare = text.strip().removeprefix("+").lower()
    terms = re.findall(_TERM, bare) if re.fullmatch(f"(?:{_TERM}){{1,4}}", bare) else []
    terms = [(digits, unit.removesuffix("s") if len(unit) > 3 else unit) for digits, unit in terms]
    if len(terms) == 1 and not terms[0][1]:
        if _number(terms[0][0], text):
            raise TraceError(f"{text!r} needs a unit: ns, us, ms or s")
        return 0
    if not terms or any(unit not in _UNITS for _, unit in terms):
        raise TraceError(f"{text!r} is not a time; write it like 620ms, 1.5s or 250us")
    return int(sum(_number(digits, text) * _UNITS[unit] for digits, unit in terms))


def _number(digits: str, text: str) -> Decimal:
    digits = digits.replace("_", "")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise TraceError(f"{text!r} could have a decimal comma or a thousands separator; write a point, or neither")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", digits):
        return Decimal(digits.replace(",", ""))
    if digits.count(",") + digits.count(".") > 1:
        raise TraceError(f"{text!r} is not a number; write it like 1234.5ms")
    return Decimal(digits.replace(",", "."))


def parse_time(text: str, start_clock_ns: int, epoch_offset_ns: int, duration_ns: int) -> int:
    """A time from the trace's start, a time of day, a date and time, Unix time, or `[seconds]` as in dmesg.

    What the text leaves open, such as the day, is settled by which reading comes nearest to the trace.
    """
    bracketed, bare = re.match(_BRACKETED, text), _bare(text)
    start = start_clock_ns + epoch_offset_ns

    def distance(ns: int) -> int:
        return max(-ns, ns - duration_ns, 0)

    if match := re.fullmatch(_CLOCK_TIME, bare):
        try:
            return min((moment - start for moment in _moments(match, start)), key=distance)
        except (ValueError, OverflowError, OSError) as error:
            raise TraceError(f"{text!r} is not a valid date or time: {error}") from None
    if match := re.fullmatch(r"@?(\d{1,20}(?:\.\d{1,12})?)", bare):
        number = Decimal(match[1])
        readings = [int(number * unit) - start for unit in (GIGA, 10**6, 1000, 1)]
        if bracketed:  # Babeltrace's --clock-cycles pads to 20 digits
            return min(*readings, int(number * (1 if len(bare) == 20 else GIGA)) - start_clock_ns, key=distance)
        # Where the trace's clock counts from the boot, a bare number could as well be a time from its start.
        if start > GIGA * GIGA and distance(nearest := min(readings, key=distance)) < 365 * _DAY:
            return nearest
        if number and not distance(on_clock := int(number * GIGA) - start_clock_ns):
            if re.fullmatch(r"\d+\.\d{6,}", bare) and distance(int(number * GIGA)):  # as perf and ftrace print it
                return on_clock
            raise TraceError(f"{text!r} is ambiguous; write {bare}s or {bare}ms from the start, or [{bare}] from boot")
    if ":" in bare or re.match(r"\d{4}-\d\d", bare):
        raise TraceError(f"{text!r} is not a time; write it like 620ms, 14:03:07.25 or 2026-05-01T14:03:07.25Z")
    return parse_length(bare)


def precision_of(text: str) -> int:
    """How long a stretch a time from a log stands for: a second or a minute. Any other is an instant, which is 0."""
    bare = _bare(text)
    if match := re.fullmatch(_CLOCK_TIME, bare):
        return 0 if match["fraction"] else GIGA if match["time"].count(":") == 2 else 60 * GIGA
    return GIGA if re.fullmatch(r"@?\d{10}", bare) else 0  # Unix time


def _bare(text: str) -> str:
    bracketed = re.match(_BRACKETED, text)
    return " ".join((bracketed[1] if bracketed else text).split()).rstrip(":;,")


def _zone(match: re.Match[str]) -> tzinfo | None:
    """None is local time, as logs and Babeltrace print it."""
    name = (match["zone"] or "").upper()
    if match["offset"]:
        return datetime.fromisoformat(f"2000-01-01T00:00{match['offset']}").tzinfo
    if name in ("Z", "UTC", "GMT"):
        return UTC
    if not name:
        return None
    if name not in time.tzname:  # abbreviations are not unique, so only this machine's own are understood
        raise ValueError(f"write the zone {name} as an offset, such as +01:00")
    return timezone(-timedelta(seconds=time.timezone if name == time.tzname[0] else time.altzone))


def _days(match: re.Match[str], near: datetime) -> list[datetime]:
    if not match["date"]:
        return [near + timedelta(days=offset) for offset in (0, 1, -1)]
    years = [match["year"]] if match["year"] else [near.year + offset for offset in (0, 1, -1)]
    days = []
    for date, form in product([match["date"], *(f"{match['date']} {year}" for year in years)], _DATE_FORMATS):
        with suppress(ValueError):
            days.append(datetime.strptime(date, form))
    if not days:
        raise ValueError("write the date like 2026-05-01")
    return days


def _moments(match: re.Match[str], near_ns: int) -> list[int]:
    """What a time could mean, in ns from the epoch: a missing day or year is one close to `near_ns`."""
    zone = _zone(match)
    hour, minute, second, *_ = (*map(int, match["time"].split(":")), 0)
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    fraction = int((match["fraction"] or "").replace(" ", "").ljust(9, "0")[:9])
    return [
        int(day.replace(hour=hour, minute=minute, second=second, tzinfo=zone, fold=fold).timestamp()) * GIGA + fraction
        for day in _days(match, datetime.fromtimestamp(near_ns // GIGA, zone))
        for fold in (0, 1)
    ]


def merged_windows(windows: list[tuple[int, int]]) -> list[Range]:
    found: list[Range] = []
    for begin, end in sorted(windows):
        if found and begin <= found[-1].end:
            found[-1] = Range(found[-1].begin, max(end, found[-1].end))
        else:
            found.append(Range(begin, end))
    return found

"""Ranges of time, and times as people write and read them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Self

from analyses.errors import TraceError

GIGA = 1_000_000_000
_UNITS = {
    **dict.fromkeys(("ns", "nsec"), 1),
    **dict.fromkeys(("us", "µs", "μs", "usec"), 1_000),
    **dict.fromkeys(("ms", "msec"), 1_000_000),
    **dict.fromkeys(("s", "sec"), GIGA),
    **dict.fromkeys(("m", "min"), 60 * GIGA),
    "h": 3600 * GIGA,
}
_LENGTH = re.compile(r"\+?([\d_]{0,30}[.,]?\d{0,30})\s*([^\d\s]*)")
_CLOCK_TIME = re.compile(
    r"(?:(?:(?P<iso>\d{4}[-/]\d\d[-/]\d\d)[T_ ]|(?:[a-z]{3} )?(?P<syslog>[a-z]{3} +\d\d?) )\s*)?"
    r"(?P<time>\d\d?:\d\d(?::\d\d)?)(?:[.,](?P<fraction>\d{1,18}))?\s*(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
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
    return next(((size, name) for size, name in ((GIGA, "s"), (10**6, "ms"), (1000, "us")) if ns >= size), (1, "ns"))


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
    return f"{whole}.{fraction:0{len(str(size)) - 1}d}"[: len(str(whole)) + decimals + bool(decimals)] + f" {name}"


def format_date(epoch_ns: int) -> str | None:
    """ISO 8601 in UTC, to the nanosecond. None if the clock's offset is past any calendar."""
    seconds, fraction = divmod(epoch_ns, GIGA)
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{fraction:09d}+00:00"
    except (ValueError, OverflowError, OSError):
        return None


def parse_length(text: str) -> int:
    """`620ms` or `1.5 s` in nanoseconds."""
    match = _LENGTH.fullmatch(text.strip())
    number = match[1].replace("_", "") if match else ""
    if not match or not number.strip(".,") or match[2].lower() not in (*_UNITS, ""):
        raise TraceError(f"{text!r} is not a time; write it like 620ms, 1.5s or 250us")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise TraceError(
            f"{text!r} could have a decimal comma or a thousands separator; write it with a point, or none"
        )
    value = Decimal(number.replace(",", "."))
    if value and not match[2]:
        raise TraceError(f"{text!r} needs a unit: ns, us, ms or s")
    return int(value * _UNITS.get(match[2].lower(), 1))


def parse_time(text: str, start_clock_ns: int, epoch_offset_ns: int, duration_ns: int) -> int:
    """A time from the trace's start, a time of day, a date and time, or `[seconds]` as dmesg prints them."""
    bare = text.strip().removeprefix("[").removesuffix("]").strip()
    start = start_clock_ns + epoch_offset_ns

    def distance(time: int) -> int:
        return max(-time, time - duration_ns, 0)

    if match := _CLOCK_TIME.fullmatch(bare):
        try:
            return min((time - start for time in _moments(match, start)), key=distance)
        except (ValueError, OverflowError, OSError) as error:
            raise TraceError(f"{text!r} is not a valid date or time ({error})") from None
    if re.fullmatch(r"\d{1,12}(\.\d{1,12})?", bare) and (bare != text.strip() or float(bare) > 1e9):
        seconds = int(Decimal(bare) * GIGA)
        return min(seconds - start, seconds - start_clock_ns, key=distance)
    return parse_length(bare)


def _moments(match: re.Match[str], near_ns: int) -> list[int]:
    """What a time could mean, in ns from the epoch: a missing day or year is one close to `near_ns`."""
    zone: tzinfo | None = None  # local time, as logs and Babeltrace print it
    if match["zone"]:
        zone = UTC if match["zone"].isalpha() else datetime.fromisoformat(f"2000-01-01T00:00{match['zone']}").tzinfo
    near = datetime.fromtimestamp(near_ns // GIGA, zone)
    if match["iso"]:
        days = [datetime.fromisoformat(match["iso"].replace("/", "-"))]
    elif match["syslog"]:
        years = {near.year, (near + timedelta(days=1)).year}
        days = [datetime.strptime(f"{year} {match['syslog']}", "%Y %b %d") for year in years]
    else:
        days = [near + timedelta(days=offset) for offset in (0, 1, -1)]
    hour, minute, second, *_ = (*map(int, match["time"].split(":")), 0)
    fraction = int((match["fraction"] or "").ljust(9, "0")[:9])
    return [
        int(day.replace(hour=hour, minute=minute, second=second, tzinfo=zone, fold=fold).timestamp()) * GIGA + fraction
        for day in days
        for fold in (0, 1)
    ]

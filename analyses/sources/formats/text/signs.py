"""What tells a trace from other text, and its lines from each other."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from analyses.base.cancel import checkpoint
from analyses.base.limits import Limit
from analyses.sources.formats.compressed import chunks_of, plain_start, uncompressed
from analyses.sources.formats.format import START_BYTES

COLOUR = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
SYSTRACE = b"<title>Android System Trace</title>"
DUMP_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:# tracer: \w|# captured on *:|cpus=\d+\s*$)")
ENTRIES = re.compile(rb"(?:entries-written: |us, #)(\d{1,18})/(\d{1,18})")  # in the buffer, and written to it
DROPPED_MESSAGES = r"printk messages dropped|Missed \d+ kernel messages|kmsg buffer overrun"
# Any flags, and perf's time of day, are between the two.
CPU_AND_TIME = re.compile(
    rb"(?:\[(?P<cpu>\d{1,4})\][ \t]{1,16}(?:[\w.]{1,8}[ \t]{1,16})?(?:[-\d]{10} [\d:.]{8,18} {1,16})?"
    rb"|(?<=[\d)]) {1,16}(?P<bare_cpu>\d{1,4})[A-Za-z.][\w.]{2,7} {1,16})"
    rb"(?:(?P<seconds>\d{1,10}[.,]\d{3,9})|(?P<us>\d{1,18})us.):(?= |$) *(?P<event>[\w:]{0,64})"
)
_SIGNS = [
    rb"# tracer: \w",
    rb"# captured on *:",  # perf script --header
    rb"\[\d{3,4}\][ \t]+(?:[\w.]{1,8}[ \t]+)?(?:[-\d]{10} [\d:.]+ +)?\d+(?:[.,]\d{3,9})?:\s",  # CPU, flags and time
    rb"(?m)^.{0,24} \d+ +(?:\[\d+\]|\d+\.\d{6,9}:) +\w+:\w+: ",  # perf script with no time, or no CPU
    rb"-\d+ +\d+[A-Za-z.][\w.]{2,7} +\d+(?:[.,]\d{3,9}|us.)?:\s",  # the same in the latency format
    rb"^(?:version = \d\s+)?(?:CPU \d+ is empty\s+)*cpus=\d+\s*$",  # trace-cmd report, with no events
    rb"\d(?:\.\d{6}| us) \| +\d+\) ",  # function_graph
    rb"\d\.\d{6} \[\d{4}\] .{1,200} \d+\.\d{3} +\d+\.\d{3} +\d+\.\d{3}",  # perf sched timehist
    rb"\] \d+\.\d{3}ms \(\+\d+\.\d{3}ms\): ",  # the option `verbose`
    rb"\xc2\xa0\d+(?:\.\d{6}|us.):|\d\.\d{6}:\xc2\xa0",  # blanks from a web page
]
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_SYSTEM_EVENTS = rb'"systemTraceEvents"\s{0,16}:\s{0,16}"(?!")'
_CLUES = (b"# tracer: ", b"sched_", b"timer_latency", b"_noise: ", b"us : ", b"systemTraceEvents")
_OVERLAP_BYTES = _HEADER_BYTES = 512
_STRAY_ZEROS = 3  # as a serial line gives; a zip's header has more


class Opening(NamedTuple):
    """The text around a file's first event."""

    text: bytes
    is_json: bool = False


def is_trace_text(start: bytes) -> bool:
    """An archive may hold text near its start too, but has zeros in its header."""
    if b"\0" in start[:_HEADER_BYTES]:
        return False
    plain = COLOUR.sub(b"", start)
    signs = [_SYSTEM_EVENTS] if _JSON.match(start) else _SIGNS
    return SYSTRACE in plain or any(re.search(sign, plain) for sign in signs)


def opening_of(file: Path) -> Opening | None:
    """None if it has none, or is no text. A console's log or a JSON trace may have its events at its very end."""
    from analyses.sources.formats.bounded import BAD_STREAM

    start = plain_start(file)
    if is_trace_text(start):
        return _opening(start)
    if start.lstrip(b"\0")[:_HEADER_BYTES].count(0) > _STRAY_ZEROS or not start.strip(b"\0"):
        return None
    signs = [_SYSTEM_EVENTS, *([] if _JSON.match(start) else _SIGNS)]
    with suppress(*BAD_STREAM, OSError), uncompressed(file) as content:
        text, searched = b"", 0
        for chunk in chunks_of(content):
            checkpoint()
            text = text[-_OVERLAP_BYTES:] + chunk
            if (at := _first_sign(text, signs)) is not None:
                at = max(at - _OVERLAP_BYTES, 0)  # with the heading of a dump
                return _opening((text[at : at + START_BYTES] + content.read(START_BYTES))[:START_BYTES])
            if (searched := searched + len(chunk)) > Limit.SEARCHED_TEXT_BYTES:
                break
    return None


def _opening(text: bytes) -> Opening:
    plain = COLOUR.sub(b"", text).replace(b"\r", b"\n")
    return Opening(plain, SYSTRACE not in plain and bool(re.search(_SYSTEM_EVENTS, plain)))


def _first_sign(text: bytes, signs: list[bytes]) -> int | None:
    if not any(clue in text for clue in _CLUES):
        return None
    return min((found.start() for sign in signs if (found := re.search(sign, text))), default=None)

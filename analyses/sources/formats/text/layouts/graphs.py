"""function_graph's text, in which events are comments. Source: kernel/trace/trace_functions_graph.c.

812.302009 |   1)  name-tid  |  d..2. |   0.412 us    |    /* event: fields */      all but the first two are optional
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

from analyses.sources.formats.text.signs import ENTRIES

_START = rb" *(?:(?P<seconds>\d{1,10}\.\d{6}) \| +|(?P<us>\d{1,15}) us \| +){1,2}(?P<cpu>\d{1,4})\) +"
SIGN = re.compile(rb"(?m)^" + _START)
_LINE = re.compile(
    _START + rb"(?:(?!/\*)(?P<name>[^|]{1,16}?)-(?P<tid>\d{1,9}) +\| +)?"
    rb"(?:(?P<flags>[A-Za-z.][\w.]{3,7}) ?\| +)?"
    rb"(?:[-+!#*@$] +)?(?P<duration>\d[\d.]{0,20} us)? *\|? *(?P<body>.*)"
)
_BANNER = re.compile(rb" *(?P<cpu>\d{1,4})\) +(.{1,16}?)-(\d{1,9}) +=> +(.{1,16}?)-(\d{1,9}) *")
_SWITCH = re.compile(rb"/\* sched_switch: .{0,64} prev_pid=(\d{1,9}) .{0,128} next_pid=(\d{1,9}) ")
_RULE = re.compile(rb" *-{20,} *")
_LOOK_AHEAD, _MOST_PARTS = 50_000, 8  # lines
_UNNAMED = b"<...>"

Thread = tuple[bytes, bytes]  # its name and its tid


def as_events(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Calls and returns get the names that trace-cmd gives them."""
    lines = _with_whole_comments(lines)
    first = list(islice(lines, _LOOK_AHEAD))
    running = {change[0]: change[1] for change in map(_change, reversed(first)) if change}
    for line in chain(first, lines):
        if change := _change(line):
            running[change[0]] = change[1]
        if found := _LINE.match(line):
            yield _as_event(found, running.get(int(found["cpu"]), (_UNNAMED, b"?")))
        elif not change and not _RULE.fullmatch(line):
            yield ENTRIES.sub(b"us", line)  # a call and its return may share one line
        if change:
            running[change[0]] = change[2]


def _with_whole_comments(lines: Iterator[bytes]) -> Iterator[bytes]:
    """A mail program may have wrapped them."""
    parts: list[bytes] = []
    for line in lines:
        if parts and (SIGN.match(line) or len(parts) == _MOST_PARTS):
            yield b" ".join(parts)
            parts = []
        parts.append(line.strip() if parts else line.rstrip())
        if parts[-1].endswith(b"*/") or not (SIGN.match(parts[0]) and (b"/*" in parts[0] or parts[0].endswith(b"|"))):
            yield b" ".join(parts)
            parts = []
    yield from parts


def _change(line: bytes) -> tuple[int, Thread, Thread] | None:
    """A CPU, the thread that leaves it, and the one that comes."""
    if banner := _BANNER.fullmatch(line):
        return int(banner["cpu"]), (banner[2], banner[3]), (banner[4], banner[5])
    if (switch := _SWITCH.search(line)) and (start := SIGN.match(line)):
        return int(start["cpu"]), (_UNNAMED, switch[1]), (_UNNAMED, switch[2])
    return None


def _as_event(found: re.Match[bytes], running: Thread) -> bytes:
    name, tid = (found["name"], found["tid"]) if found["tid"] else running
    seconds = found["seconds"] or b"%d.%06d" % divmod(int(found["us"]), 10**6)
    body = found["body"]
    if body.startswith(b"/*"):
        # One that lacks its end must not pass for whole.
        event = body[2:-2].strip() if body.endswith(b"*/") else body[2:].strip().rpartition(b" ")[0] + b" ..."
    else:
        kind = b"funcgraph_exit" if body.startswith((b"}", b"<=")) else b"funcgraph_entry"
        event = b" ".join(filter(None, [kind + b":", found["duration"], body]))
    return b"%16s-%-7s [%03d] %s %12s: %s" % (name, tid, int(found["cpu"]), found["flags"] or b"", seconds, event)

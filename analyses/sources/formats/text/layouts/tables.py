"""Two layouts in columns: `perf sched timehist`, and the latency format with ftrace's option `verbose`."""

import re
from collections.abc import Iterator

_TIME_AND_CPU = rb" *(?P<seconds>\d{1,10}\.\d{6,9}) \[(?P<cpu>\d{4})\] +(?:[ism] +)?"
_THREAD = rb"(?P<name><idle>|swapper(?= )|.{1,64}?(?=\[))(?:\[(?P<tid>-?\d{1,9})(?:/(?P<pid>-?\d{1,9}))?\])? +"
_MS = rb"\d{1,9}\.\d{3}"
# --show-prio adds a column before the times, and --pre-migrations and --state one each after them.
_ROW = re.compile(
    _TIME_AND_CPU
    + _THREAD
    + rb"(?:-?\d{1,3} +)?(?P<wait>%s) +(?P<delay>%s) +(?P<run>%s)(?: +%s)?(?: +(?P<state>[A-Za-z])(?= |$))?"
    % ((_MS,) * 4)
)
_REMARK = re.compile(_TIME_AND_CPU + _THREAD + rb"(?P<event>awakened|migrated): (?P<rest>.*)")
_LOSS = re.compile(rb" *\d+\.\d+ lost (\d{1,18}) events on cpu (\d{1,4})")
TIMEHIST_SIGN = re.compile(rb"(?m)^" + _ROW.pattern)

_VERBOSE = re.compile(
    rb"(?P<name>.{1,16}?) +(?P<tid>\d{1,9}) +(?P<cpu>\d{1,4}) (?P<flags>\d{1,3}) [0-9a-f]{8} [0-9a-f]{8,16} "
    rb"\[[0-9a-f]{8,16}\] (?P<ms>\d{1,12}\.\d{3})ms \(\+[\d.]{5,16}ms\): "
)
VERBOSE_SIGN = re.compile(rb"\] \d+\.\d{3}ms \(\+\d+\.\d{3}ms\): ")
_CONTEXT_LETTERS = {0x08: b"h", 0x10: b"s", 0x18: b"H", 0x40: b"z", 0x48: b"Z"}


def from_timehist(lines: Iterator[bytes]) -> Iterator[bytes]:
    yield b"# tracer: timehist"
    for line in lines:
        if row := _ROW.match(line):
            wait, delay, run = (int(row[key].replace(b".", b"")) * 1000 for key in ("wait", "delay", "run"))
            yield _start(row) + b"timehist: wait %d delay %d run %d ns %s" % (wait, delay, run, row["state"] or b"")
        elif remark := _REMARK.match(line):
            yield _start(remark) + remark["event"] + b": " + remark["rest"]
        elif loss := _LOSS.match(line):
            yield b"CPU:%s [LOST %s EVENTS]" % (loss[2], loss[1])
        elif re.search(rb"\d\.\d{6}", line):  # any other is a heading or the summary
            yield line


def _start(row: re.Match[bytes]) -> bytes:
    tid = b"?" if (row["tid"] or b"").startswith(b"-") else row["tid"] or b"0"
    pid = (row["pid"] or row["tid"] or b"-").lstrip(b"-") if tid != b"?" else b""
    return b"%16s-%-7s (%7s) [%03d] %s: " % (row["name"][-16:], tid, pid or b"-", int(row["cpu"]), row["seconds"])


def from_verbose(lines: Iterator[bytes]) -> Iterator[bytes]:
    for line in lines:
        if start := _VERBOSE.match(line):
            flags = b"..%s." % _CONTEXT_LETTERS.get(int(start["flags"]) & 0x58, b".")
            time = divmod(int(start["ms"].replace(b".", b"")), 10**6)
            told = start["name"], start["tid"], int(start["cpu"]), flags, *time, line[start.end() :]
            yield b"%16s-%-7s [%03d] %s %5d.%06d: %s" % told
        else:
            yield line

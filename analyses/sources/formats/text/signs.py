"""What tells a trace from other text, and its lines from each other."""

import re

COLOUR = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
SYSTRACE = b"<title>Android System Trace</title>"
DUMP_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:# tracer: \w|# captured on *:|cpus=\d+\s*$)")
ENTRIES = re.compile(rb"(?:entries-written: |us, #)(\d{1,18})/(\d{1,18})")  # in the buffer, and written to it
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
]


def is_trace_text(start: bytes) -> bool:
    """An archive may hold text near its start too, but has zeros in its header."""
    if b"\0" in start[:512]:
        return False
    plain = COLOUR.sub(b"", start)
    return SYSTRACE in plain or any(re.search(sign, plain) for sign in _SIGNS)

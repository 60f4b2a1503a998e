"""What tells a trace from other text."""

import re

COLOUR = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
SYSTRACE = b"<title>Android System Trace</title>"
_SIGNS = [
    rb"# tracer: \w",
    rb"# captured on *:",  # perf script --header
    rb"\[\d{3,4}\][ \t]+(?:[\w.]{3,8}[ \t]+)?\d+(?:\.\d{3,9})?: ",  # the CPU, any flags and the time
    rb"-\d+ +\d+[A-Za-z.][\w.]{2,7} +\d+(?:\.\d{3,9}|us.)?: ",  # the same in the latency format
    rb"^(?:version = \d\s+)?(?:CPU \d+ is empty\s+)*cpus=\d+\s*$",  # trace-cmd report, with no events
]


def is_trace_text(start: bytes) -> bool:
    """An archive may hold text near its start too, but has zeros in its header."""
    if b"\0" in start[:512]:
        return False
    plain = COLOUR.sub(b"", start)
    return SYSTRACE in plain or any(re.search(sign, plain) for sign in _SIGNS)

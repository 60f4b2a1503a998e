"""The file or peer that a thread was blocked on."""

import re

from analyses.base.errors import TraceError
from analyses.derived.calls import calls_of
from analyses.model.recording import Family
from analyses.model.tables import Mode
from analyses.trace import Trace

# Following descriptors reads the trace once more, which past this size would slow a triage down noticeably.
MOST_EVENTS = 1_000_000
_UNTELLING = re.compile(r"(socket|pipe|anon_inode)\b.*|.* of .*")


def blocked_on(trace: Trace, thread: int, time: int) -> str | None:
    """Only LTTng records paths and peers."""
    has_paths = Family.STATE_DUMP in trace.tracer.events and trace.has(Family.SYSCALLS)
    if not has_paths or not trace.facts.is_complete or trace.event_count > MOST_EVENTS:
        return None
    span = trace.thread_spans.at(thread, time)
    if span is None or span.syscall < Mode.FIRST_SYSCALL:
        return None
    try:
        calls = calls_of(trace)
    except TraceError:  # the triage needs only the index
        return None
    call = calls.at(thread, time)
    path = calls.path(call.file) if call and calls.files["name"][call.file] else None
    return None if path is None or (_UNTELLING.fullmatch(path) and "/" not in path) else path

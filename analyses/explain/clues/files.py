"""The file or peer that a thread was blocked on."""

import re
from contextlib import suppress

from analyses.base.errors import TraceError
from analyses.derived.calls.table import path_in_call
from analyses.model.io.syscalls import Use, meaning
from analyses.model.recording import Family
from analyses.trace import Trace, per_trace

_UNTELLING = re.compile(r"(socket|pipe|anon_inode)\b.*|.* of .*")


def blocked_on(trace: Trace, thread: int, time: int) -> str | None:
    """Only LTTng and the recorder give paths and peers."""
    has_paths = Family.STATE_DUMP in trace.tracer.events or trace.tracer.notes_descriptors
    if not has_paths or not trace.has(Family.SYSCALLS) or not trace.facts.is_complete:
        return None
    span = trace.thread_spans.at(thread, time)
    if span is None or meaning(trace.syscall_name(span.syscall)).use in (Use.NONE, Use.FUTEX, Use.FENCES):
        return None
    try:
        if trace.tracer.notes_descriptors and not trace.descriptors:
            return None
        path = path_in_call(trace, thread, time)
    except TraceError:  # the triage needs only the index
        return None
    return None if path is None or (_UNTELLING.fullmatch(path) and "/" not in path) else path


@per_trace
def fuse_daemons(trace: Trace) -> set[int]:
    """The processes that the recorder found with /dev/fuse open."""
    with suppress(TraceError):
        return {note.pid for note in trace.descriptors if note.path == "/dev/fuse"}
    return set()

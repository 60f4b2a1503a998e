"""The functions that the kernel's workers were given."""

from analyses.model.recording import Family
from analyses.model.tables import Change, ChangeSpan
from analyses.native.arrays import Mask, Table
from analyses.symbols.frame import StackFrame
from analyses.trace import Trace


def is_work(changes: Table) -> Mask:
    found: Mask = changes["state"] == Change.WORK
    return found


def function_of(trace: Trace, name: int, address: int) -> StackFrame:
    """From the columns of a change."""
    return StackFrame(trace.facts.names[name], True) if name else trace.symbols.kernel_frame(address % (1 << 64))


def work_at(trace: Trace, thread: int, time: int) -> str | None:
    """The function that a worker was in, if that is known."""
    if not trace.has(Family.WORK_ITEMS) or not trace.owners.is_kernel[thread]:
        return None
    last: ChangeSpan | None = trace.changes.neighbour(thread, time + 1, -1, is_work)
    if last is None or not (last.old or last.new) or trace.losses_in(last.begin, time):
        return None
    function = function_of(trace, last.old, last.new)
    return None if function.lack else function.name

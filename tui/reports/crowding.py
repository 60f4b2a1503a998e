"""Which incidents would only crowd the one that stands out. A screen folds them; JSON and CSV have them all."""

from typing import NamedTuple

from analyses.base.times import format_length
from analyses.detect.order.findings import Finding, Triage
from analyses.model.tables import is_real_time

_FAR_BELOW = 10  # times shorter than the incident


class Folded(NamedTuple):
    kept: list[Finding]
    rest: str  # what the others amount to, or nothing if there are none


def _foreground(head: Finding) -> list[Finding]:
    return [finding for finding in (head, *head.others) if finding.background is None]


def fold(result: Triage) -> Folded:
    """Where nothing stands out, nothing is folded.

    A program's real-time thread keeps its worst row, which is measured against its own deadline.
    """
    top, incidents = result.notable, result.incidents
    if top is None:
        return Folded(incidents, "")
    kept, others, real_time = list[Finding](), list[Finding](), set[int]()
    is_kernel = top.worst.trace.owners.is_kernel
    for head in incidents:
        waits = [finding.worst.wait for finding in _foreground(head)]
        is_near = any(_FAR_BELOW * wait.length >= top.worst.wait.length for wait in waits)
        urgent = {wait.thread for wait in waits if is_real_time(wait.prio) and not is_kernel[wait.thread]}
        (kept if head.incident <= top.incident or is_near or urgent - real_time else others).append(head)
        real_time |= urgent
    lengths = [finding.worst.wait.length for head in others for finding in _foreground(head)]
    kinds = [f"far shorter, {format_length(max(lengths))} at most"] if lengths else []
    kinds += ["background"] * any(head.background for head in others)
    return Folded(kept, f"The other delays are {', or '.join(kinds)}" if others else "")

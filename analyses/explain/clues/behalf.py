"""For whom a kernel thread sent requests to a disk: who dirtied the pages, or who asked a loop device."""

import re
from typing import NamedTuple

import numpy as np

from analyses.model.delays.thresholds import DIRTY_EXPIRY_NS, MAJORITY
from analyses.model.tables import Mark, MarkSpan
from analyses.native.arrays import Ints, Table, distinct
from analyses.queries.io.disks import SECTOR_BYTES, loop_devices, operations
from analyses.sources.tracers.tracer import Operation
from analyses.trace import Trace

_WRITES_BACK = re.compile(r"kworker/.*|flush-.*|jbd2/.*")
_MOST_HOPS = 4  # a flusher, a loop device's worker, and a flusher above that


class Asker(NamedTuple):
    thread: int
    is_writeback: bool = False
    is_guess: bool = False


def asker_of(trace: Trace, thread: int, requests: Table) -> Asker:
    """`requests` are those that the thread sent, and all of one operation."""
    found, sender = Asker(thread), thread
    for _ in range(_MOST_HOPS):
        if not trace.owners.is_kernel[found.thread]:
            break
        above = _served_by(trace, found.thread, int(requests["begin"].min()), int(requests["end"].max()), found)
        if len(above):
            sender = _largest(above["thread"], above["sectors"])
            found, requests = found._replace(thread=sender), above[above["thread"] == sender]
        elif found.thread == sender and (dirtier := _dirtier(trace, sender, requests)):
            found = dirtier._replace(is_guess=found.is_guess or dirtier.is_guess)
        else:
            break
    return Asker(thread) if trace.owners.is_kernel[found.thread] or not found.thread else found


def _served_by(trace: Trace, worker: int, begin: int, end: int, so_far: Asker) -> Table:
    """The requests to loop devices that the worker did then. Pages that it dirtied are written back later."""
    since = begin - DIRTY_EXPIRY_NS if so_far.is_writeback else begin
    requests = trace.block_requests.rows(loop_devices(trace), since, end + 1)
    return requests.compress((requests["completer"] == worker) & (requests["sectors"] > 0))


def _dirtier(trace: Trace, flusher: int, requests: Table) -> Asker | None:
    """The kernel tells only who first dirtied a file. The syscalls tell who wrote enough to matter."""
    if operations(trace, requests[:1])[0] != Operation.WRITE or not _WRITES_BACK.fullmatch(trace.thread_name(flusher)):
        return None
    until, size = int(requests["begin"].max()) + 1, int(requests["sectors"].sum()) * SECTOR_BYTES
    cached = _left_in_cache(trace, until - DIRTY_EXPIRY_NS, until, int(requests["end"].max()) + 1)
    first = _first_dirtier(trace, flusher, requests)
    if first and cached[trace.owners.siblings(first)].sum() > MAJORITY * size:
        return Asker(first, is_writeback=True)
    is_by_worker = bool(first and trace.owners.is_kernel[first])
    writer = int(cached.argmax()) if cached.max() > MAJORITY * size and not is_by_worker else first
    return Asker(writer, is_writeback=True, is_guess=not is_by_worker) if writer else None


def _left_in_cache(trace: Trace, begin: int, end: int, told_by: int) -> Ints:
    """By thread: the bytes that it wrote to files, less those that it sent to a disk itself.

    A write tells its size only when it returns, which may be after writeback has begun.
    """
    marks, requests = trace.marks.rows(None, begin, told_by), trace.block_requests.rows(None, begin, end)
    wrote, sent = marks[marks["state"] == Mark.WROTE], requests[operations(trace, requests) == Operation.WRITE]
    sizes = np.zeros(len(trace.threads), np.int64)
    np.add.at(sizes, wrote["thread"], wrote["number"])
    np.subtract.at(sizes, sent["thread"], sent["sectors"] * SECTOR_BYTES)
    return sizes


def _first_dirtier(trace: Trace, flusher: int, requests: Table) -> int:
    """Of the file that most of these bytes belong to, or 0. Two filesystems may have the same inode."""
    until = int(requests["begin"].max()) + 1
    begun = trace.marks.rows(flusher, 0, until)
    begun = begun[begun["state"] == Mark.WRITEBACK]
    last = begun["begin"].searchsorted(requests["begin"], "right") - 1
    if not (last >= 0).any():
        return 0
    inode = _largest(begun["number"][last[last >= 0]], requests["sectors"][last >= 0])
    marks = trace.marks.rows(None, until - DIRTY_EXPIRY_NS, until)
    marks = marks[(marks["state"] == Mark.DIRTIED) & (marks["number"] == inode)]
    return MarkSpan.of(marks[marks["begin"].argmin()]).thread if len(distinct(marks["device"])) == 1 else 0


def _largest(keys: Ints, weights: Ints) -> int:
    values, which = np.unique(keys, return_inverse=True)
    return int(values[np.bincount(which, weights).argmax()])

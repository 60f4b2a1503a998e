"""Who is charged for a sleep that a disk ended: the disk, unless a limit or a lack of memory is what sent it there."""

from analyses.explain.causes.entry import Causes, Match
from analyses.explain.causes.sleep import Sleep
from analyses.explain.clues.disks import likely_request
from analyses.explain.clues.memory import is_refault, swapped_in
from analyses.explain.clues.work_items import work_at
from analyses.model.delays.causes import About, Activity, CauseType
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.io.syscalls import writes_file
from analyses.model.recording import Family
from analyses.model.tables import LineKind, Mode, Reason
from analyses.symbols.meaning import Sign

DISKS: Causes[Sleep] = Causes()
_RELEASES_BIOS = "blk_throtl_dispatch_work_fn"


@DISKS.add(
    CauseType(
        kind="io-limit",
        activity=Activity.DISK,
        about=About.DISK,
        label="its cgroup's I/O limit",
        clause="{sufferer} was held back for {amount} by {its_groups} I/O limit{on_disk}",
        advice="The limit made it wait, and not the disk. Raise it (io.max, or io.weight and io.latency), or do less "
        "I/O in that cgroup.",
    )
)
def _io_limit(sleep: Sleep) -> Match:
    """blk-throttle keeps a bio out of every event, until a worker of kthrotld submits it."""
    if sleep.shows(Sign.IO_LIMIT):
        return sleep.disk
    span, request = sleep.span, None if sleep.is_brief else sleep.request
    if request is None or request.begin - span.begin <= MAJORITY * (span.end - span.begin):
        return None
    return sleep.disk if work_at(sleep.trace, request.thread, request.begin) == _RELEASES_BIOS else None


def _swap(likely: str) -> CauseType:
    return CauseType(
        kind="swap",
        activity=Activity.MEMORY,
        about=About.NOTHING,
        name="swap-in",
        label=f"{likely}swap-in",
        awaited=f"memory that had {likely}been swapped out",
        advice="Its memory was in swap, so a faster disk is no cure. Give it more memory (memory.max, or the "
        "machine's), protect what it has (memory.low), or keep it out of swap (memory.swap.max, mlockall).",
    )


@DISKS.add(_swap(""))
def swap_in(sleep: Sleep) -> Match:
    return 0 if sleep.shows(Sign.SWAP_IN) and not sleep.is_on_kernel_lock else None


@DISKS.add(_swap("likely "))
def _likely_swap_in(sleep: Sleep) -> Match:
    """A fault on a mapped file looks the same, but for the machine's count of pages that came from swap."""
    is_fault = sleep.disk and sleep.span.syscall == Mode.USER and sleep.signs is None
    return 0 if is_fault and sleep.request and swapped_in(sleep.trace, sleep.request) else None


def _thrashing(likely: str) -> CauseType:
    return CauseType(
        kind="thrashing",
        activity=Activity.MEMORY,
        about=About.DISK,
        label=f"page cache {likely}thrashing",
        clause="{sufferer} spent {amount} reading back pages that {its_groups} memory limit had "
        f"{likely}pushed out of the page cache",
        advice="The files that it uses do not fit in its cgroup's memory, so a faster disk is no cure. Raise "
        "memory.max and memory.high; workingset_refault_file in memory.stat counts such pages.",
    )


@DISKS.add(_thrashing(""))
def _refault(sleep: Sleep) -> Match:
    is_miss = sleep.disk and sleep.shows(Sign.PAGE_CACHE)
    return sleep.disk if is_miss and is_refault(sleep.trace, sleep.ending) else None


@DISKS.add(_thrashing("likely "))
def _likely_refault(sleep: Sleep) -> Match:
    """With no stack, it may have been direct I/O, which no cache serves."""
    return sleep.disk if sleep.disk and sleep.signs is None and is_refault(sleep.trace, sleep.ending) else None


@DISKS.add(
    CauseType(
        kind="disk",
        activity=Activity.DISK,
        about=About.DISK,
        label="disk {subject}",
        awaited="disk {subject}{behind}",
        advice="{disk_advice}",
        wants=(Family.DISK_REQUESTS,),
    )
)
def disk(sleep: Sleep) -> Match:
    """A loop device has no time of its own. The path goes on to its worker, and so to the disk below."""
    return None if sleep.waker else sleep.disk or None


@DISKS.add(
    CauseType(
        kind="disk",
        activity=Activity.DISK,
        about=About.DISK,
        label="likely {disk}",
        awaited="what was likely {disk}{behind}",
        advice="{disk_advice}",
        wants=(Family.DISK, Family.DISK_REQUESTS, Family.WAKERS),
    )
)
def likely_disk(sleep: Sleep) -> Match:
    """With no completion at the wake-up: the BLOCK softirq, a request that fits, a device's IRQ, or the stack."""
    trace, ending = sleep.trace, sleep.ending
    if ending.reason == Reason.DISK:
        return None if sleep.waker else 0
    if not sleep.is_uninterruptible or ending.reason not in (Reason.UNKNOWN, Reason.INTERRUPT):
        return None
    if sleep.is_on_kernel_lock or sleep.shows(Sign.DIRTY_LIMIT) or sleep.shows(Sign.GRACE_PERIOD):
        return None
    if not trace.has(Family.DISK):
        is_device = ending.reason == Reason.INTERRUPT and trace.lines[ending.subject].kind == LineKind.HARD
        return 0 if (is_device and ending.subject) or sleep.shows(Sign.STORAGE) else None
    request = None if ending.subject else likely_request(trace, sleep.span)
    return None if request is None else request.disk


def _dirty_pages(likely: str) -> CauseType:
    return CauseType(
        kind="disk",
        activity=Activity.DISK,
        about=About.NOTHING,
        name="dirty page limit",
        label=f"{likely}the dirty page limit",
        clause=f"{{sufferer}} was {likely}held back for {{amount}}, as too many dirty pages awaited the disk",
        advice="Writers outrun writeback. Compare Dirty in /proc/meminfo with vm.dirty_bytes or vm.dirty_ratio, and "
        "find the heaviest writer with `pidstat -d`.",
    )


@DISKS.add(_dirty_pages(""))
def _dirty_limit(sleep: Sleep) -> Match:
    return 0 if sleep.shows(Sign.DIRTY_LIMIT) else None


@DISKS.add(_dirty_pages("likely "))
def _likely_dirty_limit(sleep: Sleep) -> Match:
    """balance_dirty_pages slows a writer down with uninterruptible naps."""
    is_write = sleep.is_nap and writes_file(sleep.trace.syscall_name(sleep.span.syscall))
    return 0 if is_write and sleep.signs is None else None

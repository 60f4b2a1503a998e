"""Who is charged while a filesystem holds a thread up, with no disk at fault."""

import re

from analyses.explain.causes.entry import Causes, Match
from analyses.explain.causes.sleep import Sleep
from analyses.explain.clues.files import fuse_daemons
from analyses.explain.clues.work_items import work_at
from analyses.model.delays.causes import About, Activity, CauseType
from analyses.model.io.syscalls import Target, Use, Waits, meaning
from analyses.model.tables import Flag, Mark
from analyses.symbols.meaning import Sign

FILESYSTEMS: Causes[Sleep] = Causes()
_NFS_WORK = re.compile(r"rpc_async_\w+|xs_\w+_workfn")  # net/sunrpc/sched.c and xprtsock.c


@FILESYSTEMS.add(
    CauseType(
        kind="frozen",
        activity=Activity.FILES,
        about=About.THREAD,
        label="a frozen filesystem",
        awaited="a frozen filesystem{thawed_by}",
        advice="A freeze stops every write, as for a snapshot (fsfreeze, LVM, a cloud's agent). Keep it shorter, take "
        "snapshots at a quiet time, or move this file to another filesystem.",
        goes_on=True,
    )
)
def _frozen(sleep: Sleep) -> Match:
    """Writers queue on a lock that the freeze holds, and the call that thaws wakes them."""
    span = sleep.span
    if sleep.shows(Sign.FROZEN_FILES):
        return sleep.waker
    if not sleep.is_uninterruptible or not span.waker or sleep.is_brief:
        return None
    has_thawed = Mark.THAWED_FILES in sleep.trace.marks.rows(span.waker, span.begin, span.end + 1)["state"]
    return span.waker if has_thawed and sleep.wakers_call.use == Use.COMMANDS else None


def _fuse(likely: str) -> CauseType:
    return CauseType(
        kind="fuse",
        activity=Activity.FILES,
        about=About.THREAD,
        label=f"{likely}the FUSE daemon {{subject}}",
        awaited=f"{likely and 'what was likely '}the FUSE daemon {{subject}}",
        advice="The file lies on a FUSE filesystem, which {subject} serves. Keep it off the hot path, or cache it."
        "{inner_advice}",
        goes_on=True,
    )


def _daemon(sleep: Sleep) -> int:
    """The other program that ended a wait for a file, as a daemon does by writing its answer to /dev/fuse."""
    trace, span, waker = sleep.trace, sleep.span, sleep.span.waker
    if not waker or sleep.is_brief or trace.owners.is_kernel[waker] or sleep.is_on_kernel_lock:
        return 0
    if trace.waits_in(span.syscall) not in (Waits.NOTHING, Waits.INPUT, Waits.UNTOLD) or span.flags & Flag.LOCK:
        return 0
    daemon = int(trace.owners.eldest[waker])
    return 0 if daemon == trace.owners.eldest[span.thread] else daemon


@FILESYSTEMS.add(_fuse(""))
def _fuse_request(sleep: Sleep) -> Match:
    daemon = _daemon(sleep)
    if not daemon or meaning(sleep.trace.syscall_name(sleep.span.syscall)).target == Target.SOCKET:
        return None
    if Sign.FUSE in (sleep.signs_even_if_plain or ()):
        return daemon
    return daemon if sleep.trace.pid(sleep.waker) in fuse_daemons(sleep.trace) and _is_answered(sleep) else None


@FILESYSTEMS.add(_fuse("likely "))
def _likely_fuse_request(sleep: Sleep) -> Match:
    """No other filesystem lets such a call sleep interruptibly until another program writes."""
    call = meaning(sleep.trace.syscall_name(sleep.span.syscall))
    is_on_file = call.use in (Use.NAMES, Use.OPENS, Use.SYNCS, Use.READS, Use.WRITES) and call.target == Target.FILE
    if not is_on_file or sleep.is_uninterruptible or not (daemon := _daemon(sleep)):
        return None
    return daemon if sleep.signs_even_if_plain is None and _is_answered(sleep) else None


def _is_answered(sleep: Sleep) -> bool:
    return sleep.wakers_call.use in (Use.WRITES, Use.SPLICES) and sleep.wakers_call.target != Target.SOCKET


NFS = CauseType(
    kind="nfs",
    activity=Activity.FILES,
    about=About.NOTHING,
    name="{nfs_server}",
    label="an NFS server",
    awaited="{nfs_server}",
    advice="The file lies on NFS. `nfsiostat` gives the server's round trips, and `nfsstat -c` the retransmissions. "
    "Look at that server, or keep the file off the hot path.{inner_advice}",
    goes_on=True,
)


@FILESYSTEMS.add(NFS)
def _nfs(sleep: Sleep) -> Match:
    """Each answer comes through a worker of the kernel's RPC client."""
    trace, span = sleep.trace, sleep.span
    if not sleep.is_uninterruptible or sleep.is_brief or sleep.is_on_kernel_lock or sleep.shows(Sign.DIRTY_LIMIT):
        return None
    is_nfs = sleep.shows(Sign.NFS) or _NFS_WORK.fullmatch(work_at(trace, span.waker, span.end) or "")
    return 0 if is_nfs else None

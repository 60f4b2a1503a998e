"""How the arguments and results of syscalls are written. The constants are those of include/uapi in Linux."""

import errno
from collections.abc import Callable, Mapping
from functools import partial

from analyses.sources.formats.shapes import ADDRESS, Style, Way, written

MAX_ERRNO = 4095
# From include/linux/errno.h. Only a tracer sees these.
_RESTARTS = {512: "ERESTARTSYS", 513: "ERESTARTNOINTR", 514: "ERESTARTNOHAND", 516: "ERESTART_RESTARTBLOCK"}
_ERRORS = {**errno.errorcode, errno.EAGAIN: "EAGAIN", errno.EOPNOTSUPP: "EOPNOTSUPP", **_RESTARTS}
_SAME_EVERYWHERE = 34  # of the errors
_OWN_NUMBERS = ("mips", "sparc", "alpha", "parisc")  # these number errors, signals and many flags in their own ways
_RETURN_ADDRESSES = ("mmap", "mmap2", "mmap_pgoff", "mremap", "brk", "shmat")


def error_name(machine: str | None, ret: int) -> str | None:
    if not -MAX_ERRNO <= ret < 0:
        return None
    is_unlike = (machine or "").startswith(_OWN_NUMBERS) and _SAME_EVERYWHERE < -ret < min(_RESTARTS)
    return (None if is_unlike else _ERRORS.get(-ret)) or f"errno {-ret}"


def _numbered(prefix: str, names: str, first: int = 0) -> dict[int, str]:
    """A dash stands for a number with no name."""
    return {number: prefix + name for number, name in enumerate(names.split(), first) if name != "-"}


def _constant(names: Mapping[int, str], mask: int = -1, flags: Mapping[int, str] | None = None) -> Style:
    """An int whose bits under `mask` are one of `names`, and whose others are flags."""
    return Style(Way.ASKED, spell=partial(_spell_constant, names, mask, flags or {}))


def _spell_constant(names: Mapping[int, str], mask: int, flags: Mapping[int, str], value: int) -> str:
    value = int(written(Way.SIGNED, 32, value))
    parts = [names.get(value & mask, str(value & mask))] if mask else []
    left = value & ~mask & 0xFFFF_FFFF
    for bits, name in flags.items():
        if left & bits == bits:
            parts.append(name)
            left &= ~bits
    return "|".join([*parts, f"{left:#x}"] if left else parts) or names.get(0, "0")


def _mode(value: int) -> str:
    return f"0{value & 0xFFFF:o}" if value & 0xFFFF else "0"


_INT, _COUNT, _LONG, _FLAGS = Style(Way.SIGNED, 32), Style(Way.UNSIGNED, 32), Style(Way.SIGNED), Style(Way.HEX, 32)
_CLOCKS = "REALTIME MONOTONIC PROCESS_CPUTIME_ID THREAD_CPUTIME_ID MONOTONIC_RAW REALTIME_COARSE MONOTONIC_COARSE"
_FUTEX_OPS = (
    "WAIT WAKE FD REQUEUE CMP_REQUEUE WAKE_OP LOCK_PI UNLOCK_PI TRYLOCK_PI WAIT_BITSET WAKE_BITSET WAIT_REQUEUE_PI "
    "CMP_REQUEUE_PI LOCK_PI2"
)
_SIGNALS = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG "
    "XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_OPEN_FLAGS = {  # the others differ on Arm and PowerPC
    0o100: "O_CREAT",
    0o200: "O_EXCL",
    0o400: "O_NOCTTY",
    0o1000: "O_TRUNC",
    0o2000: "O_APPEND",
    0o4000: "O_NONBLOCK",
    0o4010000: "O_SYNC",
    0o10000: "O_DSYNC",
    0o2000000: "O_CLOEXEC",
    0o10000000: "O_PATH",
}
_MAP_FLAGS = {0x10: "MAP_FIXED", 0x20: "MAP_ANONYMOUS", 0x8000: "MAP_POPULATE", 0x20000: "MAP_STACK"}
_MESSAGE_FLAGS = {2: "MSG_PEEK", 0x40: "MSG_DONTWAIT", 0x100: "MSG_WAITALL", 0x4000: "MSG_NOSIGNAL", 0x8000: "MSG_MORE"}
_ADVICE = _numbered("MADV_", "NORMAL RANDOM SEQUENTIAL WILLNEED DONTNEED - - - FREE REMOVE DONTFORK DOFORK")
_FILE_COMMANDS = _numbered("F_", "DUPFD GETFD SETFD GETFL SETFL GETLK SETLK SETLKW") | {1030: "F_DUPFD_CLOEXEC"}

# By a parameter's name, or by a call and a parameter. The names are those of `signatures`, and LTTng's for them.
_ANYWHERE = {
    "act addr arg arg2 arg3 arg4 arg5 argp args argv attr_uptr brk buf buff buffer child_tid cpup "
    "created_timer_id ctx_id ctxp data dev_name dir_name dirent envp event events exp fildes_ptr filename grouplist "
    "head info infop inp iocbpp mmsg msg msgp name new_addr new_rlim new_setting newname newsp nodep nset oact off_in "
    "off_out offset_ptr old_rlim old_setting oldname open_how optval oset otmr outp ovalue param params parent_tid "
    "path pathname result rlim rmtp rqtp rseq ru sigmask start stat_addr statbuf tbuf tidptr timer_event_spec tloc "
    "tp tsops tsp tv tvp type_name tz uaddr uaddr2 uargs uattr ubuf ufds uinfo uiov umyaddr uname unewset uoss "
    "upeer_addrlen upeer_sockaddr user_mask user_mask_ptr uservaddr usockaddr usockaddr_len usockvec uss uthese utime "
    "utimes utmr uts value vec waiters recvfrom.addr_len getsockopt.optlen pipe.fildes pipe2.fildes "
    "sendfile64.offset pselect6.sig recvmmsg.timeout io_getevents.timeout semtimedop.timeout "
    "epoll_pwait2.timeout": ADDRESS,
    "addr_len addrlen backlog bufsiz call cpu cpu_id epfd error_code fd fd_in fd_out fdin fdout fildes gid "
    "gidsetsize group group_fd how in_fd level maxevents msqid n newfd niceval oldfd optlen optname option out_fd "
    "pgid pid pidfd policy protocol resource semid tgid timeout timeout_msecs timer_id ufd uid upid user wd which "
    "who behavior sig type advice membarrier.cmd bpf.cmd": _INT,
    "entries max_fd min_complete nfds nr_args nr_events nr_futexes nsops opcode seconds to_submit val": _COUNT,
    "argsz count len len_in length min_nr msgsz msgtyp nbytes new_len nr nr_segs off offset offset_high offset_low "
    "old_len pgoff pos pos_h pos_l request rseq_len sigsetsize size sizemask usize vlen": _LONG,
    "cmd flag flags mask mode msgflg op options signature rseq.sig unshare_flags val3": _FLAGS,
    "clone_flags": Style(Way.HEX),
    "open.mode openat.mode creat.mode mkdir.mode mkdirat.mode chmod.mode fchmod.mode fchmodat.mode umask.mask": Style(
        Way.ASKED, spell=_mode
    ),
    "dfd olddfd newdfd": _constant({-100: "AT_FDCWD"}),
    "whence": _constant(_numbered("SEEK_", "SET CUR END DATA HOLE")),
    "which_clock clockid": _constant(_numbered("CLOCK_", f"{_CLOCKS} BOOTTIME")),
    "prot": _constant({0: "PROT_NONE"}, 0, {1: "PROT_READ", 2: "PROT_WRITE", 4: "PROT_EXEC"}),
    "family": _constant({1: "AF_UNIX", 2: "AF_INET", 10: "AF_INET6", 16: "AF_NETLINK", 17: "AF_PACKET"}),
    "futex.op": _constant(_numbered("FUTEX_", _FUTEX_OPS), 0x7F, {0x80: "PRIVATE", 0x100: "CLOCK_REALTIME"}),
    "epoll_ctl.op": _constant(_numbered("EPOLL_CTL_", "ADD DEL MOD", 1)),
    "flock.cmd": _constant({}, 0, {1: "LOCK_SH", 2: "LOCK_EX", 4: "LOCK_NB", 8: "LOCK_UN"}),
    "shutdown.how": _constant(_numbered("SHUT_", "RD WR RDWR")),
    "clock_nanosleep.flags": _constant({}, 0, {1: "TIMER_ABSTIME"}),
    "send.flags sendto.flags sendmsg.flags sendmmsg.flags recv.flags recvfrom.flags recvmsg.flags recvmmsg.flags": (
        _constant({}, 0, _MESSAGE_FLAGS)
    ),
}
_ON_MOST_MACHINES = {
    "sig": _constant(_numbered("SIG", _SIGNALS, 1)),
    "behavior": _constant(_ADVICE),
    "open.flags openat.flags": _constant(_numbered("O_", "RDONLY WRONLY RDWR"), 3, _OPEN_FLAGS),
    "mmap.flags mmap2.flags": _constant(_numbered("MAP_", "SHARED PRIVATE SHARED_VALIDATE", 1), 0xF, _MAP_FLAGS),
    "fcntl.cmd fcntl64.cmd": _constant(_FILE_COMMANDS),
    "rt_sigprocmask.how": _constant(_numbered("SIG_", "BLOCK UNBLOCK SETMASK")),
    "socket.type socketpair.type": _constant(
        _numbered("SOCK_", "STREAM DGRAM RAW RDM SEQPACKET", 1), 0xF, {0o4000: "NONBLOCK", 0o2000000: "CLOEXEC"}
    ),
}


class Arguments:
    """Those of one machine."""

    def __init__(self, machine: str | None) -> None:
        has_own_numbers = (machine or "").startswith(_OWN_NUMBERS)
        tables = _ANYWHERE | ({} if has_own_numbers else _ON_MOST_MACHINES)
        self._styles = {key: style for keys, style in tables.items() for key in keys.split()}
        self._error: Callable[[int], str | None] = partial(error_name, machine)

    def style(self, call: str, parameter: str) -> Style | None:
        if parameter != "ret":
            return self._styles.get(f"{call.removesuffix('_time64')}.{parameter}") or self._styles.get(parameter)
        if call in _RETURN_ADDRESSES:
            return Style(Way.ASKED, spell=partial(self._result, Way.HEX))
        return Style(Way.ASKED_IF_NEGATIVE, spell=partial(self._result, Way.SIGNED))

    def _result(self, way: Way, value: int) -> str:
        signed = int(written(Way.SIGNED, 64, value))
        error = self._error(signed)
        return f"{signed} ({error})" if error else written(way, 64, value)

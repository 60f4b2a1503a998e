"""Writes an LTTng trace of syscalls and block requests, in which each step takes the time that it is given."""

from tests.support.ctf_writer import EVENTS, SLEEPING, TraceWriter

_TRANSFER = {"fd": "I", "count": "Q"}
_ENTRIES = {
    "openat": {"dfd": "i", "filename": "string", "flags": "i"},
    "read": _TRANSFER,
    "write": _TRANSFER,
    "fsync": {"fd": "I"},
    "close": {"fd": "I"},
    "dup2": {"oldfd": "I", "newfd": "I"},
    "execve": {"filename": "string"},
    "chdir": {"filename": "string"},
    "connect": {"fd": "i", "family": "i", "dport": "H", "_v4addr_length": "B", "v4addr": "B[_v4addr_length]"},
    "exit_group": {"error_code": "i"},
    **{f"other{number}": {"fd": "I"} for number in range(300)},  # with only a few, descriptors are not followed
}
_REQUEST = {"dev": "I", "sector": "Q", "nr_sector": "I", "rwbs": "I"}
CALL_EVENTS = {
    **EVENTS,
    **{f"syscall_entry_{name}": fields for name, fields in _ENTRIES.items()},
    **{f"syscall_exit_{name}": {"ret": "q"} for name in _ENTRIES},
    **{f"block_rq_{name}": _REQUEST for name in ("insert", "issue", "requeue", "complete")},
    "lttng_statedump_file_descriptor": {"pid": "i", "fd": "i", "flags": "I", "filename": "string"},
}
HERE, CLOSES_ON_EXEC = -100, 0o2000000
_DISK, _WRITE = 8 << 20, 1


class Caller(TraceWriter):
    """One CPU, on which thread 100 runs at first."""

    def __init__(self, folder):
        super().__init__(folder, events=CALL_EVENTS)
        self.time, self.tid = 0, 0
        self.runs(100)

    def passes(self, length=1000):
        self.time += length
        return self.time

    def runs(self, tid, leaving=SLEEPING):
        self.switch(self.passes(), 0, self.tid, tid, leaving)
        self.tid = tid

    def call(self, name, *arguments, ret=0, takes=1000, sleeps=0, state=SLEEPING):
        values = [one.encode() if isinstance(one, str) else one for one in arguments]
        self.event(self.passes(), 0, f"syscall_entry_{name}", *values)
        if sleeps:
            self.switch(self.time, 0, self.tid, 0, state)
            self.wake(self.passes(sleeps), 0, self.tid)
            self.switch(self.time, 0, 0, self.tid)
        if ret is not None:
            self.event(self.passes(takes), 0, f"syscall_exit_{name}", ret)

    def opens(self, path, descriptor, flags=0):
        self.call("openat", HERE, path, flags, ret=descriptor)

    def writes(self, descriptor, size=10, **how):
        self.call("write", descriptor, size, ret=size, **how)

    def forks(self, child):
        self.fork(self.passes(), 0, self.tid, child)
        self.wake(self.time, 0, child)

    def request(self, after, step, sector, sectors):
        self.event(self.passes(after), 0, f"block_rq_{step}", _DISK, sector, sectors, _WRITE)

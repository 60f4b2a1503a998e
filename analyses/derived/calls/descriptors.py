"""Follows each process's descriptors to files. The constants are those of include/uapi/asm-generic/fcntl.h."""

import posixpath
from dataclasses import dataclass, field

import numpy as np

from analyses.base.names import Names
from analyses.model.io.calls import File
from analyses.model.io.syscalls import Use
from analyses.model.records import Missing
from analyses.native.arrays import Ints
from analyses.trace import Trace

_AT_FDCWD = -100
O_CLOEXEC = 0o2000000  # and the like flags of socket, pipe2, dup3 and others
_F_DUPFD, _F_SETFD, _F_DUPFD_CLOEXEC = 0, 2, 1030
_CLOSE_RANGE_CLOEXEC = 4
_IN_PROGRESS = -115
_KINDS = {"pipe": "pipe", "socketpair": "socket pair", "socket": "socket", "epoll": "epoll", "inotify": "inotify"}
CHANGES_DESCRIPTORS = (
    *(Use.OPENS, Use.MAKES, Use.PAIRS, Use.ACCEPTS, Use.CONNECTS, Use.DUPLICATES, Use.CONTROLS),
    *(Use.CLOSES, Use.CLOSES_RANGE, Use.CHANGES_FOLDER, Use.EXECUTES),
)


@dataclass
class _OpenFiles:
    files: dict[int, int] = field(default_factory=dict)  # by descriptor; AT_FDCWD stands for the current folder
    closed_on_exec: set[int] = field(default_factory=set)
    unnamed: dict[int, int] = field(default_factory=dict)  # files that a later dump may still name


@dataclass(slots=True)
class Finished:
    """A syscall that has returned."""

    use: int
    syscall: str
    process: int
    owner: str  # the thread's name
    first: int
    second: int
    third: int
    name: int  # of its path or its peer
    ret: int
    pair: tuple[int, int]


def table_owners(trace: Trace) -> Ints:
    """For each thread, the one that stands for its process. The main one may sleep throughout, as a JVM's does."""
    owners, pids = trace.owners.main_threads.copy(), trace.threads["process"]
    orphans = np.flatnonzero((pids > 0) & (trace.threads["tid"][owners] != pids))
    _, firsts, places = np.unique(pids[orphans], return_index=True, return_inverse=True)
    owners[orphans] = orphans[firsts[places]]
    return owners


class Descriptors:
    """A process is known by the thread that stands for it. File 0 stands for none."""

    def __init__(self, names: Names, can_follow: bool, has_dumps: bool) -> None:
        """Unless all syscalls were recorded, a descriptor may change unseen, and cannot be followed."""
        self.files = [File(0, Missing.VALUE, 0)]
        self._names, self._can_follow, self._has_dumps = names, can_follow, has_dumps and can_follow
        self._tables: dict[int, _OpenFiles] = {}
        self._named: dict[int, int] = {}
        self.changed: list[tuple[int, int]] = []  # a process and a descriptor, for which `file_of` may now differ

    def file_of(self, process: int, descriptor: int) -> int:
        table = self._table(process)
        if descriptor in table.files:
            return table.files[descriptor]
        if descriptor < 0:
            return 0
        if descriptor not in table.unnamed:
            table.unnamed[descriptor] = len(self.files)
            self.files.append(File(0, descriptor, process))
        return table.unnamed[descriptor]

    def retire(self, process: int, descriptor: int) -> None:
        """It is changing, so a later dump may be of another file."""
        self.changed.append((process, descriptor))
        if self._has_dumps:
            self._table(process).unnamed.pop(descriptor, None)

    def path_of(self, process: int, folder: int, name: int) -> int:
        """A relative path stays so, unless its folder is known. `folder` is a descriptor, if the call takes one."""
        folder = _AT_FDCWD if folder == Missing.VALUE else folder
        if name <= 0:  # the tracer gives no paths, or could not read this one
            return 0
        start = self._names.texts[self.files[self._table(process).files.get(folder, 0)].name]
        path = self._names.texts[name]
        if start.startswith("/") and not path.startswith("/"):
            path = posixpath.join(start, path.removeprefix("./")) if path != "." else start
        return self._file_named(path)

    def _file_named(self, text: str) -> int:
        name = self._names.number(text)
        if name not in self._named:
            self._named[name] = len(self.files)
            self.files.append(File(name, Missing.VALUE, 0))
        return self._named[name]

    def _table(self, process: int) -> _OpenFiles:
        if process not in self._tables:
            self._tables[process] = _OpenFiles()
        return self._tables[process]

    def _bind(self, process: int, descriptor: int, file: int, flags: int = 0) -> None:
        """With no file, or one that has no name, the descriptor becomes unknown."""
        table = self._table(process)
        table.closed_on_exec.discard(descriptor)
        self.retire(process, descriptor)
        if self._can_follow and self.files[file].name:
            table.files[descriptor] = file
            if flags > 0 and flags & O_CLOEXEC:
                table.closed_on_exec.add(descriptor)
        else:
            table.files.pop(descriptor, None)

    def apply(self, call: Finished) -> int:
        """Gives the file that it made, or 0."""
        process, first = call.process, call.first
        if call.use == Use.CLOSES:  # Linux frees the descriptor even if close fails
            self._bind(process, first, 0)
        elif call.use == Use.CONNECTS and call.name > 0 and call.ret in (0, _IN_PROGRESS):
            flags = O_CLOEXEC if first in self._table(process).closed_on_exec else 0
            self._bind(process, first, made := self._file_named(self._names.texts[call.name]), flags)
            return made
        elif call.use == Use.CONNECTS and self._has_dumps and call.name <= 0 and call.ret in (0, _IN_PROGRESS):
            self._bind(process, first, 0)  # its peer is for a later dump to tell
            self.files[made := self.file_of(process, first)].name = self._names.number(f"socket of {call.owner}")
            return made
        elif call.ret >= 0:
            return self._succeed(call)
        return 0

    def _succeed(self, call: Finished) -> int:
        process, first, table, made = call.process, call.first, self._table(call.process), 0
        match call.use:
            case Use.OPENS:
                self._bind(process, call.ret, self.path_of(process, first, call.name), call.third)
            case Use.ACCEPTS:
                made = self._file_named(self._names.texts[call.name]) if call.name > 0 else 0
                self._bind(process, call.ret, made, call.third)
            case Use.MAKES | Use.PAIRS:
                kind = next((kind for start, kind in _KINDS.items() if call.syscall.startswith(start)), None)
                made = self._file_named(f"{kind or call.syscall.partition('_')[0].rstrip('24')} of {call.owner}")
                flags = call.second if call.syscall.startswith("socket") else call.third
                for descriptor in [call.ret] if call.use == Use.MAKES else filter((0).__le__, call.pair):
                    self._bind(process, descriptor, made, flags)
            case Use.DUPLICATES if first != call.ret:
                self._bind(process, call.ret, table.files.get(first, 0), call.third if call.syscall == "dup3" else 0)
            case Use.CONTROLS if call.second in (_F_DUPFD, _F_DUPFD_CLOEXEC):
                self._bind(process, call.ret, table.files.get(first, 0), O_CLOEXEC if call.second else 0)
            case Use.CONTROLS if call.second == _F_SETFD and first in table.files:
                self._bind(process, first, table.files[first], O_CLOEXEC if call.third & 1 else 0)
            case Use.CLOSES_RANGE:
                last = call.second % (1 << 32)
                for descriptor in [one for one in table.files | table.unnamed if first <= one <= last]:
                    is_marked = call.third > 0 and call.third & _CLOSE_RANGE_CLOEXEC
                    self._bind(process, descriptor, table.files.get(descriptor, 0) if is_marked else 0, O_CLOEXEC)
            case Use.CHANGES_FOLDER:
                by_path = self.path_of(process, _AT_FDCWD, call.name)
                self._bind(process, _AT_FDCWD, table.files.get(first, 0) if call.syscall == "fchdir" else by_path)
            case Use.EXECUTES:
                for descriptor in [*table.closed_on_exec, *table.unnamed]:
                    self._bind(process, descriptor, 0)
        return made

    def dump(self, process: int, descriptor: int, name: int, flags: int) -> None:
        """A state dump or a note also names what was used since the descriptor last changed."""
        table = self._table(process)
        if name <= 0 or descriptor < 0 or descriptor in table.files:
            return
        if descriptor in table.unnamed and self._has_dumps:
            self.files[table.unnamed[descriptor]].name = name
        self._bind(process, descriptor, self._file_named(self._names.texts[name]), flags)

    def fork(self, parent: int, child: int) -> None:
        if table := self._tables.get(parent):
            self.end(child)
            self._tables[child] = _OpenFiles({**table.files}, {*table.closed_on_exec})

    def end(self, process: int) -> None:
        if table := self._tables.pop(process, None):
            self.changed += ((process, descriptor) for descriptor in (*table.files, *table.unnamed))

    def forget(self) -> None:
        """Events were lost, and any of them may have changed a descriptor."""
        self._tables.clear()

"""Finds the very file that was mapped, and its debug file."""

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from analyses.model.code import VDSO, CodeFile
from analyses.symbols import running
from analyses.symbols.files import debug_files
from analyses.symbols.files.binary import ElfBinary
from analyses.symbols.files.debuginfod import Debuginfod
from analyses.symbols.files.elf import Elf
from analyses.symbols.places import HERE, Handle, InMemory, Place, Source, here, process_at
from analyses.symbols.search_path import Host, SearchPath, is_same_inode
from analyses.symbols.spaces import Mapped

_PAGES = (4 << 10, 16 << 10, 64 << 10)
_MOST_PROCESSES = 8  # that are asked for one file
_COPY = "copy it from the traced machine, and give its root with --symfs"
_ANOTHER_BUILD = f"the file there is another build; {_COPY}"
_NO_BUILD_ID = "the trace has no build id to check it by; record with `perf record --buildid-mmap`, or give --symfs"
STRIPPED = "it is stripped; install its debug symbols, here or under --symfs, or name a server with --debuginfod"


def lack_in(file: CodeFile, reason: str) -> str:
    return f"some addresses in {file.path} have no names, as {reason}"


def with_debug_file(file: CodeFile, own: Elf | None, roots: list[Path], store: Debuginfod, reason: str) -> ElfBinary:
    """`reason` is why there is no `own`."""
    debug, build_id = None, own.build_id if own else file.build_id
    if not own or not own.has_all_symbols:
        debug = debug_files.by_build_id(build_id, roots) if build_id else None
        debug = debug or (own and debug_files.by_link(own, file.live_path, roots))
        if not debug and (stored := store.find(build_id, "debuginfo")) and stored.has_all_symbols:
            debug = stored
    if debug or (own and own.has_all_symbols):
        reason = "no symbol covers them"
    elif problem := store.problem(build_id):
        reason = f"it {'is stripped' if own else 'was not found'}, and {problem}"
    elif own:
        reason = STRIPPED
    return ElfBinary(own, debug, lack_in(file, reason))


class BinarySearch:
    def __init__(
        self, file: CodeFile, uses: list[tuple[int, Mapped]], search_path: SearchPath, host: Host, store: Debuginfod
    ) -> None:
        """`uses` are the processes that mapped it, each with its mapping."""
        self._file, self._uses, self._search_path, self._host, self._store = file, uses, search_path, host, store

    def run(self) -> ElfBinary:
        own, reason = None, f"it was not found; {_COPY}"
        if self._is_id_of_another_file():
            self._file = self._file._replace(build_id="")
        for source, is_given in self._copies():
            for candidate in debug_files.sound([source]):
                reason = self._doubt(candidate, is_given)
                own = None if reason else candidate
            if own:
                break
        own = own or self._store.find(self._file.build_id, "executable")
        roots = [*self._search_path.roots, HERE, *(root for root, _ in self._holders)]
        return with_debug_file(self._file, own, roots, self._store, reason)

    @cached_property
    def _holders(self) -> list[tuple[Path, Handle]]:
        """The roots of processes that may still have it, and their links to it. Their files are checked too."""
        folders = ((running.PROC / str(process), mapped) for process, mapped in self._uses if self._host.is_this_one)
        found = (
            (folder / "root", Handle(folder / f"map_files/{mapped.start:x}-{mapped.start + mapped.size:x}"))
            for folder, mapped in folders
            if os.access(folder / "root", os.X_OK)
        )
        return list(islice(found, _MOST_PROCESSES))

    def _copies(self) -> Iterator[tuple[Source, bool]]:
        """Each with whether the user put it there. perf keeps copies of what it has sampled, in ~/.debug."""
        path, build_id = self._file.live_path, self._file.build_id
        if path.startswith("/"):
            for root in self._search_path.roots:
                is_copy = not process_at(root)
                yield Place(root, path), is_copy and path == self._file.path
                if is_copy and build_id:  # the user's own links may lead out, to a file that proves itself
                    yield here(root / os.path.normpath(path).lstrip("/")), False
            yield Place(HERE, path), False
            for root, handle in self._holders:
                yield from ((source, False) for source in (Place(root, path), handle, Handle(root.with_name("exe"))))
        if build_id:
            kept = Path(os.path.expanduser("~/.debug/.build-id"), build_id[:2], build_id[2:])  # noqa: PTH111 (never raises)
            yield from ((here(kept / name), False) for name in ("elf", "vdso"))
        if path == VDSO:
            yield own_vdso(), False

    def _is_id_of_another_file(self) -> bool:
        """perf looks a build id up by its path as it ends. For a container that has gone, it finds the host's file."""
        file = self._file
        if not (file.build_id and file.inode and self._host.is_this_one and file.path.startswith("/")):
            return False
        places = (Place(root, file.path) for root in (*self._search_path.roots, *(root for root, _ in self._holders)))
        hosts = (elf for elf in debug_files.sound([Place(HERE, file.path)]) if elf.build_id == file.build_id)
        if not any(self._is_unchanged(elf) and not self._is_mapped_inode(elf) for elf in hosts):
            return False
        others: list[Source] = [*places, *(handle for _, handle in self._holders)]
        return not any(
            self._is_mapped_inode(one) and one.build_id == file.build_id for one in debug_files.sound(others)
        )

    def _doubt(self, elf: Elf, is_given: bool) -> str:
        """With no build id, a file of this machine counts only if it has not changed since the recording."""
        file = self._file
        if file.build_id:
            return "" if elf.build_id == file.build_id else _ANOTHER_BUILD
        if self._uses and not any(_fits(elf, mapped) for _, mapped in self._uses):
            return _ANOTHER_BUILD
        if file.path == VDSO:  # a 32-bit process has another, below 4 GiB
            is_own = self._host.is_this_boot and all(mapped.start >> 32 for _, mapped in self._uses)
            return "" if is_own else _NO_BUILD_ID
        is_live = self._host.is_this_one or (isinstance(elf.source, Place) and bool(process_at(elf.source.root)))
        if (is_given and not file.is_ambiguous) or (is_live and self._is_mapped_inode(elf) and self._is_unchanged(elf)):
            return ""
        return _NO_BUILD_ID

    def _is_mapped_inode(self, elf: Elf) -> bool:
        return elf.status is not None and is_same_inode(elf.status, self._file.inode)

    def _is_unchanged(self, elf: Elf) -> bool:
        """Deleting a file counts as a change of its status, but one that is still held has the same content."""
        if elf.status is None:
            return False
        changed_ns = elf.status.st_ctime_ns if elf.status.st_nlink else elf.status.st_mtime_ns
        return changed_ns < (self._host.recorded_ns or self._search_path.written_ns)


def _fits(elf: Elf, mapped: Mapped) -> bool:
    """A mapping ends where a segment of code does. If that is the first, the loader maps it as large as all of them."""
    ends = [code.offset + code.size for code in elf.code]
    ends += (elf.end - code.address + code.offset for code in elf.code[:1])
    is_vdso = mapped.file.path == VDSO  # it is mapped whole
    return is_vdso or any(mapped.offset + mapped.size == -(-end // page) * page for end in ends for page in _PAGES)


def own_vdso() -> Source:
    """The kernel gives each 64-bit process the same."""
    try:
        line = next(line for line in Path("/proc/self/maps").read_bytes().splitlines() if line.endswith(b" [vdso]"))
        start, end = (int(number, 16) for number in line.split()[0].split(b"-"))
        with Path("/proc/self/mem").open("rb", buffering=0) as memory:
            return InMemory(os.pread(memory.fileno(), end - start, start))
    except (OSError, StopIteration):
        return InMemory(b"")

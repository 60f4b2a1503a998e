"""The cache: a folder of entries, each an index or an unpacked trace, that can be deleted at any time.

An entry is built under a draft name and renamed when whole, so a crash never leaves half of one. Whoever
uses an entry or a draft holds a lock on it, which keeps eviction away and dies with the process.
Each entry lists its own files, so one that has lost or changed any is noticed and built again.
"""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from analyses.base.errors import TraceError
from analyses.base.folders import entries_under, hand_over, make_private, remove_tree, size_under
from analyses.base.frozen import frozen

DEFAULT_LIMIT = 8 << 30
_CONTENTS = ".contents"
_OURS = re.compile(r"(index|files)-[0-9a-f]{32}|draft-lttui-\w{8}")  # the folder may hold a user's files too


@frozen
class CacheEntry:
    path: Path
    size: int
    last_used: float


class Lock:
    """Keeps a folder from being evicted, for as long as this object lives."""

    _descriptor = -1

    def __init__(self, folder: Path, mode: int = fcntl.LOCK_SH) -> None:
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(self._descriptor, mode)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    __del__ = close


class Cache:
    def __init__(self, folder: Path, limit: int = DEFAULT_LIMIT) -> None:
        self.folder = folder
        self.limit = limit
        self.locks: list[Lock] = []

    def find(self, name: str) -> Path | None:
        path = self.folder / name
        try:
            lock = Lock(path)
        except OSError:
            return None
        if not _is_intact(path):
            _discard(path)
            return None
        self.locks.append(lock)
        with suppress(OSError):  # a read-only cache is still worth reading
            os.utime(path)
        return path

    @contextmanager
    def draft(self, name: str, expected_size: int = 0) -> Iterator[Path]:
        """A folder to fill. It becomes the entry `name` if the block ends without an error."""
        make_private(self.folder)
        self._make_room(expected_size)
        with holding(self.folder):
            draft = Path(tempfile.mkdtemp(prefix="draft-lttui-", dir=self.folder))
            self.locks.append(Lock(draft))
        try:
            yield draft
            (draft / _CONTENTS).write_bytes(_contents(draft))
            hand_over(draft)
            try:
                draft.rename(self.folder / name)
            except OSError:
                if self.find(name) is None:  # else another process has just built the same
                    raise
        finally:
            _discard(draft)
        self.evict(self.limit)

    def _make_room(self, size: int) -> None:
        free = shutil.disk_usage(self.folder).free
        room = self.limit if free >= size else free + sum(entry.size for entry in self.entries())
        self.evict(min(self.limit, room) - size)
        if (free := shutil.disk_usage(self.folder).free) < size:
            raise TraceError(
                f"the index needs about {size / 2**20:,.1f} MiB, and {self.folder} has {free / 2**20:,.1f} MiB free; "
                "free some space, or use --cache-dir"
            )

    def entries(self) -> list[CacheEntry]:
        """Oldest first."""
        found = []
        for name in filter(_OURS.fullmatch, os.listdir(self.folder) if self.folder.is_dir() else ()):  # noqa: PTH208
            with suppress(FileNotFoundError, NotADirectoryError):
                path = f"{self.folder}/{name}"
                measure = _measured if name.startswith("draft") else _measured_once
                found.append(measure(path, os.stat(path).st_mtime))  # noqa: PTH116 (pathlib takes several times as long)
        return sorted(found, key=lambda entry: entry.last_used)

    def evict(self, keep_bytes: int) -> None:
        """Remove abandoned drafts, then the oldest entries that nobody is using, down to `keep_bytes`."""
        if not self.folder.is_dir():
            return
        with holding(self.folder):
            entries = self.entries()
            total = sum(entry.size for entry in entries)
            for entry in entries:
                if total >= keep_bytes or entry.path.name.startswith("draft"):
                    with suppress(OSError), holding(entry.path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                        remove_tree(entry.path)
                        total -= entry.size


def _measured(path: str, last_used: float) -> CacheEntry:
    return CacheEntry(Path(path), size_under(Path(path)), last_used)


# A finished entry does not change, and each table that is built goes over all of them twice.
_measured_once = lru_cache(maxsize=4096)(_measured)


def fingerprint(paths: list[Path], *extra: object) -> str:
    """For the name of an entry. It changes whenever one of the files does."""
    digest = hashlib.sha256(repr(extra).encode())
    for path in paths:
        status = path.stat()
        digest.update(repr((str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest()[:32]


def _discard(folder: Path) -> None:
    with suppress(OSError):
        remove_tree(folder)


def _contents(folder: Path) -> bytes:
    files = (file for file in entries_under(folder) if file.name != _CONTENTS and file.is_file())
    found = ((file.path.removeprefix(f"{folder}/"), file.stat(follow_symlinks=False)) for file in files)
    return repr(sorted((name, status.st_size, status.st_mtime_ns) for name, status in found)).encode()


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / _CONTENTS).read_bytes() == _contents(entry)
    except OSError:
        return False


def holding(folder: Path, mode: int = fcntl.LOCK_EX) -> closing[Lock]:
    return closing(Lock(folder, mode))

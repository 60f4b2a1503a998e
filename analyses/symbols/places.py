"""Opens the files that a trace names. The names are untrusted, and so is a root that a container can write in."""

import errno
import io
import os
import re
import stat
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from analyses.base.frozen import frozen
from analyses.base.limits import Limit

HERE = Path("/")
_PROCESS_ROOT = re.compile(r"/proc/([^/]+)/(?:task/\d+/)?root")
_READ = os.O_RDONLY | os.O_NONBLOCK  # or another process could make it wait, with a lease


class Source(Protocol):
    def open(self) -> BinaryIO:
        """Raises OSError for all but a regular file."""


class Place(NamedTuple):
    """A path as a process with that root would follow it: neither a link nor `..` leads out."""

    root: Path
    path: str

    def __str__(self) -> str:
        return str(self.root / self.path.lstrip("/"))

    def open(self) -> BinaryIO:
        with ExitStack() as held:
            folder, name = self._walk(held)
            return _open_regular(name, self, os.O_NOFOLLOW, folder)

    def open_folder(self) -> int:
        with ExitStack() as held:
            folder, name = self._walk(held)
            return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)

    def names(self) -> list[str]:
        """In the folder that it is."""
        folder = self.open_folder()
        try:
            return os.listdir(folder)  # noqa: PTH208 (it is a descriptor)
        finally:
            os.close(folder)

    def _walk(self, held: ExitStack) -> tuple[int, str]:
        """The folder that holds it, and its name there. Each step is from a descriptor, which no rename can move."""

        def enter(name: str | Path, flags: int = 0, folder: int | None = None) -> int:
            held.callback(os.close, entered := os.open(name, os.O_PATH | os.O_DIRECTORY | flags, dir_fd=folder))
            return entered

        if "\0" in self.path:
            raise _irregular(self)
        folders, ahead, links = [enter(self.root)], _steps(self.path), 0
        while ahead:
            name = ahead.pop()
            if name == "..":
                folders = folders[:-1] or folders
            elif stat.S_ISLNK(os.lstat(name, dir_fd=folders[-1]).st_mode):
                if (links := links + 1) > Limit.LINK_STEPS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(self))
                target = os.readlink(name, dir_fd=folders[-1])
                if target.startswith("/"):
                    folders = folders[:1]
                ahead += _steps(target)
            elif ahead:
                folders.append(enter(name, os.O_NOFOLLOW, folders[-1]))
            else:
                return folders[-1], name
        raise _irregular(self)


class Handle(NamedTuple):
    """A link in /proc to a file that a process holds, which may have no path any more."""

    link: Path

    def __str__(self) -> str:
        return str(self.link)

    def open(self) -> BinaryIO:
        return _open_regular(self.link, self)


@frozen
class InMemory:
    content: bytes

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content)


def here(path: Path | str) -> Place:
    """On this machine."""
    return Place(HERE, str(Path(path).absolute()))


def process_at(root: Path) -> str | None:
    """The PID of a root that is /proc/PID/root. Its files are in use there, and not copies that the user has picked."""
    found = _PROCESS_ROOT.fullmatch(os.path.abspath(root))  # noqa: PTH100 (`resolve` would follow the link)
    return found[1] if found else None


def open_regular(path: Path) -> BinaryIO:
    return here(path).open()


def _open_regular(name: str | Path, shown: object, flags: int = 0, folder: int | None = None) -> BinaryIO:
    """Merely opening a device or a pipe can have an effect. So the file is pinned first, and checked while it is.

    The kernel's own files claim to be regular, wherever they are mounted. But reading one can block, or take what is
    meant for another reader. Neither they nor their filesystems have any blocks.
    """
    pinned = os.open(name, os.O_PATH | flags, dir_fd=folder)
    try:
        status = os.fstat(pinned)
        if not stat.S_ISREG(status.st_mode) or not (status.st_blocks or os.fstatvfs(pinned).f_blocks):
            raise _irregular(shown)
        return os.fdopen(os.open(f"/proc/self/fd/{pinned}", _READ), "rb")
    finally:
        os.close(pinned)


def _steps(path: str) -> list[str]:
    """Last first."""
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]


def _irregular(path: object) -> OSError:
    return OSError(0, "not a regular file", str(path))

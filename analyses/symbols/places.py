"""Opens the files that a trace names. The names are untrusted, and so is a root that a container can write in."""

import errno
import io
import os
import re
import stat
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from analyses.base.limits import Limit

HERE = Path("/")
# Their files claim to be regular, but reading one can block, or take what is meant for another reader.
_NO_FILES = (Path("/proc"), Path("/sys"), Path("/dev"))
_PROCESS_ROOT = re.compile(r"/proc/([^/]+)/(?:task/\d+/)?root")
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY


class Source(Protocol):
    def open(self) -> BinaryIO:
        """Raises OSError for all but a regular file. Merely opening a device or a pipe can have an effect."""


class Place(NamedTuple):
    """A path as a process with that root would follow it: neither a link nor `..` leads out."""

    root: Path
    path: str

    def __str__(self) -> str:
        return str(self.root / self.path.lstrip("/"))

    def open(self) -> BinaryIO:
        with ExitStack() as held:
            folder, names = self._walk(held)
            paths = HERE.joinpath(*names), Path(os.path.realpath(self.root), *names)
            is_special = any(path.is_relative_to(special) for path in paths for special in _NO_FILES)
            if is_special or not stat.S_ISREG(os.lstat(names[-1], dir_fd=folder).st_mode):
                raise _irregular(self)
            return os.fdopen(os.open(names[-1], _READ | os.O_NOFOLLOW, dir_fd=folder), "rb")

    def open_folder(self) -> int:
        with ExitStack() as held:
            folder, names = self._walk(held)
            return os.open(names[-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)

    def names(self) -> list[str]:
        """In the folder that it is."""
        folder = self.open_folder()
        try:
            return os.listdir(folder)  # noqa: PTH208 (it is a descriptor)
        finally:
            os.close(folder)

    def _walk(self, held: ExitStack) -> tuple[int, list[str]]:
        """The folder that holds it, and the way there. Each step starts from a descriptor, which no rename can move."""

        def enter(name: str | Path, flags: int = 0, folder: int | None = None) -> int:
            held.callback(os.close, entered := os.open(name, os.O_PATH | os.O_DIRECTORY | flags, dir_fd=folder))
            return entered

        if "\0" in self.path:
            raise _irregular(self)
        folders, names, ahead, links = [enter(self.root)], list[str](), _steps(self.path), 0
        while ahead:
            name = ahead.pop()
            if name == "..":
                folders, names = folders[:-1] or folders, names[:-1]
            elif stat.S_ISLNK(os.lstat(name, dir_fd=folders[-1]).st_mode):
                if (links := links + 1) > Limit.LINK_STEPS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(self))
                target = os.readlink(name, dir_fd=folders[-1])
                if target.startswith("/"):
                    folders, names = folders[:1], []
                ahead += _steps(target)
            elif ahead:
                folders.append(enter(name, os.O_NOFOLLOW, folders[-1]))
                names.append(name)
            else:
                return folders[-1], [*names, name]
        raise _irregular(self)


class Handle(NamedTuple):
    """A link in /proc to a file that a process holds, which may have no path any more."""

    link: Path

    def __str__(self) -> str:
        return str(self.link)

    def open(self) -> BinaryIO:
        if not stat.S_ISREG(self.link.stat().st_mode):
            raise _irregular(self.link)
        return os.fdopen(os.open(self.link, _READ), "rb")


@dataclass(frozen=True)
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


def _steps(path: str) -> list[str]:
    """Last first."""
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]


def _irregular(path: object) -> OSError:
    return OSError(0, "not a regular file", str(path))

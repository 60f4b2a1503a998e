"""Where recordings go: new files that only their owner can read, within the space that may be used."""

import os
import re
import shutil
import stat
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from analyses.base.errors import TraceError, advice_for

_LEAST_BYTES = 16 << 20  # a recording with no events has the kernel's symbols
_MOST_SPARED_BYTES, _SPARED_SHARE = 1 << 30, 20
_ROTATING = re.compile(r"incident-\d{8}-\d{6}(-\d+)?\.data")
_MOST_REMEMBERED = 1000  # files that may yet be replaced


def unwritable(path: Path, error: OSError) -> TraceError:
    return TraceError(f"cannot write {path}: {error.strerror}; {advice_for(error, '--output')}")


class Destination:
    def __init__(self, given: Path | None, most_bytes: int, rotates: bool = False) -> None:
        """A file's name, or a folder for files that are named for their time.

        If it `rotates`, its limit is on all incidents' files in that folder, of which the oldest make room.
        """
        if rotates and given and not given.is_dir():
            raise TraceError(f"there is no folder {given}, and --forever saves into one; choose another --output")
        is_folder = given is None or given.is_dir()
        self._name = None if is_folder else given
        self.folder = given.parent if given and not is_folder else given or Path()
        self._most_bytes, self.used_bytes, self._rotates = most_bytes, 0, rotates
        self._made: dict[Path, tuple[int, int]] = {}  # each file's inode and size
        if self._name and os.path.lexists(self._name):
            raise TraceError(f"{self._name} exists, and lttui replaces no recording; choose another --output")
        if not self.folder.is_dir():
            raise TraceError(f"there is no folder {self.folder}; choose another --output")
        if not os.access(self.folder, os.W_OK | os.X_OK):
            raise TraceError(f"cannot write in {self.folder.absolute()}; choose another --output")
        if self._free_bytes() + sum(size for _, size in self._rotating()) < _LEAST_BYTES:
            raise TraceError(
                f"{self.folder.absolute()} has too little free space; free some, or choose another --output"
            )

    def _free_bytes(self) -> int:
        """A full disk would harm the machine's own work, so some is left."""
        usage = shutil.disk_usage(self.folder)
        return usage.free - min(usage.total // _SPARED_SHARE, _MOST_SPARED_BYTES)

    @property
    def room(self) -> int:
        return min(self._most_bytes - self.used_bytes, self._free_bytes())

    @property
    def largest_file_bytes(self) -> int:
        return self._most_bytes if self._rotates else self.room

    def _rotating(self) -> list[tuple[Path, int]]:
        """With their sizes, oldest first."""
        found = []
        for path in self.folder.iterdir() if self._rotates else ():
            with suppress(OSError):
                if _ROTATING.fullmatch(path.name) and stat.S_ISREG((status := path.lstat()).st_mode):
                    found.append((status.st_mtime_ns, path, status.st_size))
        return [(path, size) for _, path, size in sorted(found)]

    def make_room(self, size: int, replaces: Path | None) -> None:
        """Nothing is removed for a file that would not fit even so."""
        if not self._rotates:
            return
        others = [(path, taken) for path, taken in self._rotating() if path != replaces]
        self.used_bytes, self._made = (
            sum(taken for _, taken in others),
            {path: (inode, 0) for path, (inode, _) in self._made.items()},
        )
        for path, taken in others if size <= min(self._most_bytes, self._free_bytes() + self.used_bytes) else ():
            if not self.lack_of_room(size):
                return
            self.remove(path)
            self.used_bytes -= taken

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def put_in_place(self, new: Path, old: Path) -> Path:
        """Of a file that it has made, unless the user has moved or changed that. Gives the new one's name."""
        with suppress(OSError, KeyError):
            if old.lstat().st_ino == self._made[old][0]:
                return new.replace(old)
        return new

    def count(self, path: Path, inode: int, size: int) -> None:
        """A file that a fork has written."""
        self.used_bytes += size - self._made.pop(path, (0, 0))[1]
        self._made = dict([*self._made.items(), (path, (inode, size))][-_MOST_REMEMBERED:])

    def lack_of_room(self, size: int, replaces: Path | None = None) -> str | None:
        """Why so many more bytes may not be written."""
        freed = self._made[replaces][1] if replaces and replaces in self._made else 0
        if self.used_bytes - freed + size > self._most_bytes:
            return f"it would pass --max-size, which is {self._most_bytes >> 20:,} MiB"
        return "the disk is nearly full" if size > self._free_bytes() else None

    def create(self) -> tuple[Path, int]:
        """A name that is taken gets a number. The file holds kernel addresses."""
        first = self._name or self.folder / time.strftime(
            f"{'incident' if self._rotates else 'lttui'}-%Y%m%d-%H%M%S.data"
        )
        for number in count(1):
            path = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            except FileExistsError:
                continue
            except OSError as error:
                raise unwritable(path, error) from None
            break
        with suppress(KeyError, ValueError, OSError):  # not under sudo, or on a file system that has no owners
            os.fchown(descriptor, int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"]))
        return path, descriptor

"""Where recordings go: new files that only their owner can read, within the space that may be used."""

import os
import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from analyses.base.errors import TraceError, advice_for

_LEAST_BYTES = 16 << 20  # a recording with no events has the kernel's symbols
_MOST_SPARED_BYTES, _SPARED_SHARE = 1 << 30, 20


def unwritable(path: Path, error: OSError) -> TraceError:
    return TraceError(f"cannot write {path}: {error.strerror}; {advice_for(error, '--output')}")


class Destination:
    def __init__(self, given: Path | None, most_bytes: int) -> None:
        """A file's name, or a folder for files that are named for their time."""
        is_folder = given is None or given.is_dir()
        self._name = None if is_folder else given
        self.folder = given.parent if given and not is_folder else given or Path()
        self._most_bytes, self.used_bytes = most_bytes, 0
        if self._name and os.path.lexists(self._name):
            raise TraceError(f"{self._name} exists, and lttui replaces no recording; choose another --output")
        if not self.folder.is_dir():
            raise TraceError(f"there is no folder {self.folder}; choose another --output")
        if not os.access(self.folder, os.W_OK | os.X_OK):
            raise TraceError(f"cannot write in {self.folder.absolute()}; choose another --output")
        if self._free_bytes() < _LEAST_BYTES:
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

    def lack_of_room(self, size: int) -> str | None:
        """Why so many more bytes may not be written."""
        if self.used_bytes + size > self._most_bytes:
            return f"it would pass --max-size, which is {self._most_bytes >> 20:,} MiB"
        return "the disk is nearly full" if size > self._free_bytes() else None

    def create(self) -> tuple[Path, int]:
        """A name that is taken gets a number. The file holds kernel addresses."""
        first = self._name or self.folder / time.strftime("lttui-%Y%m%d-%H%M%S.data")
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

"""Where the live view's recorder puts its files."""

import os
from pathlib import Path

from analyses.record.live.evidence import UNSAVED, Evidence
from analyses.record.output import Destination
from analyses.record.system import System

_USUAL_BYTES, _USUAL_SHARE = 512 << 20, 8  # of the memory that is available
_SPARED_SHARE = 2


def usual_evidence_bytes(system: System) -> int:
    return min(_USUAL_BYTES, (system.available_bytes or _USUAL_BYTES * _USUAL_SHARE) // _USUAL_SHARE)


class InMemory(Destination):
    """A file is made before the fork that writes it, and so is the recorder's too. Its path is only a label.

    The limit here is on each file. The screen, which takes them, makes room among the older ones.
    """

    def __init__(self, system: System, most_bytes: int) -> None:
        self._system, self._most_bytes, self.used_bytes, self._rotates = system, most_bytes, 0, False
        self._blank = os.memfd_create("lttui-evidence")
        self._written: Evidence | None = None

    def _free_bytes(self) -> int:
        """The machine's own work needs its memory more."""
        available = self._system.available_bytes
        return available // _SPARED_SHARE if available else self._most_bytes

    def lack_of_room(self, size: int, replaces: Path | None = None) -> str | None:
        if size > self._most_bytes:
            return f"{size >> 20:,} MiB of evidence would pass --max-size; raise that, or lower --keep"
        return f"memory is too short for {size >> 20:,} MiB of evidence" if size > self._free_bytes() else None

    def create(self) -> tuple[Path, int]:
        return UNSAVED, self._blank

    def remove(self, path: Path) -> None:
        os.ftruncate(self._blank, 0)
        os.lseek(self._blank, 0, os.SEEK_SET)

    def put_in_place(self, new: Path, old: Path) -> Path:
        return new

    def count(self, path: Path, inode: int, size: int) -> None:
        self._written, self._blank = Evidence(self._blank), os.memfd_create("lttui-evidence")

    def take(self) -> Evidence | None:
        """The file that has just been written, if one was."""
        written, self._written = self._written, None
        return written

    def close(self) -> None:
        os.close(self._blank)

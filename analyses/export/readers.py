"""Who may read a file that is made from others: nobody who could not read each of those."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from analyses.base.folders import hand_over

_OWNER, _GROUP, _OTHERS = 0o600, 0o060, 0o006


def widest_mode(path: Path, sources: Sequence[Path]) -> int:
    """For a new file at `path`; the umask narrows it further. With no sources known, it is private."""
    folder = Path(os.path.realpath(path.parent))
    try:
        gates = _gates(sources, folder)
        if not gates or any(_has_acl(gate, "access") for gate in gates):
            return _OWNER
        if all(_admits(gate, stat.S_IROTH) and _admits(gate, stat.S_IRGRP) for gate in gates):
            return _OWNER | _GROUP | _OTHERS
        status = folder.stat()
        groups = {status.st_gid} if status.st_mode & stat.S_ISGID else {status.st_gid, os.getegid()}  # it gets one
        is_shared = all(
            _admits(gate, stat.S_IRGRP) and (_admits(gate, stat.S_IROTH) or groups == {gate.stat().st_gid})
            for gate in gates
        )
        return _OWNER | _GROUP if is_shared and not _has_acl(folder, "default") else _OWNER
    except OSError:  # a source has gone since it was opened
        return _OWNER


def hand_to_reader(path: Path, sources: Sequence[Path]) -> None:
    """As `hand_over`, if the folder's owner called sudo, or can read the sources anyway."""
    folder = Path(os.path.realpath(path.parent))
    owner = folder.stat().st_uid
    try:
        gates = _gates(sources, folder)
        can_read = bool(gates) and all(gate.stat().st_uid == owner or _admits(gate, stat.S_IROTH) for gate in gates)
    except OSError:
        can_read = False
    if can_read or str(owner) == os.environ.get("SUDO_UID"):
        hand_over(path)


def _gates(sources: Sequence[Path], folder: Path) -> set[Path]:
    """The sources, and the folders on the way to them. One that is also on the way to `folder` guards both."""
    files = {Path(os.path.realpath(source)) for source in sources}
    return files | {above for file in files for above in file.parents} - {folder, *folder.parents}


def _admits(gate: Path, read_bit: int) -> bool:
    """To pass through a folder takes the bit to search it."""
    mode = gate.stat().st_mode
    return bool(mode & (read_bit >> 2 if stat.S_ISDIR(mode) else read_bit))


def _has_acl(path: Path, kind: str) -> bool:
    """The group's bits are then only a mask, and do not tell who reads it."""
    try:
        return hasattr(os, "listxattr") and f"system.posix_acl_{kind}" in os.listxattr(path)
    except OSError:  # the file system has none
        return False

"""Where lttui keeps things for its user, also when that user runs it through sudo."""

import os
import pwd
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return _own(platformdirs.user_cache_path("lttui"), ".cache")


def state_folder() -> Path:
    return _own(platformdirs.user_state_path("lttui"), ".local/state")


def _own(folder: Path, default: str) -> Path:
    """sudo may keep HOME. Root then uses its own home, to leave nothing that the user cannot delete."""
    existing = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
    if os.geteuid() == 0 and existing.lstat().st_uid != 0:
        return Path(pwd.getpwuid(0).pw_dir, default, "lttui")
    return folder


def hand_over(path: Path) -> None:
    """Give what root has just made in another user's folder to that user."""
    owner = path.parent.stat()
    if os.geteuid() == 0 and owner.st_uid != 0:
        for made in (path, *(path.rglob("*") if path.is_dir() else ())):
            os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=False)


def make_private(folder: Path) -> None:
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        hand_over(folder)

"""Where lttui keeps things for its user, also when that user runs it through sudo."""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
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
        for made in (path, *(everything_under(path) if path.is_dir() else ())):
            os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=False)


def make_private(folder: Path) -> None:
    missing = list(takewhile(lambda path: not path.is_dir(), (folder, *folder.parents)))
    for path in reversed(missing):
        path.mkdir(mode=0o700, exist_ok=True)
        hand_over(path)


def everything_under(folder: Path) -> list[Path]:
    return [Path(entry) for entry in entries_under(folder)]


def size_under(folder: Path) -> int:
    return sum(entry.stat(follow_symlinks=False).st_size for entry in entries_under(folder))


def entries_under(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Each folder comes before what it holds. `rglob` and `os.walk` recurse, and so fail about 1,000 deep."""
    waiting = [str(folder)]
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)


def remove_tree(folder: Path) -> None:
    """`shutil.rmtree` at any depth. Like it, this follows no link, not even one that takes a folder's place meanwhile.

    What lies below the first level is moved up to it, so only two folders are ever open.
    """
    with _opened(folder) as top:
        while names := os.listdir(top):  # noqa: PTH208 (a descriptor)
            for name in names:
                if stat.S_ISDIR(os.lstat(name, dir_fd=top).st_mode):
                    _dissolve(name, top)
                else:
                    os.unlink(name, dir_fd=top)
    folder.rmdir()


def _dissolve(name: str, top: int) -> None:
    with _opened(name, top) as inner:
        for child in os.listdir(inner):  # noqa: PTH208
            os.rename(child, os.urandom(16).hex(), src_dir_fd=inner, dst_dir_fd=top)
    os.rmdir(name, dir_fd=top)


@contextmanager
def _opened(folder: Path | str, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)

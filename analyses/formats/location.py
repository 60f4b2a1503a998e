"""From whatever the user pointed at to the folders that hold CTF metadata. Reads no trace data."""

import hashlib
import os
import shlex
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from analyses.base.errors import LimitError, TraceError
from analyses.base.limits import Limit

METADATA = "metadata"


@dataclass(frozen=True)
class Folder:
    path: Path
    files: list[Path]  # all that might be streams

    @property
    def metadata(self) -> Path:
        return self.path / METADATA


def find_folders(root: Path) -> list[Folder]:
    """Every folder at or under `root` that has a metadata file."""
    folders, others, seen = [], [], set()
    denied: PermissionError | None = None
    queue = deque([root])
    while queue:
        path = queue.popleft()
        try:
            status = path.stat()
            if (status.st_dev, status.st_ino) in seen:  # symbolic links can form a loop
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(path) as listing:
                entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
            files = [path / entry.name for entry in entries if entry.is_file()]
        except PermissionError as error:
            denied = denied or error
            continue
        if path / METADATA in files:
            folders.append(Folder(path, [file for file in files if file.name != METADATA]))
            if sum(len(folder.files) for folder in folders) > Limit.STREAM_FILES:
                raise LimitError(f"{root} has more than {Limit.STREAM_FILES:,} stream files, which is lttui's limit")
        else:
            others += files[:100] if path == root else []
        queue += (path / entry.name for entry in entries if entry.is_dir() and entry.name != "index")
        if len(seen) + len(queue) > Limit.FOLDERS:
            raise LimitError(f"{root} has more than {Limit.FOLDERS:,} folders; name the trace's own folder")
    if folders:
        return folders
    if denied:
        raise denied
    for file in others:
        refuse_other_format(file)
    raise TraceError(f"{root} holds no CTF trace: there is no `metadata` file under it; name an LTTng session's folder")


def refuse_other_format(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(10)
    if start[:8] in (b"PERFILE2", b"2ELIFREP"):
        command = f"perf data convert -i {shlex.quote(str(path))} --to-ctf perf-ctf"
        raise TraceError(f"{path} is a perf recording; convert it with `{command}`, then open perf-ctf")
    if start == b"\x17\x08Dtracing":
        raise TraceError(
            f"{path} is an ftrace recording from trace-cmd, which lttui cannot read and no tool converts to CTF; "
            "record with the commands that `lttui recipe` prints"
        )


def fingerprint(paths: list[Path], *extra: object) -> str:
    """Changes whenever one of the files does."""
    digest = hashlib.sha256(repr(extra).encode())
    for path in paths:
        status = path.stat()
        digest.update(repr((str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest()[:32]

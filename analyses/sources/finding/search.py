"""Finds the files and folders that the formats recognise. Reads no more of a file than its start."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from analyses.base.cancel import checkpoint
from analyses.base.errors import LimitError, TraceError, check_limit
from analyses.base.limits import Limit
from analyses.sources.formats.compressed import plain_start
from analyses.sources.formats.format import Format, Part
from analyses.sources.formats.known import FORMATS, HOW_TO_RECORD, READABLE, describe_other, describe_unreadable
from analyses.sources.formats.packed import is_named_as_archive

_CLOSER_LOOKS = 16  # files of a folder


class Found(NamedTuple):
    parts: dict[Format, list[Part]]
    skipped: list[tuple[Path, str]]  # what may be a trace, or a part of one, and why it is not among the parts


def search(root: Path, already_skipped: Sequence[tuple[Path, str]] = ()) -> Found:
    """Every part of a trace at or under `root`. It is an error if there is none."""
    if root.is_file() and (format := format_of_file(root)):
        return Found({format: [Part(root, [root])]}, [])
    parts: dict[Format, list[Part]] = defaultdict(list)
    failures: list[OSError] = []
    loose: list[Path] = []
    taken = 0
    for folder, format in _folders(root, failures):
        if format:
            parts[format].append(folder)
            taken += len(folder.files)
            check_limit(root, taken, Limit.STREAM_FILES, "stream files")
        else:
            loose += folder.files[: Limit.OTHER_FILES + 1 - len(loose)]
    skipped = list(already_skipped)
    for file in loose[: Limit.OTHER_FILES]:
        checkpoint()
        try:
            start = plain_start(file)
        except OSError as error:
            failures.append(error)
            continue
        if format := format_of_start(start):
            parts[format].append(Part(file, [file]))
        elif about := describe_unreadable(file, start):
            skipped.append((file, about))
        elif is_named_as_archive(file):
            skipped.append((file, f"{file} is an archive; name it to open it"))
    for file in () if parts or skipped or failures else loose[:_CLOSER_LOOKS]:
        if format := _format_on_closer_look(file):
            parts[format].append(Part(file, [file]))
    if len(loose) > Limit.OTHER_FILES:
        about = f"{root} has more than {Limit.OTHER_FILES:,} other files; name the trace's own file or folder"
        skipped.append((loose[-1], about))
    skipped += ((Path(one.filename or root), f"{one.filename} cannot be read ({one.strerror})") for one in failures)
    if parts:
        return Found(parts, skipped)
    if denied := [error for error in failures if isinstance(error, PermissionError)]:
        raise denied[0]
    if skipped:
        raise TraceError(f"{root} holds no trace that lttui can read: {skipped[0][1]}")
    raise TraceError(f"{root} holds no kernel trace; {READABLE}, and {HOW_TO_RECORD}")


def format_of_file(file: Path) -> Format | None:
    """The format in which this file is a whole trace. The header of a folder's trace is none."""
    format = format_of_start(plain_start(file)) or _format_on_closer_look(file)
    return None if format and format.is_part_of_folder(file) else format


def format_of_start(start: bytes) -> Format | None:
    return next((format for format in FORMATS if format.takes_file(start)), None)


def _format_on_closer_look(file: Path) -> Format | None:
    return next((format for format in FORMATS if format.takes_on_closer_look(file)), None)


def format_of_folder(folder: Part) -> Format | None:
    return next((format for format in FORMATS if format.takes_folder(folder)), None)


def folder_around(file: Path) -> Path:
    """The trace's folder that holds this file, or holds what it links to."""
    start = plain_start(file)
    if about := describe_unreadable(file, start):
        raise TraceError(about)
    for folder in (file.parent, file.resolve().parent):
        if format_of_folder(_list_folder(folder, [])[0]):
            return folder
    raise TraceError(describe_other(file, start))


def _list_folder(path: Path, failures: list[OSError]) -> tuple[Part, list[Path]]:
    """Its files and its folders, but for hidden ones. Links that lead nowhere are added to `failures`."""
    files, folders = [], []
    with os.scandir(path) as listing:
        entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
    for entry in entries:
        try:
            if entry.is_file():
                files.append(path / entry.name)
            elif entry.is_dir():
                folders.append(path / entry.name)
            else:
                entry.stat()
        except OSError as error:
            failures.append(error)
    return Part(path, files), folders


def _folders(root: Path, failures: list[OSError]) -> Iterator[tuple[Part, Format | None]]:
    """`root` and the folders under it, nearest first. Those that cannot be listed are added to `failures`."""
    seen = set()
    queue = deque([root])
    while queue:
        checkpoint()
        path = queue.popleft()
        try:
            status = path.stat()
            if (status.st_dev, status.st_ino) in seen:  # symbolic links can form a loop
                continue
            seen.add((status.st_dev, status.st_ino))
            folder, below = _list_folder(path, failures)
            format = format_of_folder(folder)
        except OSError as error:
            failures.append(error)
            continue
        yield folder, format
        queue += (path for path in below if format is None or path.name not in format.unread_folders)
        if len(seen) + len(queue) > Limit.FOLDERS:
            raise LimitError(f"{root} has more than {Limit.FOLDERS:,} folders; name the trace's own folder")

"""The traces that lie directly in a folder, for a user to choose from. It is quick however much else is there."""

import os
import re
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from analyses.sources.finding.search import format_of_folder, format_of_start
from analyses.sources.formats.compressed import plain_start
from analyses.sources.formats.format import Part
from analyses.sources.formats.packed import is_named_as_archive

MOST_LOOKED_INTO = 500  # files, and as many folders: those that are named like a trace, and then the newest
_FOLDERS_INSIDE = 8  # enough for a session's `archives/CHUNK/kernel`
_ENTRIES_INSIDE = 200
_FILES_INSIDE = 4
_LIKE_A_TRACE = re.compile(r"trace|perf|lttui|lttng|\.(data?|ctf)\b", re.IGNORECASE)


class Nearby(NamedTuple):
    path: Path
    kind: str
    changed_s: float  # since the epoch
    size: int | None  # a folder has none


class Offer(NamedTuple):
    traces: list[Nearby]  # newest first
    passed_over: int  # files and folders that were not looked into


def traces_in(folder: Path) -> Offer:
    """The folder itself may be one. What cannot be read is left out."""
    entries = []
    with os.scandir(folder) as listing:
        for entry in listing:
            with suppress(OSError):
                if entry.name[0] != "." and (entry.is_file() or entry.is_dir()):
                    size = entry.stat().st_size if entry.is_file() else None
                    entries.append((entry.name, entry.stat().st_mtime, size))
    entries.sort(key=lambda entry: (not _LIKE_A_TRACE.search(entry[0]), -entry[1]))
    files, folders = [one for one in entries if one[2] is not None], [one for one in entries if one[2] is None]
    likeliest = files[:MOST_LOOKED_INTO] + folders[:MOST_LOOKED_INTO]
    traces = []
    with suppress(OSError):
        if format := format_of_folder(_first_entries(folder)[0]):
            traces.append(Nearby(folder, format.name, folder.stat().st_mtime, None))
    for name, changed_s, size in likeliest:
        with suppress(OSError):
            if kind := _kind_of_folder(folder / name) if size is None else _kind_of_file(folder / name):
                traces.append(Nearby(folder / name, kind, changed_s, size))
    return Offer(sorted(traces, key=lambda one: (-one.changed_s, one.path)), len(entries) - len(likeliest))


def _kind_of_file(file: Path) -> str | None:
    """An archive would have to be unpacked, so it goes by its name."""
    if is_named_as_archive(file):
        return "archive" if _LIKE_A_TRACE.search(file.name) else None
    format = format_of_start(plain_start(file))
    return format.name if format else None


def _kind_of_folder(root: Path) -> str | None:
    """That of the first trace near its top."""
    queue = deque([root])
    for _ in range(_FOLDERS_INSIDE):
        if not queue:
            break
        folder, below = _first_entries(queue.popleft())
        if format := format_of_folder(folder):
            return format.name
        likely = (file for file in folder.files if folder.path == root and _LIKE_A_TRACE.search(file.name))
        if kind := next(filter(None, map(_kind_of_file, islice(likely, _FILES_INSIDE))), None):
            return kind
        queue += sorted(below, key=lambda path: path.name not in ("kernel", "archives"))
    return None


def _first_entries(path: Path) -> tuple[Part, list[Path]]:
    """Some of its files, and some of its folders. One that cannot be listed has none."""
    with suppress(OSError), os.scandir(path) as listing:
        entries = [entry for entry in islice(listing, _ENTRIES_INSIDE) if entry.name[0] != "."]
        files = [path / entry.name for entry in entries if entry.is_file()]
        return Part(path, files), [path / entry.name for entry in entries if entry.is_dir()]
    return Part(path, []), []

"""Opens whatever the user pointed at, in four steps: locate, identify, index, open.

The modules that unpack, decode and index are imported late: a cached trace needs none of them.
"""

import errno
import os
import select
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from analyses.base.cancel import checkpoint
from analyses.base.errors import BrokenIndexError, SeveralTracesError, TraceError, UnsupportedError
from analyses.base.folders import cache_folder
from analyses.base.names import printable
from analyses.formats.format import Format, Part, Reading
from analyses.formats.search import folder_around, format_of_file, search
from analyses.index.annex import Annexes
from analyses.index.cache import DEFAULT_LIMIT, Cache, fingerprint
from analyses.index.format import VERSION
from analyses.index.store import Index, load_index
from analyses.index.workspace import Workspace
from analyses.symbols.places import Places
from analyses.trace import Trace

if TYPE_CHECKING:
    from analyses.formats.listing import EventReader
    from analyses.formats.source import Source

Reader = Literal["native", "bt2"]

STANDARD_INPUT = Path("-")

_NAMELESS = ("metadata", "kernel")  # every LTTng trace has these, so the folder above them names it
_SHOWN_NOTES = 20
_SHOWN_NAMES = 8
_INPUT_BYTES = 1 << 20
_INPUT_POLL_S = 0.1


@dataclass(frozen=True)
class Options:
    cache_dir: Path | None = None
    cache_limit: int = DEFAULT_LIMIT
    jobs: int | None = None
    reader: Reader = "native"
    kallsyms: Path | None = None
    symfs: Path | None = None
    input_descriptor: int = 0  # what the path `-` reads


class Location(NamedTuple):
    given: Path
    path: Path  # where that is on disk
    unpacked: tuple[tuple[Path, Path], ...] = ()  # each folder in the cache and its archive, innermost first
    skipped: tuple[str, ...] = ()  # what the archive has there, and was not unpacked

    def as_given(self, text: str) -> str:
        """Messages name an unpacked file by its place in the archive, which is a path that lttui takes."""
        for folder, archive in self.unpacked:
            text = text.replace(str(folder), str(archive))
        return text


class Identified(NamedTuple):
    location: Location
    format: Format
    parts: list[Part]
    key: str  # changes with the files, and with the reader
    notes: list[str]  # on what was found and left out


def open_trace(
    path: Path,
    options: Options,
    on_progress: Callable[[float], None] | None = None,
    on_snapshot: Callable[[Trace], None] | None = None,
) -> Trace:
    """`on_progress` gets the fraction indexed, and `on_snapshot`, now and then, the trace so far."""
    _check_symbols(options)
    workspace = Workspace(Cache(options.cache_dir or cache_folder(), options.cache_limit))
    try:
        start = _keep_input(options.input_descriptor, workspace) if path == STANDARD_INPUT else Location(path, path)
        location = locate(start, workspace)
        with _explaining(location):
            found = identify(location, options.reader)
            _keep_cache_outside(found, workspace.cache_folder, is_chosen=options.cache_dir is not None)
            opened = partial(open_index, found, workspace, _places(found, options))
            show = None if on_snapshot is None else lambda so_far: on_snapshot(opened(so_far))
            return opened(index(found, options, workspace, on_progress, show))
    except BaseException:  # a signal may end the process before the workspace is collected
        workspace.remove_temporary()
        raise


def _keep_input(descriptor: int, workspace: Workspace) -> Location:
    """A pipe can be read only once, so its content is kept in a temporary file, and so is its index."""
    if os.isatty(descriptor):
        raise TraceError("`-` reads a trace from standard input, and nothing is piped in")
    shown, copy = Path("stdin"), workspace.keep_nothing() / "input"
    location = Location(shown, copy, ((copy, shown),))
    with _explaining(location), copy.open("wb") as file:
        while True:
            checkpoint()
            is_ready = select.select([descriptor], [], [], _INPUT_POLL_S)[0]
            if is_ready and not file.write(os.read(descriptor, _INPUT_BYTES)):
                return location


def locate(location: Location, workspace: Workspace) -> Location:
    """The folder to search, or the file that is a trace. Archives on the way to it are unpacked."""
    with _explaining(location):
        if location.path.is_dir():
            return location
        file = next(path for path in (location.path, *location.path.parents) if path.exists())
        if location.unpacked and file.is_dir():
            raise TraceError(location.skipped[0] if location.skipped else _no_such_member(location.path, file))
        if not file.is_file():
            location.path.stat()
            raise TraceError(f"{file} is not a file or a folder; to read from a pipe, name `-`")
        if format_of_file(file):
            location.path.stat()
            return location
        from analyses.formats.archive import skipped_members, unpack
        from analyses.formats.members import is_archive

        if not is_archive(file):
            location.path.stat()
            return location._replace(path=folder_around(file))
        folder = workspace.find_or_make(f"files-{fingerprint([file], VERSION)}", partial(unpack, file))
        inside = Path(os.path.normpath(location.path.relative_to(file)))
        if ".." in inside.parts:
            raise TraceError(f"{location.path} leads out of the archive {file}; leave out the `..`")
        skipped = skipped_members(folder, inside)
    unpacked = ((folder, file), *location.unpacked)
    return locate(Location(location.given, folder / inside, unpacked, tuple(skipped)), workspace)


def identify(location: Location, reader: Reader) -> Identified:
    """The format and the files of the trace that is there. If there are several, the user must choose."""
    found = search(location.path, location.skipped)
    (format, parts), *others = found.parts.items()
    if others or (len(parts) > 1 and not format.joins_parts):
        offered = [(each, choice) for each, its_parts in found.parts.items() for choice in each.choices(its_parts)]
        if len(offered) > 1:
            raise SeveralTracesError(location.given, [choice for _, choice in offered])
        format = offered[0][0] if offered else format  # the others hold no kernel trace
        parts = found.parts[format]
    left_out = [part.path for each, its_parts in found.parts.items() if each is not format for part in its_parts]
    skipped = found.skipped + [f"{path} is not a kernel trace" for path in left_out]
    key = fingerprint([file for part in parts for file in part.files], VERSION, format.name, reader)
    return Identified(location, format, parts, key, [f"skipped: {about}" for about in skipped])


def index(
    found: Identified,
    options: Options,
    workspace: Workspace,
    on_progress: Callable[[float], None] | None = None,
    on_snapshot: Callable[[Index], None] | None = None,
) -> Index:
    """From the cache if it is there, else built now."""
    name = f"index-{found.key}"
    if cached := workspace.find(name):
        with suppress(BrokenIndexError):
            return load_index(cached)
    from analyses.index.build import build_index

    jobs = min(options.jobs or _usable_cores(), _usable_cores())

    def build(source: "Source") -> Index:
        fill = partial(build_index, source, jobs=jobs, on_progress=on_progress, on_snapshot=on_snapshot)
        return load_index(workspace.make(name, fill, expected_size=source.size // 2))

    reading = _reading(found, options.reader, workspace)._replace(on_progress=on_progress)
    try:
        return build(found.format.source(reading))
    except UnsupportedError as lack:
        return build(found.format.second_source(reading, lack))


def open_index(found: Identified, workspace: Workspace, places: Places, index: Index) -> Trace:
    location = found.location

    def open_events() -> "EventReader":
        with _explaining(location):
            return found.format.events(_reading(found, index.facts.reader, workspace))

    index.facts = replace(index.facts, warnings=[location.as_given(warning) for warning in index.facts.warnings])
    notes = [location.as_given(note) for note in found.notes[:_SHOWN_NOTES]]
    if len(found.notes) > _SHOWN_NOTES:
        notes.append(f"and {len(found.notes) - _SHOWN_NOTES:,} more files were skipped")
    parts = Path(os.path.abspath(location.given)).parts  # noqa: PTH100 (`resolve` would follow links)
    name = next(part for part in reversed(parts) if part not in _NAMELESS)
    annexes = Annexes(workspace if index.facts.is_complete else None, found.key)
    return Trace(printable(name), index, open_events, workspace.notes + notes, places, annexes)


def _check_symbols(options: Options) -> None:
    """They are read only when a name is needed, which is too late to tell of a mistyped path."""
    for option, path, is_folder in (("--kallsyms", options.kallsyms, False), ("--symfs", options.symfs, True)):
        if path is not None:
            with _explaining(Location(path, path)):
                if stat.S_ISDIR(path.stat().st_mode) != is_folder:
                    raise TraceError(f"{option} takes a {'folder' if is_folder else 'file'}, and {path} is not one")


def _places(found: Identified, options: Options) -> Places:
    """Beside a trace is any folder from its own files up to the one that holds what the user named."""
    location, first = found.location, found.parts[0]
    named = Path(os.path.realpath(location.path))
    top = named.parent.parent if named.name in _NAMELESS else named.parent
    own = Path(os.path.realpath(first.path))
    folders = [path for path in (own, *own.parents) if path.is_relative_to(top)] or [own, own.parent]
    folders += (Path(os.path.realpath(archive)).parent for _, archive in location.unpacked[-1:] if archive.is_file())
    written_ns = first.files[0].stat().st_mtime_ns if first.files and not location.unpacked else 0
    return Places(options.kallsyms, options.symfs, tuple(folders), written_ns)


def _no_such_member(path: Path, nearest: Path) -> str:
    """The user cannot see into the archive, so say what it has."""
    names = sorted(entry.name for entry in nearest.iterdir() if not entry.name.startswith("."))
    listed = ", ".join(names[:_SHOWN_NAMES]) + (", ..." if len(names) > _SHOWN_NAMES else "")
    return f"{path} is not in the archive; {nearest} holds {listed or 'nothing'}"


def _reading(found: Identified, reader: str, workspace: Workspace) -> Reading:
    def derived(purpose: str, fill: Callable[[Path], None]) -> Path:
        return workspace.find_or_make(f"files-{fingerprint([], found.key, purpose)}", fill)

    return Reading(found.location.given, found.parts, reader, derived)


def _keep_cache_outside(found: Identified, cache: Path, is_chosen: bool) -> None:
    """The usual cache may lie under the folder that is searched, such as the user's home, but never in a trace."""
    folders = [part.path for part in found.parts] + ([found.location.path] if is_chosen else [])
    real_cache = cache.resolve()
    if any(real_cache.is_relative_to(folder.resolve()) for folder in folders):
        raise TraceError(f"the cache folder {cache} is inside the trace; choose another --cache-dir")


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _explaining(location: Location) -> Iterator[None]:
    """Turn the system's errors into ours, and name files in them as the user would."""
    try:
        yield
    except OSError as error:
        raise TraceError(location.as_given(_explain(error, location.given))) from None
    except TraceError as error:
        error.args = tuple(map(location.as_given, error.args))
        if isinstance(error, SeveralTracesError):
            error.choices = [(Path(location.as_given(str(path))), about) for path, about in error.choices]
        raise


def _explain(error: OSError, path: Path) -> str:
    where = error.filename or path
    if isinstance(error, FileNotFoundError):
        return f"{where}: no such file or folder; check the path"
    if isinstance(error, PermissionError):
        return f"{where}: permission denied; run lttui with sudo, or make the trace readable"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"no room for the index: {error.strerror}; free some space, or use --cache-dir"
    return f"{where}: {error.strerror or error}"

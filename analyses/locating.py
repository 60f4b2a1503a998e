"""Finds the trace that the user pointed at, and tells it from any other."""

import errno
import os
import re
import select
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from analyses.base.cancel import checkpoint
from analyses.base.errors import SeveralTracesError, TraceError
from analyses.base.folders import cache_folder
from analyses.base.frozen import frozen
from analyses.index.cache import DEFAULT_LIMIT, Cache, fingerprint
from analyses.index.version import VERSION
from analyses.index.workspace import Workspace
from analyses.model.losses import Unread
from analyses.sources.finding.search import folder_around, format_of_file, search
from analyses.sources.formats.format import Format, Part
from analyses.symbols.search_path import SearchPath

Reader = Literal["native", "bt2"]

STANDARD_INPUT = Path("-")
NAMELESS = ("metadata", "kernel")  # every LTTng trace has these, so the folder above them names it

_SHOWN_NAMES = 8
_INPUT_BYTES = 1 << 20
_INPUT_POLL_S = 0.1
_SERVER = re.compile(r"(?i)https?://[^/@?#]+(/[^?#]*)?")


@frozen
class Options:
    cache_dir: Path | None = None
    cache_limit: int = DEFAULT_LIMIT
    jobs: int | None = None
    reader: Reader = "native"
    kallsyms: Path | None = None
    symfs: Path | None = None
    debuginfod: tuple[str, ...] = ()  # URLs; one string may have several, as DEBUGINFOD_URLS does
    input_descriptor: int = 0  # what the path `-` reads


class Location(NamedTuple):
    given: Path
    path: Path  # where that is on disk
    unpacked: tuple[tuple[Path, Path], ...] = ()  # each folder in the cache and its archive, innermost first
    skipped: tuple[tuple[Path, str], ...] = ()  # what the archive has there, and was not unpacked

    def as_given(self, text: str) -> str:
        """Messages name an unpacked file by its place in the archive, which is a path that lttui takes."""
        for folder, archive in self.unpacked:
            text = text.replace(str(folder), str(archive))
        return text


class Identified(NamedTuple):
    path: Path  # as the user gave it
    location: Location
    format: Format
    parts: list[Part]
    key: str  # changes with the files, and with the reader
    notes: list[str]  # on what was found and left out
    options: Options
    workspace: Workspace

    @property
    def entry(self) -> str:
        """The name of its index in the cache."""
        return f"index-{self.key}"

    @property
    def files(self) -> tuple[Path, ...]:
        """The trace's own, or the archive that holds them. Standard input has none."""
        if not self.location.unpacked:
            return tuple(file for part in self.parts for file in part.files)
        copy, archive = self.location.unpacked[-1]
        return (archive,) if copy.is_dir() else ()


def find_trace(path: Path, options: Options) -> Identified:
    _check_symbols(options)
    workspace = Workspace(Cache(options.cache_dir or cache_folder(), options.cache_limit))
    with workspace.tidying():
        start = _keep_input(options.input_descriptor, workspace) if path == STANDARD_INPUT else Location(path, path)
        location = _locate(start, workspace)
        with explaining(location):
            found = _identify(path, location, options, workspace)
            _keep_cache_outside(found, workspace.cache_folder, is_chosen=options.cache_dir is not None)
            return found


def _keep_input(descriptor: int, workspace: Workspace) -> Location:
    """A pipe can be read only once, so its content is kept in a temporary file, and so is its index."""
    if os.isatty(descriptor):
        raise TraceError("`-` reads a trace from standard input, and nothing is piped in")
    shown, copy = Path("stdin"), workspace.keep_nothing() / "input"
    location = Location(shown, copy, ((copy, shown),))
    with explaining(location), copy.open("wb") as file:
        while True:
            checkpoint()
            is_ready = select.select([descriptor], [], [], _INPUT_POLL_S)[0]
            if is_ready and not file.write(os.read(descriptor, _INPUT_BYTES)):
                return location


def _locate(location: Location, workspace: Workspace) -> Location:
    """The folder to search, or the file that is a trace. Archives on the way to it are unpacked."""
    with explaining(location):
        if location.path.is_dir():
            return location
        file = next(path for path in (location.path, *location.path.parents) if path.exists())
        if location.unpacked and file.is_dir():
            raise TraceError(location.skipped[0][1] if location.skipped else _no_such_member(location.path, file))
        if not file.is_file():
            location.path.stat()
            raise TraceError(f"{file} is not a file or a folder; to read from a pipe, name `-`")
        if format_of_file(file):
            location.path.stat()
            return location
        from analyses.sources.finding.archive import skipped_members, unpack
        from analyses.sources.finding.members import is_archive

        if not is_archive(file):
            location.path.stat()
            return location._replace(path=folder_around(file))
        folder = workspace.find_or_make(f"files-{fingerprint([file], VERSION)}", partial(unpack, file))
        inside = Path(os.path.normpath(location.path.relative_to(file)))
        if ".." in inside.parts:
            raise TraceError(f"{location.path} leads out of the archive {file}; leave out the `..`")
        skipped = skipped_members(folder, inside)
    unpacked = ((folder, file), *location.unpacked)
    return _locate(Location(location.given, folder / inside, unpacked, tuple(skipped)), workspace)


def _identify(given: Path, location: Location, options: Options, workspace: Workspace) -> Identified:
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
    notes: list[str] = []
    for path, about in found.skipped:
        notes.append(Unread(f"skipped: {about}") if format.may_belong(path, parts) else f"skipped: {about}")
    notes += (f"skipped: {path} is not a kernel trace" for path in left_out)
    key = fingerprint([file for part in parts for file in part.files], VERSION, format.name, options.reader)
    return Identified(given, location, format, parts, key, notes, options, workspace)


def _check_symbols(options: Options) -> None:
    """They are read only when a name is needed, which is too late to tell of a mistyped path."""
    for option, path, is_folder in (("--kallsyms", options.kallsyms, False), ("--symfs", options.symfs, True)):
        if path is not None:
            with explaining(Location(path, path)):
                if stat.S_ISDIR(path.stat().st_mode) != is_folder:
                    raise TraceError(f"{option} takes a {'folder' if is_folder else 'file'}, and {path} is not one")
    for server in _servers(options):
        if not _SERVER.fullmatch(server):
            raise TraceError("--debuginfod takes a URL such as https://host/path, with no user or password")


def _servers(options: Options) -> tuple[str, ...]:
    return tuple(server for given in options.debuginfod for server in given.split())


def symbol_search_path(found: Identified) -> SearchPath:
    """Beside a trace is any folder from its own files up to the one that holds what the user named."""
    location, options, first = found.location, found.options, found.parts[0]
    named = Path(os.path.realpath(location.path))
    top = named.parent.parent if named.name in NAMELESS else named.parent
    own = Path(os.path.realpath(first.path))
    folders = [path for path in (own, *own.parents) if path.is_relative_to(top)] or [own, own.parent]
    folders += (Path(os.path.realpath(archive)).parent for _, archive in location.unpacked[-1:] if archive.is_file())
    written_ns = first.files[0].stat().st_mtime_ns if first.files and not location.unpacked else 0
    owner = found.files[0].stat().st_uid if found.files else 0
    return SearchPath(options.kallsyms, options.symfs, tuple(folders), written_ns, owner, _servers(options))


def _no_such_member(path: Path, nearest: Path) -> str:
    """The user cannot see into the archive, so say what it has."""
    names = sorted(entry.name for entry in nearest.iterdir() if not entry.name.startswith("."))
    listed = ", ".join(names[:_SHOWN_NAMES]) + (", ..." if len(names) > _SHOWN_NAMES else "")
    return f"{path} is not in the archive; {nearest} holds {listed or 'nothing'}"


def _keep_cache_outside(found: Identified, cache: Path, is_chosen: bool) -> None:
    """The usual cache may lie under the folder that is searched, such as the user's home, but never in a trace."""
    folders = [part.path for part in found.parts] + ([found.location.path] if is_chosen else [])
    real_cache = cache.resolve()
    if any(real_cache.is_relative_to(folder.resolve()) for folder in folders):
        raise TraceError(f"the cache folder {cache} is inside the trace; choose another --cache-dir")


@contextmanager
def explaining(location: Location) -> Iterator[None]:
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

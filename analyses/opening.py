"""Opens whatever the user pointed at: from the cache if it can, else by indexing it."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from analyses.base.errors import BrokenIndexError, Bt2Error, SeveralTracesError, TraceError, UnsupportedError
from analyses.base.folders import cache_folder, make_private
from analyses.base.names import printable
from analyses.formats.location import METADATA, Folder, find_folders, fingerprint, refuse_other_format
from analyses.index.cache import DEFAULT_LIMIT, Cache
from analyses.index.format import VERSION
from analyses.index.store import Index, load_index
from analyses.trace import Trace

if TYPE_CHECKING:
    from analyses.formats.ctf.discover import CtfTrace
    from analyses.formats.ctf.listing import EventReader

Reader = Literal["native", "bt2"]


@dataclass(frozen=True)
class Options:
    cache_dir: Path | None = None
    cache_limit: int = DEFAULT_LIMIT
    jobs: int | None = None
    reader: Reader = "native"


def open_trace(
    path: Path,
    options: Options,
    on_progress: Callable[[float], None] | None = None,
    on_snapshot: Callable[[Trace], None] | None = None,
) -> Trace:
    """`on_progress` gets the fraction indexed, and `on_snapshot`, now and then, the trace so far."""
    opening = _Opening(path, options, on_progress, on_snapshot)
    with opening.explaining():
        return opening.open()


def _explain(error: OSError, path: Path) -> str:
    where = error.filename or path
    if isinstance(error, FileNotFoundError):
        return f"{where}: no such file or folder; check the path"
    if isinstance(error, PermissionError):
        return f"{where}: permission denied; run lttui with sudo, or make the trace readable"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"no room for the index: {error.strerror}; free some space, or use --cache-dir"
    return f"{where}: {error.strerror or error}"


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Opening:
    """The modules that read and index are imported late: a cached trace needs none of them."""

    def __init__(
        self,
        path: Path,
        options: Options,
        on_progress: Callable[[float], None] | None,
        on_snapshot: Callable[[Trace], None] | None,
    ) -> None:
        self._path = path
        self._options = options
        self._on_progress = on_progress
        self._on_snapshot = on_snapshot
        self._notes: list[str] = []
        self._cache = Cache(options.cache_dir or cache_folder(), options.cache_limit)
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._folders: list[Folder] = []
        self._key = ""
        self._unpacked: tuple[str, str] | None = None  # an archive's folder in the cache, and the archive

    def _as_given(self, text: str) -> str:
        """Messages name an unpacked file by its place in the archive, which is a path that lttui takes."""
        return text.replace(*self._unpacked) if self._unpacked else text

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TraceError(self._as_given(_explain(error, self._path))) from None
        except TraceError as error:
            error.args = tuple(map(self._as_given, error.args))
            if isinstance(error, SeveralTracesError):
                error.choices = [(Path(self._as_given(str(path))), about) for path, about in error.choices]
            raise

    def open(self) -> Trace:
        root = self._root()
        self._folders = find_folders(root)
        self._keep_cache_outside([folder.path for folder in self._folders], root)
        files = [file for folder in self._folders for file in (folder.metadata, *folder.files)]
        self._key = fingerprint(files, VERSION, self._options.reader)
        name = f"index-{self._key}"
        if cached := self._cache.find(name):
            with suppress(BrokenIndexError):
                return self._trace(load_index(cached))
        try:
            self._build(name, self._options.reader)
        except UnsupportedError as error:
            self._fall_back(name, f"{error}, which lttui's own decoder lacks")
        return self._trace(load_index(self._cache.folder / name))

    def _fall_back(self, name: str, lack: str) -> None:
        from analyses.formats.ctf.bt2_reader import INSTALL, find_python

        if find_python() is None:
            raise UnsupportedError(f"{lack}; {INSTALL}, and lttui will use them") from None
        try:
            self._build(name, "bt2", f"{lack}, so it was read with bt2")
        except Bt2Error as error:
            raise UnsupportedError(f"{lack}, and {error.failure}; try a later python3-bt2 (CTF 2 needs 2.1)") from None

    def _root(self) -> Path:
        """The folder to search."""
        path = self._path
        if path.is_dir():
            return path
        inside = Path()
        while not path.exists() and path != path.parent:  # a path may go on inside an archive
            path, inside = path.parent, path.name / inside
        if not path.is_file():
            self._path.stat()
            raise TraceError(f"{path} is not a file or a folder; name a trace's folder")
        refuse_other_format(path)
        from analyses.formats.archive import is_archive, unpack

        if path.name != METADATA and is_archive(path):
            name = f"files-{fingerprint([path])}"
            if self._cache.find(name) is None:
                with self._writable_cache().draft(name) as draft:
                    unpack(path, draft)
            self._unpacked = str(self._cache.folder / name), str(path)
            return self._cache.folder / name / inside
        self._path.stat()
        if not (path.parent / METADATA).exists():
            path = path.resolve()
        if not (path.parent / METADATA).exists():
            raise TraceError(f"{path} is not a CTF trace or a .tar or .zip of one; name the trace's folder")
        return path.parent

    def _keep_cache_outside(self, folders: list[Path], root: Path) -> None:
        cache = self._cache.folder.resolve()
        given = [root] if self._options.cache_dir else []
        if any(cache.is_relative_to(folder.resolve()) for folder in folders + given):
            raise TraceError(f"the cache folder {self._cache.folder} is inside the trace; choose another --cache-dir")

    def _writable_cache(self) -> Cache:
        try:
            make_private(self._cache.folder)
            tempfile.TemporaryFile(dir=self._cache.folder).close()
        except OSError as error:
            self._notes.append(
                f"cannot write to the cache {self._cache.folder} ({error.strerror}), so the index is not kept; "
                "--cache-dir names another place"
            )
            self._scratch = tempfile.TemporaryDirectory(prefix="lttui-")
            self._cache = Cache(Path(self._scratch.name))
        return self._cache

    def _ctf(self, reader: Reader) -> "CtfTrace":
        from analyses.formats.ctf.discover import choose_trace

        if reader == "native":
            return choose_trace(self._path, self._folders)
        from analyses.formats.ctf.bt2_reader import load_transcoded, transcode

        name = f"files-{self._key}"
        if self._cache.find(name) is None:
            with self._writable_cache().draft(name) as draft:
                transcode(self._path, self._folders, draft, self._on_progress)
        return load_transcoded(self._path, self._cache.folder / name)

    def _build(self, name: str, reader: Reader, *notes: str) -> None:
        from analyses.formats.ctf.source import CtfSource
        from analyses.index.build import build_index

        source = CtfSource(self._ctf(reader), reader)
        source.warnings += notes
        with self._writable_cache().draft(name, source.size // 2) as draft:
            jobs = min(self._options.jobs or _usable_cores(), _usable_cores())
            show = self._on_snapshot
            build_index(source, draft, jobs, self._on_progress, show and (lambda index: show(self._trace(index))))

    def _trace(self, index: Index) -> Trace:
        def open_events() -> "EventReader":
            from analyses.formats.ctf.listing import EventReader

            with self.explaining():
                return EventReader(self._ctf("bt2" if index.facts.reader == "bt2" else "native"))

        index.facts = replace(index.facts, warnings=[self._as_given(warning) for warning in index.facts.warnings])
        parts = Path(os.path.abspath(self._path)).parts  # noqa: PTH100 (`resolve` would follow links)
        name = next(part for part in reversed(parts) if part not in (METADATA, "kernel"))
        return Trace(printable(name), index, open_events, self._notes)

"""Finds the file in which a process's JIT lists its code. It names that file for its id inside its container."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from analyses.base.names import printable
from analyses.base.times import GIGA
from analyses.model.code import CodeFile
from analyses.symbols.jit_code import JitCode, read_dump, read_map
from analyses.symbols.places import HERE, Place, Source, here, process_at
from analyses.symbols.running import Running, running
from analyses.symbols.search_path import Host, SearchPath, booted_ns, is_same_inode, read_list
from analyses.symbols.spaces import Spaces

LIVE_FOLDER = Path("/tmp")
_CLOCK_SLACK_NS = GIGA  # a file's times are coarse
_MAP = re.compile(r"perf-\d+\.map")
_MOST_MAPS = 64  # of one root, that are tried by their addresses
_MISSING = (FileNotFoundError, NotADirectoryError)


class JitSearch:
    def __init__(
        self,
        spaces: Spaces,
        search_path: SearchPath,
        host: Host,
        is_monotonic: bool,
        process: Callable[[int], Running | None] | None = None,
        held: Callable[[CodeFile], Source | None] = lambda _: None,
    ) -> None:
        """The recorder knows of processes that have ended, and holds their files."""
        self._process, self._held = process or running, held
        self._spaces, self._search_path, self._host, self._is_monotonic = spaces, search_path, host, is_monotonic
        self._strangers = cache(self._match_by_addresses)

    def find(self, process: int) -> JitCode | str:
        """Or why there is none, and what to do."""
        problems, now = [], self._process(process) if self._host.is_this_one else None
        same = now if now and now.started_ns <= max(self._host.recorded_ns or 0, self._search_path.written_ns) else None
        for dump in self._spaces.jitdumps(process)[-1:]:
            for place, is_given in self._dumps(dump, same):
                try:
                    with place.open() as file:
                        if is_given or is_same_inode(os.fstat(file.fileno()), dump.inode):
                            return read_dump(file, self._is_monotonic)
                except OSError as error:
                    problems += [] if isinstance(error, _MISSING) else [f"{place} cannot be read ({error.strerror})"]
            problems.append(f"{dump.path} was not found; put it beside the trace")
        for place, is_live in self._maps(process, same):
            try:
                with place.open() as file:
                    if not (doubt := is_live and self._doubt(os.fstat(file.fileno()), now, same)):
                        return read_map(read_list(file))
                problems.append(f"{place} {doubt}; if it is the right one, copy it to symfs/tmp beside the trace")
            except OSError as error:
                problems += [] if isinstance(error, _MISSING) else [f"{place} cannot be read ({error.strerror})"]
        missing = f"its map was not found; have it write /tmp/perf-{process}.map, and put that beside the trace"
        return self._strangers().get(process) or (printable(problems[0]) if problems else missing)

    def _dumps(self, dump: CodeFile, same: Running | None) -> Iterator[tuple[Source, bool]]:
        """Each with whether the user put it there."""
        path = dump.live_path
        if held := self._held(dump):
            yield held, False
        yield from ((Place(root, path), not process_at(root)) for root in self._search_path.roots)
        yield from ((here(beside), True) for beside in self._search_path.beside(path.rpartition("/")[2]))
        roots = [HERE, *([same.root] if same else [])] if self._is_this_boot else []
        yield from ((Place(root, path), False) for root in roots)

    def _maps(self, process: int, same: Running | None) -> Iterator[tuple[Source, bool]]:
        """Each with whether it lies where any process can write one."""
        name = f"perf-{process}.map"
        for root in self._search_path.roots:
            if not process_at(root):  # in there, this id may be another process's
                yield Place(root, f"tmp/{name}"), _is_live(root / "tmp")
        yield from ((here(path), _is_live(path.parent)) for path in self._search_path.beside(name))
        yield from ((source, True) for source in (same.maps if same else ()))
        if same and not same.maps and (same.inner_pid != process or not _is_live(same.root / "tmp")):
            yield Place(same.root, f"tmp/perf-{same.inner_pid}.map"), True
        if self._is_this_boot and (not same or same.inner_pid == process):
            yield Place(LIVE_FOLDER, name), True

    @property
    def _is_this_boot(self) -> bool:
        known = self._host.is_this_boot
        return self._search_path.written_ns >= booted_ns() if known is None else known

    def _doubt(self, status: os.stat_result, now: Running | None, same: Running | None) -> str:
        """Anyone can write in /tmp, and a map outlives its process, whose id is then used again."""
        if status.st_mtime_ns < booted_ns():
            return "is from before this boot"
        if same and status.st_mtime_ns < same.started_ns - _CLOCK_SLACK_NS:
            return "is from an earlier process with that id"
        if now and not same and self._search_path.written_ns and status.st_mtime_ns > now.started_ns:
            return "is from a later process with that id"
        is_trusted = status.st_uid in self._search_path.trusted_users or (same and status.st_uid == same.owner)
        return "" if is_trusted else "belongs to another user"

    def _match_by_addresses(self) -> dict[int, JitCode]:
        """By process: the maps in a container's root, where nothing tells the ids that they are named for.

        Each process has its memory at a random place. So a map is that of the one process in whose memory most of it
        lies, unless another map does too.
        """
        owners: dict[int, list[JitCode]] = {}
        for code in self._maps_of_root():
            fitting = [one for one, ranges in self._spaces.anonymous_code.items() if 2 * code.share_in(ranges) > 1]
            if len(fitting) == 1 and not self._spaces.has_forked(fitting[0]):
                owners.setdefault(fitting[0], []).append(code)
        return {process: maps[0] for process, maps in owners.items() if len(maps) == 1}

    def _maps_of_root(self) -> Iterator[JitCode]:
        for root in self._search_path.roots:
            with suppress(OSError):
                names = [] if _is_live(root / "tmp") else list(filter(_MAP.fullmatch, Place(root, "tmp").names()))
                for name in names if len(names) <= _MOST_MAPS else ():
                    with suppress(OSError):
                        yield read_map(read_list(Place(root, f"tmp/{name}").open()))


def _is_live(folder: Path) -> bool:
    try:
        return folder.samefile(LIVE_FOLDER)
    except OSError:
        return False

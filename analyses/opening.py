"""Opens a trace that has been found: from its index in the cache, or else from one that is built now.

The modules that decode and index are imported late: a cached trace needs none of them.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.errors import BrokenIndexError, UnsupportedError
from analyses.base.invocation import Invocation
from analyses.base.names import printable
from analyses.index.cache import fingerprint
from analyses.index.derived import DerivedTables
from analyses.index.store import Index, load_index
from analyses.locating import NAMELESS, Identified, Options, explaining, find_trace, symbol_search_path
from analyses.sources.formats.format import Reading
from analyses.symbols.search_path import SearchPath
from analyses.trace import Trace

if TYPE_CHECKING:
    from analyses.sources.formats.listing import EventReader
    from analyses.sources.formats.source import Source

_SHOWN_NOTES = 20


def open_trace(
    path: Path,
    options: Options,
    on_progress: Callable[[float], None] | None = None,
    on_snapshot: Callable[[Trace], None] | None = None,
) -> Trace:
    """`on_progress` gets the fraction indexed, and `on_snapshot`, now and then, the trace so far."""
    found = find_trace(path, options)
    with found.workspace.tidying(), explaining(found.location):
        opened = partial(_open_index, found, symbol_search_path(found))
        show = None if on_snapshot is None else lambda so_far: on_snapshot(opened(so_far))
        return opened(_index(found, on_progress, show))


def _index(
    found: Identified, on_progress: Callable[[float], None] | None, on_snapshot: Callable[[Index], None] | None
) -> Index:
    options, workspace = found.options, found.workspace
    if cached := workspace.find(found.entry):
        with suppress(BrokenIndexError):
            return load_index(cached)
    from analyses.index.build import build_index

    jobs = _jobs(options)

    def build(source: "Source") -> Index:
        fill = partial(build_index, source, jobs=jobs, on_progress=on_progress, on_snapshot=on_snapshot)
        return load_index(workspace.make(found.entry, fill, expected_size=source.size // 2))

    reading = _reading(found, options.reader)._replace(on_progress=on_progress)
    try:
        return build(found.format.source(reading))
    except UnsupportedError as lack:
        return build(found.format.second_source(reading, lack))


def _open_index(found: Identified, search_path: SearchPath, index: Index) -> Trace:
    location, workspace = found.location, found.workspace

    def open_events() -> "EventReader":
        with explaining(location):
            return found.format.events(_reading(found, index.facts.reader))

    warnings = [location.as_given(warning) for warning in index.facts.warnings]
    index.facts = replace(index.facts, warnings=warnings).with_unread(found.notes)
    notes = [location.as_given(note) for note in found.notes[:_SHOWN_NOTES]]
    if len(found.notes) > _SHOWN_NOTES:
        notes.append(f"and {len(found.notes) - _SHOWN_NOTES:,} more files were skipped")
    parts = Path(os.path.abspath(location.given)).parts  # noqa: PTH100 (`resolve` would follow links)
    name = next(part for part in reversed(parts) if part not in NAMELESS)
    derived = DerivedTables(workspace if index.facts.is_complete else None, found.key)
    options = found.options
    invocation = Invocation(found.path, options.kallsyms, options.symfs, options.reader, search_path.servers)
    notes = workspace.notes + notes
    return Trace(
        printable(name), index, open_events, notes, search_path, derived, found.files, invocation, _jobs(options)
    )


def _reading(found: Identified, reader: str) -> Reading:
    def derived(purpose: str, fill: Callable[[Path], None]) -> Path:
        return found.workspace.find_or_make(f"files-{fingerprint([], found.key, purpose)}", fill)

    return Reading(found.location.given, found.parts, reader, derived)


def _jobs(options: Options) -> int:
    return min(options.jobs or _usable_cores(), _usable_cores())


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

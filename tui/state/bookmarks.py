"""Named places in a trace. They are the user's own work, so they live in the state folder and not in the cache.

A trace's file is JSON: {"version": 1, "bookmarks": [...]}, each with the fields of `Bookmark`.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import get_type_hints

from sortedcontainers import SortedList

from analyses.base.errors import TraceError
from analyses.base.folders import make_private, state_folder
from analyses.export.files import replacing
from analyses.index.cache import holding
from analyses.trace import Trace

VERSION = 1


@dataclass(frozen=True, order=True)
class Bookmark:
    """Nothing in it depends on the index: times are on the trace's own clock, and the row is kept by its label."""

    clock_ns: int
    name: str
    view_begin_clock_ns: int
    view_end_clock_ns: int
    row: str


def _is_sound(bookmark: Bookmark) -> bool:
    """Whether each field has its type, and each time fits a clock's 64 bits."""
    values = asdict(bookmark)
    has_types = all(type(values[key]) is kind for key, kind in get_type_hints(Bookmark).items())
    return has_types and all(value.bit_length() <= 64 for value in values.values() if isinstance(value, int))


class Bookmarks:
    def __init__(self, trace: Trace) -> None:
        facts = trace.facts
        identity = facts.identity or f"{trace.recording.hostname}:{facts.start_clock_ns}"
        self.path = state_folder() / "bookmarks" / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"
        self.all: SortedList[Bookmark] = SortedList()

    def load(self) -> None:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] > VERSION:
                raise TraceError(f"the bookmarks are from a newer lttui; upgrade it to use {self.path}")
            found = [Bookmark(**fields) for fields in stored["bookmarks"]]
            if not all(map(_is_sound, found)):
                raise ValueError
        except FileNotFoundError:
            found = []
        except OSError as error:
            raise TraceError(f"cannot read the bookmarks ({error.strerror}): {self.path}") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise TraceError(f"the bookmarks are damaged; mend or remove {self.path}") from None
        self.all = SortedList(found)

    def add(self, bookmark: Bookmark) -> None:
        self._change(lambda stored: stored | {bookmark})

    def remove(self, bookmark: Bookmark) -> None:
        self._change(lambda stored: stored - {bookmark})

    def _change(self, change: Callable[[set[Bookmark]], set[Bookmark]]) -> None:
        """Under a lock and from the file as it is now: another lttui may have the same trace open."""
        try:
            make_private(self.path.parent)
            with holding(self.path.parent):
                self.load()
                changed = SortedList(change(set(self.all)))
                with replacing(self.path, sources=()) as file:
                    file.write(json.dumps({"version": VERSION, "bookmarks": [*map(asdict, changed)]}).encode())
                    file.flush()
                    os.fsync(file.fileno())
                self.all = changed
        except OSError as error:
            raise TraceError(f"cannot save the bookmarks ({error.strerror}): {self.path}") from None

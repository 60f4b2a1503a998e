"""What lttui must know of a trace format: how to recognise it, index it and list its events.

Formats are asked about every path that is opened, also when its index is in the cache. So the module of a `Format`
stays small, and imports its decoder only in the methods that decode.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from analyses.base.errors import UnsupportedError

if TYPE_CHECKING:
    from analyses.sources.formats.listing import EventReader
    from analyses.sources.formats.source import Source

START_BYTES = 1 << 14  # of a file, to recognise it by; pasted text may have much above its first event

# For files derived from the trace. Given their purpose and a function that fills a folder with them, it gives their
# folder in the cache.
Derived = Callable[[str, Callable[[Path], None]], Path]


class Part(NamedTuple):
    """A folder and the files that lie directly in it, or one file and itself."""

    path: Path
    files: list[Path]


class Choice(NamedTuple):
    """One of several traces."""

    path: Path  # opens this trace alone
    about: str


class Reading(NamedTuple):
    """What a format is given to read."""

    given: Path  # as the user named it, for messages
    parts: list[Part]
    reader: str  # "native", or one of the format's other readers
    derived: Derived
    on_progress: Callable[[float], None] | None = None


class Format(ABC):
    name: str
    joins_parts = False  # whether several parts can be one trace; if not, `source` and `events` get just one
    unread_folders: tuple[str, ...] = ()  # inside a folder that it takes, those that are not searched
    largest_files: Mapping[str, int] = {}  # in bytes, by name; an archive with a larger one is not unpacked

    def takes_file(self, start: bytes) -> bool:
        """Whether a file that starts with these bytes is a trace."""
        return False

    def takes_on_closer_look(self, file: Path) -> bool:
        """Whether it is one all the same. This is asked only if no other trace is found, and may read far."""
        return False

    def takes_folder(self, folder: Part) -> bool:
        """Whether these files together are a trace, or a part of one."""
        return False

    def is_part_of_folder(self, file: Path) -> bool:
        """Whether a file that it takes needs others beside it."""
        return False

    def may_belong(self, path: Path, parts: list[Part]) -> bool:
        """Whether this file or folder, which could not be read, may hold some of the parts' scheduler events."""
        return False

    def choices(self, parts: list[Part]) -> list[Choice]:
        """The kernel traces that the parts make up."""
        return [Choice(part.path, self.name) for part in parts]

    @abstractmethod
    def source(self, reading: Reading) -> "Source":
        """The trace's facts and records, to index."""

    def second_source(self, reading: Reading, lack: UnsupportedError) -> "Source":
        """The same from another reader, after the first has met something that it lacks."""
        raise lack

    @abstractmethod
    def events(self, reading: Reading) -> "EventReader":
        """Lists raw events from the seek points that the source noted. `reading.reader` is that source's."""


def start_of(file: Path) -> bytes:
    with file.open("rb", buffering=0) as opened:
        return opened.read(START_BYTES)

"""The incidents so far, and as much of their evidence as fits."""

from dataclasses import dataclass
from pathlib import Path

from analyses.record.live.evidence import Evidence
from analyses.record.live.news import Found
from analyses.record.progress import Seen

MOST_ENTRIES = 1000
_CROWDED_OUT = "it had to make room for that of later incidents; --max-size gives them more"
_WITHDRAWN = "once it had ended, it proved to be no stall"


@dataclass(eq=False)
class Entry:
    number: int
    epoch_ns: int  # when it began
    seen: Seen | None = None  # None for a freeze
    is_going_on: bool = False
    evidence: Evidence | None = None
    lack: str = ""  # why it has no evidence, if none is to come
    is_outdated: bool = False  # its evidence lacks its end, which is on its way
    saved_as: Path | None = None  # of its latest evidence

    @property
    def length(self) -> int:
        return self.seen.length if self.seen else 0


class Log:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._entries: dict[int, Entry] = {}
        self.in_use: Entry | None = None
        self.forgotten = 0  # incidents that are no longer listed

    @property
    def entries(self) -> list[Entry]:
        """The oldest first."""
        return list(self._entries.values())

    @property
    def size(self) -> int:
        return sum(entry.evidence.size for entry in self._entries.values() if entry.evidence)

    def note(self, found: Found, epoch_ns: int) -> Entry:
        entry = self._entries.setdefault(found.number, Entry(found.number, epoch_ns))
        entry.seen, entry.is_going_on, entry.is_outdated = found.seen, found.is_going_on, found.is_outdated
        if found.evidence:
            entry.evidence, entry.lack, entry.saved_as = found.evidence, "", None
        elif not entry.evidence:
            entry.lack = _WITHDRAWN if found.is_withdrawn else found.lack or entry.lack
        self._make_room(entry)
        if found.is_withdrawn:
            del self._entries[found.number]
        return entry

    def _make_room(self, newest: Entry) -> None:
        """Freezes and what has been saved go first, and then the oldest. The longest delay outlasts a run of others."""
        longest = max(self._entries.values(), key=lambda entry: entry.length)
        spare = [entry for entry in self._entries.values() if entry not in (newest, self.in_use)]
        spare.sort(key=lambda one: (bool(one.seen and not one.saved_as), one.is_going_on, one is longest))
        excess = self.size - self._most_bytes
        for entry in spare:
            if excess > 0 and entry.evidence:
                excess -= entry.evidence.size
                entry.evidence, entry.lack = None, _CROWDED_OUT
        if len(self._entries) > MOST_ENTRIES:
            self.forgotten += self._entries.pop(spare[0].number).seen is not None

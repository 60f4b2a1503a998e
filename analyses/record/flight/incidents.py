"""Makes incidents of the stalls that successive looks see, and says when each is to be saved."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from analyses.base.times import GIGA, Range
from analyses.record.flight.history import Held
from analyses.record.flight.trigger import Trigger
from analyses.record.flight.watcher import Look
from analyses.record.progress import Incident, Seen

_MOST_FOLLOWED, _FILES_REMEMBERED = 4, 16
_PATIENCE_NS = 600 * GIGA  # for the last incident to end, before the recorder itself does
_PILE_UP_NS = 10 * GIGA  # between the beginnings of two of its stalls
_WORSE = 2  # times as long: then a repeat gets a file all the same


@dataclass(eq=False)
class Followed:
    """An incident whose file is still to be written, or to be written again."""

    told: Incident
    begin: int
    end: int  # so far
    last_begin: int = 0  # of its stalls
    stalls: list[Seen] = field(default_factory=list)  # that its file opens on
    subjects: set[str] = field(default_factory=set)
    going_on: set[tuple[int, int]] = field(default_factory=set)  # the keys of its stalls that are
    last_look: Look | None = None
    was_saved: bool = False
    beginning: list[Held] = field(default_factory=list)  # its first rounds, once they are saved
    notes: bytes = b""  # from before those

    def forget(self) -> None:
        """What only its file needed."""
        self.beginning, self.notes, self.last_look = [], b"", None


class Incidents:
    def __init__(self, trigger: Trigger, tell: Callable[[Incident], None]) -> None:
        self._trigger, self._tell = trigger, tell
        self.open: list[Followed] = []
        self.ignored: set[tuple[int, int]] = set()
        self._numbered = self._counted = 0
        self._recent: deque[Followed] = deque(maxlen=_FILES_REMEMBERED)
        self._last_files: dict[str, tuple[int, int]] = {}  # by subject: when, and for how long a stall

    @property
    def wants_more(self) -> bool:
        return self._trigger.count is None or self._counted < self._trigger.count

    @property
    def following_since(self) -> int | None:
        """The beginning of the oldest that is going on."""
        return min((one.begin for one in self.open if one.going_on), default=None)

    def fire(self, now: int) -> None:
        """As a signal does."""
        if self.wants_more:
            self._add(now)

    def see(self, look: Look) -> None:
        claimed: dict[Followed, list[list[Seen]]] = {one: [] for one in self.open if one.going_on}
        for stalls in look.incidents:
            owner = next((one for one in self.open if self._belongs(stalls, one)), None)
            if owner is None and not all(map(self._is_covered, stalls)) and self.wants_more:
                owner = self._add(min(seen.begin for seen in stalls))
                owner.stalls, owner.end = stalls, max(seen.end for seen in stalls)
            if owner:
                owner.subjects.update(seen.subject for seen in stalls)
                owner.last_begin = max(owner.last_begin, *(seen.begin for seen in stalls))
                claimed.setdefault(owner, []).append(stalls)
        for one, found in claimed.items():
            self._update(one, found, look)
        followed = [one for one in self.open if one.going_on and one.was_saved]
        for one in followed[:-_MOST_FOLLOWED]:
            self.give_up(one)
        for one in followed[-_MOST_FOLLOWED:]:
            if not self.wants_more and one.end - one.begin >= _PATIENCE_NS:
                self.give_up(one)

    def _add(self, time: int) -> Followed:
        self._numbered, self._counted = self._numbered + 1, self._counted + 1
        self.open.append(Followed(Incident(self._numbered, None, False, None), time, time))
        self._recent.append(self.open[-1])
        return self.open[-1]

    def _is_covered(self, seen: Seen) -> bool:
        """By a file of its own service or program, which has been saved or is about to be."""
        ended = (one for one in self._recent if one.stalls and not one.stalls[0].is_going_on)
        files = (self.kept(one) for one in ended if seen.subject in one.subjects)
        return not seen.is_going_on and any(kept.begin <= seen.begin and seen.end <= kept.end for kept in files)

    def _belongs(self, stalls: list[Seen], one: Followed) -> bool:
        """Until a stall ends, its cause may be unknown. So those that began together are one, and so is a pile-up.

        One request that hangs for good must not take in all that its service suffers later.
        """
        begin = min(seen.begin for seen in stalls)
        is_together = abs(begin - one.begin) < self._trigger.keep_ns or any(seen.key in one.going_on for seen in stalls)
        is_piling_up = begin < one.last_begin + _PILE_UP_NS and any(seen.subject in one.subjects for seen in stalls)
        return bool(one.stalls) and begin <= one.end and (is_together or is_piling_up)

    def _update(self, one: Followed, found: list[list[Seen]], look: Look) -> None:
        if not found:
            self._lose_sight(one, look)
            return
        every = [seen for stalls in found for seen in stalls]
        one.going_on, one.last_look = {seen.key for seen in every if seen.is_going_on}, look
        one.begin = min(one.begin, *(seen.begin for seen in every))
        one.end = max(one.end, *(seen.end for seen in every))
        if one.told.seen and not one.told.seen.is_going_on and not one.was_saved:
            found = [*found, one.stalls]
        one.stalls = max(found, key=lambda stalls: (stalls[0].is_going_on, max(seen.length for seen in stalls)))
        self.change(one, seen=one.stalls[0], is_going_on=bool(one.going_on))

    def _lose_sight(self, one: Followed, look: Look) -> None:
        """One that has a file gets its end all the same. Any other was no stall after all, with its end in view."""
        one.going_on = set()
        if one.was_saved:
            one.end, one.last_look = look.time, look
        else:
            self.open.remove(one)
            self._counted -= 1
        self.change(one, is_going_on=False, is_withdrawn=not one.was_saved)

    def give_up(self, one: Followed) -> None:
        """Its file stays as it is."""
        self.ignored |= one.going_on
        one.forget()
        self.open.remove(one)
        self.change(one, is_given_up=True)

    def change(self, one: Followed, **changes: object) -> None:
        one.told = replace(one.told, **changes)  # type: ignore[arg-type]
        self._tell(one.told)

    def kept(self, one: Followed) -> Range:
        """A screen's freeze is due at once, and so has no time after it."""
        if self._trigger.overview and not one.stalls:
            return Range(one.end - self._trigger.keep_ns, one.end)
        return self._trigger.around(one.begin, one.end)

    def due(self, now: int, is_hurried: bool) -> Followed | None:
        """One that has ended, once the time after it has passed; or one that goes on for longer than a file.

        Somebody at a screen is waiting for a freeze, and will open the longest stall next.
        """
        by_urgency = sorted(self.open, key=lambda one: (bool(one.stalls), one.begin - one.end))
        for one in by_urgency if self._trigger.overview else self.open:
            if one.going_on and not one.was_saved and (is_hurried or one.end - one.begin >= self._trigger.keep_ns):
                return one
            if not one.going_on and (is_hurried or now >= self.kept(one).end):
                return one
        return None

    def is_repeat(self, one: Followed) -> bool:
        """If not, it counts as its subject's last file."""
        if not one.stalls or one.was_saved:
            return False
        subject, length = one.stalls[0].subject, one.end - one.begin
        recent = one.begin - self._trigger.repeat_ns
        self._last_files = {key: last for key, last in self._last_files.items() if last[0] > recent}
        if self._trigger.repeat_ns and not one.going_on and length < _WORSE * self._last_files.get(subject, (0, 0))[1]:
            return True
        self._last_files[subject] = one.end, length
        return False

"""What each kind of the application's events begins or ends."""

from collections.abc import Callable
from functools import lru_cache, partial

import cython
from cython.cimports.analyses.derived.application.pairing import Pairing
from cython.cimports.analyses.model.application import AppEvent, Sighting
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.base.names import Names
from analyses.derived.application.markers import read_marker
from analyses.model import application
from analyses.model.application import Pair
from analyses.native.arrays import Ints

_REMEMBERED_MARKERS = 1 << 14  # those with a cookie are all different


class Findings:
    """What the handlers of one trace share."""

    def __init__(self, names: Names, process_of: Callable[[int], int]) -> None:
        """`process_of` takes an actor."""
        self.names, self.process_of = names, process_of
        self.pairing, self.events = Pairing(), Rows(application.AppEvent.width)
        self.functions: list[tuple[int, int, int]] = []  # each one's process, address and name
        self.by_process: dict[int, IntMap] = {}  # those names, by address

    def note(self, seen: Sighting, name: int) -> None:
        event = cython.cast(cython.pointer[AppEvent], self.events.add())
        event.actor, event.time, event.name = seen.actor, seen.time, name


class Handler:
    """This one passes over its events."""

    def __init__(self, found: Findings) -> None:
        self.found, self.pairing = found, found.pairing

    def see(self, seen: Sighting) -> None:
        pass


class Single(Handler):
    def __init__(self, found: Findings, name: str) -> None:
        Handler.__init__(self, found)
        self.name = self.found.names.number(name)

    def see(self, seen: Sighting) -> None:
        self.found.note(seen, self.name)


class Marked(Handler):
    def __init__(self, found: Findings) -> None:
        Handler.__init__(self, found)
        self.texts = self.found.names.texts
        self.read = lru_cache(_REMEMBERED_MARKERS)(partial(read_marker, names=self.found.names))

    def see(self, seen: Sighting) -> None:
        marker = self.read(self.texts[max(seen.text, 0)])
        key = marker.key or ("marker", seen.actor)
        if marker.begins:
            self.pairing.begin(key, seen.actor, seen.time, marker.name, None).is_async = marker.key is not None
        elif marker.ends:
            self.pairing.end(key, seen.actor, seen.time, None)
        else:
            self.found.note(seen, marker.name)


class TrackBegin(Handler):
    def see(self, seen: Sighting) -> None:
        self.pairing.begin(("track", seen.number), seen.actor, seen.time, max(seen.text, 0), None)


class TrackEnd(Handler):
    def see(self, seen: Sighting) -> None:
        self.pairing.end(("track", seen.number), seen.actor, seen.time, None)


class TrackSingle(Handler):
    def see(self, seen: Sighting) -> None:
        self.found.note(seen, max(seen.text, 0))


class FunctionEntry(Handler):
    """Functions nest in their thread, so their key is the actor alone."""

    def __init__(self, found: Findings) -> None:
        Handler.__init__(self, found)
        self.by_actor: dict[int, IntMap] = {}  # its process's names

    def see(self, seen: Sighting) -> None:
        found, names = self.found, self.by_actor.get(seen.actor)
        if names is None:
            names = found.by_process.setdefault(found.process_of(seen.actor), IntMap())
            self.by_actor[seen.actor] = names
        name = names.get(seen.number)
        if not name:  # its text is its own, so that each process's can be named apart
            name = len(found.names.texts)
            names.put(seen.number, name)
            address = cython.cast(cython.ulonglong, seen.number)
            found.names.texts.append(hex(address))
            found.functions.append((found.process_of(seen.actor), address, name))
        self.pairing.begin(seen.actor, seen.actor, seen.time, name, seen.number)


class FunctionExit(Handler):
    def see(self, seen: Sighting) -> None:
        if seen.number == Missing.VALUE:  # the fast variant does not say which function returns
            self.pairing.end(seen.actor, seen.actor, seen.time, None)
        else:
            self.pairing.end(seen.actor, seen.actor, seen.time, seen.number)


class Paired(Handler):
    def __init__(self, found: Findings, name: str, pairs: list[Pair]) -> None:
        """`pairs` are those that have this event. They all have the same field."""
        Handler.__init__(self, found)
        self.name, self.pairs, self.field = name, pairs, pairs[0].field

    def see(self, seen: Sighting) -> None:
        """An event that ends and begins, as when a pair names it twice, does so in that order."""
        value: str | int = seen.actor
        if self.field and seen.text > 0:
            value = self.found.names.texts[seen.text]
        elif self.field and seen.number == Missing.VALUE:
            return
        elif self.field:
            value = seen.number
        for pair in self.pairs:
            if self.name == pair.end:
                self.pairing.end((pair, value), seen.actor, seen.time, None)
            if self.name == pair.begin:
                label = self.found.names.number(f"{self.name} {self.field}={value}" if self.field else self.name)
                self.pairing.begin((pair, value), seen.actor, seen.time, label, None)


def handle(handlers: list[Handler], sightings: Ints) -> None:
    rows = Rows(application.Sighting.width)
    rows.load(sightings)
    for row in range(rows.count):
        seen = cython.cast(cython.pointer[Sighting], rows.at(row))
        handler = handlers[seen.kind]
        handler.see(seen)

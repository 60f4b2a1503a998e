"""Chooses the rounds that an incident's file gets, and notes what a reader must know of them."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from analyses.base.times import Range
from analyses.model.delays.flight import Flight, Stall
from analyses.record.flight.budget import EVERYTHING, shed_events, shed_words
from analyses.record.flight.history import Held, History, parts_of
from analyses.record.flight.incidents import Followed
from analyses.record.flight.trigger import Trigger
from analyses.record.perf_events.tap import Flow
from analyses.record.perf_file import loss_record

_MOST_WHOLE_BYTES = 256 << 20  # of a long stall's events. With more, its middle is left out
_MOST_STALLS = 8


class Kept(NamedTuple):
    notes: bytes  # of the threads and groups from before its rounds
    rounds: list[Held]
    flight: Flight


@dataclass
class Keeper:
    history: History
    flow: Flow
    trigger: Trigger
    most_bytes: int

    def kept_of(self, one: Followed, time: Range) -> Kept:
        """A file never reaches across a time in which all events were shed."""
        notes, rounds, flight = self._with_end(one, time) if one.beginning else self._around(one, time)
        rounds = [*takewhile(lambda held: held.shed < EVERYTHING, rounds)]
        stalls = tuple(Stall(seen.tid, seen.begin, seen.end, seen.evidence, seen.usual_ns) for seen in one.stalls)
        plan, step = self.flow.plan, max((held.shed for held in rounds), default=0)
        flight = replace(flight, stalls=stalls[:_MOST_STALLS])
        return Kept(notes, rounds, replace(flight, shed=shed_events(plan, step), shed_words=shed_words(plan, step)))

    def _around(self, one: Followed, time: Range) -> Kept:
        rounds = self.history.between(time.begin, time.end)
        paused = [held.time for held in rounds if held.shed == EVERYTHING and held.time <= one.begin]
        rounds = [held for held in rounds if held.time > max(paused, default=0)]
        return Kept(self.history.notes_before(rounds[0].since if rounds else time.begin), rounds, Flight())

    def _with_end(self, one: Followed, time: Range) -> Kept:
        """All that followed its beginning. If that is too much or gone, only its end, and who slept until then."""
        saved_until, look = one.beginning[-1].time, one.last_look
        rest = self.history.between(saved_until, time.end)
        is_too_much = sum(held.size for held in rest) > min(_MOST_WHOLE_BYTES, self.most_bytes)
        if look and (is_too_much or self.history.since > saved_until):
            since = max(self.trigger.around(one.end, one.end).begin, look.kept_since)
            rest = [held for held in rest if held.time > since]
        if not look or not rest or rest[0].since <= saved_until:
            return Kept(one.notes, [*one.beginning, *rest], Flight())
        begin, end = saved_until, rest[0].since
        asleep = tuple(tid for tid, since, until in look.sleeps if since <= begin and until >= end)
        losses = b"".join(loss_record(self.flow.plan.probes[0].ids[0], cpu, end) for cpu in self.flow.cpus)
        gap = Held(begin, end, 0, len(losses), parts_of(losses), b"", b"", b"")
        return Kept(one.notes, [*one.beginning, gap, *rest], Flight(omitted=(begin, end), asleep=asleep))

"""The flight recorder: holds the latest seconds, triages them as they pass, and saves those around a delay."""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

from analyses.base.times import GIGA, Range
from analyses.model.descriptors import Descriptor
from analyses.record.existing import Inventory
from analyses.record.helper import Helper, Saved
from analyses.record.history import History
from analyses.record.output import Destination
from analyses.record.perf_file import PerfFile, descriptor_record
from analyses.record.progress import Controls, Progress, Seen
from analyses.record.tap import Flow, Round
from analyses.record.trigger import Checked, Trigger
from analyses.sources.formats.perfdata.abi import Notes

_CHECK_EVERY_NS = 3 * GIGA
_PATIENCE_NS = 30 * GIGA  # for a delay to end. Only its wake-up shows what it waited for
_WORST_KEPT = 3


class _Incident(NamedTuple):
    kept: Range
    seen: Seen | None  # None for a signal


class FlightRecorder:
    def __init__(
        self, flow: Flow, inventory: Inventory, destination: Destination, trigger: Trigger, helper: Helper
    ) -> None:
        self._flow, self._inventory, self._destination = flow, inventory, destination
        self._trigger, self._helper = trigger, helper
        self._history = History(inventory.records, trigger.memory_bytes)
        self._waiting: list[_Incident] = []
        self._going_on: Seen | None = None  # it will fire, and is followed to its end first
        self._fired = 0
        self._controls = Controls()
        self._last_notes: list[Descriptor] | None = None  # of descriptors, from just before the events were stopped
        self._checked_until = self._saved_until = 0
        self._on_saved: Callable[[Saved], None] = lambda _: None
        self.progress = Progress()
        self.cut: str | None = None  # why it ended early

    def run(self, controls: Controls, on_saved: Callable[[Saved], None]) -> None:
        """When it is asked to end, it still checks and saves what it has."""
        progress, self._controls, self._on_saved = self.progress, controls, on_saved
        started, readings = self._inventory.start(self._flow)
        progress.started = progress.now = self._checked_until = self._history.since = started
        self._history.add(Round(started, readings, [], 0, 0, readings=readings))
        controls.on_start()
        while (wait_s := controls.wait_s(progress)) and not self._is_done and not self._flow.cut:
            self._take(wait_s)
            self._helper.collect()
            self._give_work(is_last=False)
            controls.on_round(progress)
        self._last_notes = [] if self._is_done else self._note_descriptors()
        self._flow.stop()
        while self._helper.is_busy or self._give_work(is_last=True):
            self._helper.collect(may_wait=True)
        self.cut = self.cut or self._flow.cut

    @property
    def _wants_more(self) -> bool:
        return self._fired < self._trigger.count and not self.cut

    @property
    def _is_done(self) -> bool:
        return not self._wants_more and not self._waiting and not self._helper.is_busy

    @property
    def _open_since(self) -> int:
        """All before it is checked and done with."""
        return self._going_on.begin if self._going_on else self._checked_until

    def _take(self, wait_s: float) -> None:
        taken, history, trigger = self._flow.take(wait_s, [self._helper.fileno()]), self._history, self._trigger
        self.progress.add(taken)
        history.add(self._inventory.annotated(taken))
        if self._controls.is_fired:
            self._controls.is_fired = False
            self._fire(trigger.around(taken.time, taken.time), None)
        unchecked = self._open_since - 2 * trigger.context_ns if trigger.over_ns else taken.time
        history.forget_before(min([unchecked - trigger.keep_ns, *(one.kept.begin for one in self._waiting)]))
        self.progress.bytes = history.size
        if self._inventory.code and not self._helper.is_busy:
            self._inventory.code.forget_before(history.since)

    def _note_descriptors(self) -> list[Descriptor]:
        census = self._inventory.census(self._flow.plan)
        census.run(self._take)
        self.progress.note(census)
        return [] if self._flow.cut else census.notes

    def _fire(self, kept: Range, seen: Seen | None) -> None:
        if self._wants_more:
            self._fired += 1
            self._waiting.append(_Incident(kept, seen))
            self._saved_until = max(self._saved_until, kept.end)

    def _give_work(self, is_last: bool) -> bool:
        """False if there is none, or the helper is busy. Memory that is filling up hurries both kinds."""
        if self._helper.is_busy:
            return False
        now, is_tight = self.progress.now, self._history.since > self._open_since - self._trigger.context_ns
        is_tight &= 10 * self._history.size > 9 * self._trigger.memory_bytes
        if self._waiting and (is_last or is_tight or now >= self._waiting[0].kept.end):
            self._prepare(self._waiting[0])
            del self._waiting[:1]
        elif self._trigger.over_ns and self._wants_more:
            pause_ns = 1 if is_last or is_tight else _CHECK_EVERY_NS
            if now >= self._checked_until + pause_ns or (is_last and self._going_on):
                self._check(is_last)
        return self._helper.is_busy

    def _check(self, is_last: bool) -> None:
        progress, trigger = self.progress, self._trigger
        progress.unchecked_ns += max(self._history.since - self._checked_until, 0)
        file = PerfFile(self._helper.memory, self._flow.plan)
        begin = self._open_since - trigger.context_ns
        file.add(self._history.notes_before(begin) if trigger.groups else b"")
        for taken in self._history.between(begin, progress.now):
            file.add(taken.records)
        self._checked_until = progress.now
        shown_over_ns = progress.worst[-1].length if len(progress.worst) == _WORST_KEPT else 0
        self._helper.ask(self._on_checked, "check", trigger, self._saved_until, shown_over_ns, is_last)

    def _on_checked(self, checked: Checked) -> None:
        """Checks overlap, so a delay may be seen twice."""
        distinct = {(seen.tid, seen.begin): seen for seen in (*self.progress.worst, *checked.worst)}
        self.progress.worst = sorted(distinct.values(), reverse=True)[:_WORST_KEPT]
        seen, self._going_on = checked.firing or self._going_on, None
        if not seen or seen.begin < self._saved_until:
            return
        has_room = 2 * self._history.size < self._trigger.memory_bytes
        if checked.is_going_on and seen.length < _PATIENCE_NS and has_room:
            self._going_on = seen
        else:
            self._fire(self._trigger.around(seen.begin, seen.begin + seen.length), seen)

    def _prepare(self, incident: _Incident) -> None:
        """Descriptors can be noted only now. The events since the file's end show which notes already held then."""
        history, kept = self._history, incident.kept
        before, rounds = history.notes_before(kept.begin), list(history.between(kept.begin, kept.end))
        begin, end = max(kept.begin, history.since), rounds[-1].time if rounds else 0
        notes = self._note_descriptors() if self._last_notes is None else self._last_notes
        history.add(self._inventory.last_notes()._replace(time=self.progress.now))
        before += history.notes_around(rounds)
        inside, later = [one for one in notes if begin < one.time <= end], [one for one in notes if one.time > end]

        def save(held: list[bool]) -> None:
            backdated = (note._replace(time=end) for note in compress(later, held))
            self._save(incident.seen, before, rounds, [*inside, *backdated])

        if not later or history.since > end:
            save([])
            return
        file = PerfFile(self._helper.memory, self._flow.plan)
        file.add(history.notes_before(end))
        for taken in history.between(end, self.progress.now):
            file.add(taken.records)
        file.add_notes(Notes.LAST_DESCRIPTORS, map(descriptor_record, later))
        self._helper.ask(save, "backdate")

    def _save(self, seen: Seen | None, before: bytes, rounds: list[Round], notes: list[Descriptor]) -> None:
        file = PerfFile(self._helper.memory, self._flow.plan, self._inventory.kallsyms)
        file.add(before)
        for taken in rounds:
            file.add(taken.records)
        file.add_notes(Notes.DISKS, self._inventory.disks())
        file.add_notes(Notes.LAST_DESCRIPTORS, map(descriptor_record, notes))
        file.finish(self._inventory.build_ids())
        if lack := self._destination.lack_of_room(file.size + self._inventory.reserved_bytes):
            self.cut = lack
            self._waiting.clear()
            return
        self._destination.used_bytes += file.size
        reach = self._inventory.code.reach() if self._inventory.code else None
        self._helper.ask(self._after_saving, "save", self._destination, seen, file, reach)

    def _after_saving(self, saved: Saved) -> None:
        self._destination.used_bytes += saved.added_bytes
        if saved.problem and saved.problem not in self.progress.problems:
            self.progress.problems.append(saved.problem)
        self._on_saved(saved)

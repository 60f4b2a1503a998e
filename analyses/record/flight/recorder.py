"""The flight recorder: holds the latest seconds, has them watched as they pass, and saves those around a stall."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

from analyses.base.times import GIGA
from analyses.model.io.descriptors import Descriptor
from analyses.native.memory import reuse_memory_for_long
from analyses.record.flight import helper
from analyses.record.flight.budget import Budget, shed_events, shed_words, usual_share
from analyses.record.flight.feeding import Feeder
from analyses.record.flight.helper import Helper
from analyses.record.flight.history import History, weight_of
from analyses.record.flight.incidents import Followed, Incidents
from analyses.record.flight.keeping import Keeper
from analyses.record.flight.narrowing import Narrowing
from analyses.record.flight.saving import Saved, Saving
from analyses.record.flight.trigger import Trigger
from analyses.record.flight.watcher import LEAD_NS, LONGEST_PAUSE_NS
from analyses.record.output import Destination
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.tap import Flow, Round
from analyses.record.progress import PAUSE_S, Controls, Progress

_ROUND_BYTES = 2 << 20  # it looks at the buffers so often that a round has no more, and stays in the processor's cache
_SHORTEST_PAUSE_S = PAUSE_S / 32
_CALM_PAUSE_S = 1  # on a quiet machine, waking up is most of its cost


class FlightRecorder:
    def __init__(
        self, flow: Flow, inventory: Inventory, destination: Destination, trigger: Trigger, watcher: Helper | None
    ) -> None:
        """`watcher` runs a Watcher, unless only a signal fires it."""
        self._flow, self._inventory, self._destination = flow, inventory, destination
        self._trigger, self._watcher = trigger, watcher
        self._narrowing = Narrowing(flow, inventory, trigger)
        self._saver: Helper | None = None
        self._last_notes: list[Descriptor] | None = None  # of descriptors, once the events are stopped
        self._pause_s = _SHORTEST_PAUSE_S
        self._events_ns = 0  # of CPU time, for taking and holding them
        self.progress = Progress()
        self.cut: str | None = None  # why it ended early

    def run(self, controls: Controls) -> None:
        """When it is asked to end, it still checks and saves what it has."""
        self._start(controls)
        try:
            while (wait_s := controls.wait_s(self.progress, self._longest_pause_s)) and not self._is_done:
                self._step(wait_s)
                self._save_next(is_hurried=False)
                if self._history.needs_inventory:
                    self._history.add_inventory(self.progress.now, self._inventory.records(partial(self._step, 0)))
            self._finish()
        finally:
            if self._saver:
                self._saver.close()
        self.cut = self.cut or self._flow.cut

    def _start(self, controls: Controls) -> None:
        progress, trigger, flow = self.progress, self._trigger, self._flow
        reuse_memory_for_long()
        existing = self._inventory.records()
        self._narrowing.begin()
        started, readings = self._inventory.start(flow)
        progress.started = progress.now = started
        self._controls, self._incidents = controls, Incidents(trigger, controls.on_incident)
        self._history = History(existing + readings, started, trigger.memory_bytes)
        self._first_cpu_ns = helper.cpu_ns()
        self._budget = Budget(flow.plan, trigger.cpu_share or usual_share(len(flow.cpus)), started)
        self._feeder = self._watcher and Feeder(self._watcher, flow, self._history, trigger, self._incidents, progress)
        controls.on_start()

    @property
    def _is_done(self) -> bool:
        has_work = self._incidents.wants_more or self._incidents.open or self._saver
        return bool(self.cut or self._flow.cut or not has_work)

    @property
    def _longest_pause_s(self) -> float:
        """A file has whole rounds, so several must fit in what it keeps."""
        if self._trigger.overview or self._incidents.open or self._inventory.readings.is_alert:
            return PAUSE_S
        return max(min(self._trigger.keep_ns / GIGA / 3, _CALM_PAUSE_S), PAUSE_S)

    def _finish(self) -> None:
        """Descriptors can be noted only while events flow."""
        if self.cut or (self._is_done and not self._flow.cut):
            return
        self._controls.is_stopped = True
        notes = self._note_descriptors()
        self._flow.stop()
        self._last_notes = notes
        while self._feeder and self._watcher and not self._feeder.is_finished:
            self._feeder.feed(may_hurry=True, is_last=True)
            self._watcher.collect(within_s=None)
        while not self.cut and (self._saver or self._incidents.due(self.progress.now, is_hurried=True)):
            self._save_next(is_hurried=True)
            if self._saver:
                self._saver.collect(within_s=None)

    def _step(self, wait_s: float) -> None:
        """Takes a round, and keeps the helpers going."""
        helpers = [one for one in (self._watcher, self._saver) if one and one.is_busy]
        bells = [] if self._controls.bell is None else [self._controls.bell]
        taken = self._take(wait_s, [*bells, *(one.fileno() for one in helpers)])
        for bell in bells:
            with suppress(BlockingIOError):
                os.eventfd_read(bell)
        self._narrowing.follow(taken.time)
        if self._controls.is_fired:
            self._controls.is_fired = False
            self._incidents.fire(taken.time)
        for one in helpers:
            one.collect()
        self._keep_budget(taken)
        if self._feeder and not self._controls.is_stopped:
            is_calm = min(wait_s, self._pause_s) > PAUSE_S
            self._feeder.feed(self._budget.has_to_spare, is_calm=is_calm)
        self._controls.on_round(self.progress)

    def _take(self, wait_s: float, others: list[int]) -> Round:
        history, trigger, progress = self._history, self._trigger, self.progress
        began = helper.cpu_ns()
        taken = self._flow.take(min(wait_s, self._pause_s), others)
        pause_ns = max(taken.time - progress.now, 1)
        filling_s = _ROUND_BYTES / max(len(taken.records), 1) * pause_ns / GIGA
        self._pause_s = max(min(filling_s, 2 * self._pause_s, _CALM_PAUSE_S), _SHORTEST_PAUSE_S)
        progress.add(taken)
        pinned = sum(weight_of(one.beginning) + len(one.notes) for one in self._incidents.open)
        history.most_bytes = max(trigger.memory_bytes - pinned, trigger.memory_bytes // 2)
        before_notes = helper.cpu_ns()
        annotated = self._inventory.annotated(taken)
        began += helper.cpu_ns() - before_notes
        history.add(annotated)
        self._events_ns += helper.cpu_ns() - began
        unseen_ns = 2 * (LONGEST_PAUSE_NS + trigger.over_ns) if trigger.over_ns else 0
        kept = (self._incidents.kept(one).begin for one in self._incidents.open)
        history.forget_before(min([taken.time - unseen_ns - trigger.keep_ns, *kept]))
        progress.bytes = history.size + pinned
        if self._inventory.code and not self._saver:
            self._inventory.code.forget_before(history.since)
        return taken

    def _keep_budget(self, taken: Round) -> None:
        """Memory is short if a stall's beginning would be gone by the time that it is found."""
        history, progress, budget = self._history, self.progress, self._budget
        used_ns = helper.cpu_ns() - self._first_cpu_ns + (self._watcher.cpu_ns if self._watcher else 0)
        progress.cpu_ns = used_ns + progress.saving_cpu_ns
        needed = self._feeder.looked_until - self._trigger.over_ns if self._feeder else taken.time - LEAD_NS
        is_strained = taken.lost > 0 or (history.full_at == history.until and history.since > needed)
        events_ns = self._events_ns + (self._feeder.events_ns if self._feeder else 0)
        budget.spend(taken.time, used_ns, events_ns, progress.saving_cpu_ns, is_strained)
        if budget.step != self._flow.shed_step:
            self._flow.shed(budget.step, shed_events(self._flow.plan, budget.step))
            progress.shed = shed_words(self._flow.plan, budget.step)

    def _note_descriptors(self) -> list[Descriptor]:
        census = self._inventory.census(self._flow.plan)
        census.run(self._step)
        self.progress.note(census)
        return [] if self._flow.cut else census.notes

    def _save_next(self, is_hurried: bool) -> None:
        """Memory that is about to lose an incident's beginning hurries it too."""
        incidents, history = self._incidents, self._history
        unsaved = (one.begin for one in incidents.open if not one.was_saved)
        is_hurried |= history.full_at == history.until and history.since + LEAD_NS // 2 > min(unsaved, default=1 << 62)
        if self._saver or (one := incidents.due(self.progress.now, is_hurried)) is None:
            return
        if not one.going_on:
            incidents.open.remove(one)
        is_affordable = self._trigger.overview is not None and self._budget.can_save
        if incidents.is_repeat(one) and not is_affordable:
            incidents.change(one, is_repeat=True)
            return
        saving, is_going_on = self._saving(one), bool(one.going_on)
        saving.descriptors = self._note_descriptors() if self._last_notes is None else self._last_notes
        history.add(self._inventory.last_notes()._replace(time=self.progress.now, shed=self._flow.shed_step))
        saving.notes += history.notes_after(saving.rounds[-1].time) if saving.rounds else b""
        saving.baselines = self._baselines()
        saving.is_read_back = bool(one.stalls) or not self._trigger.overview  # a screen opens its freeze itself
        self._saver = Helper(saving, self._flow.disown)
        self._saver.ask(partial(self._on_saved, one, is_going_on), "save")

    def _baselines(self) -> bytes:
        answers: list[bytes] = []
        while self._watcher and not answers:
            if not self._watcher.is_busy:
                self._watcher.ask(answers.append, "baselines")
            if self._last_notes is None:
                self._take(PAUSE_S, [self._watcher.fileno()])
                self._controls.on_round(self.progress)
            self._watcher.collect(within_s=0 if self._last_notes is None else None)
        return b"".join(answers)

    def _saving(self, one: Followed) -> Saving:
        plan, most_bytes = self._flow.plan, self._destination.largest_file_bytes // 2
        kept = Keeper(self._history, self._flow, self._trigger, most_bytes).kept_of(one, self._incidents.kept(one))
        if one.going_on:
            one.beginning, one.notes = kept.rounds, kept.notes
        else:
            one.forget()
        one.was_saved, flight = True, replace(kept.flight, narrowed_to=self._narrowing.paths)
        return Saving(
            plan, self._inventory, self._history, self._destination, kept.notes, kept.rounds, flight, one.told.path
        )

    def _on_saved(self, one: Followed, was_going_on: bool, saved: Saved) -> None:
        assert self._saver
        self.progress.saving_cpu_ns += self._saver.cpu_ns
        self.progress.cpu_ns += self._saver.cpu_ns
        self._saver.close()
        self._saver = None
        if saved.path is None and self._trigger.count is not None and not one.told.path:
            self.cut = saved.problem
            return
        if saved.problem and saved.problem not in self.progress.problems[-10:]:
            self.progress.problems[:] = [*self.progress.problems[-9:], saved.problem]
        if saved.path:
            self._destination.count(saved.path, saved.inode, saved.size)
        seen = one.told.seen
        headline = saved.headline or (seen.sentence if seen else "")
        told = replace(
            one.told, is_going_on=was_going_on, path=saved.path or one.told.path, is_update=bool(one.told.path)
        )
        self._controls.on_saved(told, headline, saved.row)
        is_current = was_going_on == bool(one.going_on)
        seen = seen._replace(sentence=headline) if seen and is_current else seen
        self._incidents.change(one, seen=seen, path=told.path, is_update=told.is_update)

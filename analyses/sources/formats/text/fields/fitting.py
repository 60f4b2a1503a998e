"""Tries events against their forms, ahead of the lanes that will read them."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from analyses.base.names import Names, decode
from analyses.model.records import Missing
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.text.classes import LineClass
from analyses.sources.formats.tracepoints.container import Container, Decoded, column_of
from analyses.sources.formats.tracepoints.plans import filler_maker
from analyses.sources.formats.tracepoints.rows import Located
from analyses.sources.formats.windows import window_of
from analyses.sources.tracers.known import PERF
from analyses.sources.tracers.latency.lines import REPORT_EVENTS, fields_of
from analyses.sources.tracers.layout import Filling

_SCHEDULING = re.compile("|".join([r"(\w+:)?sched_(switch|waking|wakeup)|PERF_RECORD_SWITCH.*", *REPORT_EVENTS]))
_SHOWN_BYTES = 60
_COMPARED_EVENTS = 256


class Fit(NamedTuple):
    """Of the events that a tracker wants, how many fit one of their forms and how many do not."""

    fits: int
    misfits: int


def fit_of_lines(container: Container, instances: Collection[int], lines: Iterable[bytes]) -> Fit:
    text, found = b"\n".join([*lines, b""]), []
    for locator in map(container.new_locator, instances):
        locator.locate(window_of(text), len(text), True, Missing.VALUE)
        found.append(_fit(container, locator.events.view(), locator.window))
    return Fit(sum(one.fits for one in found), sum(one.misfits for one in found))


def _fit(container: Container, events: Ints, payloads: Bytes) -> Fit:
    fillings = {
        class_id: Filling(rule.kind, {"": (0, 0)}, {})  # with no field at all, no form would be tried
        for class_id in np.unique(column_of(events, "class_id")).tolist()
        if (rule := PERF.find_rule(container.event_name(class_id)))
    }
    filler = filler_maker(container, fillings, Names())()
    fits, misfits = len(filler.fill(events, payloads)), filler.misfits.count
    classes = column_of(events, "class_id")
    reports = [one for one in np.unique(classes).tolist() if container.event_name(one) in REPORT_EVENTS]
    for event in (Located(*row) for row in events[np.isin(classes, reports)].tolist()):
        shown = container.fields(event.class_id, payloads[event.at : event.at + event.size].tobytes())
        is_read = fields_of(container.event_name(event.class_id), shown) is not None
        fits, misfits = fits + is_read, misfits + (not is_read)
    return Fit(fits, misfits)


class Scheduling:
    """Looks for a switch or a wake-up that is understood, and keeps what was found instead."""

    def __init__(self, container: Container) -> None:
        self._container = container
        self.is_found = self.has_switch_records = False
        self.has_other_tids = False  # a switch's own fields do not name the thread whose line it is
        self.messages = 0  # events with no name
        self.odd_fields: str | None = None  # of the first that is not understood

    def add(self, decoded: Decoded) -> None:
        if self.is_found:
            return
        classes, name_of = column_of(decoded.events, "class_id"), self._container.event_name
        wanted = [one for one in np.unique(classes).tolist() if _SCHEDULING.fullmatch(name_of(one))]
        events = decoded.events[np.isin(classes, wanted)]
        self.has_switch_records = any(name_of(one).startswith("PERF_RECORD_") for one in wanted)
        self.has_other_tids = self.has_switch_records and self._has_other_tids(events, decoded.payloads)
        self.is_found = _fit(self._container, events, decoded.payloads).fits > 0
        self.messages += int(np.count_nonzero(classes == LineClass.MESSAGE))
        if len(events) and self.odd_fields is None:
            event = Located(*events[0].tolist())
            self.odd_fields = decode(decoded.payloads[event.at : event.at + min(event.size, _SHOWN_BYTES)].tobytes())

    def _has_other_tids(self, events: Ints, payloads: Bytes) -> bool:
        for event in (Located(*row) for row in events[:_COMPARED_EVENTS].tolist()):
            fields = self._container.fields(event.class_id, payloads[event.at : event.at + event.size].tobytes())
            if event.tid >= 0 and fields.get("prev_pid", event.tid) != event.tid:
                return True
        return False

"""The functions that run inside interrupts and have events of their own, and the IPIs that CPUs send.

Only the audit of noise needs them, so the trackers pass them over.
Sources: timer.h, csd.h, nmi.h and ipi.h in Linux's include/trace/events/.
"""

import re
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from analyses.derived.projected import Projected, projected_events
from analyses.index.derived import DerivedTable
from analyses.index.facts import Facts
from analyses.index.store import Index, IndexWriter
from analyses.model.records import Listed, Missing
from analyses.model.tables import CpuState, ThreadId
from analyses.native.arrays import Ints, Table, among, distinct, joined, table_from
from analyses.native.struct import Struct
from analyses.sources.formats.listing import OpenPiece, Projection
from analyses.sources.formats.values import Shown, Value
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace


class RunKind(IntEnum):
    OWN = 0  # the holder's own code
    WORK = 1
    TIMER = 2  # of the timer wheel
    CALL = 3  # a function that another CPU asked for
    NMI = 4


class Run(Struct):
    """One run of an interrupt handler, one stay of a thread on a CPU, or one run of a function inside either."""

    cpu: int
    begin: int
    end: int
    holder: int  # the innermost user of the CPU: a thread, or minus an interrupt line
    kind: int
    name: int  # of the function, or 0
    address: int  # or 0


class Asking(IntEnum):
    RESCHEDULE = 0
    CALL = 1
    IRQ_WORK = 2
    ANY = 3
    QUEUED_CALL = 4  # no IPI follows if the target polls, or has one coming


class Send(Struct):
    """A CPU asks for an IPI on another, or on itself."""

    time: int
    cpu: int
    target: int
    holder: int
    asking: int
    name: int  # of the function that is to run
    address: int


class Callbacks(NamedTuple):
    """Both tables are in the order of time on each CPU."""

    runs: Table
    sends: Table
    names: list[str]


class _Event(IntEnum):
    TIMER_ENTRY = 1
    TIMER_EXIT = 2
    CALL_ENTRY = 3
    CALL_EXIT = 4
    NMI_DONE = 5
    SEND = 6
    SEND_TO_MANY = 7
    RAISE = 8
    QUEUE_CALL = 9


def _rule(names: str, event: _Event, function: str = "", number: str = "") -> Rule:
    """Text gives a function's name, and the other formats its address."""
    return Rule(rf"(?:\w+:)?{names}", event, Listed, {"first": function, "second": number, "text_or_number": function})


_RULES = [
    _rule("timer_expire_entry", _Event.TIMER_ENTRY, "function"),
    _rule("timer_expire_exit", _Event.TIMER_EXIT),
    _rule("csd_function_entry", _Event.CALL_ENTRY, "func"),
    _rule("csd_function_exit", _Event.CALL_EXIT),
    _rule("nmi_handler", _Event.NMI_DONE, "handler", "delta_ns"),
    _rule("ipi_send_cpu", _Event.SEND, "callback", "cpu"),
    _rule("ipi_send_cpumask", _Event.SEND_TO_MANY, "callback"),
    _rule("ipi_raise", _Event.RAISE),
    _rule("csd_queue_cpu", _Event.QUEUE_CALL, "func", "cpu"),
]
_MASK_FIELDS = ("cpumask", "target_cpus", "target_mask")
_NULL = ("", "0x0", "0", "(nil)")
_BIG_ENDIAN = re.compile(r"s390x|ppc64|sparc64")


def callbacks_of(trace: Trace) -> Callbacks:
    """The first time, this reads all raw events, if the trace has any of these."""
    rules = {name: rule for name in trace.facts.event_counts for rule in _RULES if re.fullmatch(rule.names, name)}
    if not rules:
        return Callbacks(np.empty(0, Run.dtype), np.empty(0, Send.dtype), [])

    def fill(_: IndexWriter, on_progress: Callable[[float], None]) -> tuple[Facts, dict[str, Ints]]:
        return _build(trace, Projection(rules.get), on_progress)

    return trace.derived.get(DerivedTable("callbacks", ()), fill, _read)


def _read(index: Index) -> Callbacks:
    runs, sends = index.array("runs").view(Run.dtype)[:, 0], index.array("sends").view(Send.dtype)[:, 0]
    return Callbacks(runs, sends, index.facts.names)


def _build(trace: Trace, projection: Projection, on_progress: Callable[[float], None]) -> tuple[Facts, dict[str, Ints]]:
    masks: dict[tuple[int, ...], int] = {}
    is_big_endian = bool(_BIG_ENDIAN.fullmatch(trace.recording.machine or ""))

    def number_masks(piece: OpenPiece, events: Table) -> None:
        for place in np.flatnonzero(among(events["kind"], _Event.SEND_TO_MANY, _Event.RAISE)).tolist():
            _, fields = piece.fields(int(events["row"][place]))
            mask = next((fields[key] for key in _MASK_FIELDS if key in fields), 0)
            events["second"][place] = masks.setdefault(cpus_in(mask, is_big_endian), len(masks))

    parts = projected_events(trace, trace.kernel_pieces, projection, on_progress, number_masks)
    events = joined([np.empty(0, Projected.dtype), *parts])
    texts = [text.partition("+")[0].partition(" ")[0] for text in projection.names.texts]  # `%pS` adds an offset
    numbers = np.array([0 if text in _NULL else texts.index(text) for text in texts])
    events["text_or_number"] = numbers[events["text_or_number"].clip(0)]
    events["first"][events["first"] == Missing.VALUE] = 0
    runs = joined(
        [
            _paired(trace, events, _Event.TIMER_ENTRY, _Event.TIMER_EXIT, RunKind.TIMER),
            _paired(trace, events, _Event.CALL_ENTRY, _Event.CALL_EXIT, RunKind.CALL),
            _nmis(trace, events[events["kind"] == _Event.NMI_DONE]),
        ]
    )
    runs, sends = runs[runs["begin"].argsort(kind="stable")], _sends(trace, events, list(masks))
    arrays = {"runs": runs.view(np.int64).reshape(-1, Run.width), "sends": sends.view(np.int64).reshape(-1, Send.width)}
    return trace.facts.for_derived(texts), arrays


def cpus_in(mask: Value, is_big_endian: bool = False) -> tuple[int, ...]:
    """Text prints a mask in hexadecimal, Perfetto gives one number, and the others its longs or their bytes."""
    if isinstance(mask, str):
        digits = re.match(r"[0-9a-f]{8}(,[0-9a-f]{8})*(?= |$)", mask)
        mask = int(digits[0].replace(",", ""), 16) if digits else 0
    elif isinstance(mask, list):
        words = [word for word in mask if isinstance(word, int)]
        size, swap = (64, 0) if words and isinstance(words[0], Shown) else (8, 7 * is_big_endian)
        mask = sum(word % (1 << size) << size * (place ^ swap) for place, word in enumerate(words))
    bits = f"{mask:b}" if isinstance(mask, int) and mask > 0 else ""
    return tuple(cpu for cpu, bit in enumerate(reversed(bits)) if bit == "1")


def holders_of(spans: Table) -> Ints:
    """Of spans of CPUs."""
    return np.where(among(spans["state"], CpuState.SOFTIRQ, CpuState.INTERRUPT), -spans["detail"], spans["thread"])


def holders_at(trace: Trace, cpus: Ints, times: Ints) -> Ints:
    """`times` are sorted."""
    found = np.full(len(times), ThreadId.UNKNOWN, np.int64)
    for cpu in distinct(cpus).tolist():
        places = np.flatnonzero(cpus == cpu)
        own = times[places]
        for spans in trace.cpu_spans.scan(cpu, int(own[0]), int(own[-1]) + 1):
            if len(spans):
                here = slice(*own.searchsorted((spans["begin"][0], spans["end"][-1])))
                found[places[here]] = holders_of(spans)[spans["end"].searchsorted(own[here], "right")]
    return found


def _runs(trace: Trace, events: Table, begins: Ints, ends: Ints, kind: RunKind) -> Table:
    function = {"name": events["text_or_number"], "address": events["first"]}
    runs = table_from(Run, cpu=events["cpu"], begin=begins, end=ends, kind=kind, **function)
    by_time: Table = runs[runs["begin"].argsort(kind="stable")]
    by_time["holder"] = holders_at(trace, by_time["cpu"], by_time["begin"])
    return by_time


def _paired(trace: Trace, events: Table, entry: _Event, exit: _Event, kind: RunKind) -> Table:
    """Neither kind nests in itself. Across a loss, an exit may be another run's."""
    own = events[among(events["kind"], entry, exit)]
    own = own[own["cpu"].argsort(kind="stable")]
    before, after = own[:-1], own[1:]
    is_pair = (before["kind"] == entry) & (after["kind"] == exit) & (before["cpu"] == after["cpu"])
    runs = _runs(trace, before[is_pair], before["time"][is_pair], after["time"][is_pair], kind)
    whole: Table = runs[~trace.overlaps_loss(runs, same_cpu=True)]
    return whole


def _nmis(trace: Trace, events: Table) -> Table:
    """The event comes after the handler, and says how long it took."""
    return _runs(trace, events, events["time"] - events["second"].clip(0, events["time"]), events["time"], RunKind.NMI)


def _sends(trace: Trace, events: Table, masks: list[tuple[int, ...]]) -> Table:
    """A row for each target. An IPI with no callback asks to reschedule, and only irq_work sends one to its own CPU."""
    events = events[events["kind"] >= _Event.SEND]
    holders, kinds = holders_at(trace, events["cpu"], events["time"]), events["kind"]
    has_mask = among(kinds, _Event.SEND_TO_MANY, _Event.RAISE)
    targets = [masks[n] if many else (n,) for n, many in zip(events["second"].tolist(), has_mask.tolist(), strict=True)]
    has_callback = (events["first"] != 0) | (events["text_or_number"] > 0)
    asking = np.select(
        [kinds == _Event.QUEUE_CALL, kinds == _Event.RAISE, has_mask, ~has_callback, events["second"] == events["cpu"]],
        [Asking.QUEUED_CALL, Asking.ANY, Asking.CALL, Asking.RESCHEDULE, Asking.IRQ_WORK],
        Asking.CALL,
    )
    function = {"name": events["text_or_number"], "address": events["first"]}
    sends = table_from(Send, time=events["time"], cpu=events["cpu"], holder=holders, asking=asking, **function)
    sends = sends.repeat(np.array([len(own) for own in targets], np.int64))
    sends["target"] = [target for own in targets for target in own]
    return sends

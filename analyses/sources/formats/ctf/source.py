"""Presents the folders of one CTF trace as a source of records."""

from bisect import bisect
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.names import Names, printable
from analyses.model.code import Code
from analyses.model.losses import Unread, Where
from analyses.model.records import Kind
from analyses.model.stacks import Stacks
from analyses.sources.formats.ctf.decoding.decoder import Decoder
from analyses.sources.formats.ctf.decoding.plan import Capture, Planner
from analyses.sources.formats.ctf.decoding.programs import Program, Roots
from analyses.sources.formats.ctf.decoding.shortcuts import with_constants, with_plain_form
from analyses.sources.formats.ctf.decoding.steps import Op, Step
from analyses.sources.formats.ctf.discover import CtfTrace
from analyses.sources.formats.ctf.metadata.fields import (
    Array,
    FieldClass,
    HeaderRole,
    Integer,
    Scope,
    Structure,
    Text,
    Variant,
)
from analyses.sources.formats.ctf.metadata.reading import blaming
from analyses.sources.formats.ctf.metadata.schema import EventClass
from analyses.sources.formats.ctf.packets import Packet, PacketScanner
from analyses.sources.formats.ctf.streams import CtfStream
from analyses.sources.formats.source import FOR_EVER, StreamLog, column, is_mark
from analyses.sources.tracers.known import PERF
from analyses.sources.tracers.layout import Layout

# For all streams together. Their records take about ten times as much, and small windows are slow.
_WINDOW_BUDGET = 4 << 20
_SHORTEST_PAUSE_NS = 50_000_000


def field_keys(roots: Roots, kind: type) -> dict[str, tuple[Scope, str]]:
    """An event's own fields of one kind, by the names that `analyses.sources.tracers.layout` uses."""
    return {
        name if scope is Scope.PAYLOAD else f"context.{name}": (scope, name)
        for scope, root in roots.items()
        for name, member in root.members
        if isinstance(member, kind)
    }


class CtfSource:
    def __init__(self, trace: CtfTrace) -> None:
        self._trace = trace
        schema = trace.schema
        self.names, self.stacks, self.code = Names(), Stacks(), Code()
        self.warnings = list(trace.notes)
        self.identity = schema.uuid or ""
        self.epoch_offset_ns = schema.clock.epoch_offset_ns
        groups = self._scan()
        present = {packets[0].stream_class for packets in groups}
        # An event that is enabled in two channels is recorded twice, and must be tracked once.
        self._channel_of = {
            event.name: number
            for number, stream in reversed(schema.streams.items())
            if number in present
            for event in stream.events.values()
        }
        self._layout = Layout(schema.environment, schema.clock.name, self._channel_of)
        self.recording = self._layout.recording
        self._note_missing_streams(groups)
        self.streams = self._streams(groups)
        self.size = sum(min(p.size, p.end_bit // 8) for stream in self.streams for p in stream.packets)

    def _scan(self) -> list[list[Packet]]:
        """Each stream's packets in time order, across split files and rotation chunks."""
        scanner = PacketScanner(self._trace.metadata, self._trace.schema)
        groups: dict[tuple[int, int, int], dict[object, Packet]] = defaultdict(dict)
        for number, path in enumerate(self._trace.files):
            found = scanner.scan(path, number)
            self.warnings += found.warnings
            for packet in found.packets:
                if packet.cpu is None:
                    key = -1, packet.stream_class, number if packet.instance is None else packet.instance
                else:
                    key = packet.cpu, packet.stream_class, packet.instance or 0
                # A packet in two files, as when one was copied beside the other, is read once.
                identity = (packet.begin, packet.end, packet.sequence, packet.end_bit) if packet.begin else packet
                groups[key].setdefault(identity, packet)
        if not groups:
            cause = self.warnings[-1] if self.warnings else "it has no stream files"
            raise TraceError(
                f"{self._trace.metadata.parent} holds no readable packets ({cause}); "
                "copy the whole trace folder, after `lttng stop`"
            )
        return [sorted(groups[key].values(), key=lambda p: (p.begin or 0, p.sequence or 0)) for key in sorted(groups)]

    def _note_missing_streams(self, groups: list[list[Packet]]) -> None:
        """Every channel has a stream for every CPU."""
        cpus: dict[int, set[int]] = defaultdict(set)
        for first, *_ in groups:
            cpus[first.stream_class].add(first.cpu or 0)
        every_cpu = set().union(*cpus.values())
        for number, stream in self._trace.schema.streams.items():
            if stream.events and len(cpus[number]) < len(every_cpu):
                example = printable(next(iter(stream.events.values())).name)
                lacking = (
                    f"for CPU {', '.join(map(str, sorted(every_cpu - cpus[number])))}" if cpus[number] else "at all"
                )
                warning = f"the channel that records {example} has no stream {lacking}"
                names = (event.name for event in stream.events.values())
                own = (name for name in names if self._channel_of.get(name, number) == number)
                is_loss = any(map(self._layout.tracer.is_scheduling, own))
                self.warnings.append(Unread(warning, Where.THROUGHOUT) if is_loss else warning)

    def _streams(self, groups: list[list[Packet]]) -> list[CtfStream]:
        trace, schema = self._trace, self._trace.schema
        switch_channels = {
            number
            for name, number in self._channel_of.items()
            if (rule := self._layout.rule(name)) and rule.kind == Kind.SWITCH
        }
        programs = {}
        for number in {packets[0].stream_class for packets in groups}:
            plan_event = partial(self._plan_event, number)
            programs[number] = Program(trace.metadata, schema.big_endian, schema.streams[number], plan_event)
            # After planning, which refuses a header that is too large to search.
            if not _has_clock(schema.streams[number].event_header):
                raise TraceError(f"{trace.metadata}: its events have no timestamps, so there is no timeline to show")
        ends = sorted([0, *(packets[-1].end or FOR_EVER for packets in groups)])
        second_last_end = ends[-2]
        pauses = _pauses(groups) if self._layout.tracer.can_pause else []
        streams = [
            CtfStream(
                packets,
                trace.files,
                programs[packets[0].stream_class],
                partial(Decoder, self.names, schema.clock.frequency, self.stacks),
                cpus=[packets[0].cpu or 0],
                is_primary=packets[0].stream_class in switch_channels or not switch_channels,
                window_bytes=min(max(_WINDOW_BUDGET // len(groups), 4096), 256 << 10),
                pauses=pauses,
                horizon=second_last_end,
                is_from_perf=self._layout.tracer is PERF,
            )
            for packets in groups
        ]
        for stream in streams:
            if stream.packets[0].cpu is None:
                stream.cpus = self._cpus_in_payloads(stream)
        return streams

    def _cpus_in_payloads(self, stream: CtfStream) -> list[int]:
        with blaming(self._trace.metadata):
            events = stream.program.stream.events.values()
            has_cpu = any(self._layout.tracer.cpu_field in dict(event.body[1].members) for event in events)
        if not has_cpu:
            raise TraceError(f"{self._trace.metadata}: the trace does not say which CPU each event happened on")
        cpus: set[int] = set()
        for batch in stream.batches(StreamLog()):
            if not is_mark(batch):
                cpus.update(np.unique(column(batch, "cpu")).tolist())
        return sorted(cpus) or [0]

    def _plan_event(self, channel: int, _class_id: int, event: EventClass, roots: Roots) -> list[Step]:
        roots = {scope: _with_numbered_arguments(root) for scope, root in roots.items()}
        planner = Planner(self._trace.schema.big_endian, roots)
        integers, texts = field_keys(roots, Integer), field_keys(roots, Text)
        filling = self._layout.filling(event.name, integers, texts, self.names)
        if filling is None or self._channel_of[event.name] != channel:
            return with_plain_form(planner.plan({}, Step(Op.END)))
        captures = {(integers | texts)[key]: Capture(*target) for key, target in filling.fields.items()}
        captures |= self._stack_captures(event.name, roots)
        steps = planner.plan(captures, Step(Op.END, value=filling.kind))
        return with_plain_form(with_constants(steps, filling.constants))

    def _stack_captures(self, event_name: str, roots: Roots) -> dict[tuple[Scope, str], Capture]:
        rule = self._layout.rule(event_name)
        if rule is None or "stack" not in rule.record.columns:
            return {}
        lists = field_keys(roots, Array) | field_keys(roots, Structure)  # bt2's copy wraps each array with its length
        forms, column = self._layout.tracer.stack_fields, rule.record.columns.index("stack")
        return {lists[key]: Capture(column, stack_form=form) for key, form in forms.items() if key in lists}


def _with_numbered_arguments(root: Structure) -> Structure:
    """A syscall's six registers as the fields args.0 to args.5, which have the same layout."""
    members: list[tuple[str, FieldClass]] = []
    for name, member in root.members:
        match name, member:
            case "args", Array(Integer() as element, 6, align) if align <= element.align:
                members += ((f"args.{number}", element) for number in range(6))
            case _:
                members.append((name, member))
    return replace(root, members=tuple(members))


def _has_clock(field: object) -> bool:
    if isinstance(field, Structure):
        return any(_has_clock(member) for _, member in field.members)
    if isinstance(field, Variant):
        return any(_has_clock(option.field_class) for option in field.options)
    return isinstance(field, Integer) and HeaderRole.CLOCK in field.roles


def _pauses(groups: list[list[Packet]]) -> list[int]:
    """Times between `lttng stop` and `lttng start`: every stream ends a packet at once, and none opens one.

    Destroying a stopped session adds an empty packet to each stream, so a pause needs events after it.
    """
    last_events = max((p.begin or 0 for packets in groups for p in packets if p.end_bit > p.first_bit), default=0)
    holes = [
        [(a.end, b.begin) for a, b in pairwise(packets) if a.end and b.begin and b.begin - a.end > _SHORTEST_PAUSE_NS]
        for packets in groups
    ]
    if len(groups) < 2 or not all(holes):
        return []
    pauses = []
    for first_stop, _ in holes[0]:
        nearest = [own[min(bisect(own, (first_stop - _SHORTEST_PAUSE_NS, 0)), len(own) - 1)] for own in holes]
        stops, starts = zip(*nearest, strict=True)
        stop_together = max(stops) - min(stops) < _SHORTEST_PAUSE_NS
        stay_silent = min(starts) - max(stops) > _SHORTEST_PAUSE_NS
        if stop_together and stay_silent and max(stops) < last_events:
            pauses.append(max(stops))
    return pauses

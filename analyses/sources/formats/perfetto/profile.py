"""Reads Perfetto's samples and their stacks. Source: protos/perfetto/trace/profiling/ in Perfetto.

Each sequence of packets sends a stack, a frame or a name once, and then refers to it by a number.
"""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.records import Kind, Missing, Sample
from analyses.model.stacks import GivenFrame, Stacks
from analyses.sources.formats.source import ReadyStream, column

_LATEST = 1 << 62
_CLOCKS = (protos.PerfEvents.SW_CPU_CLOCK, protos.PerfEvents.SW_TASK_CLOCK)
_CLEARED = protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED


@dataclass
class _Sequence:
    kind: Kind | None = None  # of its samples
    period: int = Missing.VALUE
    clock: int = protos.BUILTIN_CLOCK_BOOTTIME
    names: dict[int, str] = field(default_factory=dict)
    path_parts: dict[int, str] = field(default_factory=dict)
    build_ids: dict[int, str] = field(default_factory=dict)
    files: dict[int, tuple[str, str]] = field(default_factory=dict)  # a path and a build id
    frames: dict[int, GivenFrame | None] = field(default_factory=dict)
    stacks: dict[int, int] = field(default_factory=dict)


class PerfSamples:
    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._sequences: dict[int, _Sequence] = defaultdict(_Sequence)
        self._offsets: dict[int, int] = {protos.BUILTIN_CLOCK_BOOTTIME: 0}  # from each clock to that of ftrace
        self._samples = array("q")

    def read(self, packet: Any) -> None:
        number = packet.trusted_packet_sequence_id
        if packet.incremental_state_cleared or packet.sequence_flags & _CLEARED:
            self._sequences.pop(number, None)
        if packet.HasField("clock_snapshot"):
            clocks = {clock.clock_id: clock.timestamp for clock in packet.clock_snapshot.clocks}
            if boot := clocks.get(protos.BUILTIN_CLOCK_BOOTTIME):
                self._offsets |= {clock: boot - time for clock, time in clocks.items()}
        if packet.trace_packet_defaults.HasField("perf_sample_defaults"):
            _describe(self._sequences[number], packet.trace_packet_defaults)
        if packet.HasField("interned_data"):
            self._intern(packet.interned_data, self._sequences[number])
        if packet.perf_sample.callstack_iid:
            self._add_sample(packet, self._sequences[number])

    def _intern(self, data: Any, sequence: _Sequence) -> None:
        sequence.names |= {name.iid: _name(name.str) for name in data.function_names}
        sequence.path_parts |= {part.iid: _name(part.str) for part in data.mapping_paths}
        sequence.build_ids |= {build.iid: build.str[:64].hex() for build in data.build_ids}
        for mapping in data.mappings:
            parts = (sequence.path_parts.get(part, "") for part in mapping.path_string_ids[: Limit.ARCHIVE_DEPTH])
            sequence.files[mapping.iid] = "/".join(parts), sequence.build_ids.get(mapping.build_id, "")
        sequence.frames |= {frame.iid: _frame(frame, sequence) for frame in data.frames}
        for stack in data.callstacks:
            frames = (sequence.frames.get(frame) for frame in reversed(stack.frame_ids))
            sequence.stacks[stack.iid] = self._stacks.add_given([frame for frame in frames if frame])

    def _add_sample(self, packet: Any, sequence: _Sequence) -> None:
        sample, offset = packet.perf_sample, self._offsets.get(packet.timestamp_clock_id or sequence.clock)
        stack = sequence.stacks.get(sample.callstack_iid)
        if sequence.kind and stack and offset is not None and 0 <= (time := packet.timestamp + offset) < _LATEST:
            self._samples.extend(Sample(time, sequence.kind, sample.cpu, sample.tid, stack, sequence.period).values())

    def stream(self, first_time: int, last_time: int) -> ReadyStream:
        samples = np.array(self._samples, np.int64).reshape(-1, Sample.width)
        kinds, times = column(samples, "kind"), column(samples, "time")
        is_wanted = (times >= first_time) & (times <= last_time)
        if (kinds == Kind.CLOCK_SAMPLE).any():
            is_wanted &= kinds != Kind.CYCLES_SAMPLE
        return ReadyStream([], rows=samples[is_wanted])


def _describe(sequence: _Sequence, defaults: Any) -> None:
    """With no event named, Perfetto samples the CPU's clock."""
    timebase = defaults.perf_sample_defaults.timebase
    event = timebase.WhichOneof("event")
    sequence.clock = defaults.timestamp_clock_id or protos.BUILTIN_CLOCK_BOOTTIME
    if timebase.tracepoint.name in ("sched:sched_switch", "sched/sched_switch"):
        sequence.kind = Kind.SWITCH_STACK
    elif event is None or timebase.counter in _CLOCKS:
        sequence.kind = Kind.CLOCK_SAMPLE
        sequence.period = (10**9 // timebase.frequency if timebase.frequency else timebase.period) % _LATEST
    elif timebase.counter == protos.PerfEvents.HW_CPU_CYCLES:
        sequence.kind = Kind.CYCLES_SAMPLE


def _frame(frame: Any, sequence: _Sequence) -> GivenFrame | None:
    """Where unwinding failed, the outermost frame is a message in the file ERROR."""
    path, build_id = sequence.files.get(frame.mapping_id, ("", ""))
    if path == "ERROR":
        return None
    name = sequence.names.get(frame.function_name_id, "")
    if path == "kernel":
        return GivenFrame(name or "[kernel]", True)
    path = path if path.startswith("[") or not path else f"/{path}"
    return GivenFrame(name, False, path) if name else GivenFrame("", False, path, frame.rel_pc, build_id)


def _name(raw: bytes) -> str:
    return decode(raw[: Limit.SYMBOL_BYTES])

"""Writes kernel traces as LTTng does, in each of the layouts that it has used.

    with TraceWriter(folder, cpus=2) as trace:
        trace.wake(1000, cpu=0, tid=7)
        trace.switch(3000, cpu=0, prev=0, next=7)

Times are nanoseconds after START. Each CPU's events are given in time order.
"""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

from tests.support import ctf_metadata

START = 10**12
MAGIC = 0xC1FC1FC1
RUNNABLE, SLEEPING, DEAD = 0, 1, 0x10

# A field's type is a `struct` code for an integer, "comm", "string", or "CODE[LENGTH_FIELD]".
_WAKE = {"comm": "comm", "tid": "i", "prio": "i", "target_cpu": "i"}
_SIDE = {"comm": "comm", "tid": "i", "prio": "i"}
EVENTS = {
    "sched_switch": {
        **{f"prev_{name}": kind for name, kind in _SIDE.items()},
        "prev_state": "q",
        **{f"next_{name}": kind for name, kind in _SIDE.items()},
    },
    "sched_waking": _WAKE,
    "sched_wakeup": _WAKE,
    "sched_process_fork": {
        "parent_comm": "comm",
        "parent_tid": "i",
        "parent_pid": "i",
        "child_comm": "comm",
        "child_tid": "i",
        "child_pid": "i",
        "_vtids_length": "B",
        "vtids": "i[_vtids_length]",
    },
    "irq_handler_entry": {"irq": "i", "name": "string"},
    "irq_handler_exit": {"irq": "i", "ret": "i"},
    "irq_softirq_raise": {"vec": "I"},
    "irq_softirq_entry": {"vec": "I"},
    "irq_softirq_exit": {"vec": "I"},
}


@dataclass(frozen=True)
class Shape:
    language: str = "tsdl"  # or "packets" (of TSDL), or "ctf2"
    big_endian: bool = False
    aligned: bool = False
    header: str = "compact"  # or "large"
    packet_bytes: int = 4096
    packets_per_file: int | None = None
    numbered: bool = True  # before LTTng 2.8, neither streams nor packets were

    @property
    def order(self):
        return ">" if self.big_endian else "<"


def thread_name(tid):
    return f"task-{tid}" if tid else "swapper"


class TraceWriter:
    """Writes `folder/kernel`. `cpus` is a count, or the CPUs' numbers."""

    def __init__(self, folder, cpus=1, shape=None, events=EVENTS, environment=None, uuid=bytes(range(16)), channel="c"):
        self.shape = shape = shape or Shape()
        self.kernel = Path(folder, "kernel")
        self.kernel.mkdir(parents=True, exist_ok=True)
        self.uuid = uuid
        self._now = START
        self._classes = {name: (number, _packer(kinds, shape)) for number, (name, kinds) in enumerate(events.items())}
        numbers = range(cpus) if isinstance(cpus, int) else cpus
        self.streams = {cpu: _Stream(self, cpu, f"{channel}_{cpu}") for cpu in numbers}
        environment = {**ctf_metadata.ENVIRONMENT, **(environment or {})}
        if shape.language == "ctf2":
            fragments = ctf_metadata.ctf2(shape, events, environment, uuid)
            metadata = "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments).encode()
        else:
            metadata = ctf_metadata.tsdl(shape, events, environment, uuid).encode()
        if shape.language == "packets":
            metadata = ctf_metadata.in_packets(metadata, shape, uuid)
        (self.kernel / "metadata").write_bytes(metadata)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.flush()

    def flush(self):
        """End every CPU's packet now, as `lttng stop` does."""
        for stream in self.streams.values():
            stream.end_packet(self._now)

    def event(self, time, cpu, name, *values):
        """The values go in the order of the event's fields, with text as bytes."""
        number, pack = self._classes[name]
        self._now = max(self._now, START + time)
        self.streams[cpu].add(START + time, number, *pack(values))

    def switch(self, time, cpu, prev, next, state=SLEEPING):
        old, new = thread_name(prev).encode(), thread_name(next).encode()
        self.event(time, cpu, "sched_switch", old, prev, 20, state if prev else RUNNABLE, new, next, 20)

    def wake(self, time, cpu, tid, target=None):
        for name in ("sched_waking", "sched_wakeup"):
            self.event(time, cpu, name, thread_name(tid).encode(), tid, 20, cpu if target is None else target)

    def fork(self, time, cpu, parent, child):
        old, new = thread_name(parent).encode(), thread_name(child).encode()
        self.event(time, cpu, "sched_process_fork", old, parent, parent, new, child, child, 1, [child])

    def irq(self, begin, end, cpu, number, name="device"):
        self.event(begin, cpu, "irq_handler_entry", number, name.encode())
        self.event(end, cpu, "irq_handler_exit", number, 1)

    def discard(self, cpu, events):
        self.streams[cpu].discarded += events


def _packer(kinds, shape):
    """A function from an event's values to its payload and the alignment that this needs."""
    codes = [{"comm": "16s"}.get(kind, kind) for kind in kinds.values()]
    if not shape.aligned and all(code != "string" and "[" not in code for code in codes):
        pack = struct.Struct(shape.order + "".join(codes)).pack
        return lambda values: (pack(*values), 1)
    aligns = [struct.calcsize(code[0]) if shape.aligned and code not in ("16s", "string") else 1 for code in codes]

    def pack_each(values):
        payload = b""
        for code, align, value in zip(codes, aligns, values, strict=True):
            payload += bytes(-len(payload) % align)
            if code == "string":
                payload += value + b"\0"
            elif "[" in code:
                payload += struct.pack(f"{shape.order}{len(value)}{code[0]}", *value)
            else:
                payload += struct.pack(shape.order + code, value)
        return payload, max(aligns, default=1)

    return pack_each


class _Stream:
    def __init__(self, trace, cpu, name):
        self._trace, self._shape, self._cpu, self._name = trace, trace.shape, cpu, name
        self.discarded = 0
        self.packets = []  # the file and offset of each one written
        self._begin = self._last = START
        self._first = len(self._packet_header(0, 0, 0))
        self._bytes = bytearray(self._first)

    def add(self, time, number, payload, align):
        if len(self._bytes) + len(payload) + 32 > self._shape.packet_bytes and len(self._bytes) > self._first:
            self.end_packet(time)
        if self._begin is None:
            self._begin = self._last = time
        self._add_header(time, number)
        self._put(payload, align)
        self._last = time

    def _put(self, data, align):
        if self._shape.aligned:
            self._bytes += bytes(-len(self._bytes) % align)
        self._bytes += data

    def _add_header(self, time, number):
        order, is_big = self._shape.order, self._shape.big_endian
        if self._shape.header == "large":
            is_short = 0 <= time - self._last < 1 << 32
            self._put(struct.pack(order + "H", number if is_short else 0xFFFF), 2)
            if is_short:
                self._put(struct.pack(order + "I", time % (1 << 32)), 4)
        elif is_short := number < 31 and 0 <= time - self._last < 1 << 27:
            low = time % (1 << 27)
            self._put(struct.pack(order + "I", number << 27 | low if is_big else low << 5 | number), 4)
        else:
            self._put(bytes([31 << 3 if is_big else 31]), 4)
        if not is_short:
            self._put(struct.pack(order + "I", number), 8)
            self._put(struct.pack(order + "Q", time), 8)

    def _packet_header(self, begin, end, size):
        order, is_numbered = self._shape.order, self._shape.numbered
        used = 8 * len(self._bytes) if size else 0
        longs = [self._cpu] * is_numbered + [begin, end, used, 8 * size] + [len(self.packets)] * is_numbered
        return struct.pack(
            f"{order}I16sI{len(longs)}QQI", MAGIC, self._trace.uuid, 0, *longs, self.discarded, self._cpu
        )

    def end_packet(self, time):
        size = len(self._bytes) + -len(self._bytes) % min(self._shape.packet_bytes, 4096)
        self._bytes[: self._first] = self._packet_header(self._begin or time, time, size)
        per_file = self._shape.packets_per_file
        path = self._trace.kernel / (f"{self._name}_{len(self.packets) // per_file}" if per_file else self._name)
        with path.open("ab") as file:
            self.packets.append((path, file.tell()))
            file.write(self._bytes.ljust(size, b"\0"))
        self._begin, self._bytes = None, bytearray(self._first)

"""Recognises the scheduler's events in a perf.data that has no event formats.

perf writes the formats as it ends, so a recorder that was killed leaves only each tracepoint's number. Numbers differ
between kernels, but follow the order of include/trace/events/sched.h, upwards or downwards: sched_waking, sched_wakeup,
sched_wakeup_new, sched_switch, sched_migrate_task. And a switch is known by its shape.
"""

import re
import struct
from collections.abc import Mapping

from analyses.base.frozen import frozen
from analyses.sources.formats.tracepoints.rows import Common
from analyses.sources.formats.tracepoints.tracefs import EventFormat

_WAKES = ("sched_wakeup_new", "sched_wakeup", "sched_waking")  # from the nearest to the switch
_SWITCH = ("prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio")
_COMMON_BYTES = (Common.BYTES, 12)  # PREEMPT_RT and Red Hat's kernels add fields
_NAME = re.compile(rb"[^\0]{1,15}\0.*", re.DOTALL)
_DECLARATIONS = {"16s": "char {}[16]", "i": "int {}", "q": "long {}"}

Payloads = Mapping[int, list[bytes]]  # some of each tracepoint's, by its number


@frozen
class PayloadShape:
    order: str  # as `struct` spells it
    start: int
    fields: tuple[tuple[str, str], ...]  # name and code

    def offsets(self) -> list[int]:
        """Of each field, and of the end."""
        offsets, at = [], self.start
        for _, code in self.fields:
            at += -at % 8 if code == "q" else 0
            offsets.append(at)
            at += struct.calcsize(code)
        return [*offsets, at]

    def read(self, payload: bytes) -> dict[str, int] | None:
        """Its numbers, if it has this shape. perf pads a payload and its 4-byte size to a multiple of 8."""
        *offsets, end = self.offsets()
        if not end <= len(payload) < end + 12:
            return None
        numbers = {"common_pid": struct.unpack_from(f"{self.order}i", payload, Common.PID_AT)[0]}
        for (name, code), offset in zip(self.fields, offsets, strict=True):
            (value,) = struct.unpack_from(self.order + code, payload, offset)
            if isinstance(value, int):
                numbers[name] = value
            elif not _NAME.fullmatch(value):
                return None
        return numbers if all(-1 <= numbers[name] < 140 for name in numbers if name.endswith("prio")) else None

    def read_all(self, payloads: list[bytes]) -> list[dict[str, int]]:
        """Nothing, unless all have this shape."""
        found = [numbers for numbers in map(self.read, payloads) if numbers]
        return found if len(found) == len(payloads) else []

    def format(self, event: str) -> EventFormat:
        lines = (
            f"field:{_DECLARATIONS[code].format(name)}; offset:{offset}; size:{struct.calcsize(code)};"
            for (name, code), offset in zip(self.fields, self.offsets(), strict=False)
        )
        return EventFormat("sched", event, "\n".join(lines), 8)


def recognise(payloads: Payloads, is_big_endian: bool) -> dict[int, EventFormat]:
    order = ">" if is_big_endian else "<"
    for start in _COMMON_BYTES:
        for long in "qi":
            shape = PayloadShape(
                order, start, tuple(zip(_SWITCH, ("16s", "i", "i", long, "16s", "i", "i"), strict=True))
            )
            for number, own in payloads.items():
                switches = shape.read_all(own)
                if switches and all(switch["prev_pid"] == switch["common_pid"] for switch in switches):
                    neighbours = _neighbours(payloads, number, shape, [switch["next_pid"] for switch in switches])
                    return {number: shape.format("sched_switch"), **neighbours}
    return {}


def _neighbours(payloads: Payloads, switch: int, like: PayloadShape, switched_in: list[int]) -> dict[int, EventFormat]:
    def shape(*last: str) -> PayloadShape:
        return PayloadShape(
            like.order, like.start, (("comm", "16s"), *((name, "i") for name in ("pid", "prio", *last)))
        )

    def woke_others(direction: int) -> int:
        """On the other side lie the events of a thread's exit, which start alike but are few."""
        runners = set(switched_in)
        events = (
            e for step in (2, 3) for e in shape("target_cpu").read_all(payloads.get(switch + direction * step, []))
        )
        return sum(event["pid"] in runners and event["pid"] != event["common_pid"] for event in events)

    direction = max((1, -1), key=woke_others)
    if woke_others(direction) <= 2 * woke_others(-direction):
        return {}
    found = {}
    for step, name in enumerate(_WAKES, 1):
        own = payloads.get(switch + direction * step, [])
        with_success, without = shape("success", "target_cpu"), shape("target_cpu")  # `success` went in Linux 5.14
        events = with_success.read_all(own)
        fitting = with_success if events and all(event["success"] == 1 for event in events) else without
        if fitting.read_all(own):
            found[switch + direction * step] = fitting.format(name)
    migration = shape("orig_cpu", "dest_cpu")
    if migration.read_all(payloads.get(switch - direction, [])):
        found[switch - direction] = migration.format("sched_migrate_task")
    return found

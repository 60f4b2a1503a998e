"""Writes what `lttui record` would of a busy server: `python -m tests.benchmarks.server FOLDER [EVENTS]`.

Each pair of CPUs plays the turn of `server_turn` over and over, with other threads and other timings. Halfway, one
thread of `cache` works for 200 ms on one request.
"""

import sys

import numpy as np

from analyses.model.io.descriptors import Descriptor
from analyses.record.perf_file import descriptor_record
from analyses.sources.formats.perfdata.abi import Notes
from tests.benchmarks import server_turn
from tests.benchmarks.recording import (
    CPU_AT,
    ID_AT,
    MACHINE,
    PAYLOAD_AT,
    TID_AT,
    TIME_AT,
    first_id,
    payload_of,
    recording,
    sample,
    thread_name,
)
from tests.benchmarks.server_turn import BACK, FRONT, Request, Turn, Varying, cpu_of
from tests.support.tracepoints import MS, START

TURN_NS = 2 * MS
STALL_NS = 200 * MS
# These are recorded too, but never occur.
_SILENT = {"sched_migrate_task", "hrtimer_start", "hrtimer_expire_entry", "hrtimer_expire_exit", "block_rq_complete"}


def value_of(field, numbers):
    if not isinstance(field, Varying):
        return field
    return np.uint64(field.base) + np.uint64(field.step) * numbers[field.of]


def sample_of(step):
    """Its bytes, and for each field that is still to be filled in its place, its size and its value."""
    fields = step.fields | {"common_pid": step.thread.tid}
    given = {name: 0 if isinstance(value, Varying) else value for name, value in fields.items()}
    if "args" in given:
        given["args"] = [given["args"], 0x7F00_0000_0000, 4096, 0, 0, 0]
    cpu, offsets = cpu_of(step.thread.side), MACHINE.offsets(step.event)
    blanks = [(ID_AT, 8, cpu._replace(base=cpu.base + first_id(step.event))), (TID_AT, 4, step.thread.tid)]
    blanks += [(CPU_AT, 4, cpu)]
    for name, value in fields.items():
        if isinstance(value, Varying):
            blanks.append((PAYLOAD_AT + offsets[name][0], min(offsets[name][1], 8), value))
    return sample(step.event, 0, 0, step.thread.process, 0, payload_of(step.event, given, step.flags)), blanks


class Stencil:
    """The bytes of one CPU's share of a turn, and where to fill in what varies."""

    def __init__(self, turn, side):
        self.content, self.blanks, self.times = b"", [], []
        for number, step in enumerate(turn.steps):
            if number == turn.stalls_at:
                self.stalls_at = len(self.content)
            if step.thread.side == side:
                content, blanks = sample_of(step)
                self.blanks += ((len(self.content) + at, size, value) for at, size, value in blanks)
                self.times.append((len(self.content) + TIME_AT, number))
                self.content += content

    def filled(self, numbers, times):
        """By pair and turn, the bytes."""
        turns = np.tile(np.frombuffer(self.content, np.uint8), (*times.shape[:2], 1))
        values = {field: value_of(field, numbers) for field in {field for _, _, field in self.blanks}}
        for at, size, field in self.blanks:
            turns[..., at : at + size].view(f"<u{size}")[..., 0] = values[field]
        for at, step in self.times:
            turns[..., at : at + 8].view("<u8")[..., 0] = times[..., step]
        return turns


def draw_numbers(random, pairs, connections, turns):
    """Each connection's threads keep to one pair of CPUs."""
    pair = np.arange(pairs)[:, None]
    own = (connections - pair + pairs - 1) // pairs
    first = random.integers(own, size=(pairs, turns))
    second = (first + random.integers(1, own, size=first.shape)) % own
    numbers = {"pair": pair, "first": first * pairs + pair, "second": second * pairs + pair}
    return {name: values.astype(np.uint64) for name, values in numbers.items()}


def draw_times(random, turn, pairs, number, turns):
    """By pair, turn and step. A turn that would run into the next is hurried."""
    usual = np.array([step.after_ns for step in turn.steps])
    since = np.cumsum(usual * random.lognormal(0, 0.5, (pairs, turns, len(usual))), axis=2)
    since *= np.minimum(0.99 * TURN_NS / since[..., -1:], 1)
    starts = START + (number * turns + np.arange(turns)) * TURN_NS
    return starts[:, None] + since.astype(np.int64)


def rounds(turn, count, pairs, connections, turns):
    """The first pair stalls in the last turn of a round, and plays the rest of that turn some rounds later."""
    random, stencils = np.random.default_rng(0), [Stencil(turn, side) for side in (FRONT, BACK)]
    stalled_rounds = STALL_NS // (turns * TURN_NS)
    stalled = (count - stalled_rounds) // 2 - 1
    for number in range(count):
        numbers, times = draw_numbers(random, pairs, connections, turns), draw_times(random, turn, pairs, number, turns)
        if number == stalled:
            times[0, -1, turn.stalls_at :] += STALL_NS
        sides = [stencil.filled(numbers, times) for stencil in stencils]
        buffers = [side[pair].reshape(-1) for pair in range(pairs) for side in sides]
        if number == stalled:
            cuts = [stencil.stalls_at - len(stencil.content) for stencil in stencils]
            rest = [buffer[cut:] for buffer, cut in zip(buffers[:2], cuts, strict=True)]
            buffers[:2] = [buffer[:cut] for buffer, cut in zip(buffers[:2], cuts, strict=True)]
        elif stalled < number <= stalled + stalled_rounds:
            buffers[:2] = rest if number == stalled + stalled_rounds else []
        yield b"".join(buffers)


def thread_names(connections):
    request = Request("first")
    for thread in (request.web, request.cache):
        for tid in range(thread.process, thread.process + connections):
            yield thread_name(thread.process, tid, thread.name)


def descriptors(connections):
    request, web, cache = Request("first"), server_turn.WEB_PROCESS, server_turn.CACHE_PROCESS
    yield Descriptor(START, web, server_turn.LOG, "/var/log/web/access.log")
    for process, port in (web, server_turn.WEB_PORT), (cache, server_turn.CACHE_PORT):
        yield Descriptor(START, process, server_turn.EPOLL, "anon_inode:[eventpoll]")
        yield Descriptor(START, process, server_turn.LISTENER, "", "tcp", f"0.0.0.0:{port}", is_listening=True)
    ends = [
        (web, request.outer, "10.0.0.1", "10.0.0.2", True),
        (web, request.asking, "127.0.0.1", "127.0.0.1", False),
        (cache, request.asked, "127.0.0.1", "127.0.0.1", True),
    ]
    for number in range(connections):
        for process, socket, host, peer, is_accepted in ends:
            _, descriptor, port, peer_port = (int(value_of(field, {"first": np.uint64(number)})) for field in socket)
            addresses = f"{host}:{port}", f"{peer}:{peer_port}"
            yield Descriptor(START, process, descriptor, "", "tcp", *addresses, is_accepted=is_accepted)


def generate(folder, events=50_000_000, cpus=64, threads=3000, turns_per_round=50):
    """It rounds the events up to whole rounds, in each of which the recorder empties each CPU's buffer once.

    It leaves healthy time on both sides of the stall.
    """
    turn, pairs, connections = Turn(), cpus // 2, threads // 2
    count = max(-(-events // (pairs * turns_per_round * len(turn.steps))), 3 * STALL_NS // (turns_per_round * TURN_NS))
    with recording(folder, {step.event for step in turn.steps} | _SILENT, cpus) as file:
        file.add(b"".join(thread_names(connections)))
        file.add_notes(Notes.FIRST_DESCRIPTORS, map(descriptor_record, descriptors(connections)))
        for records in rounds(turn, count, pairs, connections, turns_per_round):
            file.add(records)


if __name__ == "__main__":
    generate(sys.argv[1], *map(int, sys.argv[2:]))

"""What the generators share to write a perf.data as `lttui record` does, with the recorder's own writer."""

import struct
from contextlib import contextmanager
from pathlib import Path

from analyses.record.perf_events.events import EventPlan, Probe
from analyses.record.perf_file import PerfFile, padded, record
from analyses.sources.formats.perfdata.abi import Misc, PerfRecord, Sampled
from tests.support.tracepoints import EVENTS, Happening, Machine

MACHINE = Machine()
ID_AT, TID_AT, TIME_AT, CPU_AT, PAYLOAD_AT = 8, 28, 32, 40, 52  # in a sample without a stack
BEFORE = bytes(32)  # ends a record of what was there before the recording
_TRACEPOINT = 2
_SAMPLED = Sampled.IDENTIFIER | Sampled.IP | Sampled.TID | Sampled.TIME | Sampled.CPU | Sampled.RAW
_SAMPLE = struct.Struct("=QQIIQI4x")


def first_id(event):
    """The kernel gives each event an id for each CPU."""
    return EVENTS[event][1] << 16


def payload_of(event, fields, flags=0):
    payload = MACHINE.payload(Happening(0, 0, 0, event, fields, flags))
    return MACHINE.sized(payload + bytes(-(len(payload) + 4) % 8), "I")


def sample(event, time, cpu, process, tid, rest):
    """`rest` is its stack, if it has one, and its payload."""
    start = _SAMPLE.pack(first_id(event) + cpu, 0xFFFF_FFFF_8100_0000, process, tid, time, cpu)
    return record(PerfRecord.SAMPLE, start + rest, Misc.KERNEL)


def thread_name(process, tid, name):
    return record(PerfRecord.COMM, struct.pack("=II", process, tid) + padded(name.encode()) + BEFORE)


@contextmanager
def recording(folder, events, cpus, with_stacks=(), kallsyms=b""):
    probes = []
    for event in sorted(events):
        system, number, _ = EVENTS[event]
        sampled = _SAMPLED | Sampled.CALLCHAIN if event in with_stacks else _SAMPLED
        ids = [first_id(event) + cpu for cpu in range(cpus)]
        probes.append(Probe(f"{system}:{event}", _TRACEPOINT, number, sampled, format=MACHINE.format(event), ids=ids))
    Path(folder).mkdir(parents=True)
    with Path(folder, "perf.data").open("wb") as output:
        yield PerfFile(output.fileno(), EventPlan(probes, {"header_page": b"", "header_event": b""}, []), kallsyms)

"""Writes a story of syscalls as `lttui record` would, with notes of descriptors."""

import struct

from analyses.model.io.descriptors import Descriptor
from analyses.record.perf_events.events import EventPlan, Probe
from analyses.record.perf_file import PerfFile, descriptor_record, record
from analyses.sources.formats.perfdata.abi import Notes, PerfRecord, Sampled
from tests.support.tracepoints import EVENTS, START, Machine, Story, names_in

WRITE, CLOSE, DUP2, CONNECT, EXECVE, OPENAT, CLOSE_RANGE = 1, 3, 33, 42, 59, 257, 436  # on x86-64


class Noted(Story):
    """One thread of process 100 runs on one CPU."""

    def __init__(self, tid=100):
        super().__init__()
        self.time, self.notes = 0, []
        self.switch(0, 0, tid)

    def calls(self, number, *args, ret=0, is_noted=None):
        self.time += 1000
        self.call(self.time, 0, number, *args)
        if is_noted:
            self.note(*is_noted)
        self.time += 1000
        self.add(self.time, 0, "sys_exit", id=number, ret=ret)

    def note(self, fd, path="", **socket):
        self.time += 1000
        self.notes.append(Descriptor(START + self.time, 100, fd, path, **socket))

    def write(self, path):
        machine, names = Machine(), names_in(self)
        probes = {name: Probe(f"{EVENTS[name][0]}:{name}", 2, EVENTS[name][1]) for name in names}
        for name, probe in probes.items():
            probe.sampled, probe.format, probe.ids = probe.sampled | Sampled.RAW, machine.format(name), [probe.config]
        samples = []
        for event in self.told():
            payload, own = machine.payload(event), struct.pack("=Q", EVENTS[event.name][1])
            place = struct.pack("=IIQQ", event.tid and 100, event.tid, event.time, event.cpu)
            if event.lost_before:
                samples.append(record(PerfRecord.LOST, own + struct.pack("=Q", event.lost_before) + place + own))
            raw = machine.sized(payload + bytes(-(len(payload) + 4) % 8), "I")
            samples.append(record(PerfRecord.SAMPLE, own + bytes(8) + place + raw))
        with path.open("wb") as file:
            written = PerfFile(
                file.fileno(), EventPlan([*probes.values()], {"header_page": b"", "header_event": b""}, [])
            )
            written.add(b"".join(samples))
            written.add_notes(Notes.LAST_DESCRIPTORS, map(descriptor_record, self.notes))
        return path

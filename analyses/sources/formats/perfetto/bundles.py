"""Finds the ftrace events among Perfetto's packets."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.sources.formats.interner import Interner
from cython.cimports.analyses.sources.formats.perfetto.numbers import (
    InBundle,
    InCompact,
    InDescriptor,
    InEvent,
    InGeneric,
    InPacket,
    InSwitch,
    InWaking,
    PerfettoClass,
    Stamp,
    WireField,
    WireType,
)
from cython.cimports.analyses.sources.formats.perfetto.payloads import PayloadBuffer
from cython.cimports.analyses.sources.formats.perfetto.wire import enter, next_field, read_varint
from cython.cimports.analyses.sources.formats.tracepoints.locator import Locator
from cython.cimports.analyses.sources.formats.tracepoints.rows import Notice

from analyses.base.names import Names
from analyses.native.arrays import Bytes
from analyses.sources.formats.perfetto import numbers


def is_of_interest(number: int) -> bool:
    """The packets that the container reads."""
    return number in (
        InPacket.PROCESS_TREE,
        InPacket.CLOCK_SNAPSHOT,
        InPacket.FTRACE_STATS,
        InPacket.SYSTEM_INFO,
        InPacket.INTERNED_DATA,
        InPacket.TRACE_PACKET_DEFAULTS,
        InPacket.PERF_SAMPLE,
        InPacket.TRACK_EVENT,
        InPacket.TRACK_DESCRIPTOR,
        InPacket.COMPRESSED_PACKETS,
        InPacket.ZSTD_COMPRESSED_PACKETS,
    )


class BundleLocator(Locator):
    def __init__(self, generic_names: Names) -> None:
        super().__init__()
        self.interner, self.buffer = Interner(generic_names), PayloadBuffer()
        self.writers = IntMap()  # the sequences that have had a bundle
        self.described, self.cpus = IntMap(), IntMap()  # the events and the CPUs that it has met
        self.first_bundles = Rows(2)  # a CPU, and the time of its last event before them
        self.bare_packets = self.writer_count = 0
        self.columns = Rows(numbers.WireField.width, max(numbers.InCompact) + 1)
        self.comms = Rows(2)  # where each is, and its size
        self.has_other_clock = self.has_other_machine = False

    def payloads(self) -> Bytes:
        return self.buffer.view()

    def parse(self) -> int:
        self.buffer.size = self.bare_packets = 0
        self.fuel = 16 * self.size  # to search damage with
        current = cython.declare(WireField)
        packet = cython.address(current)
        at, is_searching = 0, False
        while at < self.size and self.bare_packets <= Limit.BARE_PACKETS:
            enter(packet, at + 1, self.size - at - 1)
            size = read_varint(self.data, packet)
            has_tag = self.data[at] == 1 << 3 | WireType.BYTES and 0 <= size < Limit.EVENT_BYTES
            if has_tag and packet.at + size > self.size and not is_searching:
                if self.is_last:
                    self.notice(Notice.CUT, Missing.VALUE, at, 0)
                return at
            if has_tag and packet.at + size <= self.size and self.read_packet(packet.at, size, is_searching):
                at, is_searching = packet.at + size, False
                self.bare_packets += size < Stamp.BYTES
                continue
            if not is_searching:
                self.notice(Notice.DAMAGE, Missing.VALUE, at, 0)
            at, is_searching = at + 1, True
        return at

    def read_packet(self, start: int, size: int, is_searching: bool) -> bool:
        """After damage, only a packet that the tracing service has stamped counts as one."""
        current = cython.declare(WireField)
        field = cython.address(current)
        bundle = bundle_size = sequence = machine = 0
        follows_loss = is_wanted = False
        enter(field, start, size)
        while next_field(self.data, field):
            self.fuel -= 1
            if is_searching and self.fuel < 0:
                return False
            if field.number == InPacket.FTRACE_EVENTS and field.type == WireType.BYTES:
                bundle, bundle_size = field.start, field.value
            elif field.number == InPacket.TRUSTED_PACKET_SEQUENCE_ID:
                sequence = field.value
            elif field.number == InPacket.PREVIOUS_PACKET_DROPPED:
                follows_loss = field.value != 0
            elif field.number == InPacket.MACHINE_ID:
                machine = field.value
            elif is_of_interest(field.number):
                is_wanted = True
        if field.at > field.end or (is_searching and not sequence and not is_wanted):
            return False
        if machine:
            self.has_other_machine = True
            return True
        if follows_loss and self.writers.get(sequence):  # a writer's first packet says so too
            self.notice(Notice.LOSS, Missing.VALUE, start, 0)
        if is_wanted:
            self.notice(Notice.NOTE, Missing.VALUE, start, size)
        if bundle:
            self.writers.put(sequence, 1)
            count, self.writer_count = self.events.count, self.writers.count
            if not self.read_bundle(bundle, bundle_size):
                self.events.count = count
                self.notice(Notice.DAMAGE, Missing.VALUE, start, 0)
            elif self.has_descriptors and self.describes_new_event(bundle, bundle_size) and not is_wanted:
                self.notice(Notice.NOTE, Missing.VALUE, start, size)
        return True

    def describes_new_event(self, start: int, size: int) -> bool:
        """Every bundle describes its events again, and the container need read each only once."""
        outer, inner = cython.declare(WireField), cython.declare(WireField)
        field, member = cython.address(outer), cython.address(inner)
        is_new = False
        enter(field, start, size)
        while next_field(self.data, field):
            if field.number == InBundle.GENERIC_EVENT_DESCRIPTORS and field.type == WireType.BYTES:
                enter(member, field.start, field.value)
                while next_field(self.data, member):
                    if member.number == InDescriptor.FIELD_ID and not self.described.get(member.value):
                        self.described.put(member.value, 1)
                        is_new = True
        return is_new

    def note_first_bundle(self, previous_end: int) -> None:
        if not self.cpus.get(self.cpu):
            self.cpus.put(self.cpu, 1)
            row = self.first_bundles.add()
            row[0], row[1] = self.cpu, previous_end

    def read_bundle(self, start: int, size: int) -> bool:
        current = cython.declare(WireField)
        field = cython.address(current)
        self.cpu = previous_end = 0
        self.has_descriptors = follows_loss = has_error = False
        enter(field, start, size)
        while next_field(self.data, field):
            if field.number == InBundle.CPU:
                self.cpu = field.value
            elif field.number == InBundle.LOST_EVENTS:
                follows_loss = field.value != 0
            elif field.number == InBundle.FTRACE_CLOCK and field.value:
                self.has_other_clock = True
            elif field.number == InBundle.ERROR:
                has_error = True
            elif field.number == InBundle.PREVIOUS_BUNDLE_END_TIMESTAMP:
                previous_end = field.value
            elif field.number == InBundle.GENERIC_EVENT_DESCRIPTORS:
                self.has_descriptors = True
        if field.at > field.end or not 0 <= self.cpu < Limit.CPUS:
            return False
        self.note_first_bundle(previous_end)
        if follows_loss:
            self.notice(Notice.LOSS, self.cpu, start, 0)
        if has_error:  # Perfetto could not read one of the kernel's pages: before these events, among them or after
            self.notice(Notice.UNREAD, self.cpu, start, 0)
        enter(field, start, size)
        while next_field(self.data, field):
            if field.type != WireType.BYTES:
                continue
            if field.number == InBundle.EVENT and not self.read_event(field.start, field.value):
                return False
            if field.number == InBundle.COMPACT_SCHED and not self.read_compact(field.start, field.value):
                return False
        if has_error:
            self.notice(Notice.UNREAD, self.cpu, start, 0)
        return True

    def read_event(self, start: int, size: int) -> bool:
        current = cython.declare(WireField)
        field = cython.address(current)
        event = self.add(-1, self.cpu, PerfettoClass.UNKNOWN, self.buffer.size, 0)
        enter(field, start, size)
        while next_field(self.data, field):
            if field.type == WireType.BYTES:
                event.class_id = self.class_of(field)
                event.at, event.size = self.buffer.size, field.value
                self.buffer.add_bytes(self.data + field.start, field.value)
            elif field.number == InEvent.TIMESTAMP:
                event.time = field.value
            elif field.number == InEvent.PID:
                event.tid = field.value
            elif field.number == InEvent.COMMON_FLAGS:
                event.flags = field.value
        return field.at == field.end and event.time >= 0

    def class_of(self, payload: WireField) -> int:
        current = cython.declare(WireField)
        field = cython.address(current)
        enter(field, payload.start, payload.value)
        while payload.number == InEvent.GENERIC and next_field(self.data, field):
            if field.number == InGeneric.EVENT_NAME and field.type == WireType.BYTES:
                return PerfettoClass.FIRST_GENERIC + self.interner.number(self.data + field.start, field.value)
        described = payload.number - PerfettoClass.FIRST_DESCRIBED_FIELD + PerfettoClass.FIRST_DESCRIBED
        if PerfettoClass.FIRST_DESCRIBED <= described < PerfettoClass.FIRST_GENERIC:
            return described
        return min(payload.number, PerfettoClass.UNKNOWN)

    def column(self, number: int) -> WireField:
        return cython.cast(cython.pointer[WireField], self.columns.at(number))

    def take(self, number: int) -> int:
        return read_varint(self.data, self.column(number))

    def has_more(self, number: int) -> bool:
        return self.column(number).at < self.column(number).end

    def read_compact(self, start: int, size: int) -> bool:
        """Switches and wake-ups, in columns of packed numbers. Each time counts from the one before."""
        current = cython.declare(WireField)
        field = cython.address(current)
        for number in range(self.columns.capacity):
            enter(self.column(number), 0, 0)
        self.comms.count = 0
        enter(field, start, size)
        while next_field(self.data, field):
            if field.type == WireType.BYTES and field.number == InCompact.INTERN_TABLE:
                comm = self.comms.add()
                comm[0], comm[1] = field.start, min(field.value, Limit.NAME_BYTES)
            elif field.type == WireType.BYTES and field.number < self.columns.capacity:
                enter(self.column(field.number), field.start, field.value)
        if field.at > field.end or not self.read_switches() or not self.read_wakings():
            return False
        for number in range(self.columns.capacity):  # noqa: SIM110 (`all` needs the GIL)
            if self.column(number).at != self.column(number).end:
                return False
        return True

    def add_comm(self, field: int, index: int) -> bool:
        if not 0 <= index < self.comms.count:
            return False
        self.buffer.add_text(field, self.data + self.comms.at(index)[0], self.comms.at(index)[1])
        return True

    def read_switches(self) -> bool:
        """The thread that leaves is the one that came before. For the bundle's first switch, the tracker knows it."""
        time = 0
        tid = prio = comm = cython.cast(cython.longlong, Missing.VALUE)
        while self.has_more(InCompact.SWITCH_TIMESTAMP):
            time += self.take(InCompact.SWITCH_TIMESTAMP)
            event = self.add(time, self.cpu, InEvent.SCHED_SWITCH, self.buffer.size, 0)
            event.tid = tid
            if self.add_comm(InSwitch.PREV_COMM, comm):
                self.buffer.add_number(InSwitch.PREV_PID, tid)
                self.buffer.add_number(InSwitch.PREV_PRIO, prio)
            self.buffer.add_number(InSwitch.PREV_STATE, self.take(InCompact.SWITCH_PREV_STATE))
            tid, prio = self.take(InCompact.SWITCH_NEXT_PID), self.take(InCompact.SWITCH_NEXT_PRIO)
            comm = self.take(InCompact.SWITCH_NEXT_COMM_INDEX)
            if not self.add_comm(InSwitch.NEXT_COMM, comm):
                return False
            self.buffer.add_number(InSwitch.NEXT_PID, tid)
            self.buffer.add_number(InSwitch.NEXT_PRIO, prio)
            event.size = self.buffer.size - event.at
        return True

    def read_wakings(self) -> bool:
        time = 0
        has_flags = self.has_more(InCompact.WAKING_COMMON_FLAGS)
        while self.has_more(InCompact.WAKING_TIMESTAMP):
            time += self.take(InCompact.WAKING_TIMESTAMP)
            event = self.add(time, self.cpu, InEvent.SCHED_WAKING, self.buffer.size, 0)
            if has_flags:
                event.flags = self.take(InCompact.WAKING_COMMON_FLAGS)
            if not self.add_comm(InWaking.COMM, self.take(InCompact.WAKING_COMM_INDEX)):
                return False
            self.buffer.add_number(InWaking.PID, self.take(InCompact.WAKING_PID))
            self.buffer.add_number(InWaking.PRIO, self.take(InCompact.WAKING_PRIO))
            self.buffer.add_number(InWaking.TARGET_CPU, self.take(InCompact.WAKING_TARGET_CPU))
            event.size = self.buffer.size - event.at
        return True

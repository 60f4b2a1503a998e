"""Finds the samples among perf's records. Source: `perf_output_sample` in kernel/events/core.c."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.model.records import Missing, StackForm
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.loads import signed_at, unsigned_at
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.sources.formats.perfdata.abi import Misc, PerfRecord, SampleLayout
from cython.cimports.analyses.sources.formats.tracepoints.locator import Locator
from cython.cimports.analyses.sources.formats.tracepoints.rows import Common, Notice, PerfSwitch

from analyses.native.arrays import Ints
from analyses.sources.formats.perfdata import abi


class SampleIds:
    """Which event each id belongs to. There is an id for each event on each CPU, so locators share this."""

    def __init__(self, ids: list[list[int]]) -> None:
        self.classes = IntMap()
        for class_id, own in enumerate(ids):
            for number in own:
                self.classes.put(number, class_id + 1)


class SampleLocator(Locator):
    def __init__(self, layouts: Ints, ids: SampleIds, id_at: int, is_big_endian: bool) -> None:
        """A sample's class is its event's place in `layouts`. With only one event, samples need have no id."""
        super().__init__()
        self.layouts = Rows(abi.SampleLayout.width, 1)
        self.layouts.load(layouts)
        self.classes, self.id_at, self.is_big_endian = ids.classes, id_at, is_big_endian
        self.is_in_namespace = self.notes_processes = self.notes_groups = False
        self.sightings, self.last_groups, self.last_times = Rows(3), IntMap(), IntMap()
        self.unplaced = self.file = self.offset = 0
        self.switching = next(iter(layouts[:, abi.SampleLayout.columns.index("time_from_end")].nonzero()[0]), -1)

    def word(self, at: int, size: int) -> int:
        return unsigned_at(self.data + at, size, self.is_big_endian)

    def parse(self) -> int:
        at = self.sightings.count = 0
        while at + PerfRecord.HEADER_BYTES <= self.size:
            kind, end = self.word(at, 4), at + self.word(at + 6, 2)
            is_known = 0 < kind < PerfRecord.PAST_LAST or 0 < kind - PerfRecord.SIMPLEPERF < PerfRecord.PAST_LAST
            is_plausible = is_known and end >= at + PerfRecord.HEADER_BYTES
            if is_plausible and end > self.size:
                break
            if is_plausible and kind != PerfRecord.SAMPLE:
                at = self.read_other(kind, at, end)
            elif is_plausible and self.read_sample(at, end):
                at = end
            else:
                self.notice(Notice.DAMAGE, Missing.VALUE, at, 0)
                at = self.next_sample(at + 1)
        if self.is_last and at < self.size:
            self.notice(Notice.CUT, Missing.VALUE, at, 0)
        return at

    def class_of(self, id_at: int, end: int) -> int:
        """Or -1."""
        if self.layouts.count == 1:
            return 0
        return self.classes.get(self.word(id_at, 8)) - 1 if id_at + 8 <= end else -1

    def read_sample(self, start: int, end: int) -> bool:
        class_id = self.class_of(start + self.id_at, end)
        if not 0 <= class_id < self.layouts.count:
            return False
        layout = cython.cast(cython.pointer[SampleLayout], self.layouts.at(class_id))
        chain = at = start + layout.fixed_end
        if layout.group_bytes and at <= end:
            chain = at = at + layout.group_bytes + self.count_at(at) * layout.member_bytes
        if layout.has_callchain and at <= end:
            at += 8 + 8 * self.count_at(at)
        if at > end:
            return False
        if not layout.time_at or not layout.cpu_at:
            self.unplaced += 1
            return True
        time, cpu = self.word(start + layout.time_at, 8), self.word(start + layout.cpu_at, 4)
        if cpu >= Limit.CPUS:
            return False
        tid = process = cython.cast(cython.longlong, Missing.VALUE)
        if layout.tid_at:
            process = signed_at(self.data + start + layout.tid_at, 4, self.is_big_endian)
            tid = signed_at(self.data + start + layout.tid_at + 4, 4, self.is_big_endian)
        if not layout.has_payload:
            event = self.add(time, cpu, class_id, start, end - start)
            event.tid, event.process = tid, process
            event.period = self.word(start + layout.period_at, 8) if layout.period_at else layout.period
            event.stack = self.stack_of(class_id, start, chain, process)
            if layout.has_copy:
                event.stack = self.with_copy(event.stack, class_id, at, end, process)
            return True
        size = self.word(at, 4)
        if size < Common.BYTES or at + 4 + size > end:
            return False
        event = self.add(time, cpu, class_id, at + 4, size)
        event.stack = self.stack_of(class_id, start, chain, process)
        if layout.has_copy:
            event.stack = self.with_copy(event.stack, class_id, at + 4 + size, end, process)
        event.flags = self.data[event.at + Common.FLAGS_AT]
        event.tid = signed_at(self.data + event.at + Common.PID_AT, 4, self.is_big_endian)
        # A sample's ids are from the recorder's PID namespace, and -1 for a dead thread. The payload's are global.
        if tid == event.tid:
            event.process = process
        elif tid >= 0:
            self.is_in_namespace = True
        if self.notes_groups and layout.group_from_end and at + 4 + size <= end - layout.group_from_end:
            self.see(time, event.tid, self.word(end - layout.group_from_end, 8))
        return True

    def see(self, time: int, tid: int, group: int) -> None:
        """One that repeats the last is left out, but for one a second, as its tid may be another thread's by then."""
        if tid > 0 and (self.last_groups.get(tid) != group or (time - self.last_times.get(tid)) >> 30):
            self.last_groups.put(tid, group)
            self.last_times.put(tid, time)
            row = self.sightings.add()
            row[0], row[1], row[2] = time, tid, group

    def stack_of(self, class_id: int, start: int, chain: int, process: int) -> int:
        """A sample with no call chain still has the address at which it was taken."""
        form = self.stack_form(class_id)
        if not form:
            return Missing.VALUE
        layout = cython.cast(cython.pointer[SampleLayout], self.layouts.at(class_id))
        if layout.has_callchain and self.count_at(chain):
            frames = self.data + chain + 8
            return self.stacks.of_addresses(form, process, 0, frames, self.count_at(chain), 8, self.is_big_endian)
        mode = self.word(start + Misc.AT, 2) & Misc.MODE_MASK
        if form != StackForm.SAMPLE or not layout.ip_at or mode not in (Misc.KERNEL, Misc.USER):
            return Missing.VALUE
        form = StackForm.KERNEL if mode == Misc.KERNEL else StackForm.USER
        return self.stacks.of_addresses(form, process, 0, self.data + start + layout.ip_at, 1, 8, self.is_big_endian)

    def with_copy(self, stack: int, class_id: int, at: int, end: int, process: int) -> int:
        """The registers start with their ABI, which is 0 for a kernel thread."""
        if not self.stack_form(class_id) or at + 8 > end or not self.word(at, 8):
            return stack
        return self.stacks.add_copy(max(stack, 0), process, self.file, self.offset + at, end - at, class_id)

    def count_at(self, at: int) -> int:
        """No record has room for 65,536 of anything."""
        count = self.word(at, 8)
        return count if 0 <= count < 1 << 16 else 1 << 16

    def read_other(self, kind: int, start: int, end: int) -> int:
        """Returns where the next record starts."""
        body = start + PerfRecord.HEADER_BYTES
        if kind == PerfRecord.LOST and body + 16 <= end:
            self.notice(Notice.LOSS, self.cpu_of_loss(body, end), start, self.word(body + 8, 8))
        elif self.switching >= 0 and kind in (PerfRecord.SWITCH, PerfRecord.SWITCH_CPU_WIDE, PerfRecord.EXIT):
            self.read_switch(kind, start, end)
        elif self.is_note(kind, start):
            self.notice(Notice.NOTE, Missing.VALUE, start, end - start)
        elif kind == PerfRecord.TRACING_DATA:
            return end + self.word(body, 4)
        elif kind == PerfRecord.AUXTRACE and self.word(body, 8) >> 40 == 0:
            return end + self.word(body, 8)
        return end

    def read_switch(self, kind: int, start: int, end: int) -> None:
        """Its class is counted on from those of the samples."""
        layout = cython.cast(cython.pointer[SampleLayout], self.layouts.at(self.switching))
        tid_at = end - layout.time_from_end - 4
        if tid_at < start + PerfRecord.HEADER_BYTES or self.word(end - layout.cpu_from_end, 4) >= Limit.CPUS:
            return
        way, misc = cython.cast(cython.longlong, PerfSwitch.EXIT), self.word(start + Misc.AT, 2)
        if kind != PerfRecord.EXIT:
            way = PerfSwitch.SWITCH_IN if kind == PerfRecord.SWITCH else PerfSwitch.SWITCH_CPU_WIDE_IN
            if misc & Misc.IS_OUT:
                way += PerfSwitch.SWITCH_OUT_PREEMPT if misc & Misc.IS_PREEMPTED else PerfSwitch.SWITCH_OUT
        time, cpu = self.word(tid_at + 4, 8), self.word(end - layout.cpu_from_end, 4)
        event = self.add(time, cpu, self.layouts.count + way, start, 0)
        event.tid = signed_at(self.data + tid_at, 4, self.is_big_endian)

    def is_note(self, kind: int, start: int) -> bool:
        if kind in (PerfRecord.MMAP, PerfRecord.MMAP2, PerfRecord.FORK):
            is_kernels = self.word(start + Misc.AT, 2) & Misc.MODE_MASK == Misc.KERNEL
            # A mapping between 2 and 4 GiB may show that its process is 32-bit.
            is_low = kind != PerfRecord.FORK and start + 24 <= self.size and self.word(start + 16, 8) >> 31 == 1
            return self.notes_processes or is_kernels or is_low
        if kind in (PerfRecord.CGROUP, PerfRecord.NAMESPACES, PerfRecord.EVENT_TYPE):
            return kind != PerfRecord.EVENT_TYPE or self.word(start + Misc.AT, 2) != 0
        return kind in (PerfRecord.COMM, PerfRecord.LOST_SAMPLES, PerfRecord.KSYMBOL, PerfRecord.BUILD_ID)

    def cpu_of_loss(self, body: int, end: int) -> int:
        class_id = self.class_of(body, end)
        if not 0 <= class_id < self.layouts.count:
            return Missing.VALUE
        from_end = cython.cast(cython.pointer[SampleLayout], self.layouts.at(class_id)).cpu_from_end
        if not from_end or end - from_end < body + 16 or self.word(end - from_end, 4) >= Limit.CPUS:
            return Missing.VALUE
        return self.word(end - from_end, 4)

    def next_sample(self, at: int) -> int:
        """Where one starts that is sound, or may be once the rest of it is in the window."""
        while at + PerfRecord.HEADER_BYTES <= self.size:
            end = at + self.word(at + 6, 2)
            if self.word(at, 4) == PerfRecord.SAMPLE and (end - at) % 8 == 0:
                if end > self.size and not self.is_last:
                    return at
                count = self.events.count
                if end <= self.size and self.read_sample(at, end):
                    self.events.count = count
                    return at
            at += 1
        return self.size if self.is_last else at

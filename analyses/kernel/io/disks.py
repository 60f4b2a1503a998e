"""Follows each block request from its queue, through its device, to its completion."""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Cpu, LastBio, OpenBlockRequest, Requests
from cython.cimports.analyses.model.lists import Label
from cython.cimports.analyses.model.records import Bio, BlockEvent, Kind, Missing
from cython.cimports.analyses.model.tables import BlockSpan, BlockState, ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model import lists, tables


def submitter(cpu: Cpu) -> int:
    return ThreadId.UNKNOWN if cpu.depth or cpu.current < ThreadId.FIRST else cpu.current


class Disks:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.spans = Pages(tables.BlockSpan.width)
        self.labels = Rows(lists.Label.width)
        self.labels.add()  # disk 0 is one that no event names
        self.by_device = IntMap()
        # A table of fixed size, since a request whose completion was lost stays in it.
        self.open_requests = Rows(state.OpenBlockRequest.width, Requests.BUCKETS * Requests.PER_BUCKET)
        self.open_requests.count = Requests.BUCKETS * Requests.PER_BUCKET
        self.queued = Rows(1, Requests.QUEUED)  # the rows of those that may not have been issued yet
        self.bios = Rows(state.LastBio.width, Requests.BIOS)  # by a hash of the sector; a newer one takes the place
        self.bios.count = Requests.BIOS

    def disk(self, device: int) -> int:
        found = self.by_device.get(device)
        if not found:
            found = self.labels.count
            label = cython.cast(cython.pointer[Label], self.labels.add())
            label.number, label.name = device, Missing.VALUE
            self.by_device.put(device, found)
        return found

    def name(self, device: int, name: int) -> None:
        disk = self.disk(device)
        cython.cast(cython.pointer[Label], self.labels.at(disk)).name = name

    def slot(self, disk: int, sector: int) -> OpenBlockRequest:
        """The open request for this sector. Failing that, a free slot or else the oldest, made free."""
        bucket = ((sector * 31 + disk) * Requests.MIXER >> 32) & (Requests.BUCKETS - 1)
        first = cython.cast(cython.pointer[OpenBlockRequest], self.open_requests.at(bucket * Requests.PER_BUCKET))
        spare = first
        for index in range(Requests.PER_BUCKET):
            request = first + index
            if request.disk == disk and request.next_sector == sector:
                return request
            if spare.disk and (not request.disk or request.begin < spare.begin):
                spare = request
        spare.disk = 0
        return spare

    def bio_at(self, sector: int) -> LastBio:
        return cython.cast(cython.pointer[LastBio], self.bios.at((sector * Requests.MIXER >> 32) & (Requests.BIOS - 1)))

    def is_known(self, bio: LastBio, sector: int) -> bool:
        return bio.sector == sector and bio.thread != ThreadId.UNKNOWN and bio.time > self.machine.lost_until

    def pass_on(self, cpu: Cpu, record: Bio) -> None:
        """A kernel thread may hand a bio to the device below, long after its owner asked the device above.

        Only sectors tie the two together: for a partition, the events disagree on the device.
        """
        bio = self.bio_at(record.sector)
        remaps = bio.remaps if self.is_known(bio, record.sector) else 0
        if record.kind == Kind.BIO_REMAP:
            above = self.bio_at(record.old_sector)
            if self.is_known(above, record.old_sector):
                above.remaps = max(above.remaps - 1, 0)
                bio[0] = above[0]
                bio.sector, bio.remaps = record.sector, remaps + 1
        elif remaps:
            bio.remaps -= 1
        else:
            bio.sector, bio.thread, bio.time = record.sector, submitter(cpu), self.machine.now
            bio.disk, bio.remaps = self.disk(record.device), 0

    def update(self, cpu: Cpu, record: BlockEvent, completer: int) -> int:
        """Gives the request's disk."""
        disk = self.disk(record.device)
        # A flush has no sectors. It is issued at sector 0, and may complete at -1.
        sector = -1 if record.sectors == 0 and record.sector <= 0 else record.sector
        request = self.slot(disk, sector)
        if record.kind == Kind.DISK_DONE:
            self.complete(request, record, disk, completer)
        elif record.kind == Kind.DISK_REQUEUE:
            request.issued, request.is_requeued = -1, True
        else:
            self.advance(cpu, request, record, disk, sector)
        return disk

    def advance(self, cpu: Cpu, request: OpenBlockRequest, record: BlockEvent, disk: int, sector: int) -> None:
        """A request is queued, or given to its device."""
        now, is_issue = self.machine.now, record.kind == Kind.DISK_ISSUE
        is_next_step = request.is_requeued or (is_issue and request.issued < 0)
        if not request.disk or not is_next_step or self.machine.lost_until >= request.begin:
            request.disk, request.begin, request.is_requeued, request.thread = disk, now, False, submitter(cpu)
            request.sector = request.next_sector = sector
            request.sectors = request.completed = request.upper = request.completer = 0
            bio = self.bio_at(sector)
            if self.is_known(bio, sector):
                request.thread, request.upper = bio.thread, 0 if bio.disk == disk else bio.disk
            self.machine.thread(request.thread).has_sent = True
        has_grown = record.sectors > request.sectors - request.completed
        request.sectors, request.rwbs = request.completed + max(record.sectors, 0), max(record.rwbs, record.name)
        request.issued = now if is_issue else -1
        if is_issue:
            request.is_requeued = False
            if has_grown:
                self.absorb(request)
            return
        if self.queued.count == Requests.QUEUED:
            self.absorb(request)
            if self.queued.count == Requests.QUEUED:  # the trace has no issues
                self.queued.count = 0
        self.queued.add()[0] = request - cython.cast(cython.pointer[OpenBlockRequest], self.open_requests.data)

    def absorb(self, merged: OpenBlockRequest) -> None:
        """Queued requests that lie inside an issued one were merged into it. It has waited since the first of them."""
        kept = 0
        for index in range(self.queued.count):
            other = cython.cast(cython.pointer[OpenBlockRequest], self.open_requests.at(self.queued.data[index]))
            if not other.disk or other.issued >= 0 or self.machine.lost_until >= other.begin:
                continue
            is_inside = merged.sector <= other.sector and other.sector + other.sectors <= merged.sector + merged.sectors
            if merged.issued >= 0 and other.disk == merged.disk and other.sectors > 0 and is_inside:
                if other.begin < merged.begin:
                    merged.begin, merged.thread, merged.upper = other.begin, other.thread, other.upper
                other.disk = 0
            else:
                self.queued.data[kept] = self.queued.data[index]
                kept += 1
        self.queued.count = kept

    def complete(self, request: OpenBlockRequest, record: BlockEvent, disk: int, completer: int) -> None:
        is_known = request.disk != 0 and self.machine.lost_until < request.begin
        if is_known and 0 < record.sectors < request.sectors - request.completed:
            self.keep_rest(request, record.sectors)
            return
        span = cython.cast(cython.pointer[BlockSpan], self.spans.add(disk))
        if is_known:
            span[0] = cython.cast(cython.pointer[BlockSpan], request)[0]
            span.state, span.sectors = BlockState.DONE, request.completed + max(record.sectors, 0)
        else:
            span.disk, span.begin, span.state = disk, self.machine.now, BlockState.START_UNSEEN
            span.thread, span.issued, span.sector, span.upper = ThreadId.UNKNOWN, -1, record.sector, 0
            span.sectors, span.rwbs = max(record.sectors, 0), max(record.rwbs, record.name)
        span.end, span.completer = self.machine.now, completer
        request.disk = 0

    def keep_rest(self, request: OpenBlockRequest, sectors: int) -> None:
        """A driver may complete a request in parts. What is left goes on under its own first sector."""
        disk = request.disk
        request.disk = 0
        rest = self.slot(disk, request.next_sector + sectors)
        rest[0] = request[0]
        rest.disk, rest.next_sector, rest.completed = disk, rest.next_sector + sectors, rest.completed + sectors

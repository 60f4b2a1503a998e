"""Follows each block request from its queue, through its device, to its completion."""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Cpu, OpenRequest, Requests
from cython.cimports.analyses.model.lists import Label
from cython.cimports.analyses.model.records import BlockEvent, Kind, Missing
from cython.cimports.analyses.model.tables import RequestSpan, RequestState, ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model import lists, tables


class Disks:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.spans = Pages(tables.RequestSpan.width)
        self.labels = Rows(lists.Label.width)
        self.labels.add()  # disk 0 is one that no event names
        self.by_device = IntMap()
        # A table of fixed size, since a request that was merged into another never completes.
        self.open_requests = Rows(state.OpenRequest.width, Requests.BUCKETS * Requests.PER_BUCKET)
        self.open_requests.count = Requests.BUCKETS * Requests.PER_BUCKET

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

    def slot(self, disk: int, sector: int) -> OpenRequest:
        """The open request for this sector. Failing that, a free slot or else the oldest, made free."""
        bucket = ((sector * 31 + disk) * Requests.MIXER >> 32) & (Requests.BUCKETS - 1)
        first = cython.cast(cython.pointer[OpenRequest], self.open_requests.at(bucket * Requests.PER_BUCKET))
        spare = first
        for index in range(Requests.PER_BUCKET):
            request = first + index
            if request.disk == disk and request.sector == sector:
                return request
            if spare.disk and (not request.disk or request.begin < spare.begin):
                spare = request
        spare.disk = 0
        return spare

    def update(self, cpu: Cpu, record: BlockEvent) -> int:
        """Gives the request's disk."""
        disk, now = self.disk(record.device), self.machine.now
        # A flush has no sectors. It is issued at sector 0, and may complete at -1.
        sector = -1 if record.sectors == 0 and record.sector <= 0 else record.sector
        request = self.slot(disk, sector)
        if record.kind == Kind.DISK_DONE:
            self.complete(request, record, disk)
        elif record.kind == Kind.DISK_REQUEUE:
            request.issued, request.is_requeued = -1, True
        else:
            is_next_step = request.is_requeued or (record.kind == Kind.DISK_ISSUE and request.issued < 0)
            if not request.disk or not is_next_step or self.machine.lost_until >= request.begin:
                request.disk, request.sector, request.begin, request.is_requeued = disk, sector, now, False
                request.thread = ThreadId.UNKNOWN if cpu.depth or cpu.current < ThreadId.FIRST else cpu.current
                self.machine.thread(request.thread).has_sent = True
            request.sectors, request.rwbs = max(record.sectors, 0), max(record.rwbs, record.name)
            request.issued = -1
            if record.kind == Kind.DISK_ISSUE:
                request.issued, request.is_requeued = now, False
        return disk

    def complete(self, request: OpenRequest, record: BlockEvent, disk: int) -> None:
        span = cython.cast(cython.pointer[RequestSpan], self.spans.add(disk))
        if request.disk and self.machine.lost_until < request.begin:
            span[0] = cython.cast(cython.pointer[RequestSpan], request)[0]
            span.state = RequestState.DONE
        else:
            span.disk, span.begin, span.state = disk, self.machine.now, RequestState.START_UNSEEN
            span.thread, span.issued = ThreadId.UNKNOWN, -1
            span.sectors, span.rwbs = max(record.sectors, 0), max(record.rwbs, record.name)
        span.end = self.machine.now
        request.disk = 0

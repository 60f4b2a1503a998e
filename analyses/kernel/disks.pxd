cimport cython
from analyses.kernel.machine cimport Machine
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Cpu, OpenBlockRequest
from analyses.model.records cimport BlockEvent
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Disks:
    cdef Machine machine
    cdef readonly Pages spans
    cdef readonly Rows labels, open_requests
    cdef Rows queued
    cdef IntMap by_device

    cdef long long disk(self, long long device) noexcept nogil
    cdef void name(self, long long device, long long name) noexcept nogil
    cdef OpenBlockRequest* slot(self, long long disk, long long sector) noexcept nogil
    cdef long long update(self, Cpu* cpu, BlockEvent* record) noexcept nogil
    @cython.locals(is_issue=bint, is_next_step=bint, has_grown=bint)
    cdef void advance(self, Cpu* cpu, OpenBlockRequest* request, BlockEvent* record, long long disk, long long sector) noexcept nogil
    @cython.locals(is_inside=bint)
    cdef void absorb(self, OpenBlockRequest* merged) noexcept nogil
    @cython.locals(is_known=bint)
    cdef void complete(self, OpenBlockRequest* request, BlockEvent* record, long long disk) noexcept nogil
    cdef void keep_rest(self, OpenBlockRequest* request, long long sectors) noexcept nogil

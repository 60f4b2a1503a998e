cimport cython
from analyses.kernel.machine cimport Machine
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport LastBio, Cpu, OpenBlockRequest
from analyses.model.records cimport Bio, BlockEvent
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

cdef long long submitter(Cpu* cpu) noexcept nogil

@cython.final
cdef class Disks:
    cdef Machine machine
    cdef readonly Pages spans
    cdef readonly Rows labels, open_requests
    cdef Rows queued, bios
    cdef IntMap by_device

    cdef long long disk(self, long long device) noexcept nogil
    cdef void name(self, long long device, long long name) noexcept nogil
    cdef OpenBlockRequest* slot(self, long long disk, long long sector) noexcept nogil
    cdef LastBio* bio_at(self, long long sector) noexcept nogil
    cdef bint is_known(self, LastBio* bio, long long sector) noexcept nogil
    cdef void pass_on(self, Cpu* cpu, Bio* record) noexcept nogil
    cdef long long update(self, Cpu* cpu, BlockEvent* record, long long completer) noexcept nogil
    @cython.locals(is_issue=bint, is_next_step=bint, has_grown=bint)
    cdef void advance(self, Cpu* cpu, OpenBlockRequest* request, BlockEvent* record, long long disk, long long sector) noexcept nogil
    @cython.locals(is_inside=bint)
    cdef void absorb(self, OpenBlockRequest* merged) noexcept nogil
    @cython.locals(is_known=bint)
    cdef void complete(self, OpenBlockRequest* request, BlockEvent* record, long long disk, long long completer) noexcept nogil
    cdef void keep_rest(self, OpenBlockRequest* request, long long sectors) noexcept nogil

cimport cython
from analyses.kernel.machine cimport Machine
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Cpu, Thread
from analyses.model.records cimport Sample

@cython.final
cdef class StackTracker:
    cdef Machine machine
    cdef readonly Pages absences, samples

    @cython.locals(is_early=bint)
    cdef void leave(self, Thread* thread, long long stack) noexcept nogil
    cdef void end_absence(self, Thread* thread, long long time) noexcept nogil
    @cython.locals(has_just_left=bint)
    cdef void attach(self, Cpu* cpu, Sample* record) noexcept nogil
    @cython.locals(is_timed=bint)
    cdef void sample(self, Cpu* cpu, Sample* record, long long line) noexcept nogil

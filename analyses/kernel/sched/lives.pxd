cimport cython
from analyses.kernel.sched.cpus cimport Cpus
from analyses.kernel.machine cimport Machine
from analyses.kernel.io.programs cimport Programs
from analyses.kernel.sched.scheduler cimport Scheduler
from analyses.kernel.state cimport Thread
from analyses.model.records cimport Birth, Task
from analyses.native.rows cimport Rows

@cython.final
cdef class Lives:
    cdef Machine machine
    cdef Scheduler scheduler
    cdef Cpus cpus
    cdef Programs programs
    cdef bint has_forks
    cdef readonly Rows resting_leaders

    cdef Thread* living(self, long long tid, long long name) noexcept nogil
    cdef void task(self, Task* record) noexcept nogil
    cdef void take_leaders_tid(self, Thread* caller, Thread* leader, long long tid) noexcept nogil
    cdef void fork(self, Birth* record) noexcept nogil
    cdef void dump(self, Birth* record) noexcept nogil
    cdef void describe(self, Birth* record) noexcept nogil
    cdef void retire(self, Thread* thread) noexcept nogil

cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Cpu, Thread
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Machine:
    cdef readonly Rows cpus, threads, renames
    cdef readonly Pages anomalies
    cdef IntMap by_tid, softirq_thread_names
    cdef readonly long long now
    cdef long long blind_cpus, blind_since, blind_until, lost_until

    cdef Cpu* cpu(self, long long number) noexcept nogil
    cdef bint follows(self, long long number) noexcept nogil
    cdef bint doubts(self, long long since) noexcept nogil
    cdef long long sure_until(self, long long since) noexcept nogil
    cdef void report(self, long long cpu, long long anomaly, long long number) noexcept nogil
    cdef Thread* thread(self, long long identity) noexcept nogil
    cdef Thread* holder(self, long long tid) noexcept nogil
    cdef Thread* create(self, long long tid, long long born) noexcept nogil
    cdef void assign(self, Thread* thread, long long tid) noexcept nogil
    cdef void rename(self, Thread* thread, long long name) noexcept nogil

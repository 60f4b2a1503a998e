cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Cpu, Thread
from analyses.model.io.syscalls cimport Syscall
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Machine:
    cdef readonly Rows cpus, threads, renames, gaps
    cdef readonly Pages anomalies
    cdef IntMap by_tid, name_traits, name_meanings
    cdef Rows meanings, mode_meanings
    cdef bint has_switched
    cdef readonly bint lists_cpus
    cdef public bint counts_losses
    cdef readonly long long now
    cdef long long blind_cpus, blind_since, contradictions, blind_until
    cdef public long long lost_until

    cdef bint follows(self, long long number) noexcept nogil
    cdef void need(self, long long number) noexcept nogil
    cdef void miss(self, long long number, long long since) noexcept nogil
    cdef void suspect(self, long long number, long long since) noexcept nogil
    cdef bint may_send(self, long long mode) noexcept nogil
    cdef long long sure_until(self, long long since) noexcept nogil
    cdef void report(self, long long cpu, long long anomaly, long long number) noexcept nogil
    cdef Thread* create(self, long long tid, long long born) noexcept nogil
    cdef void assign(self, Thread* thread, long long tid) noexcept nogil
    cdef void rename(self, Thread* thread, long long name) noexcept nogil

    cdef inline Cpu* cpu(self, long long number) noexcept nogil:
        return <Cpu*>self.cpus.data + number

    cdef inline Thread* thread(self, long long identity) noexcept nogil:
        return <Thread*>self.threads.data + identity

    cdef inline Thread* holder(self, long long tid) noexcept nogil:
        """The latest thread to have this tid, or the unknown thread."""
        return self.thread(self.by_tid.get(tid))

    cdef inline Syscall* syscall(self, long long mode) noexcept nogil:
        return <Syscall*>self.meanings.data + self.mode_meanings.data[mode]

    cdef inline bint doubts(self, long long since) noexcept nogil:
        """Whether events may be missing, on any CPU, between `since` and now."""
        return self.blind_cpus > 0 or self.blind_until > since or self.lost_until >= since

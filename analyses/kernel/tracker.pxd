cimport cython
from analyses.kernel.cpus cimport Cpus
from analyses.kernel.interrupts cimport Interrupts
from analyses.kernel.machine cimport Machine
from analyses.kernel.merge cimport Merger
from analyses.model.records cimport Birth, Interrupt, Named, Record, Switch, Task
from analyses.kernel.scheduler cimport Scheduler
from analyses.kernel.state cimport Cpu, Thread, Waker
from analyses.kernel.timers cimport Timers
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Tracker:
    cdef readonly Machine machine
    cdef readonly Interrupts interrupts
    cdef readonly Scheduler scheduler
    cdef readonly Cpus cpus
    cdef readonly Rows syscalls, disks
    cdef Timers timers
    cdef Rows statuses, waker
    cdef IntMap syscall_indexes
    cdef long long origin, mode_after_syscall, sigreturn_number
    cdef bint has_forks, has_waking, has_interrupts, has_all_interrupts, has_switched

    @cython.locals(most=cython.longlong)
    cpdef feed(self, Merger merger)
    cdef void dispatch(self, Record* record) noexcept nogil
    cdef Thread* living(self, long long tid, long long name) noexcept nogil
    @cython.locals(is_listed=bint)
    cdef void switch(self, Cpu* cpu, Switch* record) noexcept nogil
    cdef void begin_coverage(self, Cpu* cpu, Switch* record) noexcept nogil
    cdef void interrupt(self, Cpu* cpu, Interrupt* record) noexcept nogil
    cdef void wake(self, Cpu* cpu, Task* record) noexcept nogil
    @cython.locals(may_be_relayed=bint)
    cdef Waker* identify_waker(self, Cpu* cpu, Task* record, Thread* woken) noexcept nogil
    cdef void task(self, Task* record) noexcept nogil
    cdef void take_leaders_tid(self, Thread* caller, Thread* leader, long long tid) noexcept nogil
    cdef void fork(self, Birth* record) noexcept nogil
    cdef void dump(self, Birth* record) noexcept nogil
    cdef void retire(self, Thread* thread) noexcept nogil
    cdef void named(self, Cpu* cpu, Named* record) noexcept nogil
    cdef long long syscall(self, Named* record) noexcept nogil

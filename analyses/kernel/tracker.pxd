cimport cython
from analyses.kernel.io.calls cimport Calls
from analyses.kernel.sched.cpus cimport Cpus
from analyses.kernel.io.disks cimport Disks
from analyses.kernel.sched.interrupts cimport Interrupts
from analyses.kernel.sched.lives cimport Lives
from analyses.kernel.machine cimport Machine
from analyses.kernel.merge cimport Merger
from analyses.kernel.pages cimport Pages
from analyses.kernel.sched.power cimport Levels
from analyses.kernel.sched.scheduler cimport Scheduler
from analyses.kernel.state cimport Cpu, Frame, Thread
from analyses.kernel.sched.timers cimport Timers
from analyses.kernel.sched.wakers cimport Wakers
from analyses.model.records cimport Inode, Interrupt, Named, Power, Record, Sample, Sighting, Signal, Switch, Task, Wake, Work
from analyses.native.rows cimport Rows

cdef long long look_up(Rows statuses, long long prev_state) noexcept nogil

@cython.final
cdef class Tracker:
    cdef readonly Machine machine
    cdef readonly Interrupts interrupts
    cdef readonly Scheduler scheduler
    cdef readonly Cpus cpus
    cdef readonly Disks disks
    cdef readonly Calls calls
    cdef readonly Lives lives
    cdef readonly Levels frequencies, idle_states
    cdef readonly Pages reclaims
    cdef Timers timers
    cdef Wakers wakers
    cdef Rows statuses, other_statuses
    cdef long long origin
    cdef bint is_encoding_swapped, is_encoding_borne_out, is_shifted

    @cython.locals(most=cython.longlong, count=cython.longlong, room=cython.longlong)
    cpdef feed(self, Merger merger)
    cdef void dispatch(self, Record* record) noexcept nogil
    @cython.locals(is_exec=bint)
    cdef void switch(self, Cpu* cpu, Switch* record) noexcept nogil
    cdef void arrive(self, Cpu* cpu, Sighting* record) noexcept nogil
    cdef void depart(self, Cpu* cpu, Sighting* record) noexcept nogil
    cdef void fall_due(self, Cpu* cpu, Sighting* record) noexcept nogil
    @cython.locals(is_impossible=bint)
    cdef long long status_after(self, Switch* record) noexcept nogil
    cdef bint is_yielding(self, Thread* thread) noexcept nogil
    cdef void begin_coverage(self, Cpu* cpu, Switch* record) noexcept nogil
    cdef void sleep_on(self, Task* record) noexcept nogil
    cdef void interrupt(self, Cpu* cpu, Interrupt* record) noexcept nogil
    cdef long long sampled_line(self, Cpu* cpu, long long kind) noexcept nogil
    cdef void begin_period(self, Cpu* cpu, Frame* frame) noexcept nogil
    cdef void wake(self, Cpu* cpu, Wake* record) noexcept nogil
    cdef void note_context(self, Cpu* cpu, long long context, Thread* woken) noexcept nogil
    cdef void named(self, Cpu* cpu, Named* record) noexcept nogil
    @cython.locals(is_in_interrupt=bint)
    cdef void work(self, Cpu* cpu, Work* record) noexcept nogil
    cdef void inode(self, Cpu* cpu, Inode* record) noexcept nogil
    cdef void power(self, Cpu* cpu, Power* record) noexcept nogil
    cdef void contend(self, Cpu* cpu, Named* record) noexcept nogil
    cdef void reclaim(self, Cpu* cpu, Named* record) noexcept nogil
    @cython.locals(is_by_thread=bint)
    cdef void signal(self, Cpu* cpu, Signal* record) noexcept nogil

cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.sched.interrupts cimport Interrupts
from analyses.kernel.machine cimport Machine
from analyses.kernel.sched.scheduler cimport Scheduler
from analyses.kernel.state cimport Cpu, Thread

cdef bint steals(long long state, Thread* thread) noexcept nogil

@cython.final
cdef class Cpus:
    cdef Machine machine
    cdef Interrupts interrupts
    cdef Scheduler scheduler
    cdef readonly Pages spans

    cdef void refresh(self, Cpu* cpu) noexcept nogil
    cdef void end_span(self, Cpu* cpu) noexcept nogil
    cdef void switch_out(self, Cpu* cpu, Thread* thread, long long status, long long prio) noexcept nogil
    cdef void switch_in(self, Cpu* cpu, Thread* thread, long long prio, bint is_recorded) noexcept nogil
    cdef void set_mode(self, Cpu* cpu, long long mode) noexcept nogil
    cdef void miss_switch(self, Cpu* cpu) noexcept nogil
    cdef void retract_interrupt(self, Cpu* cpu) noexcept nogil
    cdef void retract_thread(self, Cpu* cpu) noexcept nogil
    cdef void cover(self, Cpu* cpu) noexcept nogil
    cdef void uncover(self, Cpu* cpu) noexcept nogil

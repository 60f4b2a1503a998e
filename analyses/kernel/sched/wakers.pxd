cimport cython
from analyses.kernel.sched.interrupts cimport Interrupts
from analyses.kernel.machine cimport Machine
from analyses.kernel.state cimport Cpu, Frame, Raise, Thread, Waker
from analyses.model.records cimport Wake
from analyses.native.rows cimport Rows

cdef bint is_input(long long reason) noexcept nogil

@cython.final
cdef class Wakers:
    cdef Machine machine
    cdef Interrupts interrupts
    cdef Rows waker, unseen_raise
    cdef bint has_waking, has_raises, has_timers, has_interrupts, has_all_interrupts

    cdef void note_origin(self, Cpu* cpu, long long vector) noexcept nogil
    @cython.locals(has_just_started=bint)
    cdef long long called_at(self, Thread* messenger) noexcept nogil
    cdef void note_news(self, Cpu* cpu, Frame* frame) noexcept nogil
    @cython.locals(is_sender=bint)
    cdef Raise* guess_origin(self, Cpu* cpu) noexcept nogil
    cdef void deliver(self, Cpu* cpu, long long reason, long long subject) noexcept nogil
    @cython.locals(may_be_from_afar=bint)
    cdef Waker* identify(self, Cpu* cpu, Wake* record, Thread* woken) noexcept nogil
    cdef long long trait_of(self, Frame* frame) noexcept nogil
    cdef bint may_be_ipi(self, Frame* frame) noexcept nogil
    cdef long long reporter(self, Cpu* cpu) noexcept nogil
    cdef Waker* unknown(self, Cpu* cpu) noexcept nogil
    cdef Waker* of_frame(self, Cpu* cpu, Frame* top, Thread* woken) noexcept nogil
    @cython.locals(has_flags=bint, is_sure=bint, is_in_kernel=bint)
    cdef void blame_thread(self, Waker* waker, Cpu* cpu, Wake* record, Thread* woken, bint may_be_from_afar) noexcept nogil

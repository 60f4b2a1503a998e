cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.machine cimport Machine
from analyses.model.records cimport Interrupt
from analyses.kernel.state cimport Cpu, Frame, Raise
from analyses.model.lists cimport Line
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Interrupts:
    cdef Machine machine
    cdef readonly Pages spans
    cdef readonly Rows lines
    cdef Rows stacks, raises, parked
    cdef IntMap numbered_lines, timer_lines, parking_places
    cdef bint is_real_time

    cdef Frame* frame(self, Cpu* cpu, long long depth) noexcept nogil
    cdef Raise* pending(self, Cpu* cpu, long long vector) noexcept nogil
    cdef Line* line_facts(self, long long line) noexcept nogil
    @cython.locals(has_address=bint)
    cdef long long line(self, Interrupt* record) noexcept nogil
    @cython.locals(any_key=bint)
    cdef long long find(self, Cpu* cpu, Interrupt* record, bint any_softirq) noexcept nogil
    @cython.locals(was_stale=bint, is_timer=bint, is_softirq=bint, in_softirq=bint)
    cdef bint enter(self, Cpu* cpu, Interrupt* record) noexcept nogil
    cdef void leave(self, Cpu* cpu, Interrupt* record) noexcept nogil
    cdef bint raise_softirq(self, Cpu* cpu, Interrupt* record) noexcept nogil
    cdef long long serve_raise(self, Cpu* cpu, long long vector) noexcept nogil
    cdef void charge_top(self, Cpu* cpu) noexcept nogil
    cdef void output(self, Frame* frame, long long state) noexcept nogil
    cdef void pop(self, Cpu* cpu, long long state) noexcept nogil
    @cython.locals(found=bint)
    cdef bint cut(self, Cpu* cpu, long long depth) noexcept nogil
    cdef void reset(self, Cpu* cpu) noexcept nogil
    @cython.locals(may_be_stale=bint, was_stale=bint)
    cdef bint park(self, Cpu* cpu, long long thread) noexcept nogil
    cdef void restore(self, Cpu* cpu) noexcept nogil

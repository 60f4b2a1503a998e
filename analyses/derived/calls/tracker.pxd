cimport cython
from analyses.kernel.pages cimport Pages
from analyses.model.io.calls cimport CallStep, OpenCall
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows, prefetch

cdef long long key_of(long long high, long long low) noexcept nogil

@cython.final
cdef class CallTracker:
    cdef object trace, descriptors
    cdef readonly Pages spans
    cdef Rows open_calls, uses, may_idle, changes
    cdef list processes
    cdef readonly list syscalls
    cdef readonly dict endings
    cdef dict dumped
    cdef long long losses
    cdef IntMap files, numbered
    cdef Rows owners

    cdef long long take_plain(self, Rows steps, Rows order, long long first, long long end) noexcept nogil
    cdef inline bint take_if_plain(self, CallStep* step) noexcept nogil
    cdef take(self, CallStep* step)
    cdef inline void begin(self, OpenCall* call, CallStep* step) noexcept nogil
    cdef inline bint recall_file(self, OpenCall* call) noexcept nogil
    cdef enter(self, OpenCall* call, CallStep* step)
    cdef void wake(self, OpenCall* call, long long time) noexcept nogil
    @cython.locals(is_uncertain=bint)
    cdef inline void end(self, OpenCall* call, CallStep* step) noexcept nogil
    cdef leave(self, OpenCall* call, CallStep* step)
    cdef finished(self, OpenCall* call, CallStep* step)
    cdef void output(self, OpenCall* call) noexcept nogil
    cdef exit(self, process, CallStep* step)
    cdef note(self, CallStep* step)

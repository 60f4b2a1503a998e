cimport cython
from analyses.kernel.pages cimport Pages
from analyses.model.calls cimport CallStep, OpenCall
from analyses.native.rows cimport Rows

@cython.final
cdef class CallTracker:
    cdef object trace, descriptors
    cdef readonly Pages spans
    cdef Rows open_calls, uses, may_idle, changes
    cdef list processes, owners
    cdef readonly list syscalls
    cdef readonly dict endings
    cdef dict dumped
    cdef long long losses

    cdef enter(self, OpenCall* call, CallStep* step)
    cdef void wake(self, OpenCall* call, long long time) noexcept
    @cython.locals(is_uncertain=bint)
    cdef leave(self, OpenCall* call, CallStep* step)
    cdef finished(self, OpenCall* call, CallStep* step)
    cdef void output(self, OpenCall* call) noexcept
    cdef exit(self, process, CallStep* step)
    cdef note(self, CallStep* step)

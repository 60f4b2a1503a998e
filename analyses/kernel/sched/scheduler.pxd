cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.machine cimport Machine
from analyses.kernel.sched.queues cimport Queues
from analyses.kernel.sched.askers cimport Askers
from analyses.kernel.sched.stacks cimport StackTracker
from analyses.kernel.state cimport Thread, Waker

cdef bint is_waiting(Thread* thread) noexcept nogil
cdef bint is_blocked(Thread* thread) noexcept nogil
cdef void set_waker(Thread* thread, Waker* waker) noexcept nogil
cdef void mark_unseen_wait(Thread* thread) noexcept nogil
cdef void clear_waker(Thread* thread) noexcept nogil

@cython.final
cdef class Scheduler:
    cdef Machine machine
    cdef readonly Queues queues
    cdef readonly Askers askers
    cdef readonly StackTracker stacks
    cdef readonly Pages spans, delays, changes
    cdef public long long longest_unchosen

    cdef void become(self, Thread* thread, long long status, long long time) noexcept nogil
    cdef void switch_out(self, Thread* thread, long long cpu, long long status, long long prio) noexcept nogil
    cdef void note_sleep(self, Thread* thread) noexcept nogil
    cdef long long stopper_of(self, Thread* thread) noexcept nogil
    cdef void switch_in(self, Thread* thread, long long cpu, long long prio, bint is_recorded) noexcept nogil
    cdef void waking(self, Thread* thread, Waker* waker, long long target) noexcept nogil
    cdef void wakeup(self, Thread* thread, Waker* waker, long long target) noexcept nogil
    @cython.locals(has_slept=bint, has_moved=bint, is_followed=bint)
    cdef bint wake(self, Thread* thread, Waker* waker, long long target) noexcept nogil
    cdef void end_sleep(self, Thread* thread, Waker* waker) noexcept nogil
    cdef void wake_at_switch_out(self, Thread* thread) noexcept nogil
    cdef bint is_stale(self, Thread* thread) noexcept nogil
    cdef bint must_have_run(self, Thread* thread) noexcept nogil
    cdef void check_last_cpu(self, Thread* thread, long long cpu) noexcept nogil
    cdef void place(self, Thread* thread, long long cpu) noexcept nogil
    @cython.locals(is_queued=bint, is_wake=bint)
    cdef void migrate(self, Thread* thread, long long origin, long long target) noexcept nogil
    cdef void check_passed_over(self, Thread* thread) noexcept nogil
    cdef void set_priority(self, Thread* thread, long long prio) noexcept nogil
    cdef void note(self, Thread* thread, long long change, long long old, long long new) noexcept nogil
    cdef void end_delay(self, Thread* thread, long long end, long long time) noexcept nogil
    cdef void retract(self, Thread* thread) noexcept nogil
    cdef void forget(self, Thread* thread) noexcept nogil
    cdef void lose_sight(self, Thread* thread) noexcept nogil
    cdef void kill(self, Thread* thread) noexcept nogil

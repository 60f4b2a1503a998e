cimport cython
from analyses.sources.formats.tracepoints.locator cimport Locator
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class SampleIds:
    cdef readonly IntMap classes

cdef class SampleLocator(Locator):
    cdef Rows layouts
    cdef IntMap classes
    cdef long long id_at
    cdef long long switching  # the class that has records of switches, or -1
    cdef bint is_big_endian
    cdef public bint notes_processes  # their mappings and forks
    cdef public bint notes_groups
    cdef readonly Rows sightings  # of the last window: a time, a tid and its cgroup
    cdef IntMap last_groups, last_times  # by tid
    cdef public long long file, offset  # of the window
    cdef readonly bint is_in_namespace
    cdef readonly long long unplaced  # samples with no time or no CPU

    cdef inline long long word(self, long long at, long long size) noexcept nogil
    @cython.locals(at=cython.longlong, is_known=bint, is_plausible=bint)
    cdef long long parse(self) noexcept nogil
    cdef inline long long class_of(self, long long id_at, long long end) noexcept nogil
    cdef inline bint read_sample(self, long long start, long long end) noexcept nogil
    cdef inline long long stack_of(self, long long class_id, long long start, long long chain, long long process) noexcept nogil
    @cython.locals(is_kernels=bint, is_low=bint)
    cdef inline bint is_note(self, long long kind, long long start) noexcept nogil
    cdef inline void see(self, long long time, long long tid, long long group) noexcept nogil
    cdef inline long long with_copy(
        self, long long stack, long long class_id, long long at, long long end, long long process,
    ) noexcept nogil
    cdef inline long long count_at(self, long long at) noexcept nogil
    cdef long long read_other(self, long long kind, long long start, long long end) noexcept nogil
    cdef void read_switch(self, long long kind, long long start, long long end) noexcept nogil
    cdef long long cpu_of_loss(self, long long body, long long end) noexcept nogil
    cdef long long next_sample(self, long long at) noexcept nogil

cimport cython
from analyses.sources.formats.interner cimport Interner
from analyses.sources.formats.perfetto.numbers cimport WireField
from analyses.sources.formats.perfetto.payloads cimport PayloadBuffer
from analyses.sources.formats.tracepoints.locator cimport Locator
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

ctypedef long long whole

cdef bint is_of_interest(whole number) noexcept nogil

cdef class BundleLocator(Locator):
    cdef Interner interner
    cdef PayloadBuffer buffer
    cdef IntMap writers, described, cpus
    cdef readonly Rows first_bundles
    cdef readonly whole bare_packets, writer_count
    cdef Rows columns, comms
    cdef whole fuel
    cdef readonly bint has_other_clock, has_other_machine
    cdef bint has_descriptors

    @cython.locals(at=whole, is_searching=bint, has_tag=bint)
    cdef whole parse(self) noexcept nogil
    @cython.locals(bundle=whole, bundle_size=whole, sequence=whole, machine=whole, follows_loss=bint, is_wanted=bint)
    cdef inline bint read_packet(self, whole start, whole size, bint is_searching) noexcept nogil
    @cython.locals(follows_loss=bint, has_error=bint, previous_end=whole)
    cdef inline bint read_bundle(self, whole start, whole size) noexcept nogil
    cdef inline void note_first_bundle(self, whole previous_end) noexcept nogil
    @cython.locals(is_new=bint)
    cdef inline bint describes_new_event(self, whole start, whole size) noexcept nogil
    cdef inline bint read_event(self, whole start, whole size) noexcept nogil
    cdef inline whole class_of(self, WireField* payload) noexcept nogil
    cdef inline WireField* column(self, whole number) noexcept nogil
    cdef inline whole take(self, whole number) noexcept nogil
    cdef inline bint has_more(self, whole number) noexcept nogil
    cdef inline bint read_compact(self, whole start, whole size) noexcept nogil
    cdef inline bint add_comm(self, whole field, whole index) noexcept nogil
    @cython.locals(time=whole)
    cdef inline bint read_switches(self) noexcept nogil
    @cython.locals(time=whole)
    cdef inline bint read_wakings(self) noexcept nogil

cimport cython
from analyses.sources.formats.perfetto.numbers cimport ShownMember, WireField
from analyses.sources.formats.shapes cimport ClassRow
from analyses.sources.formats.tracepoints.speller cimport TracepointSpeller

cdef class MessageSpeller(TracepointSpeller):
    @cython.locals(index=cython.longlong, previous=cython.longlong, shown=cython.longlong)
    cdef bint read_payload(self, long long at, long long size, ClassRow* plan) noexcept nogil
    cdef inline void add_value(self, ShownMember* member, WireField* field) noexcept nogil

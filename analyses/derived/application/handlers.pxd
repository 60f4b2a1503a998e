cimport cython
from analyses.derived.application.pairing cimport Pairing
from analyses.model.application cimport Sighting
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Findings:
    cdef object names, process_of
    cdef readonly Pairing pairing
    cdef readonly Rows events
    cdef readonly list functions
    cdef dict by_process

    cdef void note(self, Sighting* seen, long long name) noexcept

cdef class Handler:
    cdef Findings found
    cdef Pairing pairing

    cdef see(self, Sighting* seen)

cdef class Single(Handler):
    cdef long long name

    cdef see(self, Sighting* seen)

cdef class Marked(Handler):
    cdef list texts
    cdef object read

    cdef see(self, Sighting* seen)

cdef class TrackBegin(Handler):
    cdef see(self, Sighting* seen)

cdef class TrackEnd(Handler):
    cdef see(self, Sighting* seen)

cdef class TrackSingle(Handler):
    cdef see(self, Sighting* seen)

cdef class FunctionEntry(Handler):
    cdef dict by_actor

    @cython.locals(names=IntMap, name=cython.longlong)
    cdef see(self, Sighting* seen)

cdef class FunctionExit(Handler):
    cdef see(self, Sighting* seen)

cdef class Paired(Handler):
    cdef object name, field
    cdef list pairs

    @cython.locals(value=object)
    cdef see(self, Sighting* seen)

@cython.locals(rows=Rows, handler=Handler, row=cython.longlong)
cpdef handle(list handlers, sightings)

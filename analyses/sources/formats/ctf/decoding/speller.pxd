from analyses.native.rows cimport Rows
from analyses.sources.formats.ctf.decoding.decoder cimport Decoder
from analyses.sources.formats.shapes cimport ClassRow
from analyses.sources.formats.speller cimport Speller

cdef class CtfSpeller(Speller):
    cdef readonly Decoder decoder
    cdef Rows registers

    cdef bint read(self, long long* event, ClassRow* plan) noexcept nogil

"""Gives the speller the values that the decoder keeps. Compiled."""

from collections.abc import Callable

import cython
from cython.cimports.analyses.model.records import Listed
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.sources.formats.ctf.decoding.decoder import Decoder
from cython.cimports.analyses.sources.formats.ctf.decoding.steps import Register, Stop
from cython.cimports.analyses.sources.formats.shapes import ClassRow
from cython.cimports.analyses.sources.formats.speller import Speller

from analyses.sources.formats.shapes import Search, Spelling


class CtfSpeller(Speller):
    """Its events are rows of Listed. The caller opens the decoder on their window, with steps that keep all values."""

    def __init__(self, search: Search, plan: Callable[[int], Spelling], decoder: Decoder) -> None:
        Speller.__init__(self, search, plan)
        self.decoder, self.registers = decoder, Rows(1, Register.COUNT)
        self.values = self.decoder.kept

    def read(self, event: cython.p_longlong, plan: ClassRow) -> bool:
        listed = cython.cast(cython.pointer[Listed], event)
        entry = self.decoder.entry_of(listed.class_id)
        self.decoder.position, self.decoder.fuel = listed.place, self.decoder.limit + 4096
        return entry > 0 and listed.place >= 0 and self.decoder.execute(entry, self.registers.data) == Stop.DONE

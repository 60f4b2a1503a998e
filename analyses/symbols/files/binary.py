"""One program or library, with all that names its functions."""

from functools import cached_property
from typing import Protocol

from analyses.symbols.files.debug_files import embedded
from analyses.symbols.files.elf import Elf, Segment
from analyses.symbols.files.go_table import find_go_table
from analyses.symbols.spaces import Mapped
from analyses.symbols.unwinding.eh_frame import EhFrame, Function

_PAGE = 4096


class Binary(Protocol):
    """Addresses are those of its symbols."""

    @property
    def lack(self) -> str:
        """Why an address in it may have no name."""

    @property
    def has_thumb(self) -> bool:
        """Whether the lowest bit of a return address is a flag."""

    @property
    def has_entries(self) -> bool:
        """Whether all that it has are known. A debug file has no `.eh_frame`."""

    def address_of(self, mapped: Mapped, offset: int) -> int | None:
        """From an offset in the file."""

    def function_at(self, address: int) -> str: ...

    def entry_at(self, address: int) -> Function | None:
        """The bounds of the function there, and how to find its caller."""


def address_in(segments: list[Segment], offset: int) -> int | None:
    return next((one.address + offset - one.offset for one in segments if 0 <= offset - one.offset < one.size), None)


class ElfBinary:
    def __init__(self, own: Elf | None, debug: Elf | None, lack: str = "") -> None:
        self.own, self._debug, self.lack = own, debug, lack
        self.has_thumb = any(elf and elf.has_thumb for elf in (own, debug))
        self._eh_frame, self.has_entries = EhFrame(own) if own else None, own is not None

    def address_of(self, mapped: Mapped, offset: int) -> int | None:
        """A debug file keeps the addresses of the segments, but not their offsets."""
        if self.own:
            return address_in(self.own.code, offset)
        if self._debug and len(self._debug.code) == 1:
            first, end = (code := self._debug.code[0]).address // _PAGE * _PAGE, code.address + code.size
            if 0 <= first + mapped.size - end < _PAGE:
                return first + offset - mapped.offset
        return None

    @cached_property
    def _tables(self) -> list["_Names"]:
        """Best first."""
        inner = (embedded(self.own), find_go_table(self.own)) if self.own and not self._debug else ()
        return [table for table in (self._debug, self.own, *inner) if table]

    def function_at(self, address: int) -> str:
        name = next(filter(None, (table.function_at(address) for table in self._tables)), "")
        return name or (self.own.stub_at(address) if self.own else "")

    def entry_at(self, address: int) -> Function | None:
        return self._eh_frame.function_at(address) if self._eh_frame else None


class _Names(Protocol):
    def function_at(self, address: int) -> str: ...

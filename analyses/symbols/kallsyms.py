"""A copy of /proc/kallsyms or a System.map. Only its addresses are parsed at once, as it has 100,000 lines or more."""

import codecs
import re
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analyses.base.limits import Limit
from analyses.base.names import decode

_LINE = re.compile(rb"^([0-9a-f]{8}|[0-9a-f]{16}) [A-Za-z] ", re.MULTILINE)
_DIGITS = np.array([b"0123456789abcdef".find(byte) for byte in range(256)], np.int8)
_PAGE = 4096


class Symbol(NamedTuple):
    name: str
    module: str
    start: int
    is_code: bool


class Kallsyms:
    def __init__(self, content: bytes) -> None:
        """Lines of another form are passed over, and so are addresses that the kernel hid as zeros."""
        self._text = text = content.removeprefix(codecs.BOM_UTF8).lstrip(b"\n") + b"\n"
        first = _LINE.search(text)
        digits = len(first[1]) if first else 16
        self.has_lines = first is not None
        data = np.frombuffer(text + bytes(digits + 4), np.uint8)
        starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
        starts = starts[_DIGITS[data[starts]] >= 0]  # blank lines would each cost as much as a symbol
        heads = sliding_window_view(data, digits + 4)[starts]
        values = _DIGITS[heads[:, :digits]]
        addresses = np.ascontiguousarray(values[:, ::2] << 4 | values[:, 1::2]).view(f">u{digits // 2}")[:, 0]
        is_symbol = (values.min(axis=1) >= 0) & (heads[:, digits] == ord(" ")) & (heads[:, digits + 2] == ord(" "))
        is_symbol &= (addresses > 0) & (heads[:, digits + 3] != ord("$"))  # ARM marks code and data with $x and $d
        order = addresses[is_symbol].argsort(kind="stable")
        self._addresses, self._starts = addresses[is_symbol][order].astype(np.uint64), starts[is_symbol][order]

    def __len__(self) -> int:
        return len(self._addresses)

    def _symbol(self, index: int) -> Symbol:
        start = self._starts.item(index)
        line = self._text[start : start + Limit.SYMBOL_BYTES].partition(b"\n")[0]
        _, kind, name, module, *_ = [*line.split(), b"", b"", b""]
        return Symbol(decode(name), decode(module.strip(b"[]")), self._addresses.item(index), kind in b"tTwW")

    def function_at(self, address: int) -> Symbol | None:
        """Of several names for one address, the last, as in perf. The last function of a module has no known end."""
        index = int(self._addresses.searchsorted(np.uint64(address), "right")) - 1
        if index < 0 or not (found := self._symbol(index)).is_code or not found.name:
            return None
        is_last = index + 1 == len(self) or self._symbol(index + 1).module != found.module
        is_past_end = found.name in ("_etext", "_einittext") or (is_last and address >= found.start + _PAGE)
        return None if is_past_end else found

    def has_module_from(self, module: str, address: int) -> bool:
        """Whether a module's code starts in the page at that address."""
        index = int(self._addresses.searchsorted(np.uint64(address)))
        if index == len(self) or (first := self._symbol(index)).module != module or first.start >= address + _PAGE:
            return False
        before = self._symbol(index - 1) if index else None
        return not (before and before.module == module and before.is_code)

    def address_of(self, name: str) -> int | None:
        """For a symbol of the kernel itself."""
        found = re.search(rb" %b *\r?\n" % re.escape(name.encode(errors="replace")), self._text)
        if found is None:
            return None
        places = np.flatnonzero(self._starts == self._text.rfind(b"\n", 0, found.start()) + 1)
        return self._addresses.item(places[0]) if len(places) else None

"""Names the kernel's addresses, from the first list of symbols that fits the trace."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from analyses.base.names import printable
from analyses.symbols.frame import StackFrame, unnamed
from analyses.symbols.kallsyms import Kallsyms, Symbol
from analyses.symbols.places import open_regular
from analyses.symbols.search_path import Host, SearchPath, read_list
from analyses.symbols.spaces import Mapped, Spaces

RUNNING = Path("/proc/kallsyms")
_OWN_MAPPING = "[kernel.kallsyms]"
_SWITCHES = re.compile(r"_*schedule(\..*)?")
_TIMERS = re.compile(r"timer|tick")
_PROBE_DEPTH = 8  # the frames of a tracer, above the scheduler's
_NEAR_BYTES = 1 << 20
_LOWEST = 1 << 30  # of a kernel's addresses
_HOW = "copy /proc/kallsyms as root, in the boot that was traced, and give it with --kallsyms"


class Witnesses(NamedTuple):
    """Addresses whose meaning the trace's events tell."""

    callbacks: list[int]  # of hrtimers; each is where a function starts
    switches: list[list[int]]  # stacks that pass through the scheduler


class _Table(NamedTuple):
    symbols: Kallsyms
    shift: int = 0  # from the list's addresses to the trace's
    has_modules: bool = True

    def function_at(self, address: int) -> Symbol | None:
        found = self.symbols.function_at((address - self.shift) % (1 << 64))
        return None if found is None or (found.module and not self.has_modules) else found


class KernelNames:
    def __init__(
        self,
        own: Callable[[], bytes],
        spaces: Spaces,
        search_path: SearchPath,
        host: Host,
        witnesses: Callable[[], Witnesses],
    ) -> None:
        """`own` gives the trace's own list."""
        self._own, self._witnesses = own, witnesses
        self._spaces, self._search_path, self._host = spaces, search_path, host
        self._problem = ""  # with the first list that was found

    @property
    def refusal(self) -> str:
        """Why a list that was found is not used."""
        return self._problem if self._table is None else ""

    def frame(self, address: int, is_return: bool = False) -> StackFrame:
        """A return address gets the name of its call, which ends at the byte before it."""
        mapped = self._spaces.in_kernel(address - is_return)
        if mapped and mapped.file.function:
            return StackFrame(mapped.file.function, True)
        table = self._table
        symbol = table.function_at(address - is_return) if table else None
        module = _module_name(mapped.file.path) if mapped else ""
        if table and symbol and (not mapped or self._agrees(table, symbol, mapped, module)):
            return StackFrame(symbol.name, True, symbol.module)
        if table is None:
            lack = f"kernel code has no names{', as ' if self.refusal else ''}{self.refusal}; {_HOW}"
        else:
            lack = f"some of the kernel's modules have no names, as they were not loaded there in its list; {_HOW}"
        if mapped is None:
            return unnamed("", address, True, lack)
        return unnamed(f"{module}.ko" if module else "kernel", address - mapped.start, True, lack)

    def _agrees(self, table: _Table, symbol: Symbol, mapped: Mapped, module: str) -> bool:
        """Modules move when they are loaded again. Old versions of perf let one mapping run on to the next."""
        if symbol.module != module:
            return not module
        return not module or table.symbols.has_module_from(module, mapped.start)

    @cached_property
    def _table(self) -> _Table | None:
        if (running := self._search_path.running) is not None:
            return _Table(running) if len(running) else None
        if len(own := Kallsyms(self._own())):
            return _Table(own)
        for path, is_trusted in self._lists():
            try:
                fitted = self._fit(Kallsyms(read_list(path.open("rb") if is_trusted else open_regular(path))), path)
            except OSError as error:
                fitted = f"cannot be read ({error.strerror})"
            if isinstance(fitted, _Table):
                return fitted
            self._problem = self._problem or printable(f"{path} {fitted}")
        return None

    def _lists(self) -> Iterator[tuple[Path, bool]]:
        """Best first, each with whether it may be other than a regular file."""
        if given := self._search_path.kallsyms:
            yield given, True
        for name in ("kcore_dir/kallsyms", "kallsyms"):
            yield from ((path, False) for path in self._search_path.beside(name))
        is_this_boot = self._host.is_this_boot
        if is_this_boot or (is_this_boot is None and self._anchor):
            yield RUNNING, True

    @cached_property
    def _anchor(self) -> Mapped | None:
        """perf records where KASLR put the kernel, as the address of one symbol."""
        return next((m for m in self._spaces.of_kernel if m.file.path.startswith(_OWN_MAPPING) and m.offset), None)

    def _fit(self, symbols: Kallsyms, path: Path) -> _Table | str:
        """Or what is wrong with it."""
        if not len(symbols):
            return "has only zeros, as it was not read by root" if symbols.has_lines else "is no list of kernel symbols"
        shift, anchor = 0, self._anchor
        if anchor and (listed := symbols.address_of(anchor.file.path.removeprefix(_OWN_MAPPING))):
            shift = anchor.offset - listed
            if _ends_elsewhere(symbols, anchor.start + anchor.size - shift):
                return "is from another build of the kernel"
        if shift and path != self._search_path.kallsyms:
            return "is from another boot"
        table, witnesses = _Table(symbols, shift), self._witnesses()
        if not _fits_kernel(table, witnesses):
            return "is from another boot or another kernel"
        return table._replace(has_modules=not shift and _fits_modules(table, witnesses))


def running_symbols() -> Kallsyms:
    """None of them, if they cannot be read."""
    try:
        return Kallsyms(read_list(RUNNING.open("rb")))
    except OSError:
        return Kallsyms(b"")


def _module_name(path: str) -> str:
    """perf gives a module's file, or its name in brackets."""
    if path.startswith(_OWN_MAPPING):
        return ""
    return printable(path.rpartition("/")[2].strip("[]").partition(".ko")[0].replace("-", "_"))


def _ends_elsewhere(symbols: Kallsyms, end: int) -> bool:
    """perf ends the kernel's mapping at one of these, or else far from them. Another build misses by a little."""
    distances = [abs(end - address) for name in ("_etext", "_edata") if (address := symbols.address_of(name))]
    return 0 < min(distances, default=0) < _NEAR_BYTES


def _fits_kernel(table: _Table, witnesses: Witnesses) -> bool:
    """One address may hit the start of some function by chance, but hardly that of a timer's."""
    found = {address: table.function_at(address) for address in witnesses.callbacks if address >= _LOWEST}
    hits = [symbol.name for at, symbol in found.items() if symbol and symbol.start + table.shift == at]
    in_kernel = [symbol for symbol in found.values() if symbol and not symbol.module]
    if found and (2 * len(hits) <= len(in_kernel) or (len(hits) < 3 and not any(map(_TIMERS.search, hits)))):
        return False
    return 2 * sum(_scheduler_depth(table, stack) >= 0 for stack in witnesses.switches) >= len(witnesses.switches)


def _fits_modules(table: _Table, witnesses: Witnesses) -> bool:
    """Without KASLR, only the modules differ from boot to boot. LTTng's own are on top of each of its stacks."""
    for address in witnesses.callbacks:
        if (symbol := table.function_at(address)) and symbol.module and symbol.start != address:
            return False
    probes = {address for stack in witnesses.switches for address in stack[: max(_scheduler_depth(table, stack), 0)]}
    return all(not symbol.module or "lttng" in symbol.module for symbol in map(table.function_at, probes) if symbol)


def _scheduler_depth(table: _Table, stack: list[int]) -> int:
    """Or -1."""
    symbols = map(table.function_at, stack[:_PROBE_DEPTH])
    return next((depth for depth, symbol in enumerate(symbols) if symbol and _SWITCHES.fullmatch(symbol.name)), -1)

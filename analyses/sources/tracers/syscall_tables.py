"""The names of syscall numbers, which differ between architectures."""

import re
from collections.abc import Collection
from functools import cache

from analyses.model.io.syscalls import Waits, meaning
from analyses.model.lists import Abi

# From `uname -m` to a table of the system-calls package.
_TABLES = {
    r"x86_64|amd64": "x86_64",
    r"i[3-6]86": "i386",
    r"aarch64.*|arm64": "arm64",
    r"arm.*": "arm",
    r"ppc64.*": "powerpc64",
    r"ppc.*": "powerpc",
    r"mips": "mipso32",
    r"mips64": "mips64",
    r"s390x": "s390x",
    r"s390": "s390",
    r"riscv64": "riscv64",
    r"riscv32": "riscv32",
    r"loongarch64": "loongarch64",
    r"sparc64": "sparc64",
}
_COMPAT_TABLES = {
    "x86_64": "i386",
    "arm64": "arm",
    "powerpc64": "powerpc",
    "s390x": "s390",
    "riscv64": "riscv32",
    "sparc64": "sparc",
}
_FIRST_SHARED = 403  # from Linux 5.1, a new call has one number on all architectures, but for offsets on MIPS and Alpha
# RISC-V and LoongArch number their calls as arm64 does. s390x and ppc64 differ from i386 in the later ones.
_COMMON_MACHINES = ("x86_64", "aarch64", "i686", "armv7l", "ppc64le", "s390x")
_LEAST_LEAD = 2


def syscall_names(machine: str | None, abi: int = Abi.NATIVE) -> dict[int, str]:
    """x32 sets a bit in its numbers, so they are the same whatever else is known of the program."""
    if machine is None or abi == Abi.UNKNOWN:
        shared = {number: name for number, name in _load("i386").items() if number >= _FIRST_SHARED}
        return {} if abi == Abi.COMPAT else shared
    table = next((table for pattern, table in _TABLES.items() if re.fullmatch(pattern, machine)), "")
    x32 = _load("x32") if table == "x86_64" else {}
    return _load(_COMPAT_TABLES.get(table, "") if abi == Abi.COMPAT else table) | x32


@cache
def _load(table: str) -> dict[int, str]:
    if not table:
        return {}
    import system_calls

    return {number: name for name, number in system_calls.syscalls().load_arch_table(table).items()}


def likely_machine(sleeping: Collection[int]) -> str | None:
    """The architecture on which clearly more of the calls that threads slept in are calls that wait."""

    def waiting_calls(machine: str) -> int:
        names = syscall_names(machine)
        return sum(meaning(names.get(number)).waits not in (Waits.UNTOLD, Waits.NOTHING) for number in sleeping)

    *_, (second, _), (best, machine) = sorted((waiting_calls(machine), machine) for machine in _COMMON_MACHINES)
    return machine if best >= second + _LEAST_LEAD else None


def is_32_bit(machine: str | None) -> bool:
    """One that is not known may be."""
    return machine is None or ("64" not in machine and machine != "s390x")

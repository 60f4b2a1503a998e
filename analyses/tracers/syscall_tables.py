"""The names of syscall numbers, which differ between architectures."""

import re
from collections.abc import Collection

from analyses.model.syscalls import Waits, waits_in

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
# RISC-V and LoongArch number their calls as arm64 does. s390x and ppc64 differ from i386 in the later ones.
_COMMON_MACHINES = ("x86_64", "aarch64", "i686", "armv7l", "ppc64le", "s390x")
_LEAST_LEAD = 2


def syscall_names(machine: str | None) -> dict[int, str]:
    table = next((table for pattern, table in _TABLES.items() if re.fullmatch(pattern, machine or "")), None)
    if table is None:
        return {}
    import system_calls

    return {number: name for name, number in system_calls.syscalls().load_arch_table(table).items()}


def likely_machine(sleeping: Collection[int]) -> str | None:
    """The architecture on which clearly more of the calls that threads slept in are calls that wait."""

    def waiting_calls(machine: str) -> int:
        names = syscall_names(machine)
        return sum(waits_in(names.get(number)) not in (Waits.UNTOLD, Waits.NOTHING) for number in sleeping)

    *_, (second, _), (best, machine) = sorted((waiting_calls(machine), machine) for machine in _COMMON_MACHINES)
    return machine if best >= second + _LEAST_LEAD else None

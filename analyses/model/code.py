"""What a trace says of the code behind its addresses: which file lay where, and when."""

import json
import re
from array import array
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.native.arrays import Ints, as_words
from analyses.native.struct import Struct

KERNEL = -1  # the process of its own mappings
EXEC = 0  # the parent of an address space that starts empty
VDSO = "[vdso]"
_KERNELS_PAGES = (VDSO, "[sigpage]")  # in a 64-bit program they lie near the stack, far above 4 GiB
_NO_FILE = ("//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[anon", "[heap]", "[stack")
_JITDUMP = re.compile(r".*/jit-\d+\.dump")


class CodeFile(NamedTuple):
    path: str
    build_id: str = ""  # in hexadecimal
    inode: int = 0
    is_ambiguous: bool = False  # several files had this path, and the build id may be another's
    function: str = ""  # for code in no file, such as a BPF program
    device: int = 0  # of the inode

    @property
    def live_path(self) -> str:
        return self.path.removesuffix(" (deleted)")

    @property
    def is_anonymous(self) -> bool:
        """Code in such memory is a JIT's."""
        return self.path.startswith(_NO_FILE)

    @property
    def is_jitdump(self) -> bool:
        """A JIT maps its dump as if it were code, so that a trace tells where it is."""
        return bool(_JITDUMP.fullmatch(self.live_path))


class Mapping(Struct):
    """Its numbers are unsigned, but for the process. Times are on the trace's clock."""

    process: int
    time: int
    start: int
    size: int
    offset: int  # in the file; for the kernel itself, the address of the symbol that its path ends with
    file: int


class Origin(Struct):
    """A process gets a copy of its parent's address space, or by exec an empty one."""

    process: int
    time: int
    parent: int


@dataclass
class Code:
    kallsyms: bytes = b""
    saved_names: bytes = b""  # of user code, by the recorder
    files: list[CodeFile] = field(default_factory=list)
    is_full: bool = False
    compat_processes: set[int] = field(default_factory=set)  # 32-bit, as the trace began
    _numbers: dict[CodeFile, int] = field(default_factory=dict)
    _mappings: "array[int]" = field(default_factory=lambda: array("Q"))
    _origins: "array[int]" = field(default_factory=lambda: array("Q"))

    def add_mapping(self, process: int, time: int, start: int, size: int, offset: int, file: CodeFile) -> None:
        if not time and start < 1 << 32 and file.path in _KERNELS_PAGES:
            self.compat_processes.add(process)
        if self._has_room():
            if file not in self._numbers:
                self._numbers[file] = len(self.files)
                self.files.append(file)
            self._mappings.extend((process % (1 << 64), time, start, size, offset, self._numbers[file]))

    def add_origin(self, process: int, time: int, parent: int) -> None:
        if self._has_room():
            self._origins.extend((process, time, parent))

    def _has_room(self) -> bool:
        self.is_full = len(self._mappings) // Mapping.width + len(self._origins) // Origin.width >= Limit.MAPPINGS
        return not self.is_full

    def arrays(self) -> dict[str, Ints]:
        """With only some of a process's mappings, an earlier one could be taken for a later. So it is all or none."""
        mappings = np.array(self._mappings, np.uint64).view(np.int64).reshape(-1, Mapping.width)
        return {
            "kallsyms": as_words(self.kallsyms),
            "saved_names": as_words(self.saved_names and self.saved_names + b"\n"),  # it may end in zeros
            "code_files": as_words(json.dumps(self.files).encode()),
            "mappings": mappings[mappings[:, Mapping.columns.index("process")] == KERNEL] if self.is_full else mappings,
            "origins": np.array(self._origins, np.uint64).view(np.int64).reshape(-1, Origin.width),
        }

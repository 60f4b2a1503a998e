"""The bundle's zip."""

import py_compile
import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

LIBRARIES = "lib/site-packages"
_SHOWN_UNDER = "/usr/lib/lttui"  # in tracebacks


def add(archive: ZipFile, name: str, content: bytes, is_program: bool = False) -> None:
    member = ZipInfo(name)  # with no date, so that the same source gives the same version
    member.external_attr = (0o100755 if is_program else 0o100644) << 16
    archive.writestr(member, content, ZIP_DEFLATED)


def bytecode(source: Path, name: str) -> bytes:
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    with tempfile.TemporaryDirectory() as scratch:
        py_compile.compile(str(source), f"{scratch}/pyc", f"{_SHOWN_UNDER}/{name}", True, invalidation_mode=mode)
        return Path(scratch, "pyc").read_bytes()


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)

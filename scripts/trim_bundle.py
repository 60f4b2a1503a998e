"""`trim_bundle.py WHOLE TRIMMED` copies a bundle without the parts of its libraries that lttui never loads."""

import csv
import re
import shutil
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

_UNUSED = re.compile(
    r"(?!.*LICEN[SC]E)"
    r"((.*/)?tests/.*|.*\.(pyi|pxd|h|a)|numpy/(random|fft|f2py|distutils|testing|_core/_simd)\b.*|plotext/_data/.*)"
)
_IN_LIBRARY = re.compile(r"\.deps/[^/]+/(.*)")


def is_unused(name: str) -> bool:
    in_library = _IN_LIBRARY.fullmatch(name)
    return bool(in_library and _UNUSED.fullmatch(in_library[1]))


def trimmed_record(content: bytes) -> bytes:
    """pex installs the files that a library's RECORD lists."""
    lines = content.decode().splitlines(keepends=True)
    return "".join(line for line in lines if not _UNUSED.fullmatch(next(csv.reader([line]))[0])).encode()


def trim(whole: Path, trimmed: Path) -> None:
    with ZipFile(whole) as source, trimmed.open("wb") as file:
        file.write(whole.read_bytes()[: source.infolist()[0].header_offset])  # the shell script that starts it
        with ZipFile(file, "w") as target:
            for member in source.infolist():
                if not is_unused(member.filename):
                    content = source.read(member)
                    is_record = member.filename.endswith(".dist-info/RECORD")
                    target.writestr(member, trimmed_record(content) if is_record else content, ZIP_DEFLATED, 9)
    shutil.copymode(whole, trimmed)


if __name__ == "__main__":
    trim(*map(Path, sys.argv[1:]))

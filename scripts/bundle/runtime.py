"""`runtime PYTHON LIBRARIES GO STRIP ZIP` packs what seldom changes: a conda prefix's Python, and lttui's libraries."""

import json
import re
import sys
from pathlib import Path
from zipfile import ZipFile

from scripts.bundle import binaries
from scripts.bundle.archive import LIBRARIES, add, bytecode, files_under

INTERPRETER = "bin/lttui"
_PYTHON = "python{}.{}".format(*sys.version_info)
_STANDARD = f"lib/{_PYTHON}"
# Leaving out readline also leaves out its library, which is under the GPL.
_UNUSED_OF_PYTHON = re.compile(
    r"(site-packages|config-.*|test|idlelib|tkinter|turtledemo|ensurepip|venv|pydoc_data|curses|sqlite3|dbm)/.*"
    r"|lib-dynload/(readline|_curses|_tkinter|_sqlite3|_uuid|_test|_ctypes_test|_?xx).*"
)
_UNUSED_OF_LIBRARIES = re.compile(
    r"(?!.*LICEN[SC]E)(bin/.*|(.*/)?tests/.*|.*\.(pyi|pxd|h|a)|plotext/_data/.*"
    r"|numpy/(random|fft|f2py|distutils|testing|_core/_simd)\b.*)"
)


def pack(prefix: Path, libraries: Path, go: Path, strip: str, target: Path) -> None:
    of_python = {INTERPRETER: prefix / "bin" / _PYTHON} | _chosen(prefix / _STANDARD, _STANDARD, _UNUSED_OF_PYTHON)
    of_libraries = _chosen(libraries, LIBRARIES, _UNUSED_OF_LIBRARIES)
    of_libraries[f"{LIBRARIES}/sitecustomize.py"] = Path(__file__).with_name("sitecustomize.py")
    waiting = list((of_python | of_libraries).items())
    carried = {path.name for _, path in waiting}
    with ZipFile(target, "w") as archive:
        # With this file beside it, Python imports from nowhere else, whoever starts it and with whatever variables.
        folders = "".join(f"../{folder}\n" for folder in (_STANDARD, f"{_STANDARD}/lib-dynload", LIBRARIES))
        add(archive, f"{INTERPRETER}._pth", f"{folders}import site\n".encode())
        while waiting:
            name, path = waiting.pop()
            content = path.read_bytes()
            if path.suffix == ".py":
                name, content = f"{name}c", bytecode(path, name)
            elif name in of_python and content.startswith(b"\x7fELF"):
                content = binaries.edited(path, strip)
            add(archive, name, content, is_program=name == INTERPRETER)
            for library in sorted(binaries.check(name, content) - carried):
                carried.add(library)
                of_python[f"lib/{library}"] = prefix / "lib" / library
                waiting.append((f"lib/{library}", prefix / "lib" / library))
        licences = _licences_of_conda(prefix, set(of_python.values())) | _licences_of_wheels(libraries)
        for name, path in (licences | _named("go", [go / "LICENSE"])).items():
            add(archive, f"licences/{name}", path.read_bytes())


def _chosen(folder: Path, under: str, unused: re.Pattern[str]) -> dict[str, Path]:
    named = {str(path.relative_to(folder)): path for path in files_under(folder)}
    return {f"{under}/{name}": path for name, path in named.items() if not unused.fullmatch(name)}


def _licences_of_conda(prefix: Path, carried: set[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if any(prefix / name in carried for name in package["files"]):
            texts = files_under(Path(package["extracted_package_dir"], "info/licenses"))
            texts += (prefix / name for name in package["files"] if name.startswith("share/licenses/"))
            found |= _named(f"{package['name']}-{package['version']}", texts)
    return found


def _licences_of_wheels(libraries: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in sorted(libraries.glob("*.dist-info")):
        texts = [path for path in files_under(folder) if re.search("(?i)licen[sc]e|copying|notice", str(path))]
        found |= _named(folder.stem, texts)
    return found


def _named(package: str, texts: list[Path]) -> dict[str, Path]:
    if not texts:
        raise SystemExit(f"{package} comes with no licence, so it cannot be bundled")
    return {f"{package}/{n}-{path.name}": path for n, path in enumerate(texts, 1)}


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4], Path(sys.argv[5]))

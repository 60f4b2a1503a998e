"""`join LAUNCHER RUNTIME MODULES BUNDLE` adds lttui, with the compiled modules under MODULES, and makes one file."""

import hashlib
import sys
from importlib.util import cache_from_source
from pathlib import Path
from zipfile import ZipFile

from analyses import __version__
from scripts.bundle import binaries
from scripts.bundle.archive import LIBRARIES, add, bytecode, files_under


def join(launcher: Path, runtime: Path, modules: Path, bundle: Path) -> None:
    draft = bundle.with_name(f".{bundle.name}")  # the last bundle may be running
    draft.write_bytes(launcher.read_bytes() + runtime.read_bytes())
    with ZipFile(draft, "a") as archive:
        add(archive, f"licences/lttui-{__version__}/LICENSE", Path("LICENSE").read_bytes())
        for path in files_under(Path("analyses")) + files_under(Path("tui")):
            _add_own(archive, path, modules)
    digest = hashlib.sha256(draft.read_bytes()).hexdigest()
    with ZipFile(draft, "a") as archive:
        archive.comment = f"{__version__}-{digest[:16]}".encode()
    draft.chmod(0o755)
    draft.replace(bundle)
    print(f"{bundle}: {bundle.stat().st_size / 1e6:.1f} MB")


def _add_own(archive: ZipFile, path: Path, modules: Path) -> None:
    """lttui keeps its source: the system's Python runs a part of it, for bt2."""
    if path.suffix == ".pxd":
        compiled = path.with_suffix(".abi3.so")
        content = binaries.edited(modules / compiled, "patchelf", "--remove-rpath")  # the builder's Python may set one
        if needed := binaries.check(f"{LIBRARIES}/{compiled}", content):
            raise SystemExit(f"{compiled} needs {', '.join(needed)}, which a server may lack")
        add(archive, f"{LIBRARIES}/{compiled}", content)
    elif path.suffix != ".so" and not path.with_suffix(".pxd").exists():
        name = f"{LIBRARIES}/{path}"
        add(archive, name, path.read_bytes())
        if path.suffix == ".py":
            add(archive, cache_from_source(name), bytecode(path, name))


if __name__ == "__main__":
    join(*map(Path, sys.argv[1:]))

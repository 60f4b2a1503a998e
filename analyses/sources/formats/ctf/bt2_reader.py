"""The second reader: Babeltrace 2 rewrites the trace as CTF that our own decoder reads.

It runs in a child process, because distributions build bt2 for the system's Python only, and because
libbabeltrace2 aborts on some input.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from analyses.base.cancel import checkpoint
from analyses.base.errors import Bt2Error, MetadataError, TraceError, UnsupportedError
from analyses.model.losses import Unread
from analyses.sources.formats.ctf.discover import CtfTrace, choose_trace
from analyses.sources.formats.ctf.files import (
    METADATA,
    has_metadata,
    looks_like_stream,
    stream_files,
)
from analyses.sources.formats.ctf.metadata.reading import read_schema
from analyses.sources.formats.format import Part

INSTALL = "install Babeltrace 2's Python bindings (python3-bt2 on Debian and Ubuntu)"
_CHILD = Path(__file__).absolute().with_name("bt2_child.py")
_NOTES = ".notes"
_POLL_S = 0.02


def find_python() -> str | None:
    """A Python that can import bt2."""
    chosen = os.environ.get("LTTUI_BT2_PYTHON")
    for name in [chosen] if chosen else [sys.executable, "/usr/bin/python3", "python3"]:
        if found := shutil.which(name):
            python = str(Path(found).absolute())
            # `-c` imports from the working folder, which may be somebody else's.
            if not subprocess.run([python, "-B", "-c", "import bt2"], cwd="/", capture_output=True).returncode:
                return python
    return None


def transcode(
    root: Path, folders: list[Part], target: Path, on_progress: Callable[[float], None] | None = None
) -> None:
    """Write the kernel trace that is in these folders to `target`, for `load_transcoded`."""
    python = find_python()
    if python is None:
        raise TraceError(f"no Python here can import bt2; {INSTALL}, or name one in LTTUI_BT2_PYTHON")
    chosen, notes = _choose(root, folders)
    size = sum(file.stat().st_size for folder, _ in chosen for file in stream_files(folder))
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        links = {
            _link_streams(folder, metadata, Path(scratch, f"{n}-")): folder.path
            for n, (folder, metadata) in enumerate(chosen)
        }
        output, errors = Path(scratch, "output"), Path(scratch, "errors")
        command = [python, "-B", str(_CHILD), str(target), *links]
        with output.open("wb") as out, errors.open("wb") as err, _running(command, out, err) as child:
            while child.poll() is None:
                time.sleep(_POLL_S)
                checkpoint()
                if on_progress:  # the copy comes out about as large as the trace
                    on_progress(min(sum(file.stat().st_size for file in target.glob("stream_*")) / max(size, 1), 1))
        if child.returncode:
            said = errors.read_text(errors="replace").strip().rpartition("\n")[2]
            for link, path in reversed(links.items()):
                said = said.replace(link, str(path))
            raise Bt2Error(root, "it crashed" if child.returncode < 0 else said.rstrip("."))
        notes += sorted(set(output.read_text().splitlines()))
    (target / _NOTES).write_text(json.dumps([(note, isinstance(note, Unread)) for note in notes]))


def load_transcoded(root: Path, target: Path) -> CtfTrace:
    notes = json.loads((target / _NOTES).read_text())
    copy = Part(target, sorted(target.glob("[!.]*")))
    return replace(choose_trace(root, [copy]), notes=[Unread(note) if is_loss else note for note, is_loss in notes])


@contextmanager
def _running(command: list[str], out: BinaryIO, err: BinaryIO) -> Iterator["subprocess.Popen[bytes]"]:
    """The child is killed however the block ends. If lttui is killed, the child sees its input end, and exits."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out, stderr=err) as child:
        try:
            yield child
        finally:
            child.kill()
            child.wait()


def _choose(root: Path, folders: list[Part]) -> tuple[list[tuple[Part, Path]], list[str]]:
    """Folders with the metadata for each, and notes on the others.

    They are those that our own reader would take, or failing that, those whose metadata it cannot parse.
    """
    try:
        trace = choose_trace(root, folders)
    except (MetadataError, UnsupportedError):
        chosen = [folder for folder in folders if has_metadata(folder) and not _can_parse(folder)]
        notes = [
            f"skipped: {other.path} is not a kernel trace, or has no `metadata` file"
            for other in folders
            if other not in chosen
        ]
        return [(folder, folder.path / METADATA) for folder in chosen], notes
    taken = {file.parent for file in (trace.metadata, *trace.files)}
    chosen = [folder for folder in folders if folder.path in taken]
    notes = trace.notes + (
        ["skipped: the application's events, which only the native reader takes"] if trace.beside else []
    )
    return [(each, each.path / METADATA if has_metadata(each) else trace.metadata) for each in chosen], notes


def _can_parse(folder: Part) -> bool:
    try:
        read_schema(folder.path / METADATA)
    except (MetadataError, UnsupportedError):
        return False
    return True


def _link_streams(folder: Part, metadata: Path, links: Path) -> str:
    """bt2 takes every file for a stream, and believes a stale index. So it is shown the streams alone."""
    links.mkdir()
    for file in (metadata, *filter(looks_like_stream, stream_files(folder))):
        (links / file.name).symlink_to(file.absolute())
    return str(links.absolute())

"""Where exports may go, and how they get there whole."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from analyses.base.errors import TraceError, advice_for
from analyses.export.readers import hand_to_reader, widest_mode
from analyses.sources.formats.ctf.files import METADATA


def is_inside(trace_path: Path, output: Path) -> bool:
    """Nothing is written under what the user named as the trace, or beside the streams of any trace."""
    target = Path(os.path.realpath(output))
    is_among_streams = any((folder / METADATA).is_file() for folder in (target, target.parent))
    return is_among_streams or target.is_relative_to(os.path.realpath(trace_path))


def refuse_inside(trace_path: Path, output: Path) -> None:
    if is_inside(trace_path, output):
        raise TraceError(f"{output} is inside a trace; choose another --output")


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.is_file():
            raise TraceError(f"{path} exists; choose another --output, or replace it with --force")


def make_folder(folder: Path, sources: Sequence[Path]) -> None:
    """Those above it may come to hold other traces' exports, and get the usual mode."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
        mode = widest_mode(missing, sources) if missing == folder else 0o666
        missing.mkdir(mode | (mode & 0o444) >> 2)
        hand_to_reader(missing, sources)


def create(path: Path, mode: int) -> BinaryIO:
    """It has its mode from the start, as whoever opens it early could go on reading."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")


@contextmanager
def replacing(path: Path, sources: Sequence[Path]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. A pipe or a device is written to directly.

    It is no more readable than `sources`, nor than the file that it replaces.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    mode = 0o666
    if target.exists():
        mode, sources = target.stat().st_mode, sources and [*sources, target]
    try:
        with create(draft, mode & widest_mode(draft, sources)) as file:
            yield file
        hand_to_reader(draft, sources)
        draft.replace(target)
    finally:
        with suppress(OSError):  # it has been renamed, or was never made
            draft.unlink()


@contextmanager
def exporting(path: Path, sources: Sequence[Path]) -> Iterator[BinaryIO]:
    """As `replacing`, for the file that --output names."""
    try:
        with replacing(path, sources) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TraceError(f"cannot write {path}: {error.strerror}; {advice_for(error, '--output')}") from None

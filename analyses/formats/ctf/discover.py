"""Finds the kernel trace under a folder."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from analyses.base.errors import SeveralTracesError, TraceError
from analyses.base.names import printable
from analyses.formats.ctf.files import METADATA, stream_files
from analyses.formats.ctf.metadata import read_schema
from analyses.formats.ctf.packets import STREAM_NAME
from analyses.formats.ctf.schema import Schema
from analyses.formats.format import Choice, Part

_SNAPSHOT = re.compile(r".+-\d{8}-\d{6}-\d+")  # NAME-DATE-TIME-NUMBER


@dataclass
class CtfTrace:
    metadata: Path
    schema: Schema
    files: list[Path]
    notes: list[str]  # on the folders that were left out


class _Chunk(NamedTuple):
    folder: Part
    schema: Schema


class _Survey(NamedTuple):
    traces: list[list[_Chunk]]  # of the kernel
    notes: list[str]
    broken: dict[Path, TraceError]  # by folder


def choose_trace(root: Path, parts: list[Part]) -> CtfTrace:
    """The one kernel trace in these folders. The chunks of a rotated session count as one."""
    traces, notes, broken = _survey(parts)
    if not traces and broken:
        raise next(iter(broken.values()))
    if not traces:
        raise TraceError(
            f"{root} holds only a user-space trace; record the kernel with the commands that `lttui recipe` prints"
        )
    if len(traces) > 1:
        raise SeveralTracesError(root, [_describe(trace) for trace in traces])
    (chunks,) = traces
    # A later chunk may declare more events, and never fewer.
    fullest = max(chunks, key=lambda chunk: sum(len(stream.events) for stream in chunk.schema.streams.values()))
    files = [file for chunk in chunks for file in stream_files(chunk.folder)]
    notes += (f"skipped: {error}" for error in broken.values())
    return CtfTrace(fullest.folder.path / METADATA, fullest.schema, files, notes)


def kernel_choices(parts: list[Part]) -> list[Choice]:
    """Also the folders whose metadata cannot be parsed: opening one says why, or falls back to bt2."""
    survey = _survey(parts)
    return [_describe(trace) for trace in survey.traces] + [Choice(path, "CTF") for path in survey.broken]


def _survey(parts: list[Part]) -> _Survey:
    notes: list[str] = []
    broken: dict[Path, TraceError] = {}
    parsed: dict[bytes, Schema] = {}
    sessions: dict[object, list[_Chunk]] = defaultdict(list)
    for folder in parts:
        try:
            schema = read_schema(folder.path / METADATA, parsed)
        except TraceError as error:
            broken[folder.path] = error
            continue
        if schema.environment.get("domain", "kernel") == "kernel":
            sessions[schema.uuid or folder.path].append(_Chunk(folder, schema))
        else:
            notes.append(f"{folder.path} is a user-space trace, and is skipped")
    return _Survey([trace for session in sessions.values() for trace in _split(session)], notes, broken)


def _split(session: list[_Chunk]) -> list[list[_Chunk]]:
    """Folders with one UUID are chunks of one trace, unless they are snapshots or copies."""
    if len(session) == 1:
        return [session]
    starts = [_start(file) for folder, _ in session for file in folder.files if STREAM_NAME.fullmatch(file.name)]
    starts = [start for start in starts if start.strip(b"\0")]
    is_snapshot = any(_SNAPSHOT.fullmatch(folder.path.parent.name) for folder, _ in session)
    return [[part] for part in session] if is_snapshot or len(set(starts)) < len(starts) else [session]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(128)


def _describe(trace: list[_Chunk]) -> Choice:
    environment = trace[0].schema.environment
    keys = ("hostname", "host", "trace_name", "trace_creation_datetime")
    path = Path(os.path.commonpath([folder.path for folder, _ in trace]))
    return Choice(path, printable(", ".join(str(environment[key]) for key in keys if key in environment)))

"""Finds the kernel trace under a folder."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from analyses.base.errors import SeveralTracesError, TraceError
from analyses.base.names import printable
from analyses.formats.ctf.metadata import read_schema
from analyses.formats.ctf.packets import STREAM_NAME
from analyses.formats.ctf.schema import Schema
from analyses.formats.location import Folder

_SNAPSHOT = re.compile(r".+-\d{8}-\d{6}-\d+")  # NAME-DATE-TIME-NUMBER


@dataclass
class CtfTrace:
    metadata: Path
    schema: Schema
    files: list[Path]
    notes: list[str]  # on the folders that were left out


def choose_trace(root: Path, folders: list[Folder]) -> CtfTrace:
    """The one kernel trace in these folders. The chunks of a rotated session count as one."""
    notes: list[str] = []
    broken: list[TraceError] = []
    parsed: dict[bytes, Schema] = {}
    sessions: dict[object, list[tuple[Folder, Schema]]] = defaultdict(list)
    for folder in folders:
        try:
            schema = read_schema(folder.metadata, parsed)
        except TraceError as error:
            broken.append(error)
            continue
        if schema.environment.get("domain", "kernel") == "kernel":
            sessions[schema.uuid or folder.path].append((folder, schema))
        else:
            notes.append(f"{folder.path} is a user-space trace, and is skipped")
    if not sessions and broken:
        raise broken[0]
    if not sessions:
        raise TraceError(
            f"{root} holds only a user-space trace; record the kernel with the commands that `lttui recipe` prints"
        )
    traces = [part for session in sessions.values() for part in _split(session)]
    if len(traces) > 1:
        raise SeveralTracesError(root, [_describe(trace) for trace in traces])
    # A later chunk may declare more events, and never fewer.
    folder, schema = max(traces[0], key=lambda chunk: sum(len(s.events) for s in chunk[1].streams.values()))
    files = [file for chunk, _ in traces[0] for file in chunk.files]
    return CtfTrace(folder.metadata, schema, files, notes + [f"skipped: {error}" for error in broken])


def _split(session: list[tuple[Folder, Schema]]) -> list[list[tuple[Folder, Schema]]]:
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


def _describe(trace: list[tuple[Folder, Schema]]) -> tuple[Path, str]:
    environment = trace[0][1].environment
    keys = ("hostname", "host", "trace_name", "trace_creation_datetime")
    path = Path(os.path.commonpath([folder.path for folder, _ in trace]))
    return path, printable(", ".join(str(environment[key]) for key in keys if key in environment))

"""Finds the kernel trace under a folder, and the user-space traces beside it."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from analyses.base.errors import SeveralTracesError, TraceError
from analyses.base.names import printable
from analyses.model.losses import Unread
from analyses.sources.formats.ctf.files import METADATA, STREAM_NAME, has_metadata, stream_files
from analyses.sources.formats.ctf.metadata.reading import read_schema
from analyses.sources.formats.ctf.metadata.schema import Schema
from analyses.sources.formats.format import Choice, Part, start_of

_SNAPSHOT = re.compile(r".+-\d{8}-\d{6}-\d+")  # NAME-DATE-TIME-NUMBER
_UUID = slice(4, 20)  # in a packet, after its magic number
_TELLING_BYTES = 128  # a packet's header and its first events, which no other packet shares


@dataclass
class CtfTrace:
    metadata: Path
    schema: Schema
    files: list[Path]
    notes: list[str]  # on the folders that were left out
    beside: list["CtfTrace"] = field(default_factory=list)  # of user space

    @property
    def is_of_kernel(self) -> bool:
        return _is_of_kernel(self.schema)


def _is_of_kernel(schema: Schema) -> bool:
    return schema.environment.get("domain", "kernel") == "kernel"


class _Chunk(NamedTuple):
    folder: Part
    schema: Schema
    metadata: Path  # its own, or another chunk's


class _Survey(NamedTuple):
    traces: list[list[_Chunk]]  # of the kernel
    of_users: list[list[_Chunk]]
    notes: list[str]
    broken: dict[Path, TraceError]  # by folder


def choose_trace(root: Path, parts: list[Part]) -> CtfTrace:
    """The one kernel trace in these folders; with none, the first of user space. A session's chunks count as one."""
    traces, of_users, notes, broken = _survey(parts)
    if not traces and broken:
        raise next(iter(broken.values()))
    if len(traces) > 1:
        raise SeveralTracesError(root, [_describe(trace, parts) for trace in traces])
    first, *beside = map(_joined, traces + of_users)
    for folder in parts:
        if error := broken.get(folder.path):
            is_chunk = any(start[_UUID].hex() == first.schema.uuid for start in _starts(folder))
            notes.append(Unread(f"skipped: {error}") if is_chunk else f"skipped: {error}")
    return replace(first, notes=notes, beside=beside)


def _joined(chunks: list[_Chunk]) -> CtfTrace:
    fullest = _fullest(chunks)
    return CtfTrace(fullest.metadata, fullest.schema, [file for one in chunks for file in stream_files(one.folder)], [])


def kernel_choices(parts: list[Part]) -> list[Choice]:
    """Also the folders whose metadata cannot be parsed: opening one says why, or falls back to bt2."""
    survey = _survey(parts)
    return [_describe(trace, parts) for trace in survey.traces] + [Choice(path, "CTF") for path in survey.broken]


def _survey(parts: list[Part]) -> _Survey:
    notes: list[str] = []
    broken: dict[Path, TraceError] = {}
    sessions: dict[object, list[_Chunk]] = defaultdict(list)
    for folder in filter(has_metadata, parts):
        try:
            schema = read_schema(folder.path / METADATA)
        except TraceError as error:
            broken[folder.path] = error
            continue
        sessions[schema.uuid or folder.path].append(_Chunk(folder, schema, folder.path / METADATA))
    lenders = {uuid: _fullest(session) for uuid, session in sessions.items()}
    bare = {folder.path: folder for folder in parts if not has_metadata(folder)}
    for folder in bare.values():
        uuids = [uuid for start in _starts(folder) if (uuid := start[_UUID].hex()) in lenders]
        if uuids:
            sessions[uuids[0]].append(lenders[uuids[0]]._replace(folder=folder))
    traces = [
        sorted(trace, key=lambda chunk: chunk.folder.path)
        for session in sessions.values()
        for trace in _split(session)
        if any(has_metadata(chunk.folder) for chunk in trace)  # a snapshot or a copy is a trace of its own
    ]
    read_with = {chunk.folder.path: chunk.metadata for trace in traces for chunk in trace}
    for path in bare:
        if path in read_with:
            notes.append(f"{path} has no `metadata` file, so it is read with {read_with[path]}")
        else:
            broken[path] = TraceError(f"{path} has CTF streams but no `metadata` file; copy the whole trace folder")
    of_kernel = [trace for trace in traces if _is_of_kernel(trace[0].schema)]
    return _Survey(of_kernel, [trace for trace in traces if not _is_of_kernel(trace[0].schema)], notes, broken)


def _fullest(chunks: list[_Chunk]) -> _Chunk:
    """A later chunk may declare more events, and never fewer."""
    return max(chunks, key=lambda chunk: sum(len(stream.events) for stream in chunk.schema.streams.values()))


def _split(session: list[_Chunk]) -> list[list[_Chunk]]:
    """Folders with one UUID are chunks of one trace, unless they are snapshots or copies."""
    if len(session) == 1:
        return [session]
    starts = [start for chunk in session for start in _starts(chunk.folder)]
    is_snapshot = any(_SNAPSHOT.fullmatch(folder.path.parent.name) for folder, *_ in session)
    has_copies = len(set(starts)) < len(starts)
    return [[chunk] for chunk in session] if is_snapshot or has_copies else [session]


def _starts(folder: Part) -> list[bytes]:
    starts = (start_of(file)[:_TELLING_BYTES] for file in folder.files if STREAM_NAME.fullmatch(file.name))
    return [start for start in starts if start.strip(b"\0")]


def _describe(trace: list[_Chunk], parts: list[Part]) -> Choice:
    """LTTng keeps a session's user-space traces in `ust`, beside `kernel`."""
    environment = trace[0].schema.environment
    keys = ("hostname", "host", "trace_name", "trace_creation_datetime")
    path = Path(os.path.commonpath([folder.path for folder, *_ in trace]))
    if path.name == "kernel" and any(part.path.is_relative_to(path.parent / "ust") for part in parts):
        path = path.parent
    return Choice(path, printable(", ".join(str(environment[key]) for key in keys if key in environment)))

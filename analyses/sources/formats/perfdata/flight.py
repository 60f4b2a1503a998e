"""The flight recorder's two features. Each is JSON, packed with zstd. Readers pass over keys that they do not know."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np

from analyses.base.names import printable
from analyses.model.delays.flight import Baselines, EarlierSpan, Flight, Stall, UsualRequest
from analyses.model.delays.waits import Evidence
from analyses.model.tables import Status
from analyses.sources.formats.bounded import inflate, zstd_packed

T = TypeVar("T")
_MOST_BYTES = 32 << 20
_LATEST_NS = 1 << 61


def pack_flight(flight: Flight) -> bytes:
    stalls = [stall._asdict() | {"evidence": stall.evidence.name} for stall in flight.stalls]
    return zstd_packed(json.dumps(asdict(flight) | {"stalls": stalls}).encode())


def pack_baselines(baselines: Baselines) -> bytes:
    spans = {column: baselines.spans[column].tolist() for column in EarlierSpan.columns}
    return zstd_packed(json.dumps({"services": baselines.services, "spans": spans}).encode())


def read_flight(content: bytes) -> Flight | None:
    """None if it is damaged."""
    return _read(content, _flight) if content else Flight()


def read_baselines(content: bytes) -> Baselines | None:
    return _read(content, _baselines) if content else Baselines()


def _read(content: bytes, make: Callable[[Any], T]) -> T | None:
    try:
        return make(json.loads(inflate("zstd", content, _MOST_BYTES) or b""))
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return None


def _number(value: Any) -> int:
    if not isinstance(value, int) or not 0 <= value < _LATEST_NS:
        raise ValueError(value)
    return value


def _text(value: Any) -> str:
    return printable(str(value))


def _stall(data: Any) -> Stall:
    tid, begin, end, usual_ns = (_number(data[key]) for key in ("tid", "begin", "end", "usual_ns"))
    return Stall(tid, begin, end, Evidence[data["evidence"]], usual_ns)


def _flight(data: Any) -> Flight:
    begin, end = map(_number, data["omitted"] or (0, 0))
    return Flight(
        stalls=tuple(map(_stall, data["stalls"])),
        shed=tuple(map(_text, data["shed"])),
        shed_words=_text(data["shed_words"]),
        narrowed_to=tuple(map(_text, data["narrowed_to"])),
        omitted=(begin, end) if begin < end else None,
        asleep=tuple(map(_number, data["asleep"])),
    )


def _baselines(data: Any) -> Baselines:
    services = (
        UsualRequest(_text(program), bool(is_local), _number(port), _text(unit), _number(median_ns))
        for program, is_local, port, unit, median_ns in data["services"]
    )
    spans = np.zeros(len(data["spans"]["thread"]), EarlierSpan.dtype)
    for column in data["spans"].keys() & EarlierSpan.columns:
        spans[column] = data["spans"][column]
    is_sound = (spans["begin"] >= 0) & (spans["begin"] <= spans["end"]) & (spans["end"] < _LATEST_NS)
    is_sound &= (spans["state"] >= 0) & (spans["state"] < len(Status)) & (spans["syscall"] >= 0)
    if not is_sound.all():
        raise ValueError("a span makes no sense")
    return Baselines(tuple(services), spans)

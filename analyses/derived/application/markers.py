"""What a write to trace_marker says, in atrace's forms. Source: libcutils/trace-dev.inc in Android."""

from typing import NamedTuple

from analyses.base.names import Names

_ESCAPED_NEWLINE = "\\n"  # the kernel ends each marker with one


class Marker(NamedTuple):
    """One that neither begins nor ends a span is a single event."""

    begins: bool
    ends: bool
    name: int = 0
    key: tuple[str, ...] | None = None  # that pairs it across threads


def read_marker(text: str, names: Names) -> Marker:
    text = text.removesuffix(_ESCAPED_NEWLINE)
    match text.split("|"):
        case ["B", pid, *name] if pid.isdecimal() and name:
            return Marker(True, False, names.number("|".join(name)))
        case ["E", *_]:
            return Marker(False, True)
        case ["S", pid, *name, cookie] if name:
            return Marker(True, False, names.number("|".join(name)), (pid, *name, cookie))
        case ["F", pid, *name, cookie] if name:
            return Marker(False, True, key=(pid, *name, cookie))
        case ["G", pid, track, *name, cookie] if name:
            return Marker(True, False, names.number("|".join(name)), ("track", pid, track, cookie))
        case ["H", pid, track, *_, cookie]:
            return Marker(False, True, key=("track", pid, track, cookie))
    return Marker(False, False, names.number(text))

"""Text that holds events in another layout. Each is rewritten as ftrace's usual lines, in a copy in the cache."""

import html
import quopri
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from analyses.base.cancel import checkpoint
from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.sources.formats.text.layouts import chrome, consoles, graphs, tables
from analyses.sources.formats.text.signs import COLOUR, SYSTRACE, Opening

Lines = Iterator[bytes]
_CHUNK_BYTES, _CHUNK_LINES = 1 << 20, 4096
_QUOTE = re.compile(rb"(?: ?>)+ ?")
_QUOTED_EVENT = re.compile(rb"(?m)^>.{0,200}?(\d\.\d{6}[: ]|\dus.: |\d us \|)")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()


class Layout(NamedTuple):
    sign: re.Pattern[bytes]  # somewhere near the first event
    rewrite: Callable[[Lines], Lines]


def _from_quoted_printable(lines: Lines) -> Lines:
    """As in a mail that was saved raw."""
    parts = []
    for line in lines:
        parts.append(line.removesuffix(b"="))
        if not line.endswith(b"="):
            yield from quopri.decodestring(b"".join(parts)).splitlines()
            parts = []


def _from_web_page(lines: Lines) -> Lines:
    for line in lines:
        text = re.sub(r"&(lt|gt|amp|quot|nbsp);", lambda name: html.unescape(name[0]), line.decode(errors="replace"))
        yield text.encode().replace(_NO_BREAK_SPACE, b" ")


def _unquoted(lines: Lines) -> Lines:
    return (line[quote.end() :] if (quote := _QUOTE.match(line)) else line for line in lines)


_LAYOUTS = [  # the outermost first
    Layout(re.compile(rb"pid=3D\d|=3D> "), _from_quoted_printable),
    Layout(re.compile(rb"==&gt;|&lt;idle&gt;|(\xc2\xa0|&nbsp;) ?(\[\d{3}\]|\d+\.\d{6}:|\d+us.:)"), _from_web_page),
    Layout(_QUOTED_EVENT, _unquoted),
    Layout(consoles.SIGN, consoles.without_log),
    Layout(graphs.SIGN, graphs.as_events),
    Layout(tables.TIMEHIST_SIGN, tables.from_timehist),
    Layout(tables.VERBOSE_SIGN, tables.from_verbose),
]


def rewriter(path: Path, opening: Opening, shown: Path) -> Callable[[], Iterator[bytes]] | None:
    """It gives the copy's chunks. None if the text is read as it is."""
    sample, steps = opening.text, []
    if SYSTRACE in sample:
        return None
    if opening.is_json:
        sample = next(chrome.system_text(iter([sample])), b"")
    for sign, rewrite in _LAYOUTS:
        if sign.search(sample):
            steps.append(rewrite)
            sample = b"\n".join(rewrite(iter(sample.splitlines())))
    if not steps and not opening.is_json:
        return None

    def chunks() -> Iterator[bytes]:
        with path.open("rb") as file:
            content = iter(lambda: file.read(_CHUNK_BYTES), b"")
            lines = _lines(chrome.system_text(content) if opening.is_json else content, shown)
            for step in steps:
                lines = step(lines)
            while chunk := b"".join(line + b"\n" for line in islice(lines, _CHUNK_LINES)):
                yield chunk

    return chunks


def _lines(chunks: Iterator[bytes], shown: Path) -> Lines:
    rest = b""
    for chunk in chunks:
        checkpoint()
        text = rest + chunk
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        yield from filter(None, COLOUR.sub(b"", text[:end]).splitlines())
        if len(rest := text[end:]) > Limit.EVENT_BYTES:
            raise LimitError(f"{shown} has a line that is longer than lttui's limit of {Limit.EVENT_BYTES >> 20} MiB")
    yield from filter(None, [COLOUR.sub(b"", rest)])

"""Finds ftrace's text in a JSON trace of Chrome's form, where it is the one string `systemTraceEvents`."""

import json
import re
from collections.abc import Iterator
from itertools import chain

_KEY = re.compile(rb'"systemTraceEvents"\s{0,16}:\s{0,16}"')
_KEY_BYTES = 64
_CHARACTERS = re.compile(rb'[^"\\]*(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])[^"\\]*)*')
_ESCAPE = re.compile(rb"(?:\\u[0-9a-fA-F]{4})+|\\.")
_LONGEST_ESCAPE = 6


def system_text(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The file may be far too large to parse as a whole."""
    rest = b""
    for chunk in chunks:
        if key := _KEY.search(rest := rest[-_KEY_BYTES:] + chunk):
            yield from _string(chain([rest[key.end() :]], chunks))
            return


def _string(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        characters = _CHARACTERS.match(text)
        end = characters.end() if characters else 0
        yield _ESCAPE.sub(lambda escape: json.loads(b'"%s"' % escape[0]).encode(errors="replace"), text[:end])
        if (rest := text[end:]).startswith(b'"') or len(rest) >= _LONGEST_ESCAPE:
            return

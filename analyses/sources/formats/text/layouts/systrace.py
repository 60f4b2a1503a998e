"""Finds the text of a trace inside systrace's HTML page, whose viewer is not to be mistaken for events."""

import re
from collections.abc import Iterator
from pathlib import Path

from analyses.base.cancel import checkpoint

_EDGE = re.compile(
    rb'(?m)^\s{0,8}(?:(?P<start><script class="trace-data"[^>]{0,80}>|var linuxPerfData = "\\)|</script>)'
)
_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 128


def sections(path: Path) -> Iterator[tuple[int, int]]:
    """Where each block of data begins and ends. One that is cut short ends with the file."""
    begin, offset, reached = None, 0, 0
    with path.open("rb") as file:
        while len(chunk := file.read(_CHUNK_BYTES)) > (_OVERLAP_BYTES if offset else 0):
            checkpoint()
            for edge in _EDGE.finditer(chunk, 1):
                if offset + edge.end() <= reached:
                    continue
                reached = offset + edge.end()
                if edge["start"]:
                    begin = reached
                elif begin is not None:
                    yield begin, max(offset + edge.start(), begin)
                    begin = None
            offset = file.seek(max(file.tell() - _OVERLAP_BYTES, 1))
        if begin is not None:
            yield begin, file.seek(0, 2)

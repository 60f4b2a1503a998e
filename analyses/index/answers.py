"""Texts that were worked out from an index, kept in its entry of the cache. Losing one costs only time."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from analyses.base.folders import hand_over
from analyses.index.cache import ADDED, fingerprint

_MOST_ANSWERS = 16  # for one index


def find_answer(entry: Path, question: object) -> str | None:
    try:
        return zlib.decompress(_file(entry, question).read_bytes()).decode()
    except (OSError, zlib.error):  # zlib checks the length and a checksum, so a half-written file is refused too
        return None


def keep_answer(entry: Path, question: object, answer: str) -> None:
    """`repr(question)` must hold all that the answer depends on, beside the index."""
    with suppress(OSError):
        for old in sorted(entry.glob(f"{ADDED}*"), key=os.path.getmtime, reverse=True)[_MOST_ANSWERS - 1 :]:
            old.unlink()
        (file := _file(entry, question)).unlink(missing_ok=True)
        with file.open("xb") as new:  # which follows no link: root may be writing in a user's cache
            new.write(zlib.compress(answer.encode(), 1))
        hand_over(file)


def _file(entry: Path, question: object) -> Path:
    return entry / f"{ADDED}{fingerprint([], question)}"

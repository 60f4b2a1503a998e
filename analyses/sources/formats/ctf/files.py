"""The files in a CTF trace's folder."""

import re
from pathlib import Path

from analyses.sources.formats.format import Part, start_of

METADATA = "metadata"
MAGIC = 0xC1FC1FC1  # starts a packet
MAGICS = (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))
STREAM_NAME = re.compile(r".+_\d+")  # CHANNEL_CPU, CHANNEL_CPU_PART or perf_stream_N


def stream_files(folder: Part) -> list[Path]:
    """All that might be streams."""
    return [file for file in folder.files if file.name != METADATA]


def has_metadata(folder: Part) -> bool:
    return folder.path / METADATA in folder.files


def starts_with_packet(file: Path) -> bool:
    return start_of(file).startswith(MAGICS)


def looks_like_stream(file: Path) -> bool:
    return bool(STREAM_NAME.fullmatch(file.name)) or starts_with_packet(file)

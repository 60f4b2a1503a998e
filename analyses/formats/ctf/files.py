"""The files in a CTF trace's folder."""

from pathlib import Path

from analyses.formats.format import Part

METADATA = "metadata"


def stream_files(folder: Part) -> list[Path]:
    """All that might be streams."""
    return [file for file in folder.files if file.name != METADATA]

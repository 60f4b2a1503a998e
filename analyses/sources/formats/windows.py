"""Stretches of a file, in buffers that compiled readers can take."""

import os
from pathlib import Path

import numpy as np

from analyses.native.arrays import Bytes
from analyses.native.slack import Slack


def read_window(path: Path, offset: int, size: int) -> tuple[Bytes, int]:
    """A buffer for a decoder, and how many bytes the file had. No file stays open: there may be thousands."""
    window = np.empty(size + Slack.BYTES, np.uint8)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return window, os.preadv(descriptor, [window[:size].data], offset)
    finally:
        os.close(descriptor)


def window_of(content: bytes) -> Bytes:
    return np.frombuffer(bytearray(content + bytes(Slack.BYTES)), np.uint8)

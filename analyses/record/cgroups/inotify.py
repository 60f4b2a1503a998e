"""Tells what was made, removed or written in some folders. Source: inotify(7)."""

import ctypes
import os
import struct
from collections.abc import Iterator
from enum import IntFlag

_EVENT = struct.Struct("=iIII")


class Change(IntFlag):
    WRITTEN = 0x2
    MOVED_OUT = 0x40
    MOVED_IN = 0x80
    MADE = 0x100
    REMOVED = 0x200
    OVERFLOW = 0x4000  # some were dropped


_WANTED = int(Change.WRITTEN | Change.MOVED_OUT | Change.MOVED_IN | Change.MADE | Change.REMOVED)


class Inotify:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, folder: str) -> int | None:
        """None if the kernel allows no more."""
        number: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED)
        return number if number >= 0 else None

    def forget(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self._descriptor, watch)

    def changes(self) -> Iterator[tuple[int, int, str]]:
        """Since the last time: the watch, the Change, and the name in its folder."""
        try:
            events = os.read(self._descriptor, 1 << 20) if self._descriptor >= 0 else b""
        except BlockingIOError:
            return
        at = 0
        while at < len(events):
            watch, change, _, size = _EVENT.unpack_from(events, at)
            at += _EVENT.size + size
            yield watch, change, os.fsdecode(events[at - size : at].rstrip(b"\0"))

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

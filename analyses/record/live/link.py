"""Carries news from the recorder to the screen, and never keeps the recorder waiting.

The screen asks, and the recorder answers with all that is new, as a file in memory. So at most one answer is under
way, and a screen that is suspended has none pile up in the socket.
"""

import os
import pickle
import socket
from collections.abc import Iterator
from contextlib import suppress

from analyses.record.live.evidence import Evidence
from analyses.record.live.log import MOST_ENTRIES
from analyses.record.live.news import Found, News

_MOST_FILES = 16  # in one answer
_CROWDED_OUT = "it had to make room while the screen was stopped"


class Outbox:
    def __init__(self, end: socket.socket, most_bytes: int) -> None:
        self._end, self._most_bytes = end, most_bytes
        self._news: dict[object, News] = {}  # the latest of each incident, and of each other kind

    def add(self, news: News) -> None:
        key = news.number if isinstance(news, Found) else type(news)
        before = self._news.pop(key, None)
        if isinstance(news, Found) and isinstance(before, Found) and not news.evidence:
            news = news._replace(evidence=before.evidence, lack=news.lack or before.lack)
        self._news[key] = news
        if len(self._news) > MOST_ENTRIES:
            del self._news[next(iter(self._news))]
        size = 0
        for place, (found, evidence) in enumerate(reversed(self._files())):
            size += evidence.size
            if place >= _MOST_FILES or (place and size > self._most_bytes):
                self._news[found.number] = found._replace(evidence=None, lack=_CROWDED_OUT)

    def _files(self) -> list[tuple[Found, Evidence]]:
        return [(one, one.evidence) for one in self._news.values() if isinstance(one, Found) and one.evidence]

    def send(self, may_wait: bool = False) -> None:
        """If the screen has asked."""
        try:
            if not self._news or not self._end.recv(1, 0 if may_wait else socket.MSG_DONTWAIT):
                return
        except BlockingIOError:
            return
        files = self._files()
        plain = [one._replace(evidence=None) if isinstance(one, Found) else one for one in self._news.values()]
        with os.fdopen(os.memfd_create("news"), "wb") as memory:
            pickle.dump((plain, [found.number for found, _ in files]), memory)
            memory.seek(0)
            socket.send_fds(self._end, [b"!"], [memory.fileno(), *(evidence.descriptor for _, evidence in files)])
        self._news.clear()


def news_from(end: socket.socket) -> Iterator[News]:
    """Until the recorder has ended."""
    with suppress(ConnectionError):
        while end.send(b"?") and (descriptors := socket.recv_fds(end, 1, 1 + _MOST_FILES)[1]):
            with os.fdopen(descriptors[0], "rb") as memory:
                batch, numbers = pickle.load(memory)
            files = dict(zip(numbers, map(Evidence, descriptors[1:]), strict=False))  # short at the limit on open files
            for news in batch:
                yield news._replace(evidence=files.pop(news.number, None)) if isinstance(news, Found) else news

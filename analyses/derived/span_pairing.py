"""Pairs beginnings with ends. It knows nothing of the events that they come from."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from analyses.model.application import AppSpan, Doubt


class _Opened(NamedTuple):
    actor: int
    time: int
    name: int
    depth: int
    token: Hashable


class Pairing:
    """Spans with one key nest: an end closes the latest."""

    def __init__(self) -> None:
        self.rows = array("q")
        self._open: dict[Hashable, list[_Opened]] = defaultdict(list)
        self._depths: dict[int, int] = defaultdict(int)

    def begin(self, key: Hashable, actor: int, time: int, name: int, token: Hashable = None) -> None:
        self._open[key].append(_Opened(actor, time, name, self._depths[actor], token))
        self._depths[actor] += 1

    def end(self, key: Hashable, actor: int, time: int, token: Hashable = None) -> None:
        """With a token, it closes the latest that has it. Those above were left by a longjmp, at a time unknown."""
        stack = self._open.get(key, [])
        place = next((n for n in reversed(range(len(stack))) if token is None or stack[n].token == token), None)
        if place is None:
            return
        self._close(stack[place], actor, time, 0)
        for opened in stack[place:]:
            self._depths[opened.actor] -= 1
        del stack[place:]
        if not stack:
            del self._open[key]

    def finish(self, last_time: Callable[[int], int]) -> None:
        """`last_time` is when an actor was last alive in the trace."""
        for stack in self._open.values():
            for opened in stack:
                self._close(opened, opened.actor, max(last_time(opened.actor), opened.time), Doubt.UNFINISHED)

    def _close(self, opened: _Opened, actor: int, time: int, doubts: int) -> None:
        self.rows.extend(AppSpan(opened.actor, opened.time, time, opened.name, opened.depth, actor, doubts).values())

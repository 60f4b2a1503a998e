"""Pairs beginnings with ends. It knows nothing of the events that they come from."""

from collections.abc import Callable, Hashable

import cython
from cython.cimports.analyses.model.application import AppSpan
from cython.cimports.analyses.native.rows import Rows

from analyses.model import application


class Opened:
    """A span that has begun."""

    def fill(self, actor: int, time: int, name: int, depth: int, token: Hashable) -> None:
        """The arguments of an `__init__` would each be made into an object."""
        self.actor, self.time, self.name, self.depth, self.token = actor, time, name, depth, token
        self.is_async = False


class Pairing:
    """Spans with one key nest: an end closes the latest."""

    def __init__(self) -> None:
        self.rows = Rows(application.AppSpan.width)
        self.stacks: dict[Hashable, list[Opened]] = {}
        self.depths = Rows(1)  # by actor

    def depth_of(self, actor: int) -> cython.p_longlong:
        while self.depths.count <= actor:
            self.depths.add()[0] = 0
        return self.depths.at(actor)

    def begin(self, key: Hashable, actor: int, time: int, name: int, token: Hashable) -> Opened:
        opened, depth, stack = Opened.__new__(Opened), self.depth_of(actor), self.stacks.get(key)
        opened.fill(actor, time, name, depth[0], token)
        if stack is None:
            self.stacks[key] = [opened]
        else:
            stack.append(opened)
        depth[0] += 1
        return opened

    def end(self, key: Hashable, actor: int, time: int, token: Hashable) -> None:
        """With a token, it closes the latest that has it. Those above were left by a longjmp, at a time unknown."""
        stack = self.stacks.get(key)
        if stack is None:
            return
        for place in range(len(stack) - 1, -1, -1):
            opened = stack[place]
            if token is None or opened.token == token:
                break
        else:
            return
        self.close(opened, actor, time, 0)
        while len(stack) > place:
            opened = stack.pop()
            self.depth_of(opened.actor)[0] -= 1
        if not stack:
            del self.stacks[key]

    def finish(self, last_time: Callable[[int], int]) -> None:
        """`last_time` is when an actor was last alive in the trace."""
        for stack in self.stacks.values():
            for opened in stack:
                end = max(last_time(opened.actor), opened.time)
                self.close(opened, opened.actor, end, application.Doubt.UNFINISHED)

    def close(self, opened: Opened, actor: int, time: int, doubts: int) -> None:
        span = cython.cast(cython.pointer[AppSpan], self.rows.add())
        span.actor, span.begin, span.end, span.name = opened.actor, opened.time, time, opened.name
        span.depth, span.end_actor, span.doubts = opened.depth, actor, doubts
        span.is_async = opened.is_async or actor != opened.actor

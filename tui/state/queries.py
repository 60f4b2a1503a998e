"""Runs queries off the screen's thread. A pane asks for what it needs each time that it is drawn."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import Context
from dataclasses import dataclass, field
from itertools import islice
from operator import length_hint
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from analyses.base.cancel import QUIET_S, Progress, checkpoint, is_cancelled, on_progress

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_Key = tuple[Hashable, ...]  # a function and its arguments
_FRAME_S = 0.008  # how long a frame waits for answers before it is drawn without them
_LONGEST_PAUSE_S = 0.05  # a key may change nothing, or a paused query may hold a lock that the frame needs
_ANSWERS_KEPT = 96
_LARGE_ROWS = 5000  # of a function's answers that hold this many, only one is kept
_WORKERS = 4


@dataclass
class _Query:
    arguments: tuple[object, ...]  # kept alive, as the key may hold their ids
    future: Future[Any] = field(default_factory=Future)
    unwanted: threading.Event = field(default_factory=threading.Event)
    items: list[Any] = field(default_factory=list)
    is_large: bool = False
    started: float = field(default_factory=time.monotonic)
    progress: Progress = field(default_factory=Progress)
    is_stopped: bool = False  # by the user; it keeps its items, and is not started again until `resume`

    @property
    def is_running(self) -> bool:
        return not self.is_stopped and not self.future.done()

    def tell(self, progress: Progress) -> None:
        self.progress = progress

    def stop(self) -> None:
        self.is_stopped = True
        self.unwanted.set()
        self.future.cancel()

    def cancel(self) -> None:
        self.unwanted.set()
        self.future.cancel()
        del self.future  # its callback and traceback lead back here, and would keep the answer until a collection


class _Errand(NamedTuple):
    query: _Query
    then: Callable[[Any], None]


def _least_first(progress: Progress) -> tuple[bool, float]:
    return progress.fraction is None, progress.fraction or 0


def _identify(value: object) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return id(value)
    return value


class Queries:
    """Answers are remembered. A query that the latest frame no longer asked for is cancelled."""

    def __init__(self, on_answer: Callable[[], object]) -> None:
        self._on_answer = on_answer
        self._pool = ThreadPoolExecutor(_WORKERS, "query")
        self._queries: OrderedDict[_Key, _Query] = OrderedDict()
        self._asked: set[_Key] = set()
        self._awaited: set[_Key] = set()  # those that the pane asked for
        self._errand: _Errand | None = None
        self._patience = self._paused_until = 0.0
        self._may_run = threading.Event()  # before `_paused_until`

    @property
    def is_busy(self) -> bool:
        return self.has_errand or any(query.is_running for query in self._queries.values())

    @property
    def has_errand(self) -> bool:
        return self._errand is not None

    @property
    def progress(self) -> str:
        """Of the errand, or else of the queries that keep the pane waiting, once they are slow."""
        running = [self._errand.query] if self._errand else [one for one in self._of_pane() if one.is_running]
        if running and (seconds := time.monotonic() - min(one.started for one in running)) >= QUIET_S:
            return min((one.progress for one in running), key=_least_first).describe(seconds)
        return "working…" if self._errand else ""

    @property
    def is_stopped(self) -> bool:
        """Whether the pane lacks an answer because the user cancelled it."""
        return any(query.is_stopped for query in self._of_pane())

    def _of_pane(self) -> list[_Query]:
        return [self._queries[key] for key in self._awaited if key in self._queries]

    def stop(self) -> None:
        for query in self._of_pane():
            if query.is_running:
                query.stop()

    def resume(self) -> None:
        for key in [key for key, query in self._queries.items() if query.is_stopped]:
            self._queries.pop(key).cancel()

    def be_patient(self, seconds: float) -> None:
        """From now on, wait this long in all for answers, but not for a query that is older than that."""
        self._patience = seconds

    def begin_action(self) -> None:
        """Queries pause until its frame is out. Each would take as large a share of the interpreter as the screen."""
        self.be_patient(_FRAME_S)
        self._paused_until = time.monotonic() + _LONGEST_PAUSE_S
        self._may_run.clear()

    def go_on(self) -> None:
        self._paused_until = 0
        self._may_run.set()

    def begin_frame(self) -> None:
        self.be_patient(_FRAME_S)
        self._asked.clear()
        self._awaited = self._asked

    def end_pane(self) -> None:
        """What the rest of the frame asks for keeps nobody waiting."""
        self._awaited = set(self._asked)

    def end_frame(self) -> None:
        functions = {function for function, *_ in self._asked}
        for key, query in list(self._queries.items()):
            function, *_ = key
            is_spare = len(self._queries) > _ANSWERS_KEPT or (query.is_large and function in functions)
            # A failure is forgotten too, so that coming back tries again.
            if key not in self._asked and (
                is_spare or query.is_stopped or query.is_running or query.future.exception()
            ):
                self._queries.pop(key).cancel()

    def ask(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T | None:
        """The function's result, or None until it is there. Its exception is raised here."""
        query = self._find((function, *arguments), lambda _: function(*arguments))
        future: Future[T] = query.future
        return None if query.is_stopped or query.is_running else future.result()

    def collect(
        self, most: int, function: Callable[[*Arguments], Iterable[T]], *arguments: *Arguments
    ) -> tuple[list[T], bool]:
        """The first items that the function has yielded so far, and whether those are all that will come."""
        query = self._find((function, most, *arguments), lambda items: items.extend(islice(function(*arguments), most)))
        if is_done := not (query.is_stopped or query.is_running):
            query.future.result()
        return query.items[:], is_done

    def run_errand(self, function: Callable[[], T], then: Callable[[T], None]) -> None:
        """For a key press that needs an answer to take effect. It replaces the errand before it."""
        self.cancel_errand()
        self._errand = _Errand(self._start((), lambda _: function()), then)
        self.finish_errand()

    def finish_errand(self) -> None:
        if self._errand and self._errand.query.future.done():
            (query, then), self._errand = self._errand, None
            then(query.future.result())

    def cancel_errand(self) -> None:
        if self._errand:
            self._errand.query.cancel()
        self._errand = None

    def forget(self) -> None:
        self._asked, self._awaited = set(), set()  # their keys hold the trace
        while self._queries:
            self._queries.popitem()[1].cancel()

    def close(self) -> None:
        self.cancel_errand()
        self.forget()
        self._pool.shutdown(wait=False)

    def _find(self, arguments: tuple[object, ...], work: Callable[[list[Any]], object]) -> _Query:
        key = tuple(map(_identify, arguments))
        if key in self._queries:
            self._wait_for(self._queries[key])
        else:
            self._queries[key] = self._start(arguments, work)
        self._queries.move_to_end(key)
        self._asked.add(key)
        return self._queries[key]

    def _start(self, arguments: tuple[object, ...], work: Callable[[list[Any]], object]) -> _Query:
        query = _Query(arguments)

        def is_unwanted() -> bool:
            if (left := self._paused_until - time.monotonic()) > 0:
                self._may_run.wait(left)
            return query.unwanted.is_set()

        def run() -> object:
            is_cancelled.set(is_unwanted)
            on_progress.set(query.tell)
            checkpoint()
            answer = work(query.items)
            query.is_large = any(length_hint(held) > _LARGE_ROWS for held in (answer, *arguments))
            return answer

        query.future = self._pool.submit(Context().run, run)  # a worker's own context would keep its last query
        self._wait_for(query)
        if not query.future.done():
            query.future.add_done_callback(lambda _: query.unwanted.is_set() or self._on_answer())
        return query

    def _wait_for(self, query: _Query) -> None:
        now = time.monotonic()
        if (left := query.started + self._patience - now) > 0 and query.is_running:
            self._may_run.set()
            wait([query.future], left)
            self._may_run.clear()
            self._patience -= time.monotonic() - now

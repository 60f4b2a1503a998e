"""Child processes, for all that takes long. The recorder itself must keep emptying the buffers."""

import multiprocessing
import os
import pickle
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from analyses.base.errors import TraceError
from analyses.record.perf_events import calls
from analyses.record.system import failure

RECORDER_NAME, HELPER_NAME = "lttui-record", "lttui-check"
_KEPT_BYTES = 2 << 20  # of the file, as fresh pages cost more than the copy
_NICE = 10  # any nicer, and a busy machine would never let it run


def take_name(name: str) -> None:
    """A trace's reader knows the recorder by it."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)


def cpu_ns() -> int:
    """What this process has used."""
    return time.process_time_ns()


class Helper:
    """A fork in which the methods of one object run, one call at a time.

    Arguments and results pass through a file in memory. A pipe would keep the recorder waiting for a process that may
    not get a CPU.
    """

    def __init__(self, worker: object, on_start: Callable[[], None] = lambda: None) -> None:
        self._memory = os.memfd_create("lttui")
        self._pipe, theirs = multiprocessing.Pipe()
        arguments = worker, on_start, theirs, self._pipe, self._memory
        self._process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()
        self.pid = self._process.pid or 0
        self.cpu_ns = 0  # as of its last answer
        self._then: Callable[[Any], None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()
        os.close(self._memory)

    def fileno(self) -> int:
        return self._pipe.fileno()

    @property
    def is_busy(self) -> bool:
        return self._then is not None

    def ask(self, then: Callable[[Any], None], method: str, *arguments: object) -> None:
        """`collect` passes the result to `then`."""
        with suppress(BrokenPipeError):  # `collect` tells that it has ended
            _send(self._pipe, self._memory, (method, arguments))
        self._then = then

    def collect(self, within_s: float | None = 0) -> None:
        """It waits so long for the answer; with None, until it comes."""
        if not self._then or not self._pipe.poll(within_s):
            return
        try:
            answer, self.cpu_ns = _receive(self._pipe, self._memory)
        except (EOFError, OSError):
            raise TraceError(
                "the process that checks the recording has ended; if memory ran out, lower --memory"
            ) from None
        then, self._then = self._then, None
        if isinstance(answer, TraceError):
            raise answer
        then(answer)


def _send(pipe: Connection, memory: int, message: object) -> None:
    with open(memory, "wb", closefd=False) as file:
        file.seek(0)
        pickle.dump(message, file, pickle.HIGHEST_PROTOCOL)
        file.truncate(max(file.tell(), _KEPT_BYTES))
    pipe.send_bytes(b"!")


def _receive(pipe: Connection, memory: int) -> Any:
    pipe.recv_bytes()
    with open(memory, "rb", closefd=False) as file:
        file.seek(0)
        return pickle.load(file)


def _serve(
    worker: object, on_start: Callable[[], None], pipe: Connection, parents_end: Connection, memory: int
) -> None:
    parents_end.close()
    calls.die_with_parent()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    take_name(HELPER_NAME)
    on_start()
    started_ns = cpu_ns()
    os.nice(_NICE)
    with suppress(OSError):  # it then preempts nobody as it wakes
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(EOFError):
        while True:
            method, arguments = _receive(pipe, memory)
            try:
                answer = getattr(worker, method)(*arguments)
            except TraceError as error:
                answer = error
            except OSError as error:
                answer = failure("check the recording", error)
            _send(pipe, memory, (answer, cpu_ns() - started_ns))

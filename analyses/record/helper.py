"""A second process, for all that takes long. The first must keep emptying the buffers."""

import multiprocessing
import os
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from analyses.base.errors import NoSchedulingError, TraceError
from analyses.record import calls
from analyses.record.output import Destination, unwritable
from analyses.record.perf_file import PerfFile
from analyses.record.progress import Seen
from analyses.record.system import failure

if TYPE_CHECKING:
    from analyses.record.stacks.code_watch import Reach

RECORDER_NAME, HELPER_NAME = "lttui-record", "lttui-check"
_NICE = 10  # any nicer, and a busy machine would never let it run


class Saved(NamedTuple):
    path: Path
    sentence: str
    added_bytes: int  # for names
    problem: str | None


def take_name(name: str) -> None:
    """A trace's reader knows the recorder by it."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)


class Helper:
    """It is forked before any event is open, and so holds none. Both processes have `memory`, a file in memory."""

    def __init__(self) -> None:
        self.memory = os.memfd_create("lttui")
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(theirs, self._pipe, self.memory)
        )
        self._process.start()
        theirs.close()
        self.pid = self._process.pid or 0
        self._then: Callable[[Any], None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()
        os.close(self.memory)

    def fileno(self) -> int:
        return self._pipe.fileno()

    @property
    def is_busy(self) -> bool:
        return self._then is not None

    def ask(self, then: Callable[[Any], None], job: str, *arguments: object) -> None:
        """`job` is `check`, `backdate` or `save`, and works on `memory`. `collect` passes its result to `then`."""
        self._pipe.send((job, arguments))
        self._then = then

    def collect(self, may_wait: bool = False) -> None:
        if not self._pipe.poll(None if may_wait and self.is_busy else 0):
            return
        try:
            answer = self._pipe.recv()
        except (EOFError, OSError):
            raise TraceError(
                "the process that checks the recording has ended; if memory ran out, lower --memory"
            ) from None
        then, self._then = self._then, None
        if isinstance(answer, TraceError):
            raise answer
        if then:
            os.ftruncate(self.memory, 0)
            then(answer)


def _serve(pipe: Connection, parents_end: Connection, memory: int) -> None:
    parents_end.close()
    calls.die_with_parent()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    take_name(HELPER_NAME)
    os.nice(_NICE)
    with suppress(OSError):  # it then preempts nobody as it wakes
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    from analyses.record import checks
    from analyses.record.notes import backdating

    def save(memory: int, destination: Destination, seen: Seen | None, file: PerfFile, reach: "Reach | None") -> Saved:
        problem, size = None, os.fstat(memory).st_size
        if reach:
            from analyses.record.stacks.user_names import save_names

            problem = save_names(file, reach, destination.room)
        return Saved(_copy_out(memory, destination), explain(memory, seen), os.fstat(memory).st_size - size, problem)

    def explain(memory: int, seen: Seen | None) -> str:
        try:
            return checks.explain(memory, seen)
        except NoSchedulingError:
            return "no thread ran"
        except TraceError as error:
            return seen.sentence if seen else str(error)

    jobs: dict[str, Callable[..., object]] = {"check": checks.check, "backdate": backdating.backdate, "save": save}
    with suppress(EOFError):
        while True:
            job, arguments = pipe.recv()
            try:
                pipe.send(jobs[job](memory, *arguments))
            except TraceError as error:
                pipe.send(error)
            except OSError as error:
                pipe.send(failure(f"{job} the recording", error))


def _copy_out(memory: int, destination: Destination) -> Path:
    path, descriptor = destination.create()
    try:
        with Path(f"/proc/self/fd/{memory}").open("rb") as source, os.fdopen(descriptor, "wb") as target:
            shutil.copyfileobj(source, target)
    except OSError as error:
        path.unlink()
        raise unwritable(path, error) from None
    return path

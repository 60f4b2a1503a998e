"""The live view's flight recorder. It runs in a child of the screen, which so can never keep it from its buffers."""

import mmap
import multiprocessing
import os
import signal
import socket
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import GIGA, Range, format_length
from analyses.record.flight.helper import HELPER_NAME, RECORDER_NAME, take_name
from analyses.record.flight.lacks import lacks
from analyses.record.flight.recorder import FlightRecorder
from analyses.record.flight.stalls import watched_in
from analyses.record.flight.trigger import Trigger
from analyses.record.flight.watcher import start_watcher
from analyses.record.live.evidence import Evidence
from analyses.record.live.in_memory import InMemory
from analyses.record.live.link import Outbox, news_from
from analyses.record.live.news import Ended, Found, News, Pulse, Started
from analyses.record.live.overview import Overview, overview
from analyses.record.perf_events import calls
from analyses.record.perf_events.events import plan_events
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.tap import Tap
from analyses.record.progress import Controls, Incident, Progress
from analyses.record.system import System, failure
from analyses.trace import Trace

SCREEN_NAME = "lttui-live"
_LONGEST_SILENCE_NS = 3 * GIGA  # a look brings a pulse sooner
_REPEAT_NS = 60 * GIGA  # a repeat goes without a file only while files cost too much
_REPEATED = "it repeats an earlier one, and files came too fast for --cpu-budget"
_GONE = "its process has gone; if memory ran out, lower --memory and --max-size"


class Wanted(NamedTuple):
    level: str
    trigger: Trigger
    buffer_bytes: int | None
    evidence_bytes: int


class Recorder:
    """The screen's side. Make it before any thread is started, as it forks."""

    def __init__(self, system: System, wanted: Wanted) -> None:
        self._end, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(system, wanted, theirs, self._end)
        )
        with theirs:
            self._process.start()
        self._news = news_from(self._end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """It has nothing to save, and its events end with it."""
        self._process.kill()
        self._process.join()
        self._end.close()

    def wait_for_start(self) -> Started:
        """Its refusal is raised here."""
        first = next(self._news, Ended(f"the recorder did not start: {_GONE}"))
        if isinstance(first, Ended):
            raise TraceError(first.reason.replace("`sudo lttui record`", "`sudo lttui live`"))
        assert isinstance(first, Started)
        return first

    def __iter__(self) -> Iterator[News]:
        """The last is always an Ended."""
        with suppress(OSError):  # the socket has been closed
            for news in self._news:
                yield news._replace(cpu_ns=news.cpu_ns + time.process_time_ns()) if isinstance(news, Pulse) else news
                if isinstance(news, Ended):
                    return
        yield Ended(_GONE)

    def fire(self) -> None:
        """Asks for the last seconds. Until it is joined, no other process can get its pid."""
        if self._process.pid:
            os.kill(self._process.pid, signal.SIGUSR1)


def _serve(system: System, wanted: Wanted, end: socket.socket, screens_end: socket.socket) -> None:
    """Signals to the terminal's whole group are for the screen, which ends this process."""
    screens_end.close()
    calls.die_with_parent()
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    take_name(RECORDER_NAME)
    outbox = Outbox(end, wanted.evidence_bytes)
    try:
        reason = _Run(system, wanted, outbox).record()
    except TraceError as error:
        reason = str(error)
    except OSError as error:
        reason = str(failure("record", error))
    except Exception as error:  # printing it would garble the screen
        reason = " ".join(("lttui has a bug:", *traceback.format_exception(error, limit=-1)[1:]))
    outbox.add(Ended(reason))
    with suppress(OSError):
        outbox.send(may_wait=True)


def _overview(trigger: Trigger, trace: Trace, within: Range) -> Overview:
    if not trigger.processes and not trigger.groups:
        return overview(trace, within)
    watched, chosen = watched_in(trace, trigger), np.zeros(len(trace.threads), np.bool_)
    chosen[list(watched.threads if watched else ())] = True
    return overview(trace, within, chosen)


def _resident_bytes(pids: list[int]) -> int:
    """They share their code, which is counted once."""
    sizes = [[int(pages) for pages in System().read(f"proc/{pid}/statm").split()[1:3]] or [0, 0] for pid in pids]
    return mmap.PAGESIZE * (sum(resident - shared for resident, shared in sizes) + sizes[0][1])


class _Run:
    def __init__(self, system: System, wanted: Wanted, outbox: Outbox) -> None:
        self._system, self._wanted, self._outbox = system, wanted, outbox
        self._told_at, self._lack = 0, ""
        self._told_overview: object = None
        self._written: Evidence | None = None
        self._unended: set[int] = set()  # the incidents whose last file lacks their end

    def record(self) -> str:
        """Why it has ended."""
        system, wanted = self._system, self._wanted
        trigger = replace(wanted.trigger, count=None, repeat_ns=_REPEAT_NS, overview=partial(_overview, wanted.trigger))
        controls = Controls(on_round=self._on_round, on_incident=self._on_incident, on_saved=self._on_saved)
        signal.signal(signal.SIGUSR1, lambda *_: setattr(controls, "is_fired", True))
        plan, inventory = plan_events(system, wanted.level), Inventory(system)
        with ExitStack() as stack:
            watcher = stack.enter_context(start_watcher(trigger))
            stack.callback(inventory.close)
            self._own = {os.getppid(): SCREEN_NAME, os.getpid(): RECORDER_NAME, watcher.pid: HELPER_NAME}
            self._tap = stack.enter_context(Tap(system, plan, wanted.buffer_bytes, self._own, follows_cpus=True))
            self._destination = stack.enter_context(closing(InMemory(system, wanted.evidence_bytes)))
            controls.on_start = lambda: self._on_start(lacks(self._tap, inventory, trigger))
            self._flight = FlightRecorder(self._tap, inventory, self._destination, trigger, watcher)
            self._flight.run(controls)
        return self._flight.cut or "it was stopped"

    def _on_start(self, warnings: list[str]) -> None:
        self._outbox.add(Started(tuple(warnings), self._tap.plan.has_syscalls))
        self._outbox.send(may_wait=True)

    def _on_round(self, progress: Progress) -> None:
        is_new = progress.overview is not self._told_overview
        if is_new or progress.now >= self._told_at + _LONGEST_SILENCE_NS:
            self._told_at, self._told_overview = progress.now, progress.overview
            self._outbox.add(self._pulse(progress))
        self._outbox.send()

    def _pulse(self, progress: Progress) -> Pulse:
        memory_bytes = _resident_bytes(list(self._own)) + self._tap.buffer_bytes * len(self._tap.cpus)
        shed = f"events come too fast for --cpu-budget or --memory, so it sheds {progress.shed}" * bool(progress.shed)
        unchecked = f"{format_length(progress.unchecked_ns)} passed unchecked; raise --memory, or lower --level"
        problems = (*progress.problems, *[unchecked] * bool(progress.unchecked_ns))
        look = progress.overview if isinstance(progress.overview, Overview) else None
        return Pulse(progress.now, progress.events, progress.lost, progress.cpu_ns, memory_bytes, shed, problems, look)

    def _on_saved(self, incident: Incident, *_: object) -> None:
        """`_on_incident` follows at once."""
        self._unended = self._unended | {incident.number} if incident.is_going_on else self._unended - {incident.number}
        self._written = self._destination.take()
        self._lack = "" if self._written else self._flight.progress.problems[-1]

    def _on_incident(self, incident: Incident) -> None:
        is_followed = incident.is_going_on and not incident.is_given_up
        found = Found(
            incident.number, incident.seen, is_followed, self._written, _REPEATED if incident.is_repeat else self._lack
        )
        self._unended -= {incident.number} if incident.is_given_up else set()
        is_outdated = incident.number in self._unended and not incident.is_going_on
        self._outbox.add(found._replace(is_withdrawn=incident.is_withdrawn, is_outdated=is_outdated))
        self._written, self._lack = None, ""

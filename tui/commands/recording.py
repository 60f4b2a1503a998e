"""Runs a recording: its signals, the command that it may wrap, and what it prints."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING

import click

from analyses.base.errors import TraceError
from analyses.base.invocation import users_environment
from analyses.base.names import printable
from analyses.base.times import format_length
from analyses.record.flight.helper import HELPER_NAME, RECORDER_NAME, Helper, take_name
from analyses.record.flight.lacks import lacks
from analyses.record.flight.trigger import Trigger
from analyses.record.output import Destination
from analyses.record.perf_events.events import plan_events
from analyses.record.perf_events.existing import Inventory
from analyses.record.perf_events.tap import Tap
from analyses.record.plain import record_all
from analyses.record.progress import Controls, Incident, Progress, Seen
from analyses.record.stacks.copying import Copying, Ration
from analyses.record.system import System, failure
from tui import signals
from tui.commands.explore import explore
from tui.reports.record import StatusLines, cautions, counts, incident_json, incident_line, opening_command
from tui.target import Target, warn
from tui.words import plural

if TYPE_CHECKING:
    from analyses.detect.order.rows import FindingRow


@dataclass(frozen=True)
class Order:
    output: Path | None
    most_ns: int | None
    level: str
    most_bytes: int
    buffer_bytes: int | None
    command: tuple[str, ...]
    trigger: Trigger | None
    opens: bool
    copy_bytes: int | None = None
    as_json: bool = False


def run_order(order: Order) -> None:
    if order.command and shutil.which(order.command[0]) is None:
        raise TraceError(f"{order.command[0]}: no such program; check its name, and that it may be run")
    run = _Run(order, System())
    with run.catching_signals():
        try:
            path = run.record()
        except OSError as error:  # writing the output has errors of its own
            raise failure("record", error) from None
    status = run.status()
    if path and order.opens and run.ended_by in (None, signal.SIGINT):
        from analyses.locating import Options

        take_name("lttui")
        explore(Target(path, Options(), None, None))
    raise click.exceptions.Exit(status)


def _say(text: str) -> None:
    print(printable(f"lttui: {text}"), file=sys.stderr)


def _start_watcher(trigger: Trigger) -> Helper:
    from analyses.record.flight.watcher import start_watcher

    return start_watcher(trigger)


class _Run:
    def __init__(self, order: Order, system: System) -> None:
        self._order, self._system = order, system
        self._controls = Controls(
            order.most_ns,
            on_round=self._on_round,
            on_incident=self._on_incident,
            on_saved=self._on_saved,
        )
        self._inventory = Inventory(system)
        self._child: subprocess.Popen[bytes] | None = None
        self._file_limits = resource.getrlimit(resource.RLIMIT_NOFILE)  # the user's, which the command gets
        self._saved = self._announced = 0  # how many files; the number of the last incident
        self._unended: dict[int, str] = {}  # by incident: the line for its file as it stands
        self._shed, self._problems = "", list[str]()  # as they were told
        self._ration: Ration | None = None
        self.ended_by: int | None = None

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """They only set flags, so no write is cut short. Under nohup, a hang-up stays ignored."""
        caught = [
            n for n in (*signals.ENDING, signal.SIGUSR1) if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN
        ]
        self._controls.bell = bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        before = {number: signal.signal(number, partial(self._on_signal, bell)) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_IGN if number == signal.SIGUSR1 else handler)
            os.close(bell)

    def _on_signal(self, bell: int, number: int, _: FrameType | None) -> None:
        if number == signal.SIGUSR1:
            self._controls.is_fired = True
        else:
            self._controls.is_stopped, self.ended_by = True, self.ended_by or number
        os.eventfd_write(bell, 1)

    def record(self) -> Path | None:
        """The file, unless it is a flight recorder."""
        order, system = self._order, self._system
        memory_bytes = order.trigger.memory_bytes if order.trigger else None
        copying = Copying(order.copy_bytes, memory_bytes) if order.copy_bytes else None
        plan = plan_events(system, order.level, copying)
        trigger = order.trigger
        destination = Destination(order.output, order.most_bytes, rotates=trigger is not None and trigger.count is None)
        take_name(RECORDER_NAME)
        with ExitStack() as stack:
            watcher = stack.enter_context(_start_watcher(trigger)) if trigger and trigger.over_ns else None
            stack.callback(self._inventory.close)
            own = {os.getpid(): RECORDER_NAME} | ({watcher.pid: HELPER_NAME} if watcher else {})
            self._lines = StatusLines(list(own), trigger is not None, is_shown=not order.command)
            stack.callback(self._lines.clear)
            self._lines.show_start()
            tap = stack.enter_context(Tap(system, plan, order.buffer_bytes, own, follows_cpus=trigger is not None))
            self._controls.on_start = partial(self._on_start, tap)
            self._ration = tap.ration
            if trigger:
                from analyses.record.flight.recorder import FlightRecorder

                flight = FlightRecorder(tap, self._inventory, destination, trigger, watcher)
                flight.run(self._controls)
                for line in self._unended.values():
                    self._print(line)
                self._conclude(f"{plural(self._saved, 'incident')} saved", flight.progress, flight.cut)
                return None
            path, progress, cut = record_all(tap, self._inventory, destination, self._controls)
            self._conclude(f"saved {path}", progress, cut)
            return path

    def _on_start(self, tap: Tap) -> None:
        order, trigger = self._order, self._order.trigger
        self._lines.clear()
        warn(lacks(tap, self._inventory, trigger))
        if order.copy_bytes:
            warn(["the recording will hold copies of stacks, with whatever data the programs keep there"])
        if trigger:
            delay = f"a delay of {format_length(trigger.over_ns)} or more, or " if trigger.over_ns else ""
            _say(f"waiting for {delay}`kill -USR1 {os.getpid()}`; Ctrl-C ends the wait")
        else:
            _say(f"recording{'' if order.most_ns is None else f' for {format_length(order.most_ns)}'}; Ctrl-C ends it")
        if order.command:
            restore = partial(resource.setrlimit, resource.RLIMIT_NOFILE, self._file_limits)
            try:
                self._child = subprocess.Popen(order.command, env=users_environment(), preexec_fn=restore)
            except OSError as error:
                warn([f"cannot run {order.command[0]}: {error.strerror}"])
                self._controls.is_stopped = True

    def _on_round(self, progress: Progress) -> None:
        self._controls.is_stopped |= self._child is not None and self._child.poll() is not None
        news = [problem for problem in progress.problems if problem not in self._problems]
        if progress.shed != self._shed:
            fast = f"events come too fast for --cpu-budget or --memory, so it sheds {progress.shed}"
            news.append(fast if progress.shed else "it records all its events again")
        self._shed, self._problems = progress.shed, progress.problems[:]
        if news:
            self._lines.clear()
            warn(news)
        self._lines.show(progress)

    def _on_incident(self, incident: Incident) -> None:
        if incident.is_repeat and incident.seen:
            self._print(self._line(incident, incident.seen.sentence, None))
        elif incident.is_given_up and incident.number in self._unended:
            self._print(self._unended.pop(incident.number))
        elif incident.seen and not incident.path and incident.number > self._announced and not self._is_log:
            self._announce(incident.number, incident.seen)

    def _announce(self, number: int, seen: Seen) -> None:
        """Its file takes a while. One that is going on may yet turn out to be no stall."""
        if not seen.is_going_on:
            self._announced = number
            self._lines.clear()
            _say(f"caught a delay of {format_length(seen.length)}; saving it")

    @property
    def _is_log(self) -> bool:
        return self._order.as_json or (self._order.trigger is not None and self._order.trigger.count is None)

    def _on_saved(self, incident: Incident, headline: str, row: "FindingRow | None") -> None:
        """A script that counts on a line for each file gets it when the file is final. A log gets news at once."""
        self._saved += incident.path is not None and not incident.is_update
        will_grow = incident.is_going_on and not incident.is_given_up and not self._controls.is_stopped
        line = self._line(incident, headline, row)
        self._lines.clear()
        self._unended.pop(incident.number, None)
        if will_grow and not self._is_log:
            self._unended[incident.number] = line
            _say(line)
        else:
            self._print(line)
        if incident.path:
            _say(f"open it with: {opening_command(incident.path)}")
        if incident.path and will_grow:
            _say("it is still going on; the file will get its end too")

    def _line(self, incident: Incident, headline: str, row: "FindingRow | None") -> str:
        return incident_json(incident, headline, row) if self._order.as_json else incident_line(incident, headline)

    def _print(self, line: str) -> None:
        self._lines.clear()
        with suppress(OSError):  # the terminal may be gone, and there may be more to save
            print(line, flush=True)

    def _conclude(self, outcome: str, progress: Progress, cut: str | None) -> None:
        self._lines.clear()
        problems = [problem for problem in progress.problems if problem not in self._problems]
        warn([f"the recording ended early, as {cut}"] * bool(cut) + problems + cautions(progress))
        if self._ration and self._ration.paused_ns:
            paused = format_length(self._ration.paused_ns)
            warn([f"for {paused}, switches came too fast to copy their stacks; those have only frame pointers' frames"])
        _say(f"{outcome}: {counts(progress)}")
        if progress.worst and not self._saved:
            _say(f"the longest delay: {progress.worst[0].sentence}")

    def status(self) -> int:
        """Ctrl-C is the usual way to end. A command is waited for, and its status is passed on."""
        if self.ended_by in (signal.SIGTERM, signal.SIGHUP):
            if self._child:
                self._child.send_signal(self.ended_by)
            return 128 + self.ended_by
        if self._child is None:
            return 126 if self._order.command else 0
        status = self._child.wait()
        return status if status >= 0 else 128 - status

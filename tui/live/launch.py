"""Starts the recorder, and then the screen. Afterwards it leaves the incidents in the terminal's scrollback."""

import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.errors import TraceError
from analyses.base.names import printable
from analyses.record.flight.helper import take_name
from analyses.record.live.log import Log
from analyses.record.live.recorder import SCREEN_NAME, Recorder, Wanted
from analyses.record.live.saver import Saver
from analyses.record.system import System, failure
from tui.app.launch import favour_the_screen, needs_ascii, prepare_for_app
from tui.collector import collect_in_small_steps
from tui.reports.record import opening_command
from tui.target import warn

if TYPE_CHECKING:
    from tui.live.board import Board

_MOST_PRINTED = 10


def launch(system: System, wanted: Wanted, output: Path | None, use_ascii: bool) -> None:
    saver = Saver(output)
    take_name(SCREEN_NAME)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        recorder = Recorder(system, wanted)
    except OSError as error:
        raise failure("start the recorder", error) from None
    with recorder:
        prepare_for_app()
        from tui.live.app import LiveApp  # while the recorder starts
        from tui.live.board import Board, Setting

        started, trigger = recorder.wait_for_start(), wanted.trigger
        signal.signal(signal.SIGUSR1, lambda *_: recorder.fire())
        only = ", ".join((*trigger.groups, *trigger.processes))
        machine = os.uname().nodename, os.uname().release
        setting = Setting(*machine, trigger.over_ns, trigger.keep_ns, only, started.has_requests, started.warnings)
        board = Board(setting, Log(wanted.evidence_bytes))
        app = LiveApp(board, recorder.fire, saver, use_ascii or needs_ascii())
        collect_in_small_steps()
        favour_the_screen()
        threading.Thread(target=app.listen, args=[recorder], daemon=True).start()
        try:
            broken = app.run_on_terminal()
        finally:
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    saver.finish()
    _print_outcome(board, saver)
    if app.awaits_evidence_to_save:
        warn(["it ended before the last file that you asked for was saved"])
    if broken or board.ended:
        raise broken or TraceError(f"the recording ended early, as {board.ended}")


def _print_outcome(board: "Board", saver: Saver) -> None:
    from tui.live.tables import incident_row

    rows = [incident_row(board, entry) for entry in board.log.entries if entry.seen]
    longest = sorted(rows, key=lambda row: -row.length_ns)[:_MOST_PRINTED]
    lines = [f"{row.at}  {row.sentence}" for row in sorted(longest, key=lambda row: row.epoch_ns)]
    lines += [f"and {len(rows) - len(longest):,} more, none of them longer"] if rows[len(longest) :] else []
    lines += (f"saved; open it with: {opening_command(path)}" for path in saver.saved)
    for text in lines:
        print(printable(text))
    warn([saver.failure] if saver.failure else [])

"""`lttui` with no argument: offers the traces in this folder, and the live view."""

import os
from datetime import datetime
from pathlib import Path

import click

from analyses.base.errors import TraceError
from analyses.base.invocation import program
from analyses.base.sizes import format_size
from analyses.sources.finding.nearby import Nearby, traces_in
from tui.app.launch import choose
from tui.commands import explore, live


def _line(trace: Nearby, kind_width: int) -> str:
    size = "folder" if trace.size is None else format_size(trace.size)
    try:
        when = f"{datetime.fromtimestamp(trace.changed_s):%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError, OSError):  # a file may claim any year
        when = ""
    return f"{when:16}  {size:>8}  {trace.kind:{kind_width}}  {trace.path.name or trace.path}"


def start(ctx: click.Context) -> None:
    try:
        folder = Path.cwd()
        traces, passed_over = traces_in(folder)
    except OSError as error:
        raise TraceError(f"this folder cannot be listed ({error.strerror}); name a trace") from None
    is_root, as_root = os.geteuid() == 0, f"`sudo {program()} live`"
    watch = "Watch this machine live, as top would" + ("" if is_root else f". That needs root: run {as_root}")
    kind_width = max((len(trace.kind) for trace in traces), default=0)
    heading = f"The traces in {folder}, newest first." if traces else f"No trace was found in {folder}."
    note = f"Enter opens, and q quits. `{program()} TRACE` opens any other, and `{program()} --help` says more."
    if passed_over:
        note = f"There are many files here, so the least likely {passed_over:,} were not read. {note}"
    place = choose(heading, [watch, *(_line(trace, kind_width) for trace in traces)], False, int(bool(traces)), note)
    if place == 0 and not is_root:
        raise TraceError(f"the live view needs root; run {as_root}")
    if place is not None:
        command, arguments = (explore.open_, [str(traces[place - 1].path)]) if place else (live.live, [])
        with command.make_context(command.name, arguments, ctx) as chosen:
            command.invoke(chosen)

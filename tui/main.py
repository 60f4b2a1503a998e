"""The entry point: the one place where errors become messages and exit statuses."""

import os
import shlex
import signal
import sys
from typing import NoReturn

import click

from analyses.base.errors import BrokenIndexError, SeveralTracesError, TraceError
from analyses.base.invocation import program
from analyses.base.names import printable
from tui import collector, signals
from tui.commands.group import cli
from tui.streams import OUTPUT, disconnect, prepare_streams


def main() -> NoReturn:
    collector.collect_rarely()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread per core, for nothing
    prepare_streams()
    if "_LTTUI_COMPLETE" in os.environ:
        cli.main(prog_name="lttui")
    try:
        signals.on_signal(signals.ENDING, signals.unwind)
        status = _run_and_flush(sys.argv[1:])
        signals.on_signal(signals.ENDING, lambda _: None)  # all that is left is to clean up
    except signals.Stopped as stopped:
        disconnect(OUTPUT)  # Python would flush it, and wait for a reader that has stalled
        status = stopped.status
    collector.skip_last_collections()
    sys.exit(status)


def _run_and_flush(arguments: list[str]) -> int:
    try:
        status = run(arguments)
        sys.stdout.flush()
    except OSError as error:
        disconnect(OUTPUT)  # Python would flush it again, and complain
        if isinstance(error, BrokenPipeError):  # as in `lttui events TRACE | head`
            return 128 + signal.SIGPIPE
        return _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except Exception as error:  # Python's own status would be 1, which says that a delay was found
        sys.excepthook(type(error), error, error.__traceback__)
        return os.EX_SOFTWARE
    return status


def run(arguments: list[str], may_retry: bool = True) -> int:
    try:
        with cli.make_context(shlex.quote(program()), list(arguments)) as context:
            cli.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else shlex.quote(program())
        return _fail(f"{error.format_message()} See `{command.removesuffix(' open')} --help`.")
    except MemoryError:
        return _fail("out of memory; try a shorter range, or --jobs 1")
    except SeveralTracesError as error:
        return _fail(str(error), *(f"  {shlex.quote(str(path))}  # {about}" for path, about in error.choices))
    except TraceError as error:
        if isinstance(error, BrokenIndexError) and may_retry and not context.meta.get("has_printed"):
            return run(arguments, may_retry=False)  # the damaged index is gone, so this builds a new one
        return _fail(str(error))
    return 0


def _fail(message: str, *details: str) -> int:
    print(*map(printable, (f"lttui: {message}", *details)), sep="\n", file=sys.stderr)
    return 2

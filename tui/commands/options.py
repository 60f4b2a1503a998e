"""Options that several commands share, and what they mean together."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from analyses.base.errors import TraceError
from analyses.base.frozen import frozen
from analyses.base.times import parse_length
from tui.progress import showing_progress
from tui.target import Target, warn

if TYPE_CHECKING:
    from tui.reports.output import Report

Command = Callable[..., None]
_MOST_ROWS = 1 << 40  # more than any trace has; a larger --limit would overflow what counts rows


class Length(click.ParamType[int, str]):
    name = "length"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_length(value)
        except TraceError as error:
            self.fail(f"{error}.", param, ctx)


class UserPath(click.Path):
    """Checked by whoever opens it, who can say more about what is wrong."""

    def __init__(self) -> None:
        super().__init__(readable=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if not str(value):
            self.fail("the path is empty.", param, ctx)
        if str(value) == "./-":  # which Path would make into `-`
            return Path(value).absolute()
        return Path(value).expanduser() if str(value).startswith("~/") else Path(value)  # as in --output=~/x


cache_dir_option = click.option(
    "--cache-dir", type=UserPath(), envvar="LTTUI_CACHE_DIR", metavar="DIR", help="Keep indexes here."
)
cpu_option = click.option(
    "--cpu", multiple=True, type=click.IntRange(0), metavar="N", help="Only this CPU; repeatable."
)
thread_option = click.option(
    "--thread", "-t", multiple=True, metavar="NAME_OR_TID", help="Only this thread; repeatable."
)
process_option = click.option(
    "--process", "-p", multiple=True, metavar="NAME_OR_PID", help="Only this process; repeatable."
)
group_option = click.option(
    "--group", multiple=True, metavar="NAME_OR_PATH", help="Only this unit, container or pod; repeatable."
)
min_option = click.option("--min", "min_ns", type=Length(), help="Only those at least this long.")
log_option = click.option("--log", is_flag=True, help="List every one, in time order.")
explain_option = click.option(
    "--explain", type=click.IntRange(1, _MOST_ROWS), metavar="N", help="Explain the Nth slowest, not the first."
)
pair_option = click.option(
    "--pair", multiple=True, metavar="BEGIN,END[,FIELD]", help="Two events that make a span; repeatable."
)
_OPENING: list[Callable[[Command], Command]] = [
    click.argument("trace", type=UserPath()),
    click.option("--begin", metavar="TIME", help="From this time: 620ms, 1.5s, 14:03:07.25, a date."),
    click.option("--end", metavar="TIME", help="Up to this time; +50ms counts from --begin."),
    click.option(
        "--reader", type=click.Choice(["native", "bt2"]), default="native", help="bt2 is slower, but reads more."
    ),
    click.option("--kallsyms", type=UserPath(), metavar="FILE", help="The traced boot's /proc/kallsyms, for names."),
    click.option("--symfs", type=UserPath(), metavar="DIR", help="Look for the traced binaries under this root."),
    click.option("--debuginfod", multiple=True, metavar="URL", help="Fetch missing symbols from this server."),
    click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Use at most N cores."),
    cache_dir_option,
    click.option(
        "--cache-limit",
        type=click.IntRange(0),
        envvar="LTTUI_CACHE_LIMIT",
        metavar="MIB",
        help="Evict the oldest indexes past this size.",
    ),
]
_OUTPUT: list[Callable[[Command], Command]] = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON; times are integer nanoseconds."),
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    click.option("--limit", "-n", type=click.IntRange(0), metavar="N", help="Print at most N rows."),
]
_TABLE: list[Callable[[Command], Command]] = [
    click.option("--sort", metavar="KEY", help="Sort by a column or JSON key; amounts go largest first."),
    click.option("--wide", "-w", is_flag=True, help="Print the columns that do not fit the terminal, too."),
]


@frozen
class Output:
    form: str
    limit: int | None
    is_wide: bool = False
    sort: str | None = None

    @property
    def room(self) -> int | None:
        return shutil.get_terminal_size().columns if sys.stdout.isatty() and not self.is_wide else None

    def print(self, report: "Report") -> None:
        from tui.reports.output import WRITERS

        warn(report.brief_warnings if self.form == "text" else report.warnings)
        shown = replace(report, room=self.room).sorted_by(self.sort, self.limit).limited(self.limit)
        meta = click.get_current_context().meta
        for line in WRITERS[self.form](shown):
            meta["has_printed"] = True
            sys.stdout.write(line + "\n")


def _decorated(command: Command, decorators: list[Callable[[Command], Command]]) -> Command:
    """Adds options after the command's own, which is the order of its help."""
    own = command.__dict__.pop("__click_params__", [])
    later_arguments = [param for param in own if isinstance(param, click.Argument)]
    command.__dict__["__click_params__"] = later_arguments[:]
    for decorator in reversed(decorators):
        command = decorator(command)
    command.__dict__["__click_params__"] += [param for param in own if param not in later_arguments]
    return command


def opens_trace(command: Command) -> Command:
    """Gives the command a Target as its first argument."""

    @wraps(command)
    def with_target(trace: Path, begin: str | None, end: str | None, cache_limit: int | None, **rest: Any) -> None:
        from analyses.locating import Options

        settings = {key: rest.pop(key) for key in ("cache_dir", "jobs", "reader", "kallsyms", "symfs", "debuginfod")}
        if cache_limit is not None:
            settings["cache_limit"] = cache_limit << 20
        command(Target(trace, Options(**settings), begin, end), **rest)

    return _decorated(with_target, _OPENING)


def prints_report(command: Command) -> Command:
    """Gives the command a Target and an Output as its first arguments."""

    @wraps(command)
    def with_output(target: Target, as_json: bool, as_csv: bool, limit: int | None, **rest: Any) -> None:
        if as_json and as_csv:
            raise click.UsageError("Choose one of --json and --csv.")
        form = "json" if as_json else "csv" if as_csv else "text"
        limit = None if limit is None else min(limit, _MOST_ROWS)
        with showing_progress():
            command(target, Output(form, limit, rest.pop("wide", False), rest.pop("sort", None)), **rest)

    return opens_trace(_decorated(with_output, _OUTPUT))


def prints_table(command: Command) -> Command:
    """As `prints_report`, for a table that can be sorted and is cut to the terminal's width."""
    return prints_report(_decorated(command, _TABLE))

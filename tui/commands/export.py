"""`lttui export`."""

import sys
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from analyses.base.errors import TraceError
from analyses.base.invocation import is_bundled
from analyses.base.names import printable
from analyses.base.times import Range
from tui.commands.options import UserPath, opens_trace
from tui.commands.triage import DEFAULT_ROWS
from tui.progress import showing_progress
from tui.target import Target, warn

if TYPE_CHECKING:
    from analyses.trace import Trace

_SPANS_A_BROWSER_HOLDS = 2_000_000


@click.command()
@opens_trace
@click.option(
    "--format",
    "form",
    type=click.Choice(["chrome", "parquet", "html"]),
    help="chrome: one JSON file for Perfetto (the default). parquet: a folder of tables. html: the worst incident.",
)
@click.option("--output", "-o", type=UserPath(), metavar="PATH", help="Where to write. JSON and HTML can go to stdout.")
@click.option("--force", "-f", is_flag=True, help="Replace files that exist.")
@showing_progress()
def export(target: Target, form: str | None, output: Path | None, force: bool) -> None:
    """Write files for Perfetto, DuckDB, Spark or a browser.

    \b
    Examples:
      lttui export trace/ --begin 600ms --end 700ms -o late.json
      lttui export trace/ --format parquet -o fleet/web-01
      lttui export trace/ --format html -o incident.html
    """
    from analyses.export.files import refuse_existing, refuse_inside
    from analyses.export.tables import TABLES
    from analyses.queries import health
    from analyses.queries.stacks.tallies import has_stacks

    output = None if output == Path("-") else output
    is_parquet = form == "parquet" if form else output is not None and (output.suffix == ".parquet" or output.is_dir())
    if output is not None:
        refuse_inside(target.path, output)
    elif is_parquet or sys.stdout.isatty():
        raise click.UsageError(f"Name a {'folder' if is_parquet else 'file'} with --output.")
    tables = {name: output / f"{name}.parquet" for name in TABLES} if is_parquet and output else {}
    if output is not None and not force:
        refuse_existing(output, *tables.values())
    if is_parquet and find_spec("pyarrow") is None:
        if is_bundled():
            raise TraceError("Parquet needs pyarrow; build this file with `make bundle BUNDLE_EXTRAS='[parquet]'`")
        raise TraceError("Parquet needs pyarrow; install it beside lttui with `pip install pyarrow`")
    trace, within = target.open()
    warn(health.warnings(trace, within, []))
    if tables:
        if not has_stacks(trace, on_cpu=True) and not tables["samples"].exists():
            del tables["samples"]
        if not trace.owners.groups.are_known and not tables["groups"].exists():
            del tables["groups"]
        _export_parquet(trace, within, tables)
    elif form == "html" or (form is None and output is not None and output.suffix == ".html"):
        _export_page(trace, within, output)
    else:
        _export_chrome(trace, within, output)


def _export_page(trace: "Trace", within: Range, output: Path | None) -> None:
    from analyses.describe.sentences import sentence
    from analyses.detect.order.ranking import triage
    from analyses.queries.criteria import Criteria
    from tui.panes.triage.web_page import incident_page

    trace.invocation = trace.invocation.absolute()
    incidents = triage(trace, within, Criteria(), DEFAULT_ROWS).incidents
    if not incidents:
        raise TraceError("no delay was found in this range, so there is no incident to write")
    page = incident_page(incidents[0]).encode() + b"\n"
    with _writing(trace, output) as file:
        file.write(page)
    _tell(output, sentence(incidents[0].explanation))


def _export_chrome(trace: "Trace", within: Range, output: Path | None) -> None:
    from analyses.export.chrome import write_chrome
    from analyses.queries.sched.threads import count_thread_spans

    spans = count_thread_spans(trace, within)
    if spans > _SPANS_A_BROWSER_HOLDS:
        warn([f"about {spans:,} spans may be more than a browser can open; --begin and --end choose fewer"])
    with _writing(trace, output) as file:
        count = write_chrome(trace, within, file)
    _tell(output, f"{count:,} events; open it in Perfetto (ui.perfetto.dev)")


def _export_parquet(trace: "Trace", within: Range, tables: dict[str, Path]) -> None:
    from analyses.export.files import make_folder
    from analyses.export.parquet import write_parquet

    for name, path in tables.items():
        make_folder(path.parent, trace.files)
        with _writing(trace, path) as file:
            count = write_parquet(trace, name, within, file)
        _tell(path, f"{count:,} rows")


def _writing(trace: "Trace", output: Path | None) -> AbstractContextManager[BinaryIO]:
    from analyses.export.files import exporting

    if output is None:
        click.get_current_context().meta["has_printed"] = True
    return nullcontext(sys.stdout.buffer) if output is None else exporting(output, trace.files)


def _tell(output: Path | None, about: str) -> None:
    if output is not None:
        print(printable(f"{output}: {about}"), file=sys.stderr)

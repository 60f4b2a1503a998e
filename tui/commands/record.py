"""`lttui record`."""

import math
from pathlib import Path

import click

from analyses.base.times import GIGA
from analyses.record.levels import FULL, LEVELS, STACKS
from tui.commands.options import Length, UserPath, group_option, process_option, thread_option

_SHORTEST_KEEP_NS = GIGA // 10
_REPEAT_NS = 60 * GIGA  # one noisy service must not push all other incidents out of the folder


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--output", "-o", type=UserPath(), help="A new file, or a folder.  [default: lttui-DATE-TIME.data]")
@click.option("--seconds", type=click.FloatRange(0, 1e9, min_open=True), metavar="N", help="End after this long.")
@click.option("--level", type=click.Choice(LEVELS), help=f"How much to record.  [default: {FULL}]")
@click.option(
    "--copy-stacks",
    type=click.IntRange(1, 63),
    metavar="KIB",
    help="Copy this much of user stacks, for code without frame pointers; try 16. They hold programs' data.",
)
@click.option("--when", "over_ns", type=Length(), help="Wait, and save only the time around a delay this long.")
@click.option("--keep", "keep_ns", type=Length(), help="How much to save; alone, it waits for SIGUSR1.  [default: 3s]")
@thread_option
@process_option
@group_option
@click.option("--count", type=click.IntRange(1), metavar="N", help="Go on until N incidents are saved.  [default: 1]")
@click.option(
    "--forever", is_flag=True, help="Go on without end. The folder's oldest incidents make room for new ones."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each incident.")
@click.option(
    "--max-size", type=click.IntRange(16), default=2048, show_default=True, metavar="MIB", help="Write no more."
)
@click.option("--memory", type=click.IntRange(1), metavar="MIB", help="Hold no more while waiting.  [default: 128]")
@click.option(
    "--cpu-budget",
    type=click.IntRange(1),
    metavar="PERCENT",
    help="Of one CPU, while waiting; past it, evidence is shed.  [default: 1 for each CPU, and at least 25]",
)
@click.option("--buffer", type=click.IntRange(1, 1024), metavar="MIB", help="The kernel's buffer for each CPU.")
@click.option("--no-open", is_flag=True, help="Do not open or triage the recording when it ends.")
@click.argument("command", nargs=-1, metavar="[-- COMMAND]")
def record(
    output: Path | None,
    seconds: float | None,
    level: str | None,
    copy_stacks: int | None,
    over_ns: int | None,
    keep_ns: int | None,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    group: tuple[str, ...],
    count: int | None,
    forever: bool,
    as_json: bool,
    max_size: int,
    memory: int | None,
    cpu_budget: int | None,
    buffer: int | None,
    no_open: bool,
    command: tuple[str, ...],
) -> None:
    """Record this machine, with no tracer installed. Needs root.

    \b
    Examples:
      sudo lttui record --seconds 5              record, then open it
      sudo lttui record -- ./deploy.sh           for as long as the command runs
      sudo lttui record --when 50ms --keep 3s    wait for a delay, save it, and say why
      sudo lttui record --when 1s --forever      save each such delay, for as long as it runs
    """
    from analyses.record.flight.trigger import Trigger
    from tui.commands.recording import Order, run_order

    if seconds is not None and math.isnan(seconds):
        raise click.UsageError("--seconds takes a number.")
    if over_ns == 0 or (keep_ns is not None and keep_ns < _SHORTEST_KEEP_NS):
        raise click.UsageError("--when must be longer than 0, and --keep at least 100ms.")
    if (thread or process or group) and over_ns is None:
        raise click.UsageError(
            "--thread, --process and --group narrow --when; a recording always has the whole machine."
        )
    is_flight = over_ns is not None or keep_ns is not None
    if (count or memory) and not is_flight:
        raise click.UsageError("--count and --memory need --when or --keep.")
    if (forever or as_json or cpu_budget) and not is_flight:
        raise click.UsageError("--forever, --json and --cpu-budget need --when or --keep.")
    if forever and count:
        raise click.UsageError("Give --forever or --count, and not both.")
    if copy_stacks and level not in (None, STACKS):
        raise click.UsageError("--copy-stacks needs --level stacks.")
    level, copy_bytes = level or (STACKS if copy_stacks else FULL), copy_stacks and copy_stacks << 10
    usual = Trigger()
    memory_bytes = memory << 20 if memory else usual.memory_bytes
    trigger = Trigger(
        over_ns=over_ns or 0,
        keep_ns=keep_ns or usual.keep_ns,
        threads=thread,
        processes=process,
        groups=group,
        count=None if forever else count or 1,
        memory_bytes=memory_bytes,
        cpu_share=cpu_budget and cpu_budget / 100,
        repeat_ns=_REPEAT_NS * forever,
    )
    most_ns = None if seconds is None else round(seconds * GIGA)
    sizes = max_size << 20, buffer << 20 if buffer else None
    flight = trigger if is_flight else None
    run_order(Order(output, most_ns, level, *sizes, command, flight, not no_open, copy_bytes, as_json))

"""`lttui live`."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from analyses.base.errors import TraceError
from analyses.base.times import GIGA
from analyses.record.levels import FULL, LEVELS
from tui.commands.options import Length, UserPath, group_option, process_option

_SHORTEST_KEEP_NS = GIGA // 10


@click.command()
@click.option("--when", "over_ns", type=Length(), default="100ms", show_default=True, help="List delays this long.")
@click.option("--keep", "keep_ns", type=Length(), default="3s", show_default=True, help="How much a freeze holds.")
@process_option
@group_option
@click.option("--level", type=click.Choice(LEVELS), default=FULL, show_default=True, help="How much to record.")
@click.option("--output", "-o", type=UserPath(), help="Where S saves: a folder, or a new file.  [default: here]")
@click.option("--max-size", type=click.IntRange(16), metavar="MIB", help="Memory for evidence.  [default: up to 512]")
@click.option("--memory", type=click.IntRange(1), metavar="MIB", help="Memory for the latest events.  [default: 128]")
@click.option("--cpu-budget", type=click.IntRange(1), metavar="PERCENT", help="Of one CPU; past it, evidence is shed.")
@click.option("--buffer", type=click.IntRange(1, 1024), metavar="MIB", help="The kernel's buffer for each CPU.")
@click.option("--ascii", "use_ascii", is_flag=True, help="Draw with ASCII only.")
def live(
    over_ns: int,
    keep_ns: int,
    process: tuple[str, ...],
    group: tuple[str, ...],
    level: str,
    output: Path | None,
    max_size: int | None,
    memory: int | None,
    cpu_budget: int | None,
    buffer: int | None,
    use_ascii: bool,
) -> None:
    """Watch this machine, as top would, and see why delays happen. Needs root.

    \b
    Examples:
      sudo lttui live                              F freezes and explores, S saves, G goes on
      sudo lttui live --when 20ms --group nginx    shorter delays, of one unit or container
    """
    if over_ns == 0 or keep_ns < _SHORTEST_KEEP_NS:
        raise click.UsageError("--when must be longer than 0, and --keep at least 100ms.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM", "dumb") == "dumb":
        raise TraceError("the live view needs a terminal; for a log, run `lttui record --when 100ms`")
    from analyses.record.flight.trigger import Trigger
    from analyses.record.live.in_memory import usual_evidence_bytes
    from analyses.record.live.recorder import Wanted
    from analyses.record.system import System
    from tui.live.launch import launch

    system, share = System(), cpu_budget and cpu_budget / 100
    trigger = Trigger(over_ns, keep_ns, processes=process, groups=group, cpu_share=share)
    trigger = replace(trigger, memory_bytes=memory << 20) if memory else trigger
    sizes = buffer << 20 if buffer else None, max_size << 20 if max_size else usual_evidence_bytes(system)
    launch(system, Wanted(level, trigger, *sizes), output, use_ascii)

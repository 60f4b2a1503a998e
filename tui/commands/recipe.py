"""`lttui recipe`."""

import click

from analyses.record.levels import FULL, LEVELS, STACKS


@click.command()
@click.option("--level", type=click.Choice(LEVELS), help=f"How much to record.  [default: {FULL}]")
@click.option("--snapshot", is_flag=True, help="Keep only the latest events, in memory, until asked.")
@click.option("--stacks", is_flag=True, help="Add call stacks; with --perf, also those of user code, and CPU samples.")
@click.option("--perf", is_flag=True, help="Use perf, and not LTTng.")
@click.option("--ftrace", is_flag=True, help="Use trace-cmd.")
@click.option("--tracefs", is_flag=True, help="Use nothing but the shell, and save text.")
@click.option("--seconds", type=click.IntRange(1), default=5, show_default=True, help="How long to record.")
def recipe(level: str | None, snapshot: bool, stacks: bool, seconds: int, **tracers: bool) -> None:
    """Print the commands that record a trace. Run them as root.

    \b
    Examples:
      lttui recipe
      lttui recipe --perf --level interrupts --seconds 30 | sudo sh
    """
    from analyses.record.recipe import RECIPES, Wish, overview

    chosen = [name for name, is_chosen in tracers.items() if is_chosen]
    if len(chosen) > 1:
        raise click.UsageError("Choose one of --perf, --ftrace and --tracefs.")
    if chosen or level or snapshot or stacks:
        lines = RECIPES[chosen[0] if chosen else "lttng"](
            Wish(level or FULL, snapshot, seconds, stacks or level == STACKS)
        )
    else:
        lines = overview(seconds)
    print(*lines, sep="\n")

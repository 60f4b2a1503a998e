"""`lttui` itself: the list of commands, and the rule that a bare trace means `open`."""

import sys
from collections import Counter
from difflib import get_close_matches
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from analyses import __version__
from analyses.base.invocation import Invocation
from tui.commands import (
    breakdown,
    cache,
    compare,
    events,
    explore,
    export,
    info,
    io,
    live,
    processes,
    recipe,
    record,
    requests,
    sched,
    spans,
    stacks,
    triage,
)
from tui.target import warn

_DEFAULT = "open"


def _repeats(command: click.Command, args: list[str]) -> list[str]:
    """A warning for each option that holds one value and is given several. Click would keep the last, silently."""
    _, _, given = command.make_parser(
        click.Context(command, resilient_parsing=True, **command.context_settings)
    ).parse_args(list(args))
    return [
        f"{option.opts[0]} takes one value and was given {count}; the last is used"
        for option, count in Counter(given).items()
        if count > 1 and isinstance(option, click.Option) and not option.multiple and not option.is_flag
    ]


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing and not (explore.has_screen() and sys.stdin.isatty()):
            raise click.exceptions.NoArgsIsHelpError(ctx)
        return super().parse_args(ctx, self._with_command_first(ctx, args))

    def _with_command_first(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] in (*ctx.help_option_names, "--version"):
            return args
        if args[0] == "record":  # what follows may be another program's words
            return args
        options = (p for command in self.commands.values() for p in command.params if isinstance(p, click.Option))
        with_value = {name for option in options if not option.is_flag for name in option.opts}
        words = [n for n, arg in enumerate(args) if arg[:1] != "-" and (n == 0 or args[n - 1] not in with_value)]
        word = args[words[0]] if words else ""
        is_trace = len(words) == 1 and word not in ("cache", "recipe", "live") and Path(word).exists()
        for n in [] if is_trace else words[:2]:
            if args[n] in self.commands:
                return [args[n], *args[:n], *args[n + 1 :]]
        if len(words) > 1 and not Path(word).exists() and (close := get_close_matches(word, self.commands, 1)):
            ctx.fail(f"No such command {word!r}; did you mean {close[0]!r}?")
        if form := next((arg for arg in args if arg in ("--json", "--csv")), None):
            example = f", as in `{Invocation(Path(word)).command('triage', form)}`" if word else ", such as triage"
            ctx.fail(f"{form} needs a command{example}.")
        return [_DEFAULT, *args]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:  # which it is while the shell completes a word
            warn(_repeats(command, rest))
        return name, command, rest

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


@click.group(
    cls=_Group,
    commands=[
        explore.open_,
        triage.triage,
        triage.explain,
        requests.requests,
        breakdown.breakdown,
        io.syscalls,
        io.io,
        processes.processes,
        sched.periodic,
        spans.spans,
        compare.compare,
        info.info,
        sched.cpus,
        sched.irqs,
        sched.noise,
        sched.threads,
        sched.groups,
        stacks.stacks,
        events.events,
        export.export,
        live.live,
        record.record,
        recipe.recipe,
        cache.cache,
    ],
    invoke_without_command=True,
    subcommand_metavar="[COMMAND] TRACE",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="lttui %(version)s")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Find what was late, and why, in a Linux kernel trace from LTTng, perf, ftrace or Perfetto.

    With no argument, it offers the traces in this folder, and the live view.

    \b
    Examples:
      lttui trace/                            explore it by keyboard
      lttui triage trace/ --fail-over 5ms     rank the delays; exit 1 if one is longer
      lttui explain trace/ --thread nginx     say why one thread was late
      lttui requests trace/                   time each server's requests; explain the slowest
      lttui irqs trace/ --min 100us --log     list the slow interrupts
      sudo lttui record --when 50ms           wait for a delay on this machine, and say why
    """
    if ctx.invoked_subcommand is None:
        from tui.commands.start import start

        start(ctx)

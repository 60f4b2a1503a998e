"""The commands that record what lttui needs."""

from itertools import islice

from analyses.model.recording import Family
from analyses.tracers.known import LTTNG, PERF

# Each level records its own events and those of the levels before it.
_ADDED_BY = {
    "scheduler": (
        "The cheapest: who waited for a CPU, and who held it",
        [Family.SWITCHES, Family.WAKERS, Family.WAKEUPS, Family.MIGRATIONS, Family.PROCESSES, Family.STATE_DUMP],
    ),
    "interrupts": (
        "Adds slow interrupt handlers and late timers",
        [Family.HARD_IRQS, Family.SOFTIRQS, Family.RAISES, Family.TIMERS, Family.VECTORS],
    ),
    "full": (
        "The costliest: adds syscalls, disks, memory, signals and packets, for blocked threads",
        [Family.DISK, Family.REQUESTS, Family.RECLAIM, Family.SIGNALS, Family.PACKETS, Family.SYSCALLS],
    ),
}
LEVELS = list(_ADDED_BY)
FULLEST = LEVELS[-1]
_CHOOSE_NAME = "name=lttui-$(date +%Y%m%d-%H%M%S)"
_SAY_NEXT = [
    'if $recorded && [ -d "$name" ]; then echo "Now run: lttui $name"',
    'else echo "No trace was made. The messages above say why." >&2; false; fi',
]


def _levels_up_to(level: str) -> list[tuple[str, list[Family]]]:
    """Each one's comment, and what it adds."""
    levels = islice(_ADDED_BY.items(), LEVELS.index(level) + 1)
    return [(f"# Level {name}. {about}.", families) for name, (about, families) in levels]


def _interruptible(*commands: str) -> list[str]:
    """Without the trap, Ctrl-C or a dropped connection would end the script and leave the tracer filling the disk."""
    return [
        "# Ctrl-C ends the wait early, and keeps the trace.",
        "trap : INT HUP TERM",
        *commands,
        "trap - INT HUP TERM",
    ]


# A recipe may be pasted or piped into a shell. So each command names its session, a new one, and touches no other.
# A step that fails cannot `exit`, which would close the user's shell, so variables say which steps have worked.
# The wait is in no `if`, since Ctrl-C makes an interactive shell drop the rest of one.
# Interactive zsh runs comments as commands, so they hold no separators or unpaired quotes.
def lttng_recipe(level: str, snapshot: bool, seconds: int) -> list[str]:
    mode = "--snapshot " if snapshot else ""
    lines = [
        _CHOOSE_NAME,
        "created=false ready=false recorded=false",
        f'lttng create "$name" {mode}--output="$PWD/$name" && created=true',
        '$created && lttng enable-channel -k -s "$name" --subbuf-size=2M --num-subbuf=8 lttui && ready=true',
        "",
        "if $ready; then",
    ]
    for comment, families in _levels_up_to(level):
        enabling = [line for family in families for line in LTTNG.enable_lines([family], '-k -s "$name" -c lttui')]
        lines += (f"  {line}" for line in (comment, *enabling))
    lines += ["fi", ""]
    lines += _interruptible('$ready && lttng start "$name" && recorded=true', f"$recorded && sleep {seconds}")
    if snapshot:  # the ring has long since overwritten the first list of threads
        lines.append('$recorded && lttng regenerate statedump -s "$name"')
        lines.append('$recorded && lttng snapshot record -s "$name" || recorded=false')
    return [*lines, '$ready && lttng stop "$name"', '$created && lttng destroy "$name"', *_SAY_NEXT]


def perf_recipe(level: str, seconds: int) -> list[str]:
    lines = [_CHOOSE_NAME]
    for comment, families in _levels_up_to(level):
        lines += ["", comment]
        for family in families:
            if names := PERF.events.get(family):
                earlier = "" if family == Family.SWITCHES else "$events,"
                # perf gives up if one event is unknown.
                condition = '[ "$(uname -m)" != x86_64 ] || ' if family == Family.VECTORS else ""
                lines.append(f'{condition}events="{earlier}{names}"')
    return [
        *lines,
        "",
        *_interruptible(f'perf record -a -k mono -m 16M -o "$name.data" -e "$events" -- sleep {seconds}'),
        "# Before 5.9 perf lacks --tod, which gives the time of day. Then the second command converts without it.",
        "recorded=false",
        'perf data convert -i "$name.data" --tod --to-ctf "$name" && recorded=true',
        '$recorded || { perf data convert -i "$name.data" --to-ctf "$name" && recorded=true; }',
        *_SAY_NEXT,
    ]


def overview(seconds: int) -> list[str]:
    """One script that shows every level, and after it the other ways to record, as comments."""
    snapshot = lttng_recipe(FULLEST, True, seconds)
    plain = lttng_recipe(FULLEST, False, seconds)
    perf_commands = [line.split(" && ")[0] for line in perf_recipe(FULLEST, seconds) if line.startswith("perf ")]
    return [
        f"# Run as root. This records for {seconds} s at the highest of three costs.",
        f"# To pay less: lttui recipe --level {' or '.join(LEVELS[:-1])}",
        *plain,
        "",
        "# For a rare problem, keep only the latest events: lttui recipe --snapshot",
        "# It changes or adds these commands:",
        *(f"#   {line}" for line in snapshot if line not in plain),
        "# Without the LTTng kernel modules, record with perf: lttui recipe --perf",
        "# It lists the same events in $events, and then runs:",
        *(f"#   {line}" for line in perf_commands),
    ]

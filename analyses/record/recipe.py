"""The commands that record what lttui needs."""

import shlex
from typing import NamedTuple

from analyses.base.invocation import program
from analyses.model.recording import Family
from analyses.record.levels import FULL, LEVELS, NEWER, levels_up_to
from analyses.sources.tracers.known import FTRACE, LTTNG, PERF

_CHOOSE_NAME = "name=lttui-$(date +%Y%m%d-%H%M%S)"
_BUFFER_KB = 16384  # for each CPU
_WORK_ITEMS = "workqueue_execute_start,workqueue_execute_end"
_SAMPLE_PERIOD_NS = 1_003_000  # out of step with the tick
_KEEP_SYMBOLS = '$recorded && (umask 077 && cat /proc/kallsyms >"$name/kallsyms")'  # it gives away KASLR


class Wish(NamedTuple):
    level: str = FULL
    snapshot: bool = False
    seconds: int = 5
    stacks: bool = False


def _say_next(path: str, test: str) -> list[str]:
    advice = shlex.quote(f"Now run: {shlex.quote(program())}")
    return [
        f'if $recorded && [ {test} "{path}" ]; then echo {advice} "{path}"',
        'else echo "No trace was made. The messages above say why." >&2; false; fi',
    ]


def _levels_up_to(level: str) -> list[tuple[str, list[Family]]]:
    return [(f"# {about}", families) for about, families in levels_up_to(level)]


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
def lttng_recipe(wish: Wish) -> list[str]:
    mode = "--snapshot " if wish.snapshot else ""
    lines = [
        _CHOOSE_NAME,
        "created=false ready=false recorded=false",
        f'lttng create "$name" {mode}--output="$PWD/$name" && created=true',
        '$created && lttng enable-channel -k -s "$name" --subbuf-size=2M --num-subbuf=8 lttui && ready=true',
        "",
        "if $ready; then",
    ]
    if wish.stacks:
        lines += [
            "  # Switches have a channel of their own, so that only they pay for stacks.",
            '  lttng enable-channel -k -s "$name" --subbuf-size=2M --num-subbuf=8 stacks',
            '  lttng add-context -k -s "$name" -c stacks -t callstack-kernel',
            f'  lttng enable-event -k -s "$name" -c lttui {_WORK_ITEMS}',
        ]
    for comment, families in _levels_up_to(wish.level):
        channels = {family: "stacks" if wish.stacks and family == Family.SWITCHES else "lttui" for family in families}
        enabling = [
            line for one, its in channels.items() for line in LTTNG.enable_lines([one], f'-k -s "$name" -c {its}')
        ]
        lines += (f"  {line}" for line in (comment, *enabling))
    lines += ["fi", ""]
    lines += _interruptible('$ready && lttng start "$name" && recorded=true', f"$recorded && sleep {wish.seconds}")
    if wish.snapshot:  # the ring has long since overwritten the first list of threads
        lines.append('$recorded && lttng regenerate statedump -s "$name"')
        lines.append('$recorded && lttng snapshot record -s "$name" || recorded=false')
    lines += ['$ready && lttng stop "$name"', '$created && lttng destroy "$name"', *[_KEEP_SYMBOLS] * wish.stacks]
    return [*lines, *_say_next("$name", "-d")]


def perf_recipe(wish: Wish) -> list[str]:
    lines, calls = [_CHOOSE_NAME], ""
    for comment, families in _levels_up_to(wish.level):
        lines += ["", comment]
        for family in families:
            if family == Family.SYSCALLS:  # else perf records its own writes, and writes those in turn
                calls = f"-e {PERF.events[family]} --exclude-perf "
            elif names := PERF.events.get(family):
                earlier = "" if family == Family.SWITCHES else "$events,"
                names += "/call-graph=fp/" if wish.stacks and family == Family.SWITCHES else ""
                # perf gives up if one event is unknown.
                condition = '[ "$(uname -m)" != x86_64 ] || ' if family == Family.VECTORS else ""
                condition = f"! perf stat -e {names} true 2>/dev/null || " if family in NEWER else condition
                lines.append(f'{condition}events="{earlier}{names}"')
    lines += ["", "# Units and containers, from Linux 5.7 on.", "cgroups=--all-cgroups"]
    lines.append("perf record $cgroups -e dummy -B -o /dev/null true 2>/dev/null || cgroups=")
    options, file, ending = "--overwrite " if wish.snapshot else "", "$name.data", ["recorded=true"]
    if wish.stacks:
        samples = f"cpu-clock/call-graph=fp,period={_SAMPLE_PERIOD_NS}/"
        lines += ["", "# CPU samples and work items.", f'events="$events,{samples},workqueue:workqueue_execute_*"']
        lines.append('mkdir "$name"')
        options, file, ending = f"{options}--buildid-all ", "$name/perf.data", [*ending, _KEEP_SYMBOLS]
    record = f'perf record -a -k mono -m 16M $cgroups {options}-o "{file}" -e "$events" {calls}-- sleep {wish.seconds}'
    # Ctrl-C gives perf a failing status, although the file is whole.
    return [*lines, "", *_interruptible(record), *ending, *_say_next(file, "-s")]


def _event_list(level: str) -> list[str]:
    """Lines that put the events, with spaces between them, into $events."""
    lines = ["events="]
    for comment, families in _levels_up_to(level):
        lines += ["", comment]
        lines += (
            f'events="$events {" ".join(names)}"' for family in families if (names := FTRACE.event_names([family]))
        )
    return [*lines, ""]


def _in_own_instance(wish: Wish, *saving: str) -> list[str]:
    """Records into a buffer of its own, which keeps the latest events. An event that this kernel lacks is left out."""
    return [
        _CHOOSE_NAME,
        *_event_list(wish.level),
        *['events="$events workqueue:workqueue_execute_*"'] * wish.stacks,
        "tracing=/sys/kernel/tracing created=false recorded=false",
        '[ -d "$tracing/instances" ] || tracing=/sys/kernel/debug/tracing',
        'buffer="$tracing/instances/$name"',
        'mkdir "$buffer" && created=true',
        f'$created && echo 0 >"$buffer/tracing_on" && echo {_BUFFER_KB} >"$buffer/buffer_size_kb" && recorded=true',
        '$recorded && echo mono >"$buffer/trace_clock" && echo 1 >"$buffer/options/record-tgid"',
        # The events' patterns are for `find`, since tracefs takes none.
        '$recorded && echo "$events" | tr ": " "/\\n" | while read -r event; do',
        """  find "$buffer/events" -path "$buffer/events/$event/enable" -exec sh -c 'echo 1 >"$1"' - {} \\;""",
        "done",
        *['$recorded && echo stacktrace >"$buffer/events/sched/sched_switch/trigger"'] * wish.stacks,
        *['$recorded && echo 1 >"$buffer/options/sym-offset"'] * wish.stacks,
        *_interruptible('$recorded && echo 1 >"$buffer/tracing_on"', f"$recorded && sleep {wish.seconds}"),
        '$created && echo 0 >"$buffer/tracing_on"',
        *saving,
        '$created && [ -d "$buffer" ] && rmdir "$buffer"',  # trace-cmd removes what it has extracted
    ]


def tracefs_recipe(wish: Wish) -> list[str]:
    """It needs no program but the shell, and always keeps only the latest events."""
    saving = '$recorded && cat "$buffer/trace" >"$name.txt" || recorded=false'
    return [*_in_own_instance(wish, saving), *_say_next("$name.txt", "-s")]


def ftrace_recipe(wish: Wish) -> list[str]:
    """-i leaves out the events that this kernel lacks, and -B leaves other users of ftrace alone."""
    if wish.snapshot:
        saving = '$recorded && trace-cmd extract -B "$name" -o "$name.dat" || recorded=false'
        return [*_in_own_instance(wish, saving), *_say_next("$name.dat", "-s")]
    events = " \\\n".join(
        "  " + " ".join(f"-e {shlex.quote(name)}" for name in names)
        for _, families in _levels_up_to(wish.level)
        for family in families
        if (names := FTRACE.event_names([family]))
    )
    if wish.stacks:
        events = events.replace("sched_switch", "sched_switch -R stacktrace") + " -e 'workqueue:workqueue_execute_*'"
    record = (
        f'trace-cmd record -o "$name.dat" -i -B "$name" -C mono -b {_BUFFER_KB} \\\n{events} \\\n  sleep {wish.seconds}'
    )
    return [_CHOOSE_NAME, *_interruptible(*record.splitlines()), "recorded=true", *_say_next("$name.dat", "-s")]


RECIPES = {"lttng": lttng_recipe, "perf": perf_recipe, "ftrace": ftrace_recipe, "tracefs": tracefs_recipe}


def overview(seconds: int) -> list[str]:
    """One script that shows every level, and after it the other ways to record, as comments."""
    snapshot = lttng_recipe(Wish(snapshot=True, seconds=seconds))
    plain = lttng_recipe(Wish(seconds=seconds))
    return [
        f"# Run as root. This records with LTTng for {seconds} s, at the highest of three costs.",
        f"# To pay less: lttui recipe --level {' or '.join(LEVELS[:2])}",
        "# To see which code waited: lttui recipe --stacks",
        "# Without the LTTng kernel modules, any of these serves as well:",
        "#   lttui recipe --perf      uses perf record",
        "#   lttui recipe --ftrace    uses trace-cmd record",
        "#   lttui recipe --tracefs   needs nothing but a shell",
        *plain,
        "",
        "# For a rare problem, keep only the latest events: lttui recipe --snapshot",
        "# It changes or adds these commands:",
        *(f"#   {line}" for line in snapshot if line not in plain),
    ]

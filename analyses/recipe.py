"""The commands that record what lttui needs."""

from analyses.kernel.recording import Family, Recording

# For LTTng 2.7 and later, then for perf.
_EVENTS = {
    Family.SWITCHES: ("sched_switch", "sched:sched_switch"),
    Family.WAKERS: ("sched_waking", "sched:sched_waking"),
    Family.WAKEUPS: ("sched_wakeup,sched_wakeup_new", "sched:sched_wakeup,sched:sched_wakeup_new"),
    Family.MIGRATIONS: ("sched_migrate_task,sched_pi_setprio", "sched:sched_migrate_task,sched:sched_pi_setprio"),
    Family.PROCESSES: (
        "sched_process_fork,sched_process_exec,sched_process_exit",
        "sched:sched_process_fork,sched:sched_process_exec,sched:sched_process_exit",
    ),
    Family.STATE_DUMP: ("lttng_statedump_process_state,lttng_statedump_block_device", ""),
    Family.HARD_IRQS: ("irq_handler_entry,irq_handler_exit", "irq:irq_handler_entry,irq:irq_handler_exit"),
    Family.SOFTIRQS: ("irq_softirq_entry,irq_softirq_exit", "irq:softirq_entry,irq:softirq_exit"),
    Family.RAISES: ("irq_softirq_raise", "irq:softirq_raise"),
    Family.TIMERS: (
        "timer_hrtimer_start,timer_hrtimer_expire_entry,timer_hrtimer_expire_exit",
        "timer:hrtimer_start,timer:hrtimer_expire_entry,timer:hrtimer_expire_exit",
    ),
    Family.VECTORS: (
        "x86_irq_vectors_*",
        "irq_vectors:local_timer_*,irq_vectors:reschedule_*,irq_vectors:call_function_*",
    ),
    Family.DISK: ("block_rq_issue,block_rq_complete", "block:block_rq_issue,block:block_rq_complete"),
    Family.SYSCALLS: ("", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"),
    Family.FAULTS: ("x86_exceptions_page_fault_*", "exceptions:page_fault_user"),
}
# Each level records its own events and those of the levels before it.
_ADDED_BY = {
    "scheduler": ("Scheduler, the cheapest: who waited for a CPU, and who held it", list(_EVENTS)[:6]),
    "interrupts": ("With interrupts and timers: slow handlers and late timers too", list(_EVENTS)[6:11]),
    "full": ("With syscalls and disk, the costliest: why a thread was blocked too", [Family.DISK, Family.SYSCALLS]),
}
LEVELS = list(_ADDED_BY)
_NAME_FOLDER = 'trace="$PWD/trace-$(date +%Y%m%d-%H%M%S)"'
_SAY_NEXT = 'echo "Now run: lttui $trace"'


def _event_list(families: list[Family], is_perf: bool) -> str:
    events = ",".join(filter(None, (_EVENTS[family][is_perf] for family in families)))
    return f"'{events}'" if "*" in events else events


def _enable_lines(families: list[Family], options: str) -> list[str]:
    lines = [f"lttng enable-event {options} {events}"] if (events := _event_list(families, False)) else []
    return lines + [f"lttng enable-event {options} --syscall --all"] * (Family.SYSCALLS in families)


def enable_command(recording: Recording, families: list[Family]) -> str:
    """How to add these events with the tracer that made a recording."""
    if recording.is_perf:
        return f"perf record -a -e {_event_list(families, True)}"
    command = "; ".join(_enable_lines(families, "-k"))
    if (2,) <= recording.tracer_version < (2, 7):
        return command.replace("irq_softirq", "softirq").replace("timer_hrtimer", "hrtimer")
    return command


def _levels_up_to(level: str) -> list[tuple[str, str, list[Family]]]:
    return [(name, *_ADDED_BY[name]) for name in LEVELS[: LEVELS.index(level) + 1]]


# A recipe may be pasted or piped into a shell. So each command names its session, and touches no other.
# Interactive zsh runs comments as commands, so they hold no separators or unpaired quotes.
def lttng_recipe(level: str, snapshot: bool, seconds: int) -> list[str]:
    lines = [
        _NAME_FOLDER,
        f'lttng create lttui {"--snapshot " * snapshot}--output="$trace"',
        "lttng enable-channel -k -s lttui --subbuf-size=2M --num-subbuf=8 lttui",
    ]
    for name, purpose, families in _levels_up_to(level):
        lines += ["", f"# {purpose}. --level {name} stops here."]
        lines += (line for family in families for line in _enable_lines([family], "-k -s lttui -c lttui"))
    lines += ["", "lttng start lttui", "# Wait until the problem has happened.", f"sleep {seconds}"]
    if snapshot:
        lines += ["lttng regenerate statedump -s lttui", "lttng snapshot record -s lttui"]
    return [*lines, "lttng stop lttui", "lttng destroy lttui", _SAY_NEXT]


def perf_recipe(level: str, seconds: int) -> list[str]:
    lines = [_NAME_FOLDER, "events=sched:sched_switch"]
    for name, purpose, families in _levels_up_to(level):
        lines.append(f"# {purpose}. --level {name} stops here.")
        for family in families:
            if family != Family.SWITCHES and (names := _EVENTS[family][True]):
                # perf gives up if one event is unknown.
                condition = '[ "$(uname -m)" != x86_64 ] || ' * (family == Family.VECTORS)
                lines.append(f'{condition}events="$events,{names}"')
    return [
        *lines,
        f'perf record -a -k mono -m 16M -o "$trace.data" -e "$events" -- sleep {seconds}',
        'perf data convert -i "$trace.data" --to-ctf "$trace"',
        _SAY_NEXT,
    ]


def overview(seconds: int) -> list[str]:
    """One script that shows every level, and after it the other ways to record, as comments."""
    snapshot = lttng_recipe(LEVELS[-1], True, seconds)
    plain = lttng_recipe(LEVELS[-1], False, seconds)
    perf_commands = [line for line in perf_recipe(LEVELS[-1], seconds) if line.startswith("perf ")]
    return [
        f"# Run as root. This records for {seconds} s at the highest of three costs. Leave out a block to pay less.",
        *plain,
        "",
        "# For a rare problem, keep only the latest events, in memory: lttui recipe --snapshot",
        "# It changes or adds these commands:",
        *(f"#   {line}" for line in snapshot if line not in plain),
        "# Without the LTTng kernel modules, record with perf: lttui recipe --perf",
        "# It lists the same events in $events, and then runs:",
        *(f"#   {line}" for line in perf_commands),
    ]

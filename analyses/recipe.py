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
_SCHEDULER = list(_EVENTS)[:6]
_INTERRUPTS = list(_EVENTS)[6:11]
LEVELS = {
    "scheduler": _SCHEDULER,
    "interrupts": [*_SCHEDULER, *_INTERRUPTS],
    "full": [*_SCHEDULER, *_INTERRUPTS, Family.DISK, Family.SYSCALLS],
}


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


def lttng_recipe(level: str, snapshot: bool, seconds: int) -> list[str]:
    families = LEVELS[level]
    return [
        f'lttng create lttui {"--snapshot " * snapshot}--output="$PWD/trace"',
        "lttng enable-channel -k --subbuf-size=2M --num-subbuf=8 lttui",
        *(line for family in families for line in _enable_lines([family], "-k -c lttui")),
        "lttng start",
        f"sleep {seconds}  # or until the problem has happened",
        *(["lttng regenerate statedump", "lttng snapshot record"] if snapshot else ["lttng stop"]),
        "lttng destroy lttui",
        "lttui trace",
    ]


def perf_recipe(level: str, seconds: int) -> list[str]:
    events = [_event_list([family], True) for family in LEVELS[level]]
    return [
        "perf record -a -k mono -m 16M -o perf.data \\",
        *(f"  -e {names} \\" for names in events if names),
        f"  -- sleep {seconds}",
        "perf data convert -i perf.data --to-ctf trace",
        "lttui trace",
    ]

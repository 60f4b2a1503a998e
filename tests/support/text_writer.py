"""Prints events as the kernel's `trace` file does."""

_WAKE = "comm={comm} pid={pid} prio={prio} target_cpu={target_cpu:03}"
_PRINTED = {
    "sched_switch": "prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} prev_state={state} ==> "
    "next_comm={next_comm} next_pid={next_pid} next_prio={next_prio}",
    "sched_waking": _WAKE,
    "sched_wakeup": _WAKE,
    "irq_handler_entry": "irq={irq} name={name}",
    "irq_handler_exit": "irq={irq} ret=handled",
    "sys_enter": "NR {id} ({args[0]:x}, {args[1]:x}, {args[2]:x}, {args[3]:x}, {args[4]:x}, {args[5]:x})",
    "sys_exit": "NR {id} = {ret}",
    "cgroup_attach_task": "dst_root={dst_root} dst_id=9 dst_level=2 dst_path={dst_path} pid={pid} comm=a",
    "contention_begin": "{lock_addr:016x} (flags={lock})",
    "contention_end": "{lock_addr:016x} (ret={ret})",
}
HEADER = "# tracer: nop\n#\n# entries-in-buffer/entries-written: {0}/{1}   #P:2\n#\n"


def line_of(event, is_latency=False, has_tgid=False):
    name, flags = f"worker {event.tid}" if event.tid else "<idle>", f"d.{'h' if event.flags else '.'}1."
    if is_latency:
        start = f"{name[:8]:>8}-{event.tid:<7} {event.cpu:3}{flags} {event.time // 1000:4}us+"
    else:
        tgid = f"({100 if event.tid == 101 else event.tid or '-------':>7}) " if has_tgid else ""
        start = f"{name:>16}-{event.tid:<7} {tgid}[{event.cpu:03}] {flags} {_seconds(event)}"
    state = {0: "R", 1: "S", 2: "D"}.get(event.fields.get("prev_state"))
    lock = {1: "SPIN", 2: "READ", 33: "SPIN|MUTEX"}.get(event.fields.get("flags"))
    loss = f"CPU:{event.cpu} [LOST {event.lost_before} EVENTS]\n" if event.lost_before else ""
    return f"{loss}{start}: {event.name}: {_PRINTED[event.name].format(state=state, lock=lock, **event.fields)}\n"


def _event_of(event):
    return line_of(event).partition(": ")[2]


def _seconds(event):
    return f"{event.time // 10**9:5}.{event.time % 10**9 // 1000:06}"


def perf_line_of(event):
    system = {"sched": "sched", "irq": "irq", "sys": "raw_syscalls"}[event.name.partition("_")[0]]
    return f"{'worker':>16} {event.tid:5} [{event.cpu:03}] {_seconds(event)}: {system}:{_event_of(event)}"


def report_line_of(event, instance):
    """As `trace-cmd report` prints a file that has instances."""
    return f"{instance and instance + ':':>4} {line_of(event)}"


def text_of(story, **options):
    return HEADER.format(len(story), len(story)) + "".join(line_of(event, **options) for event in story)


def write_text(path, story, **options):
    path.write_text(text_of(story, **options))
    return path

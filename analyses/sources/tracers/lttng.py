"""LTTng's dialect, from lttng-modules 2.0 on. Source: include/instrumentation/events/ there."""

import re
from collections.abc import Mapping, Sequence
from ipaddress import IPv6Address
from typing import Any

from analyses.model.io.syscalls import COPIES, Use, names_of_calls
from analyses.model.recording import Family, Recording, parse_version
from analyses.model.records import (
    Bio,
    Birth,
    BlockEvent,
    Call,
    Interrupt,
    Kind,
    Named,
    Power,
    Record,
    Return,
    Signal,
    StackForm,
    Switch,
    Task,
    Wake,
    Work,
)
from analyses.model.tables import LineKind, Priority, Reclaim, Status
from analyses.sources.tracers import task_states
from analyses.sources.tracers.tracer import (
    FUTEX_FIELDS,
    RAW_CALL_FIELDS,
    Environment,
    Operation,
    Rule,
    Tracer,
    descriptor_rules,
    setting,
)

_ENTRY, _EXIT = Kind.INTERRUPT_ENTRY, Kind.INTERRUPT_EXIT
_TASK = {"tid": "tid", "name": "comm", "prio": "prio"}
_WAKE = {**_TASK, "target_cpu": "target_cpu", "success": "success"}
_SWITCH = {
    "prev_tid": "prev_tid",
    "prev_name": "prev_comm",
    "prev_prio": "prev_prio",
    "prev_state": "prev_state",
    "prev_process": "context.pid",
    "next_tid": "next_tid",
    "next_name": "next_comm",
    "next_prio": "next_prio",
}
_FORK = {
    "name": "child_comm",
    "tid": "child_tid",
    "process": "child_pid",
    "parent_tid": "parent_tid",
    "parent_process": "parent_pid",
}
_EXEC = {"tid": "tid pid", "old_tid": "old_tid old_pid", "filename": "filename"}  # 2.1 says pid
_DUMP = {
    "tid": "tid",
    "name": "name",
    "process": "pid",
    "is_kernel": "type",
    "status": "status",
    "last_cpu": "cpu",
    "parent_process": "ppid",
}
_REQUEST = {"device": "dev", "sector": "sector", "sectors": "nr_sector", "rwbs": "rwbs"}
_OPERATIONS = {2: Operation.DISCARD, 1: Operation.WRITE, 4: Operation.READ, 256: Operation.FLUSH}  # bits of `rwbs`
_AF_UNIX = 1
_WITH_RESULT = Use.CONTROLS, Use.LOCKS_FILE, Use.READS, Use.WRITES, *COPIES, Use.ACCEPTS, Use.CONNECTS
_STACKS = {"context.callstack_kernel": StackForm.KERNEL, "context.callstack_user": StackForm.USER}
_POWER = {"target_cpu": "cpu_id", "level": "state"}
_EXPIRY = {"timer": "hrtimer", "timer_time": "now", "number": "function"}

# Softirqs and timers gained their prefixes in 2.7, and syscalls their present names in 2.6.
_RULES = [
    Rule("sched_switch", Kind.SWITCH, Switch, _SWITCH),
    Rule("sched_(?:waking|ttwu)", Kind.WAKING, Wake, _WAKE),
    Rule("sched_wakeup", Kind.WAKEUP, Wake, _WAKE),
    Rule("sched_wakeup_new", Kind.WAKEUP_NEW, Wake, _WAKE),
    Rule("sched_migrate_task", Kind.MIGRATE, Task, {**_TASK, "origin_cpu": "orig_cpu", "target_cpu": "dest_cpu"}),
    Rule("sched_pi_setprio", Kind.SET_PRIORITY, Task, {**_TASK, "prio": "newprio"}),
    Rule("sched_process_fork", Kind.FORK, Birth, _FORK),
    Rule("sched_process_exec", Kind.EXEC, Task, _EXEC),
    Rule("sched_process_exit", Kind.EXIT, Task, _TASK),
    Rule("lttng_statedump_process_state", Kind.DUMP_THREAD, Birth, _DUMP),
    Rule("lttng_statedump_block_device", Kind.DUMP_DISK, Named, {"number": "dev", "name": "diskname"}),
    Rule("irq_handler_entry", _ENTRY, Interrupt, {"number": "irq", "name": "name"}, LineKind.HARD),
    Rule("irq_handler_exit", _EXIT, Interrupt, {"number": "irq", "ret": "ret"}, LineKind.HARD),
    Rule("(?:irq_)?softirq_entry", _ENTRY, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("(?:irq_)?softirq_exit", _EXIT, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("(?:irq_)?softirq_raise", Kind.SOFTIRQ_RAISE, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("x86_irq_vectors_(.*)_entry", _ENTRY, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule("x86_irq_vectors_(.*)_exit", _EXIT, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule("(?:timer_)?hrtimer_expire_entry", _ENTRY, Interrupt, _EXPIRY, LineKind.HRTIMER),
    Rule("(?:timer_)?hrtimer_expire_exit", _EXIT, Interrupt, {"timer": "hrtimer"}, LineKind.HRTIMER),
    Rule("(?:timer_)?hrtimer_start", Kind.TIMER_START, Interrupt, {"timer": "hrtimer", "timer_time": "expires"}),
    Rule("(?:compat_)?(?:syscall_entry|sys)_unknown", Kind.SYSCALL_ENTRY, Call, RAW_CALL_FIELDS),
    # The return from a signal handler takes microseconds, and may have no exit event.
    Rule("(?:compat_)?(?:syscall_entry|sys)_(?:rt_)?sigreturn", Kind.SYSCALL_EXIT, Return),
    Rule(f"(?:compat_)?(?:syscall_entry|sys)_({names_of_calls(Use.FUTEX)})", Kind.SYSCALL_ENTRY, Call, FUTEX_FIELDS),
    *descriptor_rules("(?:compat_)?(?:syscall_entry|sys)_"),
    # Up to 2.5, `sys_exit` is the entry of the exit syscall.
    Rule("(?:compat_)?(?:syscall_entry|sys)_(.*)", Kind.SYSCALL_ENTRY, Call),
    Rule(
        f"(?:compat_)?syscall_exit_(?:{names_of_calls(*_WITH_RESULT)})",
        Kind.SYSCALL_EXIT,
        Return,
        {"ret": "ret"},
    ),
    Rule("(?:compat_)?syscall_exit_.*|exit_syscall", Kind.SYSCALL_EXIT, Return),
    Rule("block_rq_insert", Kind.DISK_INSERT, BlockEvent, _REQUEST),
    Rule("block_rq_issue", Kind.DISK_ISSUE, BlockEvent, _REQUEST),
    Rule("block_rq_requeue", Kind.DISK_REQUEUE, BlockEvent, _REQUEST),
    Rule("block_rq_complete", Kind.DISK_DONE, BlockEvent, _REQUEST),
    Rule("block_bio_queue", Kind.BIO_QUEUE, Bio, {"device": "dev", "sector": "sector"}),
    Rule("block_bio_remap", Kind.BIO_REMAP, Bio, {"sector": "sector", "old_sector": "old_sector"}),
    Rule("mm_vmscan_(?:direct|node)_reclaim_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.DIRECT),
    Rule("mm_vmscan_memcg_reclaim_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.GROUP),
    Rule("(?:mm_)?compaction_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.COMPACTION),
    Rule("mm_vmscan_(?:direct|node|memcg)_reclaim_end|(?:mm_)?compaction_end", Kind.RECLAIM_END, Named),
    Rule("signal_generate", Kind.SIGNAL, Signal, {"tid": "pid", "number": "sig"}),
    Rule("net_?if_receive_skb", Kind.PACKET, Named, {"name": "name"}),
    Rule("x86_exceptions_page_fault_(?:user|kernel)", Kind.PAGE_FAULT, Record),
    Rule("power_cpu_idle", Kind.CPU_IDLE, Power, _POWER),
    Rule("power_cpu_frequency", Kind.CPU_FREQUENCY, Power, _POWER),
    Rule("workqueue_execute_start", Kind.WORK_BEGIN, Work, {"number": "function"}),
    Rule("workqueue_execute_end", Kind.WORK_END, Work),
]
_EVENTS = {
    Family.SWITCHES: "sched_switch",
    Family.WAKERS: "sched_waking",
    Family.WAKEUPS: "sched_wakeup,sched_wakeup_new",
    Family.MIGRATIONS: "sched_migrate_task,sched_pi_setprio",
    Family.PROCESSES: "sched_process_fork,sched_process_exec,sched_process_exit",
    Family.STATE_DUMP: "lttng_statedump_process_state,lttng_statedump_block_device,lttng_statedump_file_descriptor",
    Family.HARD_IRQS: "irq_handler_entry,irq_handler_exit",
    Family.SOFTIRQS: "irq_softirq_entry,irq_softirq_exit",
    Family.RAISES: "irq_softirq_raise",
    Family.TIMERS: "timer_hrtimer_start,timer_hrtimer_expire_entry,timer_hrtimer_expire_exit",
    Family.VECTORS: "x86_irq_vectors_*",
    Family.DISK: "block_rq_complete",
    Family.DISK_REQUESTS: "block_rq_insert,block_rq_issue,block_rq_requeue",
    Family.BIOS: "block_bio_queue,block_bio_remap",
    Family.RECLAIM: "mm_vmscan_direct_reclaim_*,mm_vmscan_memcg_reclaim_*,*compaction_begin,*compaction_end",
    Family.SIGNALS: "signal_generate",
    Family.PACKETS: "net_if_receive_skb",
    Family.SYSCALLS: "",  # they have an option of their own
    Family.FAULTS: "x86_exceptions_page_fault_*",
}


def _endpoint(address: object, port: object) -> str | None:
    """IPv6 comes as eight 16-bit groups."""
    if not isinstance(address, list) or len(address) not in (4, 8) or not all(isinstance(n, int) for n in address):
        return None
    if len(address) == 4:
        host = ".".join(f"{octet:d}" for octet in address)
    else:
        host = f"[{IPv6Address(b''.join((group & 0xFFFF).to_bytes(2) for group in address))}]"
    return f"{host}:{port:d}" if isinstance(port, int) else host


class Lttng(Tracer):
    dialect = "lttng"
    names = ("lttng-modules",)
    rules = _RULES
    stack_fields = _STACKS
    events = _EVENTS
    larger_buffers = "lttng enable-channel -k --subbuf-size=8M --num-subbuf=8 large"
    own_threads = re.compile(r"lttng(-.*)?")
    lists_cpus = can_pause = True
    sigreturn_number = 15  # rt_sigreturn on x86-64, which has no exit event. Elsewhere LTTng names this number

    def version(self, environment: Environment) -> tuple[int, ...]:
        parts = (setting(environment, f"tracer_{part}") or "" for part in ("major", "minor", "patchlevel"))
        return parse_version(".".join(parts))

    def priority_bias(self, recording: Recording, kind: int) -> int:
        """LTTng subtracts 100 from priorities, but before 2.7.1 forgot to in the wake-up events."""
        is_wake = kind in (Kind.WAKING, Kind.WAKEUP, Kind.WAKEUP_NEW)
        return 0 if is_wake and (2,) <= recording.tracer_version < (2, 7, 1) else Priority.FIRST_NORMAL

    def statuses(self, recording: Recording) -> dict[int, Status]:
        kernel, tracer = recording.kernel_version, recording.tracer_version
        if not kernel:  # 2.0 names no kernel; an unknown tracer gets only what all encodings share
            return task_states.RAW_OLD if (2,) <= tracer < (2, 9) else task_states.COMMON
        if kernel < (4, 14):
            return task_states.before_4_14(kernel)
        writes_raw_bits = (2,) <= tracer < (2, 9, 15) or (2, 10) <= tracer < (2, 10, 12)
        return task_states.RAW_NEW if writes_raw_bits else task_states.REPORT

    def operation(self, rwbs: int, names: Sequence[str]) -> Operation:
        return next((operation for bit, operation in _OPERATIONS.items() if rwbs > 0 and rwbs & bit), Operation.OTHER)

    def peer(self, fields: Mapping[str, Any]) -> str | None:
        """From 2.9 the event holds the IP header, and for TCP the ports."""
        match fields.get("network_header"):
            case {"saddr": address, "transport_header": {"source_port": port}}:
                return _endpoint(address, port)
            case {"saddr": address}:
                return _endpoint(address, None)
        return None

    def socket_peer(self, fields: Mapping[str, Any]) -> str | None:
        """From 2.8."""
        if fields.get("family") == _AF_UNIX:
            return "a Unix socket"
        return _endpoint(fields.get("v4addr") or fields.get("v6addr"), fields.get("dport", fields.get("sport")))

    def enable_lines(self, families: list[Family], options: str) -> list[str]:
        lines = []
        if events := self.event_list(families):
            lines.append(f"lttng enable-event {options} {events}")
        if Family.SYSCALLS in families:
            lines.append(f"lttng enable-event {options} --syscall --all")
        return lines

    def enable_command(self, recording: Recording, families: list[Family]) -> str:
        command = "; ".join(self.enable_lines(families, "-k"))
        if (2,) <= recording.tracer_version < (2, 7):
            return command.replace("irq_softirq", "softirq").replace("timer_hrtimer", "hrtimer")
        return command

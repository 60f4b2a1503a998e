"""The kernel's own tracepoints, named `system:event`, as perf records them. Source: include/trace/events/ in Linux."""

import re
from collections.abc import Collection, Sequence

from analyses.model.recording import Family, Recording, parse_version
from analyses.model.records import (
    Birth,
    BlockEvent,
    Call,
    Interrupt,
    Kind,
    Named,
    Record,
    Return,
    Signal,
    Switch,
    Task,
    Wake,
)
from analyses.model.tables import LineKind, Reclaim, Status
from analyses.tracers import task_states
from analyses.tracers.tracer import Environment, Operation, Rule, Tracer, setting

_ENTRY, _EXIT = Kind.INTERRUPT_ENTRY, Kind.INTERRUPT_EXIT
_TASK = {"tid": "pid", "name": "comm", "prio": "prio"}
_WAKE = {**_TASK, "target_cpu": "target_cpu", "success": "success", "context": "common_flags"}
_MIGRATE = {**_TASK, "origin_cpu": "orig_cpu", "target_cpu": "dest_cpu"}
_SWITCH = {
    "prev_tid": "prev_pid",
    "prev_name": "prev_comm",
    "prev_prio": "prev_prio",
    "prev_state": "prev_state",
    "prev_process": "perf_pid",
    "next_tid": "next_pid",
    "next_name": "next_comm",
    "next_prio": "next_prio",
}
_FORK = {"name": "child_comm", "tid": "child_pid", "parent_tid": "parent_pid"}
_REQUEST = {"device": "dev", "sector": "sector", "sectors": "nr_sector", "name": "rwbs"}
_OPERATIONS = {"D": Operation.DISCARD, "W": Operation.WRITE, "R": Operation.READ}  # letters of `rwbs`
_EXPIRY = {"timer": "hrtimer", "timer_time": "now", "number": "function"}
_VECTOR = "(?:irq_vectors:|ipi:(?=ipi))(.*)"

_RULES = [
    Rule("sched:sched_switch", Kind.SWITCH, Switch, _SWITCH),
    Rule("sched:sched_waking", Kind.WAKING, Wake, _WAKE),
    Rule("sched:sched_wakeup", Kind.WAKEUP, Wake, _WAKE),
    Rule("sched:sched_wakeup_new", Kind.WAKEUP_NEW, Wake, _WAKE),
    Rule("sched:sched_migrate_task", Kind.MIGRATE, Task, _MIGRATE),
    Rule("sched:sched_pi_setprio", Kind.SET_PRIORITY, Task, {**_TASK, "prio": "newprio"}),
    Rule("sched:sched_process_fork", Kind.FORK, Birth, _FORK),
    Rule("sched:sched_process_exec", Kind.EXEC, Task, {"tid": "pid", "old_tid": "old_pid", "filename": "filename"}),
    Rule("sched:sched_process_exit", Kind.EXIT, Task, _TASK),
    Rule("irq:irq_handler_entry", _ENTRY, Interrupt, {"number": "irq", "name": "name"}, LineKind.HARD),
    Rule("irq:irq_handler_exit", _EXIT, Interrupt, {"number": "irq", "ret": "ret"}, LineKind.HARD),
    Rule("irq:softirq_entry", _ENTRY, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("irq:softirq_exit", _EXIT, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("irq:softirq_raise", Kind.SOFTIRQ_RAISE, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule(f"{_VECTOR}_entry", _ENTRY, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule(f"{_VECTOR}_exit", _EXIT, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule("timer:hrtimer_expire_entry", _ENTRY, Interrupt, _EXPIRY, LineKind.HRTIMER),
    Rule("timer:hrtimer_expire_exit", _EXIT, Interrupt, {"timer": "hrtimer"}, LineKind.HRTIMER),
    Rule("timer:hrtimer_start", Kind.TIMER_START, Interrupt, {"timer": "hrtimer", "timer_time": "expires"}),
    Rule("raw_syscalls:sys_enter", Kind.SYSCALL_ENTRY, Call, {"number": "id"}),
    Rule("raw_syscalls:sys_exit", Kind.SYSCALL_EXIT, Return, {"ret": "ret"}),
    Rule("block:block_rq_insert", Kind.DISK_INSERT, BlockEvent, _REQUEST),
    Rule("block:block_rq_issue", Kind.DISK_ISSUE, BlockEvent, _REQUEST),
    Rule("block:block_rq_requeue", Kind.DISK_REQUEUE, BlockEvent, _REQUEST),
    Rule("block:block_rq_complete", Kind.DISK_DONE, BlockEvent, _REQUEST),
    Rule("vmscan:mm_vmscan_(?:direct|node)_reclaim_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.DIRECT),
    Rule("vmscan:mm_vmscan_memcg_reclaim_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.GROUP),
    Rule("compaction:mm_compaction_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.COMPACTION),
    Rule("vmscan:mm_vmscan_(?:direct|node|memcg)_reclaim_end|compaction:mm_compaction_end", Kind.RECLAIM_END, Named),
    Rule("signal:signal_generate", Kind.SIGNAL, Signal, {"tid": "pid", "number": "sig"}),
    Rule("net:netif_receive_skb", Kind.PACKET, Named, {"name": "name"}),
    Rule("exceptions:page_fault_(?:user|kernel)", Kind.PAGE_FAULT, Record),
    Rule("power:cpu_idle", Kind.CPU_IDLE, Record),
]
_EVENTS = {
    Family.SWITCHES: "sched:sched_switch",
    Family.WAKERS: "sched:sched_waking",
    Family.WAKEUPS: "sched:sched_wakeup,sched:sched_wakeup_new",
    Family.MIGRATIONS: "sched:sched_migrate_task,sched:sched_pi_setprio",
    Family.PROCESSES: "sched:sched_process_fork,sched:sched_process_exec,sched:sched_process_exit",
    Family.HARD_IRQS: "irq:irq_handler_entry,irq:irq_handler_exit",
    Family.SOFTIRQS: "irq:softirq_entry,irq:softirq_exit",
    Family.RAISES: "irq:softirq_raise",
    Family.TIMERS: "timer:hrtimer_start,timer:hrtimer_expire_entry,timer:hrtimer_expire_exit",
    Family.VECTORS: "irq_vectors:local_timer_*,irq_vectors:reschedule_*,irq_vectors:call_function_*",
    Family.DISK: "block:block_rq_complete",
    Family.REQUESTS: "block:block_rq_insert,block:block_rq_issue,block:block_rq_requeue",
    Family.RECLAIM: "vmscan:mm_vmscan_*_reclaim_*",
    Family.SIGNALS: "signal:signal_generate",
    Family.PACKETS: "net:netif_receive_skb",
    Family.SYSCALLS: "raw_syscalls:sys_enter,raw_syscalls:sys_exit",
    Family.FAULTS: "exceptions:page_fault_user",
}


class Perf(Tracer):
    dialect = "perf"
    rules = _RULES
    events = _EVENTS
    larger_buffers = "perf record -m 64M"
    own_threads = re.compile(r"perf(-exec)?")
    every_syscall = "raw_syscalls:sys_enter"
    cpu_field = "perf_cpu"  # perf's first converter wrote one stream for all CPUs

    def wrote(self, environment: Environment, event_names: Collection[str]) -> bool:
        return environment.get("tracer_name") == "perf" or "sched:sched_switch" in event_names

    def version(self, environment: Environment) -> tuple[int, ...]:
        return parse_version(setting(environment, "version") or "")

    def priority_bias(self, recording: Recording, kind: Kind) -> int:
        return 0

    def statuses(self, recording: Recording) -> dict[int, Status]:
        kernel = recording.kernel_version
        if recording.tracer_version[:2] == kernel[:2]:  # Debian and Ubuntu call every release x.y.0, but not its perf
            kernel = max(kernel, recording.tracer_version)
        if not kernel:
            return task_states.COMMON
        if kernel < (4, 14):
            return task_states.before_4_14(kernel)
        if kernel < (4, 14, 64):
            return task_states.INDEX
        if kernel < (4, 14, 102) or (4, 15) <= kernel < (4, 19, 9):
            return task_states.SHIFTED
        return task_states.REPORT

    def other_statuses(self, recording: Recording) -> dict[int, Status]:
        first = self.statuses(recording)
        if first is task_states.SHIFTED:
            return task_states.REPORT
        return task_states.SHIFTED if first is task_states.REPORT and recording.kernel_version < (4, 20) else first

    def operation(self, rwbs: int, names: Sequence[str]) -> Operation:
        letters = names[max(rwbs, 0)]
        return next((operation for letter, operation in _OPERATIONS.items() if letter in letters), Operation.OTHER)

    def enable_command(self, recording: Recording, families: list[Family]) -> str:
        return f"perf record -a -e {self.event_list(families)}"

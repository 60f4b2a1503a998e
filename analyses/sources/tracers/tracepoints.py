"""The kernel's own tracepoints, as perf, ftrace and Perfetto record them. Source: include/trace/events/ in Linux.

perf names an event `system:event`, and the others leave the system out.
"""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from ipaddress import ip_address
from typing import Any

from analyses.model.io.syscalls import Use, names_of_calls
from analyses.model.recording import Family, Recording, parse_version
from analyses.model.records import (
    Bio,
    Birth,
    BlockEvent,
    Call,
    Inode,
    Interrupt,
    Kind,
    Named,
    Power,
    Record,
    Return,
    Sample,
    Sighting,
    Signal,
    SocketEvent,
    StackForm,
    Switch,
    Task,
    Wake,
    Work,
)
from analyses.model.tables import LineKind, Reclaim, Status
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
_TASK = {"tid": "pid", "name": "comm", "prio": "prio"}
_WAKE = {**_TASK, "target_cpu": "target_cpu", "success": "success", "context": "common_flags"}
_MIGRATE = {**_TASK, "origin_cpu": "orig_cpu", "target_cpu": "dest_cpu"}
_SWITCH = {
    "prev_tid": "prev_pid",
    "prev_name": "prev_comm",
    "prev_prio": "prev_prio",
    "prev_state": "prev_state",
    "prev_process": "perf_pid common_tgid",
    "next_tid": "next_pid",
    "next_name": "next_comm",
    "next_prio": "next_prio",
    "stack": "common_stack",
}
_FORK = {"name": "child_comm", "tid": "child_pid", "parent_tid": "parent_pid"}
_NEW_TASK = {"name": "comm", "tid": "pid", "parent_tid": "common_pid"}
_REQUEST = {"device": "dev", "sector": "sector", "sectors": "nr_sector", "name": "rwbs"}
_OPERATIONS = {
    "D": Operation.DISCARD,
    "W": Operation.WRITE,
    "R": Operation.READ,
    "F": Operation.FLUSH,
}  # letters of `rwbs`
_POWER = {"target_cpu": "cpu_id", "level": "state"}
_EXPIRY = {"timer": "hrtimer", "timer_time": "now", "number": "function", "name": "function"}
# x86's irq_vectors, and ARM's ipi.
_VECTOR = (
    "(local_timer|reschedule|call_function(?:_single)?|irq_work|x86_platform_ipi|ipi"
    "|(?:spurious|error|threshold|deferred_error|thermal)_apic)"
)
VECTOR_NAMES = re.compile(_VECTOR)
_RAW_CALLS = "(raw_syscalls:)?sys_(enter|exit)"
_WORK = {"number": "function", "name": "function", "context": "common_flags"}
_TCP = {"socket": "skaddr", "cookie": "sock_cookie", "port": "sport", "peer_port": "dport"}
_SOCKET = {"socket": "sk skaddr", "family": "family", "protocol": "protocol", "length": "ret", "flags": "flags"}
_SAMPLE = {"tid": "common_pid", "stack": "common_stack", "period": "common_period perf_period"}
_OWN = {"tid": "common_pid"}
_SWITCH_EVENT, _WIDE = "(sched:)?sched_switch", "PERF_RECORD_SWITCH_CPU_WIDE_"
_LEAVING = {"OUT": Status.SLEEPING, "OUT_PREEMPT": Status.PREEMPTED}
_CLOCK = "(?:cpu|task)-clock(?:[:/].*)?"

_BARE_RULES = [
    Rule("sched_switch", Kind.SWITCH, Switch, _SWITCH),
    Rule("PERF_RECORD_SWITCH_IN", Kind.SWITCH_IN, Sighting, _OWN),
    Rule(f"{_WIDE}IN", Kind.SWITCH_IN, Sighting, _OWN, unless=_SWITCH_EVENT),
    *(
        Rule(start + way, Kind.SWITCH_OUT, Sighting, _OWN, number=status, unless=unless)
        for start, unless in (("PERF_RECORD_SWITCH_", ""), (_WIDE, _SWITCH_EVENT))
        for way, status in _LEAVING.items()
    ),
    Rule("PERF_RECORD_EXIT", Kind.SWITCH_OUT, Sighting, _OWN, number=Status.DEAD, unless=f"{_WIDE}IN"),
    Rule("sched_waking", Kind.WAKING, Wake, _WAKE),
    Rule("sched_wakeup", Kind.WAKEUP, Wake, _WAKE),
    Rule("sched_wakeup_new", Kind.WAKEUP_NEW, Wake, _WAKE),
    Rule("sched_migrate_task", Kind.MIGRATE, Task, _MIGRATE),
    Rule("sched_pi_setprio", Kind.SET_PRIORITY, Task, {**_TASK, "prio": "newprio"}),
    Rule("sched_process_fork", Kind.FORK, Birth, _FORK),
    Rule("task_newtask", Kind.FORK, Birth, _NEW_TASK, unless="(sched:)?sched_process_fork"),
    Rule("sched_process_exec", Kind.EXEC, Task, {"tid": "pid", "old_tid": "old_pid", "filename": "filename"}),
    Rule("sched_process_exit", Kind.EXIT, Task, _TASK),
    Rule("irq_handler_entry", _ENTRY, Interrupt, {"number": "irq", "name": "name"}, LineKind.HARD),
    Rule("irq_handler_exit", _EXIT, Interrupt, {"number": "irq", "ret": "ret"}, LineKind.HARD),
    Rule("softirq_entry", _ENTRY, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("softirq_exit", _EXIT, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("softirq_raise", Kind.SOFTIRQ_RAISE, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule(f"{_VECTOR}_entry", _ENTRY, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule(f"{_VECTOR}_exit", _EXIT, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule("hrtimer_expire_entry", _ENTRY, Interrupt, _EXPIRY, LineKind.HRTIMER),
    Rule("hrtimer_expire_exit", _EXIT, Interrupt, {"timer": "hrtimer"}, LineKind.HRTIMER),
    Rule("hrtimer_start", Kind.TIMER_START, Interrupt, {"timer": "hrtimer", "timer_time": "expires"}),
    Rule("sys_enter", Kind.SYSCALL_ENTRY, Call, RAW_CALL_FIELDS),
    Rule("sys_exit", Kind.SYSCALL_EXIT, Return, {"ret": "ret", "number": "id"}),
    Rule(f"sys_enter_({names_of_calls(Use.FUTEX)})", Kind.SYSCALL_ENTRY, Call, FUTEX_FIELDS, unless=_RAW_CALLS),
    *descriptor_rules("sys_enter_", unless=_RAW_CALLS),
    Rule("sys_enter_(.*)", Kind.SYSCALL_ENTRY, Call, unless=_RAW_CALLS),
    Rule("sys_exit_.*", Kind.SYSCALL_EXIT, Return, {"ret": "ret"}, unless=_RAW_CALLS),
    Rule("block_rq_insert", Kind.DISK_INSERT, BlockEvent, _REQUEST),
    Rule("block_rq_issue", Kind.DISK_ISSUE, BlockEvent, _REQUEST),
    Rule("block_rq_requeue", Kind.DISK_REQUEUE, BlockEvent, _REQUEST),
    Rule("block_rq_complete", Kind.DISK_DONE, BlockEvent, _REQUEST),
    Rule("block_bio_queue", Kind.BIO_QUEUE, Bio, {"device": "dev", "sector": "sector"}),
    Rule("block_bio_remap", Kind.BIO_REMAP, Bio, {"sector": "sector", "old_sector": "old_sector"}),
    Rule("writeback_dirty_inode_enqueue", Kind.FILE_DIRTIED, Inode, {"device": "dev", "number": "ino"}),
    Rule("writeback_single_inode_start", Kind.FILE_WRITEBACK, Inode, {"number": "ino"}),
    Rule("mm_vmscan_(?:direct|node)_reclaim_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.DIRECT),
    Rule("mm_vmscan_memcg_reclaim_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.GROUP),
    Rule("mm_compaction_begin", Kind.RECLAIM_BEGIN, Named, number=Reclaim.COMPACTION),
    Rule("mm_vmscan_(?:direct|node|memcg)_reclaim_end|mm_compaction_end", Kind.RECLAIM_END, Named),
    Rule("signal_generate", Kind.SIGNAL, Signal, {"tid": "pid", "number": "sig"}),
    Rule("netif_receive_skb", Kind.PACKET, Named, {"name": "name"}),
    Rule("page_fault_(?:user|kernel)", Kind.PAGE_FAULT, Record),
    Rule("cpu_idle", Kind.CPU_IDLE, Power, _POWER),
    Rule("cpu_frequency", Kind.CPU_FREQUENCY, Power, _POWER),
    Rule("contention_begin", Kind.LOCK_BEGIN, Named, {"number": "flags"}),
    Rule("contention_end", Kind.LOCK_END, Named),
    Rule("tcp_retransmit_skb", Kind.RETRANSMISSION, Record),
    Rule("inet_sock_set_state", Kind.SOCKET_STATE, SocketEvent, {**_TCP, "protocol": "protocol", "state": "newstate"}),
    Rule("tcp_rcv_space_adjust", Kind.TCP_READ, SocketEvent, _TCP),
    Rule("tcp_probe", Kind.SEGMENT, SocketEvent, {**_TCP, "length": "data_len"}),
    Rule("sk_data_ready", Kind.SOCKET_READY, SocketEvent, _SOCKET),
    Rule("sock_recv_length", Kind.SOCKET_READ, SocketEvent, _SOCKET),
    Rule("sock_send_length", Kind.SOCKET_WRITE, SocketEvent, _SOCKET),
    Rule("cgroup_unfreeze", Kind.THAW, Record),
    Rule("workqueue_execute_start", Kind.WORK_BEGIN, Work, _WORK),
    Rule("workqueue_execute_end", Kind.WORK_END, Work, {"context": "common_flags"}),
    Rule(_CLOCK, Kind.CLOCK_SAMPLE, Sample, _SAMPLE),
    Rule(r"(?:\w+/)?(?:cpu-)?cycles(?:[:/].*)?", Kind.CYCLES_SAMPLE, Sample, _SAMPLE, unless=_CLOCK),
    Rule("kernel_stack", Kind.KERNEL_STACK, Sample, _SAMPLE),
    Rule("user_stack", Kind.USER_STACK, Sample, _SAMPLE),
    Rule("(?:context-switches|cs)(?:[:/].*)?", Kind.USER_STACK, Sample, _SAMPLE),  # counted just after `sched_switch`
]
_RULES = [replace(rule, names=rf"(?:\w+:)?(?:{rule.names})") for rule in _BARE_RULES]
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
    Family.DISK_REQUESTS: "block:block_rq_insert,block:block_rq_issue,block:block_rq_requeue",
    Family.BIOS: "block:block_bio_queue,block:block_bio_remap",
    Family.WRITEBACK: "writeback:writeback_dirty_inode_enqueue,writeback:writeback_single_inode_start",
    Family.RECLAIM: "vmscan:mm_vmscan_*_reclaim_*",
    Family.SIGNALS: "signal:signal_generate",
    Family.PACKETS: "net:netif_receive_skb",
    Family.SYSCALLS: "raw_syscalls:sys_enter,raw_syscalls:sys_exit",
    Family.FAULTS: "exceptions:page_fault_user",
    Family.LOCKS: "lock:contention_begin,lock:contention_end",
    Family.RETRANSMISSIONS: "tcp:tcp_retransmit_skb",
    Family.CONNECTIONS: "sock:inet_sock_set_state",
    Family.TCP_READS: "tcp:tcp_rcv_space_adjust,tcp:tcp_probe",
    Family.SOCKETS: "sock:sock_send_length,sock:sock_recv_length,sock:sk_data_ready",
    Family.FREEZER: "cgroup:cgroup_freeze,cgroup:cgroup_unfreeze",
}


class Tracepoints(Tracer):
    """What the tools share."""

    rules = _RULES
    events = _EVENTS
    stack_fields = {"perf_callchain": StackForm.CHAIN}  # noqa: RUF012 (a Mapping, which is never changed)
    every_syscall = ("raw_syscalls:sys_enter", "sys_enter")

    def version(self, environment: Environment) -> tuple[int, ...]:
        return parse_version(setting(environment, "version") or "")

    def priority_bias(self, recording: Recording, kind: int) -> int:
        return 0

    def kernel_version(self, recording: Recording) -> tuple[int, ...]:
        return recording.kernel_version

    def statuses(self, recording: Recording) -> dict[int, Status]:
        if recording.state_encoding:
            return task_states.BY_NAME[recording.state_encoding]
        kernel = self.kernel_version(recording)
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
        if first is task_states.EITHER:
            return task_states.SHIFTED
        if first is task_states.SHIFTED:
            return task_states.REPORT
        return task_states.SHIFTED if first is task_states.REPORT and recording.kernel_version < (4, 20) else first

    def operation(self, rwbs: int, names: Sequence[str]) -> Operation:
        letters = names[max(rwbs, 0)]
        return next((operation for letter, operation in _OPERATIONS.items() if letter in letters), Operation.OTHER)

    def peer(self, fields: Mapping[str, Any]) -> str | None:
        """Only a retransmission names one. Text prints an address, Perfetto gives a word, and the others its bytes."""
        address, port = fields.get("daddr"), fields.get("dport")
        if address in ([0, 0, 0, 0], "0.0.0.0"):
            address = fields.get("daddr_v6", fields.get("daddrv6"))
        try:
            if isinstance(address, int):
                address = address.to_bytes(4, "little")
            found = ip_address(bytes(address) if isinstance(address, list) else address or "")
        except (ValueError, TypeError, OverflowError):
            return None
        return f"[{found}]:{port}" if found.version == 6 else f"{found}:{port}"


class Perf(Tracepoints):
    dialect = "perf"
    names = ("perf",)
    larger_buffers = "perf record -m 64M -a -e 'sched:*'"
    own_threads = re.compile(r"perf(-exec|_[\d.]+)?")
    visits_cpus = True  # from Linux 5.6: `__evlist__enable` in tools/perf/util/evlist.c
    cpu_field = "perf_cpu"  # perf's first converter wrote one stream for all CPUs

    def wrote(self, environment: Environment, event_names: Collection[str]) -> bool:
        return super().wrote(environment, event_names) or "sched:sched_switch" in event_names

    def kernel_version(self, recording: Recording) -> tuple[int, ...]:
        """Debian and Ubuntu call every release x.y.0, but not its perf."""
        kernel, perf = recording.kernel_version, recording.tracer_version
        return max(kernel, perf) if perf[:2] == kernel[:2] else kernel

    def enable_command(self, recording: Recording, families: list[Family]) -> str:
        return f"perf record -a -e {self.event_list(families)}"


class Recorder(Tracepoints):
    dialect = "lttui"
    names = ("lttui",)
    events = {family: names for family, names in _EVENTS.items() if family != Family.FAULTS}  # noqa: RUF012 (never changed)
    larger_buffers = "sudo lttui record --buffer 64"
    own_threads = re.compile(r"lttui-(record|check|live)")
    notes_descriptors = True

    def enable_command(self, recording: Recording, families: list[Family]) -> str:
        return "sudo lttui record --level full  # on a kernel that has them"


class Ftrace(Tracepoints):
    dialect = "ftrace"
    names = ("ftrace", "trace-cmd")
    larger_buffers = "trace-cmd record -b 65536 -e sched"
    own_threads = re.compile(r"trace-cmd|atrace")

    def enable_command(self, recording: Recording, families: list[Family]) -> str:
        return "trace-cmd record " + " ".join(f"-e {shlex.quote(event)}" for event in self.event_names(families))


class Perfetto(Tracepoints):
    dialect = "perfetto"
    names = ("Perfetto",)
    larger_buffers = "buffer_size_kb: 16384 in the ftrace_config"
    own_threads = re.compile(r"perfetto|tracebox|traced(_probes\d*|_perf)?")

    def enable_command(self, recording: Recording, families: list[Family]) -> str:
        events = (shlex.quote(event.replace(":", "/")) for event in self.event_names(families))
        return f"perfetto -o trace.pftrace -t 5s {' '.join(events)}"

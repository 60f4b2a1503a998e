"""Which events the trackers use, under each tracer's names, and which fields fill each record."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from analyses.kernel.recording import Family, Recording, parse_version
from analyses.kernel.records import Birth, Interrupt, Kind, Missing, Named, Record, Switch, Task
from analyses.kernel.tables import LineKind, Priority
from analyses.names import Names, printable

# Kernel threads that exist to run softirqs. Under PREEMPT_RT, IRQ handler threads run them too.
SOFTIRQ_THREAD = re.compile(r"(ksoftirqd|ktimersoftd|ktimers|rcuc)/\d+$|sirq-.*/\d*$|irq/\d+-")
_TEXT_COLUMNS = ("name", "prev_name", "next_name", "filename")
_MOST_SYSCALLS = 100  # LTTng describes 300 or so; a trace that declares far fewer recorded a selection


@dataclass(frozen=True)
class Rule:
    """`names` is a pattern for the event's name; what it captures becomes the record's name."""

    names: str
    kind: Kind
    record: type[Record]
    fields: Mapping[str, str] = field(default_factory=dict)  # column: its field's names, best first
    line_kind: LineKind | None = None


_TASK = {"tid": "tid pid", "name": "comm", "prio": "prio"}
_WAKE = {**_TASK, "target_cpu": "target_cpu", "success": "success"}
_SWITCH = {
    **{f"{side}_tid": f"{side}_tid {side}_pid" for side in ("prev", "next")},
    **{f"{side}_name": f"{side}_comm" for side in ("prev", "next")},
    **{name: name for name in ("prev_prio", "next_prio", "prev_state")},
    "prev_process": "perf_pid context.pid",
}
_FORK = {"name": "child_comm", "tid": "child_tid", "parent_tid": "parent_tid"}
_DUMP = {"tid": "tid", "name": "name", "process": "pid", "is_kernel": "type", "status": "status", "last_cpu": "cpu"}
_VECTOR = "(?:x86_irq_vectors_|irq_vectors:|ipi:(?=ipi))(.*)"
_ENTRY, _EXIT = Kind.INTERRUPT_ENTRY, Kind.INTERRUPT_EXIT
_EXPIRY = {"timer": "hrtimer", "timer_time": "now", "number": "function"}

RULES = [
    Rule("(?:sched:)?sched_switch", Kind.SWITCH, Switch, _SWITCH),
    Rule("(?:sched:)?sched_(?:waking|ttwu)", Kind.WAKING, Task, _WAKE),
    Rule("(?:sched:)?sched_wakeup", Kind.WAKEUP, Task, _WAKE),
    Rule("(?:sched:)?sched_wakeup_new", Kind.WAKEUP_NEW, Task, _WAKE),
    Rule(
        "(?:sched:)?sched_migrate_task",
        Kind.MIGRATE,
        Task,
        {**_TASK, "origin_cpu": "orig_cpu", "target_cpu": "dest_cpu"},
    ),
    Rule("(?:sched:)?sched_pi_setprio", Kind.SET_PRIORITY, Task, {**_TASK, "prio": "newprio"}),
    Rule("sched_process_fork", Kind.FORK, Birth, {**_FORK, "process": "child_pid", "parent_process": "parent_pid"}),
    Rule("sched:sched_process_fork", Kind.FORK, Birth, {**_FORK, "tid": "child_pid", "parent_tid": "parent_pid"}),
    Rule(
        "(?:sched:)?sched_process_exec",
        Kind.EXEC,
        Task,
        {"tid": "tid pid", "old_tid": "old_tid old_pid", "filename": "filename"},
    ),
    Rule("(?:sched:)?sched_process_exit", Kind.EXIT, Task, _TASK),
    Rule("lttng_statedump_process_state", Kind.DUMP_THREAD, Birth, _DUMP),
    Rule("lttng_statedump_block_device", Kind.DUMP_DISK, Named, {"number": "dev", "name": "diskname"}),
    Rule("(?:irq:)?irq_handler_entry", _ENTRY, Interrupt, {"number": "irq", "name": "name"}, LineKind.HARD),
    Rule("(?:irq:)?irq_handler_exit", _EXIT, Interrupt, {"number": "irq", "ret": "ret"}, LineKind.HARD),
    Rule("(?:irq[_:])?softirq_entry", _ENTRY, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("(?:irq[_:])?softirq_exit", _EXIT, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule("(?:irq[_:])?softirq_raise", Kind.SOFTIRQ_RAISE, Interrupt, {"number": "vec"}, LineKind.SOFTIRQ),
    Rule(f"{_VECTOR}_entry", _ENTRY, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule(f"{_VECTOR}_exit", _EXIT, Interrupt, {"number": "vector"}, LineKind.VECTOR),
    Rule("(?:timer[_:])?hrtimer_expire_entry", _ENTRY, Interrupt, _EXPIRY, LineKind.HRTIMER),
    Rule("(?:timer[_:])?hrtimer_expire_exit", _EXIT, Interrupt, {"timer": "hrtimer"}, LineKind.HRTIMER),
    Rule("(?:timer[_:])?hrtimer_start", Kind.TIMER_START, Interrupt, {"timer": "hrtimer", "timer_time": "expires"}),
    Rule(
        "(?:compat_)?(?:syscall_entry|sys)_unknown|raw_syscalls:sys_enter",
        Kind.SYSCALL_ENTRY,
        Named,
        {"number": "id"},
    ),
    # The return from a signal handler takes microseconds, and may have no exit event.
    Rule("(?:compat_)?(?:syscall_entry|sys)_(?:rt_)?sigreturn", Kind.SYSCALL_EXIT, Record),
    # Up to LTTng 2.5, `sys_exit` is the entry of the exit syscall.
    Rule("(?:compat_)?(?:syscall_entry|sys)_(.*)", Kind.SYSCALL_ENTRY, Named),
    Rule("(?:compat_)?syscall_exit_.*|exit_syscall|raw_syscalls:sys_exit", Kind.SYSCALL_EXIT, Record),
    Rule("(?:block:)?block_rq_complete", Kind.DISK_DONE, Named, {"number": "dev"}),
    Rule("(?:x86_exceptions_|exceptions:)page_fault_(?:user|kernel)", Kind.PAGE_FAULT, Record),
    Rule("power_cpu_idle|power:cpu_idle", Kind.CPU_IDLE, Record),
]
_ANY_RULE = re.compile("|".join(f"(?P<r{index}>{rule.names})" for index, rule in enumerate(RULES)))

_FAMILIES: dict[Family, list[tuple[Kind, LineKind | None]]] = {
    Family.SWITCHES: [(Kind.SWITCH, None)],
    Family.WAKERS: [(Kind.WAKING, None)],
    Family.MIGRATIONS: [(Kind.MIGRATE, None)],
    Family.PROCESSES: [(Kind.FORK, None)],
    Family.HARD_IRQS: [(_ENTRY, LineKind.HARD), (_EXIT, LineKind.HARD)],
    Family.SOFTIRQS: [(_ENTRY, LineKind.SOFTIRQ), (_EXIT, LineKind.SOFTIRQ)],
    Family.RAISES: [(Kind.SOFTIRQ_RAISE, LineKind.SOFTIRQ), (_ENTRY, LineKind.SOFTIRQ), (_EXIT, LineKind.SOFTIRQ)],
    Family.VECTORS: [(_ENTRY, LineKind.VECTOR), (_EXIT, LineKind.VECTOR)],
    Family.TIMERS: [(Kind.TIMER_START, None), (_ENTRY, LineKind.HRTIMER), (_EXIT, LineKind.HRTIMER)],
    Family.DISK: [(Kind.DISK_DONE, None)],
    Family.STATE_DUMP: [(Kind.DUMP_THREAD, None)],
    Family.FAULTS: [(Kind.PAGE_FAULT, None)],
}


def find_rule(event_name: str) -> Rule | None:
    match = _ANY_RULE.fullmatch(event_name)
    return RULES[int(match.lastgroup[1:])] if match and match.lastgroup else None


@dataclass(frozen=True)
class Filling:
    """How one event class fills a record. Columns are counted from the record's start."""

    kind: Kind
    fields: dict[str, tuple[int, int]]  # field: its column, and what to add to its value
    constants: dict[int, int]


class Layout:
    """The rules as they apply to one trace."""

    def __init__(self, environment: Mapping[str, str | int], clock_name: str, event_names: Iterable[str]) -> None:
        self._rules = {name: rule for name in event_names if (rule := find_rule(name))}
        self._declared = {(rule.kind, rule.line_kind) for rule in self._rules.values()}
        self.recording = replace(_describe(environment, clock_name), families=self._families())

    def _families(self) -> tuple[str, ...]:
        found = [family for family, needs in _FAMILIES.items() if self._declared.issuperset(needs)]
        if self._declared & {(Kind.WAKING, None), (Kind.WAKEUP, None)}:
            found.append(Family.WAKEUPS)
        entries = [name for name, rule in self._rules.items() if rule.kind == Kind.SYSCALL_ENTRY]
        has_all = len(entries) >= _MOST_SYSCALLS or any(self._rules[name].fields for name in entries)
        if has_all and (Kind.SYSCALL_EXIT, None) in self._declared:
            found.append(Family.SYSCALLS)
        return tuple(found)

    def _is_usable(self, name: str, rule: Rule) -> bool:
        """An entry is no use without its exit: everything after it would seem to happen inside it."""
        if rule.kind in (_ENTRY, _EXIT):
            stem = name.rpartition("_")[0]
            return f"{stem}_entry" in self._rules and f"{stem}_exit" in self._rules
        if rule.kind == Kind.SOFTIRQ_RAISE:
            return self.recording.has(Family.RAISES)
        return rule.kind != Kind.SYSCALL_ENTRY or (Kind.SYSCALL_EXIT, None) in self._declared

    def _bias(self, rule: Rule, column: str) -> int:
        """LTTng subtracts 100 from priorities, but before 2.7.1 forgot to in the wake-up events."""
        if not column.endswith("prio") or self.recording.is_perf:
            return 0
        is_wake = rule.kind in (Kind.WAKING, Kind.WAKEUP, Kind.WAKEUP_NEW)
        return 0 if is_wake and (2,) <= self.recording.tracer_version < (2, 7, 1) else Priority.FIRST_NORMAL

    def filling(self, name: str, integers: Collection[str], texts: Collection[str], names: Names) -> Filling | None:
        """How to make a record of an event that has these fields, or None if no tracker wants it."""
        rule = self._rules.get(name)
        if rule is None or not self._is_usable(name, rule):
            return None
        match = re.fullmatch(rule.names, name)
        fixed: dict[str, int | None] = {"line_kind": rule.line_kind}
        if match and match.lastindex:
            fixed["name"] = names.number(printable(match[1]))
        filling = Filling(rule.kind, {}, {})
        for index, column in enumerate(rule.record.columns[Record.width :], Record.width):
            present = texts if column in _TEXT_COLUMNS else integers
            source = next((key for key in rule.fields.get(column, "").split() if key in present), None)
            if source is not None:
                filling.fields[source] = index, self._bias(rule, column)
            else:
                constant = fixed.get(column)
                filling.constants[index] = Missing.VALUE if constant is None else constant
        if "perf_cpu" in integers:  # perf's first converter wrote one stream for all CPUs
            filling.fields["perf_cpu"] = Record.columns.index("cpu"), 0
        return filling


def _describe(environment: Mapping[str, str | int], clock_name: str) -> Recording:
    def text(*keys: str) -> str | None:
        return next((printable(str(environment[key])) for key in keys if key in environment), None)

    tracer, kernel = text("tracer_name"), text("kernel_release", "release")
    lttng_version = ".".join(text(f"tracer_{part}") or "" for part in ("major", "minor", "patchlevel"))
    return Recording(
        hostname=text("hostname", "host"),
        kernel=kernel,
        tracer=tracer,
        tracer_version=parse_version((text("version") or "") if tracer == "perf" else lttng_version),
        is_real_time=bool(re.search(r"PREEMPT[ _]RT|[-.]rt", f"{kernel} {text('kernel_version')}")),
        is_monotonic=clock_name == "monotonic",
    )

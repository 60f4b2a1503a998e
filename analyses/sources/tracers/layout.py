"""Applies a tracer's rules to one trace: which families of events it has, and which fields fill each record."""

import re
from collections.abc import Collection

from analyses.base.frozen import frozen
from analyses.base.names import Names, printable
from analyses.model.recording import Family, Recording
from analyses.model.records import Kind, Missing, Record
from analyses.model.tables import LineKind
from analyses.sources.tracers.known import identify_tracer
from analyses.sources.tracers.tracer import Environment, Rule, Tracer, setting

_MOST_SYSCALLS = 100  # LTTng describes 300 or so; a trace that declares far fewer recorded a selection
_ENTRY, _EXIT = Kind.INTERRUPT_ENTRY, Kind.INTERRUPT_EXIT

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
    Family.DISK_REQUESTS: [(Kind.DISK_ISSUE, None), (Kind.DISK_DONE, None)],
    Family.BIOS: [(Kind.BIO_QUEUE, None)],
    Family.WRITEBACK: [(Kind.FILE_DIRTIED, None), (Kind.FILE_WRITEBACK, None)],
    Family.RECLAIM: [(Kind.RECLAIM_BEGIN, None), (Kind.RECLAIM_END, None)],
    Family.SIGNALS: [(Kind.SIGNAL, None)],
    Family.PACKETS: [(Kind.PACKET, None)],
    Family.STATE_DUMP: [(Kind.DUMP_THREAD, None)],
    Family.FAULTS: [(Kind.PAGE_FAULT, None)],
    Family.LOCKS: [(Kind.LOCK_BEGIN, None), (Kind.LOCK_END, None)],
    Family.RETRANSMISSIONS: [(Kind.RETRANSMISSION, None)],
    Family.FREEZER: [(Kind.THAW, None)],
    Family.CONNECTIONS: [(Kind.SOCKET_STATE, None)],
    Family.TCP_READS: [(Kind.TCP_READ, None)],
    Family.SOCKETS: [(Kind.SOCKET_READ, None), (Kind.SOCKET_WRITE, None)],
    Family.WORK_ITEMS: [(Kind.WORK_BEGIN, None), (Kind.WORK_END, None)],
}


@frozen
class Filling:
    """How one event class fills a record. Columns are counted from the record's start."""

    kind: int
    fields: dict[str, tuple[int, int]]  # field: its column, and what to add to its value
    constants: dict[int, int]


def rules_for(tracer: Tracer, event_names: Collection[str]) -> dict[str, Rule]:
    """For each event that has one, unless other events tell the same."""
    rules = {name: rule for name in event_names if (rule := tracer.find_rule(name))}
    patterns = {rule.unless for rule in rules.values() if rule.unless}
    met = {pattern for pattern in patterns if any(re.fullmatch(pattern, name) for name in rules)}
    return {name: rule for name, rule in rules.items() if rule.unless not in met}


class Layout:
    """The rules as they apply to one trace."""

    def __init__(self, environment: Environment, clock_name: str, event_names: Collection[str]) -> None:
        self.tracer = identify_tracer(environment, event_names)
        self._rules = rules_for(self.tracer, event_names)
        self._declared = {(rule.kind, rule.line_kind) for rule in self._rules.values()}
        kernel = setting(environment, "kernel_release", "release")
        self.recording = Recording(
            hostname=setting(environment, "hostname", "host"),
            kernel=kernel,
            tracer=setting(environment, "tracer_name"),
            tracer_version=self.tracer.version(environment),
            is_real_time=bool(re.search(r"PREEMPT[ _]RT|[-.]rt", f"{kernel} {setting(environment, 'kernel_version')}")),
            is_monotonic=clock_name == "monotonic",
            families=self._families(),
            dialect=self.tracer.dialect,
            machine=setting(environment, "machine"),
        )

    def rule(self, event_name: str) -> Rule | None:
        return self._rules.get(event_name)

    def _families(self) -> tuple[str, ...]:
        found = [family for family, needs in _FAMILIES.items() if self._declared.issuperset(needs)]
        if self._declared & {(Kind.WAKING, None), (Kind.WAKEUP, None)}:
            found.append(Family.WAKEUPS)
        if (Kind.SWITCH_IN, None) in self._declared and Family.SWITCHES not in found:
            found.append(Family.SWITCHES)
        entries = [name for name, rule in self._rules.items() if rule.kind == Kind.SYSCALL_ENTRY]
        has_all = len(entries) >= _MOST_SYSCALLS or any(name in entries for name in self.tracer.every_syscall)
        if has_all and (Kind.SYSCALL_EXIT, None) in self._declared:
            found.append(Family.SYSCALLS)
        return tuple(found)

    def _is_usable(self, name: str, rule: Rule) -> bool:
        """An entry is no use without its exit: everything after it would seem to happen inside it."""
        if rule.kind in (_ENTRY, _EXIT):
            stem = name.rpartition("_")[0]
            return f"{stem}_entry" in self._rules and f"{stem}_exit" in self._rules
        if rule.kind == Kind.RECLAIM_BEGIN:
            return f"{name.removesuffix('_begin')}_end" in self._rules
        if rule.kind in (Kind.DISK_INSERT, Kind.DISK_ISSUE):
            return self.recording.has(Family.DISK)
        if rule.kind == Kind.BIO_REMAP:
            return self.recording.has(Family.BIOS)
        if rule.kind == Kind.WORK_BEGIN:
            return self.recording.has(Family.WORK_ITEMS)
        if rule.kind in (Kind.SOCKET_READ, Kind.SOCKET_WRITE):
            return self.recording.has(Family.SOCKETS)
        if rule.kind == Kind.LOCK_BEGIN:
            return self.recording.has(Family.LOCKS)
        if rule.kind == Kind.SOFTIRQ_RAISE:
            return self.recording.has(Family.RAISES)
        return rule.kind != Kind.SYSCALL_ENTRY or (Kind.SYSCALL_EXIT, None) in self._declared

    def filling(self, name: str, integers: Collection[str], texts: Collection[str], names: Names) -> Filling | None:
        """How to make a record of an event that has these fields, or None if no tracker wants it."""
        rule = self._rules.get(name)
        if rule is None or not self._is_usable(name, rule):
            return None
        match = re.fullmatch(rule.names, name)
        fixed: dict[str, int | None] = {"line_kind": rule.line_kind, "number": rule.number}
        if match and match.lastindex:
            fixed["name"] = names.number(printable(match[1]))
        filling, columns = Filling(rule.kind, {}, {}), rule.record.columns
        for key, index in (sources := rule.sources(integers, texts)).items():
            is_priority = columns[index].endswith("prio")
            filling.fields[key] = index, self.tracer.priority_bias(self.recording, rule.kind) if is_priority else 0
        for index in set(range(Record.width, len(columns))) - set(sources.values()):
            constant = fixed.get(columns[index])
            filling.constants[index] = Missing.VALUE if constant is None else constant
        if self.tracer.cpu_field and self.tracer.cpu_field in integers:
            filling.fields[self.tracer.cpu_field] = Record.columns.index("cpu"), 0
        return filling

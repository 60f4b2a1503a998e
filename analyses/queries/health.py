"""How far a trace can be trusted: its coverage, losses and anomalies, and the events that it lacks."""

import re
from collections import Counter

import numpy as np

from analyses.base.frozen import frozen
from analyses.base.times import Range, format_length, format_time, merged_windows
from analyses.derived.calls.table import has_calls
from analyses.model.lists import PER_CPU_IRQS
from analyses.model.losses import Loss, LossReason, usual_stagger
from analyses.model.recording import Family
from analyses.model.tables import Anomaly, LineKind, Status, ThreadSpan
from analyses.trace import Trace

ANOMALY_NAMES = {
    Anomaly.EXIT_WITHOUT_ENTRY: "interrupt exit with no entry",
    Anomaly.ENTRY_WITHOUT_EXIT: "interrupt entry with no exit",
    Anomaly.SWITCH_FROM_WRONG_THREAD: "switch from a thread that was not running",
    Anomaly.ON_TWO_CPUS: "thread on two CPUs",
    Anomaly.MISSED_RUN: "waiting thread that must have run",
    Anomaly.SYSCALL_WHILE_IDLE: "syscall on an idle CPU",
}
# What cannot be told without each family.
NEEDED_FOR = {
    Family.SWITCHES: "which thread ran when",
    Family.WAKEUPS: "waits after a wake-up",
    Family.WAKERS: "who woke a thread",
    Family.MIGRATIONS: "which CPU a thread waited for",
    Family.HARD_IRQS: "time in IRQ handlers",
    Family.SOFTIRQS: "time in softirqs",
    Family.TIMERS: "late timers",
    Family.SYSCALLS: "where a thread blocked",
    Family.DISK: "waits for a disk",
    Family.PROCESSES: "when threads begin",
    Family.RAISES: "softirq raise latency",
    Family.STATE_DUMP: "processes and kernel threads",
    Family.DISK_REQUESTS: "whose requests a disk served first",
    Family.BIOS: "who asked for a request that a kernel thread passed on",
    Family.WRITEBACK: "whose pages the kernel wrote back, for sure",
    Family.RECLAIM: "stalls for memory",
    Family.SIGNALS: "who stopped a thread",
    Family.PACKETS: "the peer behind a network wait",
    Family.VECTORS: "time in x86 timer interrupts and IPIs",
    Family.FAULTS: "page faults",
    Family.LOCKS: "waits for the kernel's own locks",
    Family.RETRANSMISSIONS: "a lost packet from a slow peer",
    Family.FREEZER: "a frozen cgroup for sure",
    Family.CONNECTIONS: "slow handshakes, and the ports of new connections",
    Family.TCP_READS: "how long a request lay in its socket",
}
ESSENTIAL = (Family.SWITCHES, Family.WAKEUPS)
FOR_TRIAGE = [
    Family.SWITCHES,
    Family.WAKEUPS,
    Family.WAKERS,
    Family.MIGRATIONS,
    Family.HARD_IRQS,
    Family.SOFTIRQS,
    Family.TIMERS,
    Family.SYSCALLS,
    Family.DISK,
]
_UNCOUNTED = (LossReason.DISCARDED, LossReason.UNREAD, LossReason.SKIPPED, LossReason.CONTRADICTED)
_LISTED = 4
_PARTLY = "; so lttui cannot tell "  # `briefly` cuts here; a warning that must stay whole has a comma instead


@frozen
class CpuHealth:
    cpu: int
    covered_ns: int
    first_ns: int | None
    last_ns: int | None
    lost_events: int | None
    lost_packets: int | None
    uncertain_ns: int
    anomalies: int


def anomaly_counts(trace: Trace) -> Counter[tuple[int, int]]:
    """By CPU and kind."""
    counts: Counter[tuple[int, int]] = Counter()
    for spans in trace.anomalies.scan(None, 0, trace.whole.end + 1):
        keys, totals = np.unique(spans[["cpu", "state"]], return_counts=True)
        counts.update(dict(zip(keys.tolist(), totals.tolist(), strict=True)))
    return counts


def lost_events(trace: Trace, losses: list[Loss]) -> int | None:
    """None if the trace keeps no count, or shows that some were lost and not how many."""
    total = sum(loss.events for loss in losses)
    is_uncounted = not total and any(loss.reason in _UNCOUNTED for loss in losses)
    return total if trace.facts.counts_losses and not is_uncounted else None


def lost_packets(losses: list[Loss]) -> int | None:
    """None if some are missing, and the trace does not number them."""
    counts = [loss.packets for loss in losses if loss.reason == LossReason.MISSING]
    return sum(counts) if all(counts) else None


def _uncounted_loss_warnings(trace: Trace) -> list[str]:
    if trace.facts.counts_losses:
        return []
    gaps = sum(loss.reason == LossReason.CONTRADICTED for loss in trace.facts.losses)
    verdict = f"gaps in its scheduler events ({gaps:,}) show that some were" if gaps else "some may have been"
    return [f"this trace does not record whether events were lost, and {verdict}"]


def fully_on(trace: Trace) -> Range:
    """From when perf has turned its events on, to when it begins to turn them off.

    It does so from each CPU in turn, so it is the first and the last thread seen there. It moves on, or goes to sleep,
    as soon as that CPU's events are on.
    """
    begin, end = 0, trace.whole.end
    is_tracer = trace.owners.is_tracer
    for cpu, (first, last) in trace.facts.edges().items() if trace.tracer.visits_cpus else ():
        for span in map(ThreadSpan.of, trace.thread_spans.rows(is_tracer, first, first + 1)):
            if span.cpu == cpu and span.begin == first:  # the CPU's first event may be the switch that takes it off
                begin = max(begin, span.end if span.state == Status.RUNNING else first)
        for span in map(ThreadSpan.of, trace.thread_spans.rows(is_tracer, last - 1, last + 1)):
            if span.cpu == cpu and span.end == last and span.state == Status.RUNNING:
                end = min(end, last)
    return Range(begin, end) if begin < end else trace.whole


def cpu_health(trace: Trace) -> list[CpuHealth]:
    anomalies, rows = anomaly_counts(trace), []
    for cpu in sorted({*trace.cpus, *(loss.cpu for loss in trace.facts.losses)}):
        covered = merged_windows([(begin, end) for number, begin, end in trace.facts.coverage if number == cpu])
        losses = [loss for loss in trace.facts.losses if loss.cpu == cpu]
        rows.append(
            CpuHealth(
                cpu,
                covered_ns=sum(window.length for window in covered),
                first_ns=covered[0].begin if covered else None,
                last_ns=covered[-1].end if covered else None,
                lost_events=lost_events(trace, losses),
                lost_packets=lost_packets(losses),
                uncertain_ns=sum(w.length for w in merged_windows([(x.begin_ns, x.end_ns) for x in losses])),
                anomalies=sum(count for (number, _), count in anomalies.items() if number == cpu),
            )
        )
    return rows


def _listing(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more


def _when(windows: list[Range]) -> str:
    """A loss at an edge of the trace may lie wholly outside it."""
    if lasting := [str(window) for window in windows if window.length]:
        return f"from {_listing(lasting)}"
    return f"around {_listing([format_time(window.begin) for window in windows])}"


def loss_warnings(trace: Trace, within: Range) -> list[str]:
    near = [loss for loss in trace.facts.losses if loss.begin_ns <= within.end and loss.end_ns >= within.begin]
    warnings = []
    for reason in LossReason:
        losses = [loss for loss in near if loss.reason == reason]
        if not losses:
            continue
        events, packets = sum(loss.events for loss in losses), sum(loss.packets for loss in losses)
        what = f"{events:,} events lost" if events else f"{packets:,} {reason}" if packets else reason
        cpus = _listing([str(cpu) for cpu in sorted({loss.cpu for loss in losses})])
        when = _when(merged_windows([(loss.begin_ns, loss.end_ns) for loss in losses]))
        warnings.append(f"{what} on CPU {cpus}: lttui cannot be sure what happened {when}")
    return warnings


def coverage_warnings(trace: Trace, within: Range) -> list[str]:
    """Of CPUs that start late or stop early, by more than is usual."""
    slack, covered = usual_stagger(trace.whole.length), trace.facts.edges().items()
    edges = [f"CPU {cpu} before {format_time(time)}" for cpu, (time, _) in covered if time > max(slack, within.begin)]
    edges += [
        f"CPU {cpu} after {format_time(time)}"
        for cpu, (_, time) in covered
        if time < min(trace.whole.end - slack, within.end)
    ]
    return [f"the trace has no data for {_listing(edges)}"] if edges and trace.facts.is_complete else []


def warnings(trace: Trace, within: Range, needs: list[Family]) -> list[str]:
    """All that a reader of a report on this range should know. `needs` are the events that it rests on."""
    found = [*trace.notes, *trace.facts.warnings, *loss_warnings(trace, within), *coverage_warnings(trace, within)]
    found += _uncounted_loss_warnings(trace)
    if losses := [loss for loss in trace.facts.user_losses if within.overlaps(loss.begin_ns, loss.end_ns + 1)]:
        count = sum(loss.events for loss in losses)
        found.append(f"{f'{count:,}' if count else 'some'} of the application's events were lost")
    return found + ([lack] if (lack := missing_warning(trace, needs)) else [])


def missing_warning(trace: Trace, needs: list[Family]) -> str | None:
    missing = [family for family in needs if not trace.has(family)]
    if not missing:
        return None
    if missing == [Family.SYSCALLS] and has_calls(trace):
        command = trace.tracer.enable_command(trace.recording, missing)
        return f"the trace may hold only some kinds of syscall{_PARTLY}of others. To record all: {command}"
    names = (f"other {family}" if family == Family.SYSCALLS and has_calls(trace) else family for family in missing)
    absent = "not recorded" if trace.recording.lists_events else "none in the trace"
    so = _PARTLY if len(missing) < len(needs) and not set(ESSENTIAL) & set(missing) else ", so lttui cannot tell "
    return (
        f"{absent}: {', '.join(names)}{so}{', '.join(NEEDED_FOR[f] for f in missing)}. "
        f"To add them: {trace.tracer.enable_command(trace.recording, missing)}"
    )


def briefly(trace: Trace, warning: str) -> str:
    """A report that lacks only some of its events just names them."""
    missing, is_partly, _ = warning.partition(_PARTLY)
    return f"{missing}; `{trace.command('info')}` says more" if is_partly else warning


def loss_advice(trace: Trace) -> list[str]:
    reasons = {loss.reason for loss in trace.facts.losses}
    advice = []
    if reasons & {LossReason.DISCARDED, LossReason.MISSING, LossReason.CONTRADICTED}:
        advice.append(f"Use larger buffers ({trace.tracer.larger_buffers}), or record fewer events.")
    if reasons & {LossReason.DAMAGED, LossReason.NO_STREAM, LossReason.MISSING}:
        advice.append("Copy the whole trace folder, once the session has stopped.")
    return advice


def recording_advice(trace: Trace) -> list[str]:
    """What to change when recording again."""
    advice = loss_advice(trace)
    if trace.whole.length < 1_000_000:
        advice.append(f"Record for longer: this trace lasts {format_length(trace.whole.length)}.")
    if missing := missing_families(trace):
        advice.append(f"Add the missing events: {trace.tracer.enable_command(trace.recording, missing)}")
    return advice


def missing_families(trace: Trace) -> list[Family]:
    recordable = set(trace.tracer.events) - (set() if _may_be_x86(trace) else {Family.VECTORS})
    return [family for family in NEEDED_FOR if not trace.has(family) and family in recordable]


def _may_be_x86(trace: Trace) -> bool:
    if machine := trace.recording.machine:
        return bool(re.fullmatch("x86_64|i.86", machine))
    return not any(line.kind == LineKind.HARD and trace.facts.names[line.name] in PER_CPU_IRQS for line in trace.lines)


def refused_symbols(trace: Trace) -> list[str]:
    """If timers' callbacks are shown as addresses although a list of symbols was found, why."""
    has_addresses = any(line.kind == LineKind.HRTIMER and not line.name for line in trace.lines)
    refusal = trace.symbols.kernel.refusal if has_addresses else ""
    return [f"kernel code has no names, as {refusal}"] if refusal else []

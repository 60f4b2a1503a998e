"""The report of what disturbs each CPU."""

import textwrap
from collections.abc import Iterable, Iterator

from analyses.base.times import Range, format_length, format_time
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.noise.audit import CpuNoise, NoiseRow, audit, needs
from analyses.queries.noise.senders import IpiSender
from analyses.trace import Trace
from tui import columns
from tui.columns import table_lines
from tui.reports.output import Report
from tui.words import plural

_PROSE_WIDTH = 100
_NAMED = 4  # threads of a workload, senders of an IPI, or sources that share their advice


def noise_report(trace: Trace, within: Range, chosen: Criteria, room: int | None) -> Report:
    found = audit(trace, within, chosen)

    def prose(rows: Iterable[NoiseRow]) -> Iterable[str]:
        if len(found.cpus) == 1:
            return _of_one(found.cpus[0], list(rows), within, room)
        return _of_several(trace, found.cpus, list(rows), room)

    warnings = health.warnings(trace, within, needs(trace)) + health.refused_symbols(trace)
    return Report(trace, within, warnings, NoiseRow, found.rows, columns.NOISE, prose, extra={"cpus": found.cpus})


def _of_several(trace: Trace, cpus: list[CpuNoise], rows: list[NoiseRow], room: int | None) -> Iterator[str]:
    if not cpus:
        yield "The workload did not run in this range." if trace.cpus else "The trace has no events of any CPU."
        return
    shown = [column for column in columns.CPU_NOISE if any(map(column.cell, cpus))]
    yield from (*table_lines(shown, cpus, room), "", *table_lines(columns.NOISE, rows, room), "")
    yield f"`{trace.command('noise', '--cpu', str(cpus[-1].cpu))}` adds the advice, and who sent the IPIs."


def _of_one(cpu: CpuNoise, rows: list[NoiseRow], within: Range, room: int | None) -> Iterator[str]:
    def wrapped(text: str, indent: str = "") -> list[str]:
        width = min(room or _PROSE_WIDTH, _PROSE_WIDTH)
        return textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=indent, break_long_words=False)

    for sentence in describe_cpu(cpu, within):
        yield from wrapped(sentence)
    yield ""
    yield from table_lines(columns.NOISE[1:], rows, room)
    for row in rows:
        if row.senders is not None:
            yield from ("", f"Who sent {label_of(row)}:")
            yield from (f"{count:>8,}  {text}" for count, text in describe_senders(row, _NAMED))
    by_advice: dict[str, list[str]] = {}
    for row in rows:
        by_advice.setdefault(row.advice, []).append(label_of(row))
    yield from ("", "What removes them:") if rows else ()
    for advice, labels in by_advice.items():
        yield from (*wrapped(_some(list(dict.fromkeys(labels))), "  "), *wrapped(advice, "      "))


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def label_of(row: NoiseRow) -> str:
    if row.kind == "hard":
        return f"IRQ {row.number} {row.name}"
    return row.name if row.kind == "thread" else f"{row.kind} {row.name}"


def describe_cpu(cpu: CpuNoise, within: Range) -> Iterator[str]:
    """Sentences."""
    if cpu.longest_ns is None:
        yield f"CPU {cpu.cpu} has no noise that the trace can time."
    else:
        part = cpu.noise_ns / within.length
        total = f"{format_length(cpu.noise_ns)} in all ({f'{part:.2%}' if part >= 0.0001 else 'under 0.01%'})"
        yield f"CPU {cpu.cpu} was disturbed {plural(cpu.disturbances, 'time')}, for {total}."
        yield f"The longest took {format_length(cpu.longest_ns)}, at {format_time(cpu.longest_begin_ns or 0)}."
    if cpu.uncertain_ns:
        yield f"Disturbances of {format_length(cpu.uncertain_ns)} in all overlap lost events, and are uncertain."
    if cpu.quiet_ns is not None:
        length = format_length(cpu.quiet_ns) if cpu.is_complete else f"at most {format_length(cpu.quiet_ns)}"
        yield f"The longest quiet stretch was {length}, from {format_time(cpu.quiet_begin_ns or 0)}."
    if cpu.workload:
        yield f"Its workload, {_some(cpu.workload)}, ran for {format_length(cpu.workload_ns)} and is not counted."


def describe_senders(row: NoiseRow, most: int) -> list[tuple[int, str]]:
    """Counts that add up to the row's, each with whose it is."""
    senders = row.senders or []
    most += len(senders) == most + 1  # one other takes no more room than saying so
    lines = [(sender.count, _describe_sender(sender)) for sender in senders[:most]]
    if others := senders[most:]:
        lines.append((sum(sender.count for sender in others), plural(len(others), "other sender")))
    if unknown := row.count - sum(sender.count for sender in senders):
        is_recorded = any(not sender.likely for sender in senders)
        how = "" if is_recorded else "; from Linux 6.4, the events ipi_send_cpu and ipi_send_cpumask tell"
        lines.append((unknown, f"unknown{how}"))
    return lines


def _describe_sender(sender: IpiSender) -> str:
    who = f"{sender.name} ({sender.tid})" if sender.tid else sender.name
    why = f", for {sender.function}" if sender.function else f", waking {sender.woke}" if sender.woke else ""
    return f"{'likely ' * sender.likely}{who} on CPU {sender.cpu}{why}"

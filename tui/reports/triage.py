"""The triage and explain reports. Their text is short lines of ASCII, so that it survives a chat or a ticket."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from analyses.base.names import printable
from analyses.base.times import Range, format_length, format_time
from analyses.model.recording import Family
from analyses.model.tables import Status
from analyses.queries import health
from analyses.trace import Trace
from analyses.triage import wording
from analyses.triage.delay import Delay
from analyses.triage.findings import Finding, Triage
from analyses.triage.rows import FindingRow, finding_row
from tui.reports.output import Report
from tui.words import STATUS_WORDS, plural

_CAUSES_IN_BRIEF = 3
_LINES_IN_FULL = 12
_EXPLAINED = 3


def is_sure(trace: Trace, within: Range) -> bool:
    """Whether a long delay would have been seen."""
    sees_waits = trace.has(Family.SWITCHES) and trace.has(Family.WAKEUPS)
    return sees_waits and not trace.losses_in(within.begin, within.end)


def circumstances(finding: Finding) -> str:
    delay = finding.worst
    parts = [f"tid {delay.trace.tid(delay.wait.thread)}, at {format_time(delay.wait.begin)}"]
    if len(finding.waits) > 1:
        parts.append(f"the worst of {len(finding.waits):,}")
    if finding.background:
        parts.append(f"background: {finding.background}")
    return "; ".join(parts)


def _path_lines(delay: Delay) -> Iterator[str]:
    """The longest stages of the critical path, in time order."""
    stages = []
    for (thread, status), group in groupby(delay.path.legs, lambda leg: (leg.thread, leg.status)):
        legs = list(group)
        stages.append((legs[-1].end - legs[0].begin, legs[0].begin, thread, status))
    for length, begin, thread, status in sorted(sorted(stages)[-_LINES_IN_FULL:], key=lambda stage: stage[1]):
        who = delay.trace.thread_label(thread, begin + length)
        yield f"  - at {format_time(begin)}, {who} {STATUS_WORDS[Status(status)]} for {format_length(length)}"
    if len(stages) > _LINES_IN_FULL:
        yield f"  - and {plural(len(stages) - _LINES_IN_FULL, 'shorter stage')}"


def explanation(finding: Finding) -> Iterator[str]:
    delay = finding.worst
    yield wording.sentence(delay)
    yield circumstances(finding)
    yield "Causes:"
    for culprit in delay.culprits[:_LINES_IN_FULL]:
        length = delay.totals[culprit]
        share = wording.percent(length, delay.wait.length)
        yield f"  - {format_length(length)} ({share}) {wording.label(delay, culprit)}"
    if rest := delay.culprits[_LINES_IN_FULL:]:
        yield f"  - {format_length(sum(delay.totals[culprit] for culprit in rest))} in {plural(len(rest), 'other')}"
    if delay.wait.blocked is not None:
        yield "Critical path:"
        yield from _path_lines(delay)
    yield f"Next: {wording.advice(delay)}"


def _triage_lines(result: Triage, limit: int, headline: str, warnings: list[str], path: Path) -> Iterator[str]:
    shown, hidden = result.findings[:limit], result.findings[limit:]
    if not result.stands_out:
        yield from (f"{headline}.", "")
    yield from (line for warning in warnings for line in (f"Caution: {warning}.", ""))
    for number, finding in enumerate(shown, 1):
        delay = finding.worst
        yield f"{number}. {wording.sentence(delay)}"
        yield f"   {circumstances(finding)}"
        others = delay.culprits[1:_CAUSES_IN_BRIEF]
        others = [culprit for culprit in others if 20 * delay.totals[culprit] >= delay.wait.length]
        if others:
            yield "   also: " + ", ".join(f"{wording.label(delay, c)} {format_length(delay.totals[c])}" for c in others)
    if hidden:
        longest = max(hidden, key=lambda finding: finding.worst.wait.length)
        yield ""
        yield f"A higher --limit shows more rows. The longest of them: {wording.sentence(longest.worst)}"
        yield f"   {circumstances(longest)}"
    if shown and result.stands_out:
        wait = shown[0].worst.wait
        middle = format_time(wait.begin + wait.length // 2, max(wait.length // 100, 1)).replace(" ", "")
        tid = str(shown[0].worst.trace.tid(wait.thread))
        command = printable(shlex.join(["lttui", "explain", str(path), "--thread", tid, "--at", middle]))
        yield from ("", f"Next, for row 1: {wording.advice(shown[0].worst)}", f"More: {command}")


def triage_report(trace: Trace, within: Range, result: Triage, limit: int, path: Path) -> Report:
    headline = wording.headline(result, is_sure(trace, within))
    losses = health.loss_warnings(trace, within)
    return Report(
        trace,
        within,
        health.warnings(trace, within, health.FOR_TRIAGE),
        FindingRow,
        map(finding_row, result.findings[:limit]),
        prose=lambda _: _triage_lines(result, limit, headline, losses, path),
        extra={"headline": headline, "stands_out": result.stands_out, "counted_over_ns": result.counted_over_ns},
    )


def explain_report(trace: Trace, within: Range, findings: list[Finding], notes: list[str], limit: int | None) -> Report:
    def prose(_: object) -> Iterator[str]:
        shown = findings[: _EXPLAINED if limit is None else limit]
        for number, finding in enumerate(shown):
            if number:
                yield ""
            yield from explanation(finding)
        if len(findings) > len(shown):
            yield from (
                "",
                f"{plural(len(findings) - len(shown), 'lesser cause')} left out; add --limit {len(findings)}.",
            )
        if not findings:
            yield "No wait was found then." if notes else "No delay was found for this thread."

    warnings = notes + health.warnings(trace, within, health.FOR_TRIAGE)
    return Report(trace, within, warnings, FindingRow, map(finding_row, findings), prose=prose)

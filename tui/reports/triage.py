"""The triage and explain reports. Their text is short lines of ASCII, so that it survives a chat or a ticket."""

from collections.abc import Iterator
from datetime import datetime

from analyses.base.names import printable
from analyses.base.sizes import format_size, percent
from analyses.base.times import Range, format_length, format_time
from analyses.queries import health
from analyses.symbols.frame import hint
from analyses.symbols.meaning import without_scheduler
from analyses.trace import Trace
from analyses.triage import wording
from analyses.triage.causes.entry import About
from analyses.triage.delay import Delay
from analyses.triage.findings import Finding, Triage
from analyses.triage.phases import Phase, phases_of
from analyses.triage.rows import FindingRow, finding_row
from analyses.triage.spots import Spot
from analyses.triage.waits import Wait
from tui.reports.output import Report, title
from tui.words import plural

_CAUSES_IN_BRIEF = 3
_VICTIMS_IN_BRIEF = 3
_LINES_IN_FULL = 12
_FRAMES_IN_FULL = 24
_EXPLAINED = 3
PHASES = 5


def circumstances(finding: Finding) -> str:
    trace, wait = finding.worst.trace, finding.worst.wait
    parts = [f"tid {trace.tid(wait.thread)}, at {format_time(wait.begin)}"]
    if wall_time := trace.wall_time(wait.begin):
        parts[0] += f" ({datetime.fromisoformat(wall_time).isoformat(timespec='milliseconds').replace('+00:00', 'Z')})"
    if wait.usual_ns and not wait.is_turn:
        parts.append(f"usually {format_length(wait.usual_ns)}")
    if len(finding.waits) > 1:
        parts.append(f"the worst of {len(finding.waits):,}" + ("" if finding.is_count_whole else " or more"))
    if finding.background:
        parts.append(f"background: {finding.background}")
    return "; ".join(parts)


def other_victims(head: Finding) -> str:
    """Of the same incident, each with its longest delay."""
    longest: dict[int, Wait] = {}
    for finding in head.others:
        longest.setdefault(finding.worst.wait.thread, finding.worst.wait)
    longest.pop(head.worst.wait.thread, None)
    waits = list(longest.values())
    named = [
        f"{head.worst.trace.thread_label(wait.thread, wait.end)} {format_length(wait.length)}"
        for wait in waits[:_VICTIMS_IN_BRIEF]
    ]
    more = f" and {len(waits) - len(named):,} more" if len(waits) > len(named) else ""
    return ", ".join(named) + more


def _lesser_causes(delay: Delay) -> str:
    """Those of a twentieth or more, beside the root cause."""
    others = delay.lesser_culprits[: _CAUSES_IN_BRIEF - 1]
    others = [culprit for culprit in others if 20 * delay.totals[culprit] >= delay.wait.length]
    return ", ".join(f"{wording.label(delay, culprit)} {format_length(delay.totals[culprit])}" for culprit in others)


def disk_lines(delay: Delay) -> Iterator[str]:
    wait = delay.disk_wait(delay.main)
    if wait.queued_ns is None or wait.service_ns is None:
        return
    yield f"On the disk: queued for {format_length(wait.queued_ns)}, served in {format_length(wait.service_ns)}"
    for ahead in wait.behind or ():
        who = f"{ahead.comm} ({ahead.tid})" if ahead.comm else "an unknown thread"
        yield f"  - ahead: {format_size(ahead.bytes)} in {plural(ahead.count, f'{ahead.operation} request')} by {who}"


def spot_title(delay: Delay, spot: Spot) -> str:
    """Whose stack it is, and in which state."""
    is_interrupt = spot.is_on_cpu and delay.main.type.about is About.LINE and spot is delay.spot_of(delay.main)
    who = (
        delay.trace.line_label(delay.main.subject)
        if is_interrupt
        else delay.trace.thread_name(spot.thread, delay.wait.end)
    )
    return f"{who} {'on' if spot.is_on_cpu else 'off'} CPU"


def _stack_lines(delay: Delay) -> Iterator[str]:
    for spot in delay.spots:
        frames = without_scheduler(spot.stack)
        yield f"Stack of {spot_title(delay, spot)}, innermost first:"
        yield from (f"  - {frame.name}" for frame in frames[:_FRAMES_IN_FULL])
        if len(frames) > _FRAMES_IN_FULL:
            yield f"  - and {plural(len(frames) - _FRAMES_IN_FULL, 'more frame')}"


def phase_lines(phases: list[Phase]) -> Iterator[str]:
    return (
        f"  - at {format_time(one.begin_ns)}, for {format_length(one.duration_ns)}: {one.summary}" for one in phases
    )


def _warnings(trace: Trace, within: Range, shown: list[Finding]) -> list[str]:
    names = hint(spot.stack for finding in shown for spot in finding.worst.spots)
    return health.warnings(trace, within, health.FOR_TRIAGE) + (names or health.refused_symbols(trace))


def explanation(finding: Finding) -> Iterator[str]:
    yield wording.sentence(finding.worst)
    yield circumstances(finding)
    yield from details_of(finding)


def details_of(finding: Finding) -> Iterator[str]:
    delay = finding.worst
    yield "Causes:"
    for culprit in delay.culprits[:_LINES_IN_FULL]:
        length = delay.totals[culprit]
        share = percent(length, delay.wait.length)
        yield f"  - {format_length(length)} ({share}) {wording.label(delay, culprit)}"
    if rest := delay.culprits[_LINES_IN_FULL:]:
        yield f"  - {format_length(sum(delay.totals[culprit] for culprit in rest))} in {plural(len(rest), 'other')}"
    yield from disk_lines(delay)
    yield from _stack_lines(delay)
    if not delay.wait.is_for_cpu:
        yield "Critical path:"
        yield from phase_lines(phases_of(delay, PHASES))
    if victims := other_victims(finding):
        yield f"Also hit: {victims}"
    yield f"Next: {wording.advice(delay)}"


def explain_command(delay: Delay) -> str:
    wait = delay.wait
    middle = format_time(wait.begin + wait.length // 2, max(wait.length // 100, 1)).replace(" ", "")
    return delay.trace.command("explain", "--thread", str(delay.trace.tid(wait.thread)), "--at", middle)


def provenance(finding: Finding) -> Iterator[str]:
    """What a reader of a ticket needs, to trust it and to look for themselves."""
    delay = finding.worst
    yield from (
        f"Caution: {loss}." for loss in health.loss_warnings(delay.trace, Range(delay.wait.begin, delay.wait.end))
    )
    yield printable(f"Trace: {delay.trace.invocation.path}")
    yield f"Again: {explain_command(delay)}"


def ticket(finding: Finding) -> str:
    trace = finding.worst.trace
    return "\n".join([title(trace, trace.whole), "", *explanation(finding), "", *provenance(finding)])


def _triage_lines(result: Triage, limit: int, cautions: list[str]) -> Iterator[str]:
    shown, hidden = result.incidents[:limit], result.incidents[limit:]
    if not result.stands_out:
        yield from (f"{wording.headline(result)}.", "")
    yield from (line for caution in cautions for line in (f"Caution: {caution}.", ""))
    for head in shown:
        yield f"{head.incident}. {wording.sentence(head.worst)}"
        yield f"   {circumstances(head)}"
        if causes := _lesser_causes(head.worst):
            yield f"   also: {causes}"
        if victims := other_victims(head):
            yield f"   also hit: {victims}"
    if hidden:
        longest = max(hidden, key=lambda finding: finding.worst.wait.length)
        yield ""
        yield f"A higher --limit shows more rows. The longest of them: {wording.sentence(longest.worst)}"
        yield f"   {circumstances(longest)}"
    if shown and result.stands_out:
        command = explain_command(shown[0].worst)
        yield from ("", f"Next, for row 1: {wording.advice(shown[0].worst)}", f"More: {command}")


def _cautions(trace: Trace, within: Range, result: Triage) -> list[str]:
    """Losses; failing those, whatever else may keep a delay off the list."""
    losses = health.loss_warnings(trace, within)
    return [f"lttui cannot be sure, as {result.blind_spot}"] if result.blind_spot and not losses else losses


def triage_report(trace: Trace, within: Range, result: Triage, limit: int) -> Report:
    cautions = _cautions(trace, within, result)
    return Report(
        trace,
        within,
        _warnings(trace, within, result.findings[:limit]),
        FindingRow,
        map(finding_row, result.findings[:limit]),
        prose=lambda _: _triage_lines(result, limit, cautions),
        cautions=cautions,
        extra={
            "headline": wording.headline(result),
            "stands_out": result.stands_out,
            "counted_over_ns": result.counted_over_ns,
        },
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
            yield "Nothing is known of it then." if notes else "No delay was found for this thread."

    warnings = notes + _warnings(trace, within, findings[:limit])
    return Report(trace, within, warnings, FindingRow, map(finding_row, findings), prose=prose)

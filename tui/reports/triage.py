"""The triage and explain reports. Their text is short lines of ASCII, so that it survives a chat or a ticket."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from analyses.base.names import printable
from analyses.base.sizes import format_size, percent
from analyses.base.times import Range, format_length, format_time
from analyses.describe.advice import advice
from analyses.describe.explanation import Charge, Explanation, Location
from analyses.describe.sentences import sentence
from analyses.describe.words import label, quoted
from analyses.detect.order.findings import Finding, Triage
from analyses.detect.order.rows import FindingRow, finding_row
from analyses.explain.phases import Phase, phases_of
from analyses.explain.waterfall import waterfall
from analyses.model.delays.waits import Wait
from analyses.queries import health
from analyses.symbols.frame import hint
from analyses.symbols.meaning import without_scheduler
from analyses.trace import Trace
from tui.reports.crowding import Folded, fold
from tui.reports.output import Report, title
from tui.reports.waterfall import waterfall_lines
from tui.words import describe_owner, plural

_CAUSES_IN_BRIEF = 3
_CAUSES_MEANWHILE = 5
_VICTIMS_IN_BRIEF = 3
_OUTER_SPANS = 3
_SPANS_FOR_TIME = 6000  # walked, to say where a named program's time went
_LINES_IN_FULL = 12
_FRAMES_IN_FULL = 24
_EXPLAINED = 3
PHASES = 5


def circumstances(finding: Finding) -> str:
    told, wait = finding.explanation, finding.explanation.wait
    victim, parts = told.victim, [f"tid {told.victim.tid}, at {format_time(wait.begin)}"]
    if wall_time := told.wall_time:
        parts[0] += f" ({datetime.fromisoformat(wall_time).isoformat(timespec='milliseconds').replace('+00:00', 'Z')})"
    if wait.usual_ns and not wait.is_turn:
        parts.append(f"usually {format_length(wait.usual_ns)}")
    if (count := len(finding.like_worst)) > 1:
        parts.append(f"the worst of {count:,}" + ("" if finding.is_like_worst_whole else " or more"))
    if len(told.spans) > 1:
        parts.append(f"inside {', inside '.join(map(quoted, told.spans[-2::-1][:_OUTER_SPANS]))}")
    if whose := describe_owner(victim.pid if victim.inner_pid else None, victim.inner_pid, victim.group):
        parts.append(whose)
    if finding.background:
        parts.append(f"background: {finding.background}")
    return "; ".join(parts)


def other_victims(head: Finding) -> str:
    """Of the same incident, each with its longest delay at that time. The tracer's threads are left out."""
    longest: dict[int, Wait] = {}
    for finding in (one for one in head.others if not head.worst.trace.owners.is_tracer[one.worst.wait.thread]):
        longest.setdefault(finding.worst.wait.thread, finding.shared or finding.worst.wait)
    longest.pop(head.worst.wait.thread, None)
    waits = list(longest.values())
    named = [
        f"{head.worst.trace.thread_label(wait.thread, wait.end)} {format_length(wait.length)}"
        for wait in waits[:_VICTIMS_IN_BRIEF]
    ]
    more = f" and {len(waits) - len(named):,} more" if len(waits) > len(named) else ""
    return ", ".join(named) + more


def _lesser_causes(told: Explanation) -> str:
    """Those of a twentieth or more, beside the root cause."""
    others = [one for one in told.lesser_causes[: _CAUSES_IN_BRIEF - 1] if 20 * one.duration_ns >= told.wait.length]
    return ", ".join(f"{label(one)} {format_length(one.duration_ns)}" for one in others)


def disk_lines(told: Explanation) -> Iterator[str]:
    wait = told.main.disk
    if wait.queued_ns is None or wait.service_ns is None:
        return
    yield f"On the disk: queued for {format_length(wait.queued_ns)}, served in {format_length(wait.service_ns)}"
    for ahead in wait.behind or ():
        who = f"{ahead.comm} ({ahead.tid})" if ahead.comm else "an unknown thread"
        why = f", writeback of pages {'likely ' * ahead.likely}dirtied" if ahead.writeback else ""
        requests = plural(ahead.count, f"{ahead.operation} request")
        yield f"  - ahead: {format_size(ahead.bytes)} in {requests}{why} by {who}"


def inner_lines(told: Explanation) -> Iterator[str]:
    """Where the root cause is a wait for a thread, as in a collector's pause: what took that thread's time."""
    if inner := told.inner:
        causes = (one for one in inner.causes[:_CAUSES_MEANWHILE] if 20 * one.duration_ns >= told.main_ns)
        listed = ", ".join(f"{label(one)} {format_length(one.duration_ns)}" for one in causes)
        yield from [f"Meanwhile, for {inner.victim.label}: {listed}"] if listed else []
        yield from inner_lines(inner)
        yield from disk_lines(inner)


def location_title(told: Explanation, location: Location) -> str:
    """Whose stack it is, and in which state."""
    is_interrupt = location.is_on_cpu and told.main.line and location is told.main.location
    return f"{told.main.line if is_interrupt else location.name} {'on' if location.is_on_cpu else 'off'} CPU"


def _stack_lines(told: Explanation) -> Iterator[str]:
    for location in told.locations:
        frames = without_scheduler(location.stack)
        yield f"Stack of {location_title(told, location)}, innermost first:"
        yield from (f"  - {frame.name}" for frame in frames[:_FRAMES_IN_FULL])
        if len(frames) > _FRAMES_IN_FULL:
            yield f"  - and {plural(len(frames) - _FRAMES_IN_FULL, 'more frame')}"


def phase_lines(phases: list[Phase]) -> Iterator[str]:
    return (
        f"  - at {format_time(one.begin_ns)}, for {format_length(one.duration_ns)}: {one.summary}" for one in phases
    )


def _warnings(trace: Trace, within: Range, shown: list[Finding]) -> list[str]:
    names = hint(location.stack for finding in shown for location in finding.explanation.locations)
    return health.warnings(trace, within, health.FOR_TRIAGE) + (names or health.refused_symbols(trace))


def incident_cautions(finding: Finding) -> list[str]:
    delay = finding.worst
    losses = _loss_cautions(delay.trace, Range(delay.wait.begin, delay.wait.end))
    return [f"Caution: {loss}." for loss in losses]


def sized_causes(told: Explanation) -> tuple[list[Charge], list[Charge]]:
    """Those of a hundredth or more, and the rest."""
    large = sum(100 * cause.duration_ns >= told.wait.length for cause in told.causes)
    by_length = sorted(told.causes, key=lambda cause: -cause.duration_ns)
    return by_length[:large], by_length[large:]


def _cause_lines(told: Explanation) -> Iterator[str]:
    large, small = sized_causes(told)
    yield "Causes:"
    for cause in large[:_LINES_IN_FULL]:
        yield f"  - {format_length(cause.duration_ns)} ({percent(cause.duration_ns, told.wait.length)}) {label(cause)}"
    if rest := [*large[_LINES_IN_FULL:], *small]:
        size = "" if large[_LINES_IN_FULL:] else " under 1%"
        yield f"  - {format_length(sum(cause.duration_ns for cause in rest))} in {plural(len(rest), 'other')}{size}"


def explanation(finding: Finding, cautions: Sequence[str] = ()) -> Iterator[str]:
    """What happened and what to do come first, and the evidence after them."""
    told = finding.explanation
    yield from (sentence(told), circumstances(finding), *cautions)
    if stages := waterfall(finding.worst):
        yield from waterfall_lines(stages)
    yield f"Next: {advice(told)}"
    yield from _cause_lines(told)
    yield from evidence_lines(finding)


def evidence_lines(finding: Finding) -> Iterator[str]:
    told = finding.explanation
    yield from inner_lines(told)
    yield from disk_lines(told)
    yield from _stack_lines(told)
    if not told.wait.is_for_cpu:
        yield "Critical path:"
        yield from phase_lines(phases_of(finding.worst, PHASES))
    if victims := other_victims(finding):
        yield f"Also hit: {victims}"


def explain_command(told: Explanation) -> str:
    wait = told.wait
    middle = format_time(wait.begin + wait.length // 2, max(wait.length // 100, 1)).replace(" ", "")
    return told.invocation.command("explain", "--thread", str(told.victim.tid), "--at", middle)


def provenance(finding: Finding) -> Iterator[str]:
    """What a reader of a ticket needs, to trust it and to look for themselves."""
    trace = finding.worst.trace
    yield title(trace, trace.whole)
    yield printable(f"Trace: {trace.invocation.path}")
    yield f"Again: {explain_command(finding.explanation)}"


def ticket(finding: Finding) -> str:
    return "\n".join([*explanation(finding, incident_cautions(finding)), "", *provenance(finding)])


def time_spent(trace: Trace, result: Triage) -> str | None:
    """Of a program that the user named. A server's slow request says more than the rest of its time does."""
    top = result.notable
    if not result.named or (top and top.worst.wait.request and top.worst.wait.usual_ns):
        return None
    from analyses.explain.breakdown import breakdown

    (thread, _, end), found = result.named[0], breakdown(trace, result.named, _SPANS_FOR_TIME)
    return f"Where the time of {trace.thread_label(thread, end)} went, of {found.headline}"


def _triage_lines(result: Triage, limit: int, cautions: list[str], spent: str | None, folds: bool) -> Iterator[str]:
    kept, rest = fold(result) if folds else Folded(result.incidents, "")
    shown, hidden = kept[:limit], kept[limit:]
    if spent:
        yield from (f"{spent}.", "")
    if not result.notable:
        yield from (f"{result.headline}.", "")
    yield from (line for caution in cautions for line in (f"Caution: {caution}.", ""))
    for head in shown:
        yield f"{head.incident}. {sentence(head.explanation)}"
        yield f"   {circumstances(head)}"
        if causes := _lesser_causes(head.explanation):
            yield f"   also: {causes}"
        if victims := other_victims(head):
            yield f"   also hit: {victims}"
    if hidden:
        victims_hidden = (finding for head in hidden for finding in (head, *head.others))
        longest = max(victims_hidden, key=lambda finding: finding.worst.wait.length)
        yield ""
        yield f"A higher --limit shows more rows. The longest of them: {sentence(longest.explanation)}"
        yield f"   {circumstances(longest)}"
    elif rest:
        yield from ("", f"{rest}; --limit {limit} lists them.")
    if shown and result.stands_out:
        command = explain_command(shown[0].explanation)
        yield from ("", f"Next, for row 1: {advice(shown[0].explanation)}", f"More: {command}")


def _loss_cautions(trace: Trace, within: Range) -> list[str]:
    """The last says what to do."""
    losses = health.loss_warnings(trace, within)
    remedy = " ".join(health.loss_advice(trace)).removesuffix(".") or "Leave that out with --begin and --end"
    return [*losses[:-1], f"{losses[-1]}. {remedy}"] if losses else []


def cautions(trace: Trace, within: Range, result: Triage) -> list[str]:
    """Losses; failing those, whatever else may keep a delay off the list."""
    losses = _loss_cautions(trace, within)
    return [f"lttui cannot be sure, as {result.blind_spot}"] if result.blind_spot and not losses else losses


def triage_report(trace: Trace, within: Range, result: Triage, limit: int, folds: bool = False) -> Report:
    doubts, spent = cautions(trace, within, result), time_spent(trace, result)
    return Report(
        trace,
        within,
        _warnings(trace, within, result.findings[:limit]),
        FindingRow,
        map(finding_row, result.findings[:limit]),
        prose=lambda _: _triage_lines(result, limit, doubts, spent, folds),
        cautions=health.loss_warnings(trace, within),
        extra={
            "headline": result.headline,
            "stands_out": result.stands_out,
            "counted_over_ns": result.counted_over_ns,
            "time_spent": spent,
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

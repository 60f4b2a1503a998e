"""Every figure in each recording's expected.json."""

from collections import Counter, defaultdict

import pytest

from analyses.describe.sentences import sentence
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import cause_of
from analyses.explain.finishing import finish
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.sched.irqs import irq_stats
from analyses.queries.sched.threads import thread_stats
from tests.analysis.corpus import ALL, WITH_INCIDENTS, expected

MS = 1_000_000


def figures(trace):
    by_number, switches = defaultdict(list), Counter()
    # Pairing per CPU, as expected.json does, gives no figure for softirqs that can be switched out.
    kinds = ("hard",) if trace.recording.is_real_time else ("hard", "softirq")
    for row in irq_stats(trace, trace.whole, Criteria()):
        if row.kind in kinds:
            by_number[row.kind, row.number].append(row)
    for row in thread_stats(trace, trace.whole):
        switches[str(row.tid)] += row.switches or 0
    interrupts = [
        {
            "kind": kind,
            "number": number,
            "count": sum(row.count for row in rows),
            "total_ns": sum(row.total_ns for row in rows),
            "max_ns": max(row.max_ns for row in rows),
        }
        for (kind, number), rows in sorted(by_number.items())
    ]
    return {
        "events": trace.event_count,
        "interrupts": interrupts,
        "switches_by_tid": switches,
        "has_loss": bool(trace.facts.losses),
    }


def ranked(trace):
    return triage(trace, trace.whole, Criteria(), 20)


@pytest.mark.parametrize("name", ALL)
def test_counts_and_times_match_babeltraces(name, recorded):
    wanted, found = expected(name), figures(recorded(name))
    found["switches_by_tid"] = {tid: found["switches_by_tid"][tid] for tid in wanted.get("switches_by_tid", ())}
    keys = wanted.keys() - {"incidents", "no_delay_over_ns"}
    assert {key: found[key] for key in keys} == {key: wanted[key] for key in keys}
    assert ("incidents" in wanted) == (name in WITH_INCIDENTS)


def is_incident(delay, incident):
    trace, wait, cause = delay.trace, delay.wait, cause_of(finish(delay).main)
    names = {"comm": trace.thread_name(wait.thread, wait.end), "cause_kind": cause.kind, "cause_name": cause.name}
    times = {"clock_ns": trace.facts.start_clock_ns + wait.begin, "duration_ns": wait.length}
    tolerance = max(1.5 * MS, 0.05 * incident.get("duration_ns", 0))
    return all(
        names[key] == value if key in names else abs(times[key] - value) <= tolerance for key, value in incident.items()
    )


@pytest.mark.parametrize("name", WITH_INCIDENTS)
def test_each_planted_fault_heads_the_list(name, recorded):
    result = ranked(recorded(name))
    top = [finding.worst for finding in result.findings[: 8 if name.endswith("tour") else 1]]
    for incident in expected(name)["incidents"]:
        assert any(is_incident(delay, incident) for delay in top), (
            incident,
            [sentence(finish(delay)) for delay in top],
        )
    assert result.stands_out


def test_nothing_stands_out_in_a_trace_with_no_fault(recorded):
    result = ranked(recorded("quiet"))
    assert result.longest.worst.wait.length <= expected("quiet")["no_delay_over_ns"]
    assert result.headline.startswith("Nothing stands out")


def test_a_trace_with_lost_events_says_that_it_cannot_be_sure_and_when(recorded):
    trace = recorded("lost-events")
    (warning,) = health.loss_warnings(trace, trace.whole)
    first = health.merged_windows([(loss.begin_ns, loss.end_ns) for loss in trace.facts.losses])[0]
    assert "cannot be sure" in warning and str(first) in warning
    for finding in ranked(trace).findings:
        wait = finding.worst.wait
        overlaps = any(loss.begin_ns < wait.end and loss.end_ns > wait.begin for loss in trace.facts.losses)
        assert finding.worst.is_uncertain == overlaps == ("events were lost" in sentence(finding.explanation))

"""What people paste, and files from real machines, are read as their expected.json asks, or refused by name."""

import pytest

import analyses
from analyses.base.times import parse_length
from analyses.detect import gate
from analyses.queries.criteria import Criteria
from tests.analysis.corpus import expected
from tests.analysis.recordings.test_corpus_stalls import foreground, row_of
from tests.reading.common import opened
from tests.support.needs import trace_path

PASTED = [
    *("function-graph", "function-graph-no-time", "irqsoff-tracer", "wakeup-tracer", "timerlat-late-irq"),
    *("osnoise-only", "mail-wrapped", "oops-after-boot-log", "chrome-json-ftrace", "perf-script-no-cpu"),
    *("perf-switch-records", "perfetto-track-events-only", "sched-timehist", "shifted-states-report"),
]


@pytest.mark.parametrize("name", [*(f"pasted/{x}" for x in PASTED), "machines/dspeyer", "machines/hotspot-offcpu"])
def test_it_is_answered_or_refused_as_expected(name):
    wanted = expected(name)
    path = trace_path(name) / wanted["file"]
    if "refusal" in wanted and "or_answer" not in wanted:
        with pytest.raises(analyses.TraceError) as refusal:
            analyses.open_trace(path).triage()
        assert all(word in str(refusal.value).replace(str(path), "").lower() for word in wanted["refusal"])
        return
    trace = opened(path)
    rows = foreground(trace)
    answer = " ".join([trace.recording.measured, *(row.summary for row in rows)])
    assert all(word in answer for word in wanted.get("or_answer", ()))
    switches = sum(count for event, count in trace.facts.event_counts.items() if event.endswith("sched_switch"))
    assert switches == wanted.get("switches", 0)
    assert all(row.duration_ns <= wanted.get("no_delay_over_ns", trace.whole.length) for row in rows)
    for stall in wanted.get("stalls", ()):
        said = row_of(trace, stall).summary.lower()
        assert all(any(word in said for word in ([one] if isinstance(one, str) else one)) for one in stall["names"])
    assert (
        "gate_fails_at" not in wanted
        or gate.check(trace, trace.whole, Criteria(), parse_length(wanted["gate_fails_at"])).delay
    )

"""Pasted excerpts and other people's machines give the first screen that their expected.json asks for."""

import pytest

from analyses.base.times import parse_length
from analyses.detect.gate import check
from analyses.detect.order.rows import finding_row
from analyses.locating import Options
from analyses.opening import open_trace
from analyses.queries.criteria import Criteria
from tests.analysis.corpus import expected
from tests.analysis.recordings.test_corpus_stalls import foreground, is_stall, ranked
from tests.support.needs import trace_path

PASTED = [
    *("arm-timer-sleep", "frame-on-slow-core", "idle-cpu-no-events", "irq-burst-flags-only", "queue-beside-idle-cpus"),
    *("kernel-poller-few-periods", "perf-excerpt-first-wakeup", "rest-as-first-finding", "turn-mostly-runnable"),
]
MACHINES = ["hotspot-offcpu", "list-jank", "shark-ram8", "shark-usb", "trappy-idle"]


def is_like(trace, row, stall):
    """With `repeats`, a like delay at another time will do."""
    then = {"clock_ns": trace.facts.start_clock_ns + row.begin_ns} if stall.get("repeats") else {}
    return is_stall(trace, row, {**stall, **then})


@pytest.mark.parametrize("name", [*(f"pasted/{x}" for x in PASTED), *(f"machines/{x}" for x in MACHINES)])
def test_the_first_screen_is_as_its_story_says(name):
    wanted = expected(name)
    trace, stalls = open_trace(trace_path(name) / wanted["file"], Options()), wanted.get("stalls", ())
    switches = (count for event, count in trace.facts.event_counts.items() if event.endswith("sched_switch"))
    assert sum(switches) == wanted["switches"]
    found = ranked(trace)
    for stall in stalls:
        firsts = (finding_row(one) for one in found.findings if one.incident <= wanted.get("among", len(stalls)))
        row = next(row for row in firsts if is_like(trace, row, stall))
        said = f"{row.summary} {row.cause_kind} {row.cause_name}".lower()
        for words in stall["names"]:
            assert any(word in said for word in ([words] if isinstance(words, str) else words)), said
        assert not [words for words in stall.get("not", ()) if words in said]
    if "no_delay_over_ns" in wanted:
        assert max((row.duration_ns for row in foreground(trace)), default=0) <= wanted["no_delay_over_ns"]
    if "gate_fails_at" in wanted:
        assert any(check(trace, trace.whole, Criteria(), parse_length(wanted["gate_fails_at"])))

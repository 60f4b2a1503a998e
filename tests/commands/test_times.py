"""Times as people type and paste them. `tour` starts at 19:41:49.242799813 UTC, 15.288329464 s after the boot."""

import pytest

from analyses.base.times import format_length, format_time, parse_length, parse_time
from tests.commands.conftest import TOUR

AT_620_MS = [
    *("620ms", "620 ms", "620MS", "0.62s", ".62 s", "0,62s", "620000us", "620000µs", "620_000_000ns", "+620ms"),
    *("620 msec", "0.62 seconds", "620.000 ms;", "620,000,000ns"),
    "19:41:49.862799813",
    "19:41:49.862 799 813",
    "7:41:49,862799813 PM",
    "[19:41:49.862799813] (+0.000001000) lab sched_switch: { cpu_id = 1 }",
    "2026-12-25 19:41:49.862799813",
    "2026-12-25T19:41:49.862799813Z",
    "2026-12-26T01:11:49.862799813+05:30",
    "2026/12/25 19:41:49.862799813",
    "Dec 25 19:41:49.862799813",
    "Fri Dec 25 19:41:49.862799813 UTC 2026",
    "[25/Dec/2026:14:41:49.862799813 -0500]",
    "1798227709.862799813",
    "1798227709862799813",
    "[1798227709.862799813]",
    "[   15.908329464]",
    "15.908329464:",
    "[00000000015908329464]",
]


@pytest.fixture(autouse=True)
def in_utc(set_zone):
    set_zone("UTC")


@pytest.mark.parametrize("text", AT_620_MS)
def test_each_way_to_write_a_time(lttui, text):
    assert lttui("cpus", TOUR, "--json", "--begin", text).json["range"]["begin_ns"] == 620_000_000


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("620", "needs a unit"),
        ("15.9", "write 15.9s or 15.9ms from the start, or [15.9] from boot"),
        ("1,030ms", "decimal comma or a thousands separator"),
        ("soon", "write it like 620ms"),
        ("-1s", "write it like 620ms"),
        ("12/25/2026 19:41:50", "write the date like 2026-05-01"),
        ("19:41:50 CST", "write the zone CST as an offset"),
        ("25:00", "not a valid date or time"),
        ("2s", "outside the trace, which starts at 2026-12-25T19:41:49"),
        ("00:00:00.620", "read as the time of day 2026-12-26T00:00:00.62"),
    ],
)
def test_a_time_that_cannot_be_used_says_why(lttui, text, advice):
    assert advice in lttui("cpus", TOUR, f"--begin={text}").error
    assert advice in lttui("explain", TOUR, "--thread", "logger", f"--at={text}").error


def test_a_time_of_day_is_local(lttui, set_zone):
    set_zone("JST-9")  # where it is already the next day
    for text in ("04:41:49.862799813", "Dec 26 04:41:49.862799813 JST"):
        assert lttui("cpus", TOUR, "--json", "--begin", text).json["range"]["begin_ns"] == 620_000_000


def test_a_time_in_the_wrong_zone_that_would_choose_everything_is_warned_of(lttui):
    result = lttui("cpus", TOUR, "--json", "--end", "20:41:50")
    assert result.json["range"]["duration_ns"] == result.json["trace"]["duration_ns"]
    assert "check its zone" in result.err


def test_a_time_of_day_after_midnight_is_on_the_next_day():
    a_second_before_midnight = (20_000 * 86_400 - 1) * 10**9
    assert parse_time("00:00:01", 0, a_second_before_midnight, 5 * 10**9) == 2 * 10**9


def test_a_range_must_go_forwards(lttui):
    assert "its end must come after" in lttui("cpus", TOUR, "--begin", "1s", "--end", "0.5s").error


def test_the_times_that_triage_prints_lead_explain_to_the_same_delay(lttui):
    for row in lttui("triage", TOUR, "--json", "--limit", 8).rows:
        found = lttui("explain", TOUR, "--json", "--thread", row["tid"], "--at", format_time(row["begin_ns"])).rows
        assert [(each["begin_ns"], each["causes"]) for each in found] == [(row["begin_ns"], row["causes"])]


@pytest.mark.parametrize(
    ("ns", "text"), [(0, "0 ns"), (999, "999 ns"), (25_240_000, "25.2 ms"), (999_999, "1.00 ms"), (10**11, "100 s")]
)
def test_lengths_have_three_figures_and_can_be_typed_back(ns, text):
    assert format_length(ns) == text
    assert parse_length(text) == pytest.approx(ns, rel=0.005)

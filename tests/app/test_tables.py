"""The IRQs, Threads and Events panes."""

import shutil

import pytest

from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from tests.support.needs import BUNDLED

LARGE = (200, 50)


def chosen(ui):
    return ui.line("▸").split()


def test_interrupts_sort_by_any_column(explore):
    ui = explore("tour").press("3")
    assert chosen(ui)[2] == "slowdev" and "max▾" in ui.text
    assert "count▾" in ui.press(*"OOOOOOO").text and chosen(ui)[3] == "921"
    assert "count▴" in ui.press("r").text and chosen(ui)[3] == "1"


def test_a_click_on_a_heading_sorts_and_a_double_click_opens(explore):
    ui = explore("tour").press("3")
    assert "total▾" in ui.click(ui.lines[4].index("total"), 4).text
    assert ui.click(10, 6, times=2).position.pane == "timeline"


def test_a_softirq_has_every_section(explore):
    ui = explore("tour", LARGE).press("3").answer("/", "rcu")
    assert "softirq RCU  411 instances" in ui.text
    assert all(
        title in ui.text for title in ("Durations", "Slowest", "By CPU", "Took time from", "Log", "Raise latency")
    )
    assert "database (243)" in ui.text and "█" in ui.text


def test_duration_and_cpu_filters_apply_to_the_figures(explore):
    ui = explore("tour").press("3").answer("/", ">1ms <10ms cpu:1 RCU")
    assert chosen(ui)[2:4] == ["RCU", "2"]
    assert "this pane has no thread:NAME filter" in ui.answer("/", "thread:bash").prose


def test_enter_on_an_instance_shows_it_on_the_timeline(explore):
    ui = explore("tour").press("3", "tab", "tab", "down", "enter")
    assert "IRQ 36 slowdev ran for 140 us on CPU 1" in ui.text and "in IRQ 36 slowdev" in ui.text


def test_x_on_a_line_explains_whom_its_slowest_instance_held_up(explore):
    assert "control-loop ran 13.8 ms late: IRQ 36 slowdev" in explore("tour").press("3", "x").prose


def test_a_thread_is_shown_in_depth(explore):
    ui = explore("tour", LARGE).press("4").answer("/", "control")
    assert "1 of 1" in ui.text and "real-time 50, pid 238, 1 migration" in ui.text
    for fact in ("waiting 62.1 ms 6%", "33.3 ms  rt-hog (244)", "354  hrtimer 0x", "Where its time went"):
        assert fact in ui.text
    assert "clock_nanosleep 354 0 79.7 ms 34.4 ms 878 ms" in ui.prose
    assert "run queue CPU 0 to CPU 1" in ui.text and "priority nice 0 to real-time 50" in ui.text


def test_every_section_of_a_thread_can_be_reached_on_a_small_screen(explore):
    ui = explore("tour").press("4")
    titles = [ui.press("tab").line("─ ▸ ").split("▸ ")[1].split(" ─")[0] for _ in range(9)]
    assert len(set(titles)) == 9


def test_enter_on_a_wait_shows_it_on_the_timeline(explore):
    ui = explore("tour").press("4").answer("/", "238").press("tab", "tab", "enter")
    assert "waits 34.3 ms" in ui.line("control-loop 238")


def test_enter_on_a_waker_opens_that_thread(explore):
    ui = explore("tour").press("4").answer("/", "frontend").press(*["tab"] * 6, "down", "enter")
    assert chosen(ui)[1] == "database"


def test_x_on_a_thread_explains_its_longest_delay(explore):
    assert "control-loop ran 34.4 ms late" in explore("tour").press("4").answer("/", "control").press("x").prose


def test_the_chosen_thread_stays_chosen_when_the_range_changes(explore):
    ui = explore("tour").press("4", "down")
    tid = chosen(ui)[0]
    assert "visible range" in ui.press("w").text and chosen(ui)[0] == tid


def test_very_many_threads_sort_filter_and_stay_chosen_as_a_few_do(explore, monkeypatch):
    def screens():
        ui = explore("tour").press("4")
        seen = [ui.press(*keys).text for keys in ("ooooo", "r", "oooooo", "r")]
        return [*seen, ui.press("down", "down", "w").text, ui.press("f").answer("/", "k").text]

    as_objects = screens()
    monkeypatch.setattr("tui.panes.threads.threads._MOST_AS_OBJECTS", 2)
    assert screens() == as_objects


def test_events_scroll_through_every_event_in_order(explore):
    ui = explore("tour").press("2").answer("g", "600ms").press("5")
    trace = ui.session.trace
    times = [event.place.time for event in events(trace, trace.range(600_000_000, 640_000_000), Criteria())]
    assert [ui.press("down").position.cursor for _ in range(30)] == times[1:31]
    page = times.index(ui.press("pagedown").position.cursor) - 30
    assert page > 5 and ui.press(*["pagedown"] * 4, "pageup", "up").position.cursor == times[29 + 4 * page]


def test_a_burst_of_keys_loses_no_event(explore):
    ui = explore("tour").press("5")
    times = [event.place.time for event in events(ui.session.trace, ui.session.trace.range(0, 10**8), Criteria())]
    assert ui.send(*["down"] * 100).settle().position.cursor == times[100]


def test_home_and_end_reach_the_first_and_last_event(explore):
    ui = explore("tour").press("5", "end")
    assert f"{ui.session.trace.whole.end / 1e9:.9f} s" in ui.line("▸")
    assert chosen(ui.press("home"))[1:3] == ["0", "ns"]


@pytest.mark.parametrize(
    ("text", "in_every_row"),
    [("sched_switch", "sched_switch"), ("irq_handler_*", "irq_handler_e"), ("cpu:3", "   3 "), ("SLOWDEV", "slowdev")],
)
def test_events_are_filtered(explore, text, in_every_row):
    rows = explore("tour", LARGE).press("5").answer("/", text).lines[5:7]
    assert all(in_every_row in row for row in rows)


def test_events_of_one_thread(explore):
    ui = explore("tour", LARGE).press("5").answer("/", "thread:rt-hog sched_switch")
    assert all("tid=244" in row for row in ui.lines[5:11])
    assert "no event matches" in ui.answer("/", "nothing-like-this").text


def test_an_event_shows_its_contexts(explore):
    assert "context.procname=" in explore("contexts").press("5").text


def test_long_fields_scroll_sideways(explore):
    ui = explore("tour").press("5").answer("/", "sched_switch")
    assert "next_tid" not in ui.line("▸") and "next_tid" in ui.press("l", "l", "l").line("▸")


@pytest.mark.parametrize("has_listed", [False, True], ids=["before any was listed", "after some were"])
@pytest.mark.parametrize("name", ["kernel", "kernel/channel0_0", "kernel/channel0_3"])
def test_only_events_needs_the_trace_s_files_and_it_tries_again(explore, tmp_path, name, has_listed):
    trace = shutil.copytree(BUNDLED / "switch-only", tmp_path / "trace")
    ui = explore(trace)
    if has_listed:
        ui.press("5", "1")
    (trace / name).rename(tmp_path / "away")
    assert "The other panes need only the index" in ui.press("5").answer("/", "no-such-text").text
    assert ui.press("down", "enter", "x", "y", "4").app.return_code is None and "Longest waits" in ui.text
    (tmp_path / "away").rename(trace / name)
    assert "no event matches" in ui.press("5").text

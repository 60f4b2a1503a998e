"""The flame graph, and the stacks in a delay's details."""

import random

import pytest

from analyses.queries.stacks.flames import flame_graph
from tui.drawing.flames import layout

MUTEX = "mutex-stacks"


def chosen(ui):
    return ui.position.flames.chosen


def test_a_delay_shows_both_stacks_and_each_leads_to_its_flame_graph(explore):
    ui = explore(MUTEX)
    assert "serve" in ui.line("worker off CPU") and "rebuild_cache ← hold_lock" in ui.line("refresher on CPU")
    ui.press("tab", "tab", "enter")
    assert "refresher (399), marked range" in ui.line("On-CPU stacks") and ui.line("▏rebuild_cache")
    assert ui.press("escape").position.mark is None and ui.line("Incidents")


def test_it_follows_the_chosen_thread_and_the_view(explore):
    ui = explore(MUTEX).press("4").answer("/", "refresher").press("6", "c")
    assert "refresher (399), whole trace" in ui.line("On-CPU stacks") and "worker" not in ui.text
    assert "▏worker" in ui.press("t").text
    assert "rebuild_cache" not in ui.press("w", "w").text and ui.line("visible range")


def test_arrows_move_enter_zooms_and_escape_goes_back(explore):
    ui = explore(MUTEX).press("6", "c", "down")
    assert chosen(ui) == ("refresher",) and chosen(ui.press("right")) == ("worker",)
    assert chosen(ui.press("left", "down", "down", "down"))[-1] == "rebuild_cache"
    before = ui.text
    assert "worker" not in ui.press("enter").text
    assert ui.press("escape").text == before
    assert chosen(ui.press("pageup")) == ()


def test_a_search_goes_to_each_match_and_then_to_the_longest_wait(explore):
    ui = explore(MUTEX).press("6").answer("/", "FUTEX_WAIT")
    first = chosen(ui)
    assert first[-1] == "futex_wait" and "413 ms" in ui.line("• FUTEX_WAIT")
    assert chosen(ui.press("n")) != first and chosen(ui.press("N")) == first
    assert "its longest wait, 205 ms, in futex_wait" in ui.press("e").text and ui.position.pane == "timeline"
    assert "serve" in ui.prose
    assert "mostly in rebuild_cache" in ui.press("escape", "x").prose


def test_a_double_click_zooms(explore):
    ui = explore(MUTEX).press("6", "c").click(5, 5, times=2)
    assert ui.position.flames.top == ("refresher",)


def test_it_reads_in_ascii(explore):
    ui = explore(MUTEX, use_ascii=True)
    assert ui.text.isascii() and "rebuild_cache < hold_lock" in ui.text
    assert ui.press("6", "c", "down").text.isascii() and ui.line(">refresher") and ui.line("|rebuild_cache")


def test_a_trace_without_stacks_says_how_to_record_them(explore):
    ui = explore("tour").press("6")
    assert "lttui record --level stacks" in ui.prose and "no stacks here" in ui.press("down", "enter", "e").text


@pytest.mark.parametrize(
    "name",
    ["formats/dat-v7-zstd-stacks", "formats/text-perf-script-stacks", "formats/perfetto-x86-callstacks", "contexts"],
)
def test_other_tracers_stacks_draw_and_the_chosen_frame_is_always_on_the_screen(explore, name):
    ui, keys = explore(name).press("6"), random.Random(name)
    assert sum("▏" in line for line in ui.lines) >= 5
    for key in keys.choices(["down", "down", "pagedown", "up", "left", "right", "right", "enter"], k=25):
        assert sum("▸" in line for line in ui.press(key).lines) == 1


def test_boxes_tile_their_parents(recorded):
    trace = recorded(MUTEX)
    root = flame_graph(trace, trace.whole, (), False).root
    rows = layout(root, (), (), 200)
    boxes = {box.trail: box for row in rows for box in row}
    for trail, box in boxes.items():
        parent = boxes[trail[:-1]]
        assert parent.x <= box.x and box.x + box.width <= parent.x + parent.width
        assert abs(box.width - 200 * box.flame.duration_ns / root.duration_ns) <= 1

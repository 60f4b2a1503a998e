"""Moving along the timeline, and what it shows."""

import pytest

from analyses.base.times import Range
from tui.drawing.look import Ink
from tui.timeline.tracks import Track, TrackKind

MS = 1_000_000


@pytest.fixture
def ui(explore):
    """On CPU 1 of the tour, while rt-hog keeps control-loop waiting."""
    return explore("tour").press("2", "down").answer("g", "640ms")


def test_the_details_name_the_thread_and_who_waits(ui):
    assert "rt-hog (244), real-time 80, user mode" in ui.prose
    assert "waiting control-loop (238), real-time 50, for 34.3 ms, 12.2 ms so far" in ui.prose


def test_the_details_show_the_interrupt_stack(ui):
    assert "idle > IRQ 36 slowdev" in ui.answer("g", "835ms").line("stack")


def test_zoom_goes_down_to_a_nanosecond_a_cell_and_back(ui):
    whole = ui.position.view
    assert "rt-hog" in ui.press(*"wwww").line("▸ CPU 1")
    ui.send(*"+" * 40).settle()
    assert ui.position.view.length == ui.session.cells and ui.position.cursor == 640 * MS
    assert ui.press("right").position.cursor == 640 * MS + 1
    assert ui.send(*"s" * 20, *"-" * 20).settle().position.view == whole


def test_panning_keeps_the_zoom_and_stops_at_the_edges(ui):
    view = ui.press("w", "w").position.view
    assert ui.press("d").position.view == Range(view.begin + view.length // 4, view.end + view.length // 4)
    assert ui.send(*"a" * 30).settle().position.view == Range(0, view.length)
    assert ui.press("f").position.view == ui.session.trace.whole


def test_the_cursor_pushes_the_view_along(ui):
    view = ui.press(*"www").position.view
    ui.press(*"LLLLLL")
    assert ui.position.view.begin > view.begin and ui.lines[4].endswith("▼")


def test_steps_visit_each_state_of_the_row(ui):
    begins = ui.session.trace.cpu_spans.rows(1, 640 * MS, 700 * MS)["begin"].tolist()
    assert [ui.press(".").position.cursor for _ in range(4)] == begins[1:5]
    assert ui.press(",").position.cursor == begins[3]


def test_z_zooms_to_the_state_under_the_cursor(ui):
    assert "IRQ 36 slowdev" in ui.answer("g", "835ms").press("z").line("▸ CPU 1")
    assert 15 * MS < ui.position.view.length < 25 * MS


@pytest.mark.parametrize("text", ["0.7 s", "+60ms", "2026-10-08T19:41:49.942799813Z", "19:41:49.942799813 UTC"])
def test_g_takes_times_in_several_forms(ui, text):
    date = ui.session.trace.start_time[:10]
    assert ui.answer("g", text.replace("2026-10-08", date)).position.cursor == 700 * MS


@pytest.mark.parametrize(("text", "message"), [("700", "needs a unit"), ("9s", "outside the trace")])
def test_a_bad_time_says_why_and_moves_nothing(ui, text, message):
    assert message in ui.answer("g", text).prose
    assert ui.press("escape").position.cursor == 640 * MS


def test_ctrl_c_at_a_prompt_only_cancels_it(ui):
    assert "go to:" not in ui.press("g", "1", "ctrl+c").text and ui.app.return_code is None


def test_keys_typed_ahead_keep_their_order(ui):
    ui.send("g", *"72", "backspace", *"1ms", "enter", "3").settle()
    assert (ui.position.cursor, ui.position.pane) == (71 * MS, "irqs")


def test_find_visits_each_matching_row(ui):
    assert "IRQ 25 virtio1-req.0 at" in ui.answer("/", "VIRTIO").text
    assert "IRQ 27 virtio1-req.2 at" in ui.press("n").text
    assert "IRQ 25 virtio1-req.0 at" in ui.press("N").text
    assert "has 'zzz' in its name" in ui.answer("/", "zzz").prose


def test_find_goes_from_event_to_event(ui):
    first = ui.answer("/", "irq_handler_entry").position.cursor
    assert "irq=36" in ui.text and first > 640 * MS
    assert ui.press("n").position.cursor > first
    assert ui.press("N").position.cursor == first


def test_u_walks_the_chain_of_wakers(ui):
    ui.answer("/", "frontend").answer("g", "430ms")
    assert "database (243) woke frontend (241)" in ui.press("u").prose
    assert "proxy (242) woke database (243)" in ui.press("u").prose


def test_c_follows_a_thread_to_its_next_cpu(ui):
    ui.answer("/", "logger").press("c")
    assert ui.position.track == Track(TrackKind.CPU, 2) and ui.position.cursor > 640 * MS
    assert "logger (239), nice 0" in ui.prose


def test_t_opens_the_thread_or_the_interrupt(ui):
    assert "rt-hog" in ui.press("t").line("▸244")
    assert "slowdev" in ui.press("escape").answer("g", "835ms").press("t").line("▸hard")


def test_a_cpu_unfolds_into_its_stack_and_run_queue(ui):
    ui.press("space", *"wwww")
    assert "1111111111" in ui.line("run queue")
    assert "IRQ 36" in ui.answer("g", "835ms").line("stack 1")
    assert "run queue" not in ui.press("down", "space").text


def test_a_pinned_row_stays_while_the_others_scroll(ui):
    ui.press("p", "end")
    assert ui.lines[5].startswith(" CPU 1") and "CPU 0" not in ui.text
    assert not ui.press("home", "p").lines[5].startswith(" CPU 1")


def test_threads_are_grouped_by_process(explore):
    lines = explore("tour", (200, 50)).press("2").lines
    place = next(n for n, line in enumerate(lines) if "lttng-consumerd, pid 223" in line)
    assert lines[place + 1].split()[:2] == ["lttng-consumerd", "230"]


def test_a_softirq_is_drawn_raised_before_it_is_busy(ui):
    row = ui.answer("/", "TASKLET").press(".", "z").line("softirq TASKLET  ")
    assert 0 < row.index(Ink.WAITING.glyph) < row.index(Ink.SOFTIRQ.glyph)


def test_zoomed_out_a_rare_interrupt_and_a_long_delay_still_show(ui):
    assert Ink.DELAY.glyph in ui.line("▸ CPU 2")
    row = ui.answer("/", "IRQ 27").line("   IRQ 27")
    assert Ink.BRIEF.glyph in row and Ink.INTERRUPT.glyph not in row  # two of 150 us, in cells of 21 ms


def test_the_overview_shows_the_worst_delays_and_the_view(ui):
    assert ui.lines[2].count(Ink.DELAY.glyph) == 4 and "[" not in ui.lines[2]
    overview = ui.press(*"www").lines[2]
    assert overview[overview.index("[") : overview.index("]")].count(Ink.DELAY.glyph) == 1


def test_losses_and_anomalies_are_marks_that_one_can_jump_to(explore):
    ui = explore("lost-events").press("2")
    assert Ink.LOST.glyph in ui.lines[2] and Ink.ANOMALY.glyph in ui.text
    assert "events discarded" in ui.press("]").lines[-1] and "so this is uncertain" in ui.prose
    first = ui.position.cursor
    assert any("anomaly:" in ui.press("]").text for _ in range(10))
    assert first in [ui.press("[").position.cursor for _ in range(10)]


def test_no_two_states_share_a_glyph():
    assert len({ink.glyph for ink in Ink}) == len(Ink)


def test_a_marked_range_shows_its_length_and_scopes_the_tables(ui):
    ui.answer("g", "800ms").press("m").answer("g", "900ms").press("m")
    assert "marked 100 ms" in ui.lines[0]
    assert "marked range, 800 ms to 900 ms" in ui.press("3").text
    assert ui.line("slowdev").split()[3] == "1"
    assert "whole trace" in ui.press("m").text and ui.line("slowdev").split()[3] == "2"


def test_the_mouse_chooses_zooms_and_marks(ui):
    ui.click(50, 8)
    assert ui.position.track == Track(TrackKind.CPU, 3) and ui.lines[8][50] == "┃"
    assert ui.mouse("MouseScrollUp", 50, 8).position.view.length < ui.session.trace.whole.length
    ui.mouse("MouseDown", 30, 8).mouse("MouseMove", 60, 8).mouse("MouseUp", 60, 8)
    assert ui.position.mark.length == pytest.approx(ui.position.view.length * 30 / ui.session.cells)
    assert ui.click(ui.lines[1].index("Threads"), 1).position.pane == "threads"


def test_a_resize_redraws_for_the_new_size(ui):
    small = ui.text
    assert len(ui.resize(200, 50).line("▸ CPU 0")) == 200
    assert ui.resize(80, 24).text == small

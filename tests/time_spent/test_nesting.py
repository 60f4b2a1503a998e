"""Delays are told with the application's span that they lay in, and a span with those inside it."""

import json

import pytest

from tests.support.marked import Script
from tests.support.scene import MS
from tui.main import run


def frames(work=1.5, label="frame"):
    """`ui` draws a frame every 16 ms, but for a gap from 320 ms to 480 ms."""
    script = Script()
    for time in (*range(16, 320, 16), *range(480, 560, 16)):
        script.runs("ui", time, time + work).span("ui", time + 0.1, time + work - 0.1, label)
    return script


def pauses(script, length, irq="arch_timer"):
    return script.runs("ui", 320, 320.5).runs("ui", 320.5 + length, 322 + length, irq)


def long_rows(script, folder):
    return [row for row in script.open(folder).triage() if row.duration_ns > 5 * MS and not row.background]


@pytest.mark.parametrize("clock", ["arch_timer", "arch_mem_timer", "gp_timer", "twd", "mct_tick0", "riscv-timer"])
def test_a_sleep_in_a_frame_that_the_clock_s_interrupt_ends_is_a_pause_of_its_own(tmp_path, clock):
    (row,) = long_rows(pauses(frames(), 30, clock).span("ui", 320.1, 351.9, "frame"), tmp_path)
    assert row.summary == 'ui, in "frame", waited 30.0 ms: it slept until a timer fired, for 30.0 ms (99%)'
    assert (row.cause_kind, row.spans) == ("sleep", ["frame"])


def test_any_other_interrupt_is_a_device_s(tmp_path):
    (row,) = long_rows(pauses(frames(), 30, "joystick").span("ui", 320.1, 351.9, "frame"), tmp_path)
    assert (row.cause_kind, row.cause_name) == ("device", "joystick")


def test_a_pause_that_doubles_a_long_frame_is_listed(tmp_path):
    (row,) = long_rows(pauses(frames(work=9), 25).span("ui", 320.1, 346.9, "frame"), tmp_path)
    assert row.cause_kind == "sleep"


def test_the_same_sleep_between_two_frames_is_a_rest(tmp_path):
    assert long_rows(pauses(frames(), 30), tmp_path) == []


def test_so_it_is_in_a_span_that_runs_beside_the_thread(tmp_path):
    script = pauses(frames(), 30).marks("ui", 320.1, "S|100|download|7").marks("ui", 351.9, "F|100|download|7")
    assert long_rows(script, tmp_path) == []


def test_a_span_around_each_wait_for_work_makes_no_stall_of_a_quiet_time(tmp_path):
    script, times = Script(), [*range(16, 320, 16), 900, 916]
    for time, following in zip(times, [*times[1:], None], strict=True):
        script.runs("loop", time, time + 1)
        if following:
            script.span("loop", time + 0.9, following + 0.1, "wait")
    assert long_rows(script, tmp_path) == []


@pytest.fixture
def slow_start():
    script = pauses(frames(), 100, irq=None).span("ui", 320.1, 421.9, "resume").span("ui", 320.4, 420.6, "back off")
    return script.span("ui", 420.7, 420.8, "log")


def test_a_sleep_with_no_known_waker_is_named_for_its_span(tmp_path, slow_start):
    (row,) = long_rows(slow_start, tmp_path)
    assert (row.spans, row.causes[0].role) == (["resume", "back off"], "in-span")


def test_the_slowest_span_is_told_with_its_children(tmp_path, slow_start, capsys):
    path = str(slow_start.write(tmp_path))
    assert run(["spans", path]) == 0
    text = capsys.readouterr().out
    assert 'ui asleep in "back off"' in text and text.endswith("Spans inside it:\n  100 ms  98%  back off\n")


def test_children_of_one_name_count_together_and_have_their_own(tmp_path, capsys):
    script = Script().runs("ui", 0, 100).span("ui", 1, 99, "frame").span("ui", 80, 90, "draw")
    for time in (10, 30, 50):
        script.span("ui", time, time + 15, "row").span("ui", time + 1, time + 11, "decode")
    assert run(["spans", str(script.write(tmp_path)), "--explain", "1", "--json"]) == 0
    children = json.loads(capsys.readouterr().out)["children"]
    found = [(one["name"], one["depth"], one["count"], one["duration_ns"] / MS) for one in children]
    assert found == [("row", 1, 3, 45), ("decode", 2, 3, 30), ("draw", 1, 1, 10)]


def test_a_span_that_is_no_one_thread_s_work_lists_those_of_other_threads(tmp_path, slow_start, capsys):
    slow_start.runs("launcher", 310, 311, cpu=1).marks("launcher", 310.5, "S|101|launch|1", cpu=1)
    slow_start.runs("launcher", 430, 431, cpu=1).marks("launcher", 430.5, "F|101|launch|1", cpu=1)
    assert run(["spans", str(slow_start.write(tmp_path))]) == 0
    text = capsys.readouterr().out
    assert '100 ms of it is "back off", inside "resume", in ui (100)' in text
    assert text.endswith("102 ms  85%  resume, in ui (100)\n  100 ms  84%    back off\n")


def test_the_view_of_spans_lists_the_children_and_leads_to_them(tmp_path, slow_start, explore):
    ui = explore(slow_start.write(tmp_path), (120, 30)).press("v")
    assert "Spans inside it" in ui.text
    assert ui.press("tab", "tab", "enter").position.spotlight.title.startswith("back off took 100 ms")

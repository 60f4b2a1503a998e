"""What the app does while the trace is being indexed, or a query is slow."""

import gc
import threading
import weakref
from pathlib import Path

import pytest

from analyses.base.cancel import checkpoint, tell_progress
from analyses.base.errors import CancelledError
from analyses.queries.events.listing import events_from
from tests.support.scene import Scene
from tui.state.queries import Queries


class ByHand:
    """An opener that has as much of the trace as the test gives it."""

    path, progress, trace = Path("big"), 0.25, None

    def __init__(self):
        self.is_shown = threading.Event()

    def close(self):
        pass


@pytest.fixture
def stages(monkeypatch):
    """A snapshot of a trace, and the whole of it."""
    monkeypatch.setattr("analyses.index.build._FIRST_SNAPSHOT_S", 0)
    monkeypatch.setattr("analyses.index.build._RECORDS_PER_CHORES", 1)
    scene, snapshots = Scene(end=4000, cpus=1, unit=1000), []
    for time in range(0, 4000, 10):
        scene.cpus[0].wake(time, "worker").switch(time + 1, "worker").switch(time + 5, None)
    whole = scene.build(on_snapshot=snapshots.append, batch=64)
    assert not snapshots[0].facts.is_complete
    return snapshots[0], whole


def test_the_timeline_is_usable_while_indexing_and_triage_follows(explore, stages):
    opener = ByHand()
    ui = explore("tour", opener=opener).wait_until(lambda: True)
    assert "indexing" in ui.wait_until(lambda: True).text and "25%" in ui.text
    opener.trace = stages[0]
    ui.wait_until(lambda: ui.app.widgets and ui.app.widgets.pane.lines).wait_until(lambda: True)
    assert "▸ CPU 0" in ui.text and "indexing" in ui.lines[0]
    ui.wait_until(opener.is_shown.is_set)
    opener.trace = stages[1]
    assert "whole trace" in ui.settle().line("Incidents")


def test_the_user_is_not_moved_when_indexing_ends(explore, stages):
    opener = ByHand()
    opener.trace = stages[0]
    ui = explore("tour", opener=opener).send("w")
    view = ui.wait_until(lambda: ui.position.view != stages[0].whole).position.view
    opener.trace = stages[1]
    assert (ui.settle().position.pane, ui.position.view) == ("timeline", view)


def test_a_range_outside_the_trace_ends_the_app_with_that_error(explore, recorded):
    opener = ByHand()
    ui = explore("tour", begin="9s", opener=opener)
    opener.trace = recorded("tour")
    assert "outside the trace" in str(ui.wait_until(lambda: False).app.return_value)


def endless(started, stopped):
    started.set()
    try:
        while True:
            checkpoint()
    except CancelledError:
        stopped.set()
        raise


def test_a_query_is_cancelled_once_no_frame_asks_for_it():
    queries, started, stopped = Queries(lambda: None), threading.Event(), threading.Event()
    queries.begin_frame()
    assert queries.ask(endless, started, stopped) is None
    queries.end_frame()
    assert started.wait(60) and queries.is_busy
    queries.begin_frame()
    queries.end_frame()
    assert stopped.wait(60) and not queries.is_busy


def test_a_patient_key_gets_the_answer_that_the_frame_before_it_asked_for():
    queries, release = Queries(lambda: None), threading.Event()
    queries.begin_frame()
    assert queries.ask(release.wait, 60) is None
    threading.Timer(0.05, release.set).start()
    queries.be_patient(60)
    assert queries.ask(release.wait, 60) is True


def test_a_query_pauses_from_a_key_until_its_frame_is_out(monkeypatch):
    monkeypatch.setattr("tui.state.queries._LONGEST_PAUSE_S", 60)
    queries, ran = Queries(lambda: None), threading.Event()
    queries.begin_action()
    queries.be_patient(0)
    queries.ask(ran.set)
    assert not ran.wait(0.05)
    queries.go_on()
    assert ran.wait(30)


@pytest.mark.parametrize(("rows", "calls"), [(10, [0, 1]), (10_000, [0, 1, 0])])
def test_answers_are_remembered_but_of_large_ones_only_the_latest(rows, calls):
    queries, made = Queries(lambda: None), []

    def table(number):
        made.append(number)
        return [number] * rows

    for question in [(table, 0), (table, 1), (abs, 0), (table, 1), (table, 0)]:
        queries.begin_frame()
        queries.be_patient(60)
        assert queries.ask(*question) is not None
        queries.end_frame()
    assert made == calls


def test_a_forgotten_answer_is_freed_without_the_collector():
    answered, release, freed = threading.Event(), threading.Event(), threading.Event()
    queries = Queries(answered.set)

    def slow():
        release.wait(60)
        return {"rows"}

    assert queries.ask(slow) is None
    release.set()
    assert answered.wait(60)
    weakref.finalize(queries.ask(slow), freed.set)
    gc.disable()
    try:
        queries.forget()
        assert freed.wait(60)
    finally:
        gc.enable()


def test_escape_cancels_a_slow_search(explore, monkeypatch):
    started, stopped = threading.Event(), threading.Event()
    monkeypatch.setattr("tui.panes.cpus.timeline.find", lambda *_: endless(started, stopped))
    ui = explore("tour").press("2").send("/", "a", "enter")
    ui.wait_until(lambda: started.is_set() and "working" in ui.app.widgets.footer.lines[0].text)
    assert ui.press("escape").position.pane == "timeline" and stopped.wait(60)


def footer(ui):
    return ui.app.widgets.footer.lines[0].text


def test_a_search_of_events_shows_its_progress_and_escape_keeps_what_it_found(explore, monkeypatch):
    started, stopped, searches = threading.Event(), threading.Event(), []

    def half_a_search(trace, start, chosen, backwards):
        if chosen.words and not backwards:
            searches.append(chosen.words)
            yield next(events_from(trace, start, chosen))
            tell_progress("searching", 0.5)
            endless(started, stopped)

    monkeypatch.setattr("tui.state.queries.QUIET_S", 0)
    monkeypatch.setattr("tui.panes.events.events.events_from", half_a_search)
    ui = explore("tour").press("5").send("/", *"next_tid=0", "enter")
    ui.wait_until(lambda: "searching… 50%  escape cancels" in footer(ui))
    ui.press("escape")
    assert stopped.wait(60) and "cancelled" in ui.line("filter: next_tid=0") and "sched_switch" in ui.text
    assert "ctrl+r start again" in footer(ui) and len(searches) == 1
    ui.send("ctrl+r").wait_until(lambda: len(searches) == 2 and "50%" in footer(ui))
    assert "filter:" not in ui.press("escape").press("escape").text


def test_escape_cancels_a_slow_table_which_then_says_so(explore, monkeypatch):
    started, stopped = threading.Event(), threading.Event()
    monkeypatch.setattr("tui.state.queries.QUIET_S", 0)
    monkeypatch.setattr("analyses.queries.sched.irqs.irq_stats", lambda *_: endless(started, stopped))
    ui = explore("tour").send("3")
    ui.wait_until(lambda: started.is_set() and " s  escape cancels" in footer(ui))
    assert ui.press("escape").position.pane == "irqs" and stopped.wait(60)
    assert "cancelled" in ui.text and "working" not in ui.text
    assert ui.press("escape").position.pane == "triage"


def test_a_burst_of_keys_is_drawn_once(explore, monkeypatch):
    ui, frames = explore("tour").press("2"), []
    pane = ui.app.widgets.pane
    monkeypatch.setattr(pane, "draw", lambda *size, draw=pane.draw: frames.append(ui.position.cursor) or draw(*size))
    ui.send(*"l" * 40).settle()
    assert set(frames) == {ui.position.cursor}

"""Bookmarks, and copying or saving what is on the screen."""

import json
import shutil
from dataclasses import asdict

import pytest

from analyses.base.folders import cache_folder
from tests.support.full_disk import full_disk
from tests.support.needs import BUNDLED
from tui.state.bookmarks import Bookmark, Bookmarks


def file_with(**changes):
    return json.dumps({"version": 1, "bookmarks": [asdict(Bookmark(1, "a", 0, 9, "CPU 0")) | changes]})


def test_a_bookmark_survives_a_restart_a_move_and_an_empty_cache(explore, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    ui = explore("tour").press("2").answer("/", "rt-hog").answer("g", "640ms").press(*"www").answer("b", "spike [/] é")
    view, track = ui.position.view, ui.position.track
    assert "◆" in ui.lines[2]
    assert "spike" not in explore("quiet").press("B").text
    shutil.rmtree(cache_folder())
    ui = explore(shutil.copytree(BUNDLED / "tour", tmp_path / "moved")).press("B")
    assert "spike [/] é" in ui.line("640.000 ms")
    ui.press("enter")
    assert (ui.position.cursor, ui.position.view, ui.position.track) == (640_000_000, view, track)
    assert "none yet" in ui.press("B", "D").text


def test_version_1_of_the_format_opens(explore, recorded):
    trace = recorded("tour")
    path, origin = Bookmarks(trace).path, trace.facts.start_clock_ns
    assert path.name == "c9e9e6ddfda87505e5de846caae866d4.json"
    path.parent.mkdir(parents=True)
    mark = {"clock_ns": origin + 5000, "name": "old", "row": "CPU 2"}
    mark |= {"view_begin_clock_ns": origin, "view_end_clock_ns": origin + 9000}
    path.write_text(json.dumps({"version": 1, "bookmarks": [mark]}))
    assert "CPU 2 at 5.000 us" in explore("tour").press("B", "enter").text


def test_two_processes_keep_each_others_bookmarks(recorded):
    first, second = Bookmarks(recorded("tour")), Bookmarks(recorded("tour"))
    first.add(Bookmark(2, "a", 0, 9, "CPU 0"))
    second.add(Bookmark(1, "b", 0, 9, "CPU 0"))
    first.load()
    assert [mark.name for mark in first.all] == ["b", "a"]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ('{"version": 2}', "newer lttui"),
        ('{"version": 1, "bookm', "damaged"),
        ('{"version": 1, "bookmarks": [1]}', "damaged"),
        pytest.param("[" * 100_000, "damaged", id="deep"),
        pytest.param(file_with(clock_ns=10**400), "damaged", id="huge"),
        pytest.param(file_with(clock_ns=True), "damaged", id="no number"),
    ],
)
def test_a_file_that_cannot_be_read_is_reported_and_left_alone(explore, recorded, stored, message):
    path = Bookmarks(recorded("tour")).path
    path.parent.mkdir(parents=True)
    path.write_text(stored)
    ui = explore("tour")
    assert message in ui.prose
    assert message in ui.answer("b", "new").prose
    assert path.read_text() == stored


def test_y_copies_the_finding_or_the_whole_table(explore):
    ui = explore("tour").press("down", "y")
    assert "control-loop ran 34.4 ms late" in ui.app.clipboard and "Causes:" in ui.app.clipboard
    assert len(ui.press("4", "y").app.clipboard.splitlines()) > 122


def test_saving_makes_a_new_file_and_never_replaces_one(explore, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ui = explore("tour").press("Y", "enter")
    saved = (tmp_path / "lttui-triage.txt").read_text()
    assert "frontend waited 46.3 ms" in saved
    assert "that file exists" in ui.press("down", "Y", "enter").text
    assert (tmp_path / "lttui-triage.txt").read_text() == saved


def test_nothing_is_saved_inside_the_trace(explore, tmp_path):
    trace = shutil.copytree(BUNDLED / "quiet", tmp_path / "trace")
    assert "inside a trace" in explore(trace).answer("Y", str(trace / "note.txt")).prose
    assert not (trace / "note.txt").exists()


@pytest.mark.parametrize("clock_ns", [0, 2**63, 2**64 - 1, 1 - 2**64])
def test_a_bookmark_far_outside_the_trace_leads_to_its_edge(explore, recorded, clock_ns):
    path = Bookmarks(recorded("tour")).path
    path.parent.mkdir(parents=True)
    path.write_text(file_with(clock_ns=clock_ns, view_end_clock_ns=clock_ns, name="\ud800\x1b"))
    ui = explore("tour").press("B", "enter")
    assert (ui.app.return_code, ui.position.pane) == (None, "timeline")
    assert ui.position.cursor in (0, ui.session.trace.whole.end)


def test_saving_to_a_full_disk_leaves_no_file_and_can_be_tried_again(explore, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ui = explore("tour").press("Y")
    with full_disk():
        ui.press("enter")
    assert "free some space" in ui.prose and not any(tmp_path.iterdir())
    assert "saved to" in ui.press("enter").prose


def test_a_full_disk_costs_no_bookmark_that_was_saved(explore):
    ui = explore("tour").answer("b", "first")
    path = ui.session.bookmarks.path
    saved = path.read_text()
    with full_disk():
        ui.answer("b", "second")
    assert "cannot save the bookmarks" in ui.prose and "--output" not in ui.prose
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], saved)

"""Freezing into the explorer, saving, and going on."""

import stat
import weakref
from pathlib import Path

import pytest

from analyses.record.live.news import Found
from tests.live.driver import LOCKED, evidence, incident, pulse
from tui.panes.base.tabs import WAYS

STALL = "worker waited 194 ms in futex: refresher was working"


def last_seconds(number=9):
    return Found(number, None, evidence=evidence())


def test_one_key_freezes_every_pane_works_and_one_key_goes_on(watch, tmp_path, monkeypatch):
    monkeypatch.setenv("LTTUI_CACHE_DIR", str(tmp_path / "cache"))
    ui = watch().hear(pulse(2)).press("F")
    assert ui.fired == 1 and "freezing" in ui.lines[-1]
    assert STALL in ui.hear(last_seconds()).prose and "frozen at" in ui.lines[0] and "G go on  S save" in ui.lines[-1]
    for pane, keys in WAYS.items():
        assert ui.press(*keys).position.pane == pane and not ui.session.is_error
    assert "sched_switch" in ui.press("5").answer("/", "sched_switch").text
    assert "nginx :80" in ui.press("G").text and list(tmp_path.iterdir()) == []


def test_going_on_lets_go_of_the_trace(watch):
    ui = watch().press("F").hear(last_seconds()).press("2")
    trace = weakref.ref(ui.session.trace)
    assert ui.press("G").wait_until(lambda: trace() is None).app.return_code is None


def test_what_happens_while_it_is_frozen_is_there_afterwards(watch):
    ui = watch().press("F").hear(last_seconds())
    frozen = ui.text
    assert ui.hear(pulse(4), incident(10)).text == frozen
    assert LOCKED in ui.press("escape").prose and "before a freeze" in ui.text


def test_enter_opens_a_listed_incident_again_and_again(watch):
    ui = watch().hear(incident(1, evidence=evidence()))
    for _ in range(2):
        assert STALL in ui.press("enter").prose and "incident at" in ui.lines[0]
        assert not ui.press("F").is_frozen
    assert not ui.fired


def test_an_incident_that_has_no_file_yet_opens_when_that_comes_unless_that_is_cancelled(watch):
    ui = watch().hear(incident(1)).press("enter", "escape")
    assert not ui.hear(incident(1, evidence=evidence())).is_frozen
    assert ui.hear(incident(2)).press("enter").hear(incident(2, evidence=evidence())).is_frozen


def test_a_stall_that_has_just_ended_opens_with_its_end_and_not_as_it_last_stood(watch):
    ui = watch().hear(incident(1, is_going_on=True, evidence=evidence(b"its beginning")))
    assert "freezing" in ui.hear(incident(1)._replace(is_outdated=True)).press("enter").lines[-1]
    assert STALL in ui.hear(incident(1, evidence=evidence())).prose


@pytest.mark.parametrize(
    ("keys", "pane", "shown"),
    [
        (["F", "3"], "irqs", "local_timer"),
        (["tab", "enter"], "services", 'filter: "nginx :80"'),
        (["tab", "tab", "down", "down", "enter"], "timeline", "─ CPU 2 at"),
        (["shift+tab", "enter"], "groups", 'filter: "search"'),
    ],
)
def test_a_digit_or_a_row_freezes_into_its_own_pane(watch, keys, pane, shown):
    ui = watch().hear(pulse(2)).press(*keys).hear(last_seconds())
    assert (ui.fired, ui.position.pane) == (1, pane) and shown in ui.text


def test_an_incident_whose_evidence_has_gone_says_so(watch):
    ui = watch(most_bytes=1).hear(incident(1, evidence=evidence()), incident(2, evidence=evidence()))
    assert "no evidence: pgbench" in ui.text and "--max-size" in ui.press("down", "enter").prose


def test_evidence_that_cannot_be_read_does_not_end_the_view(watch):
    ui = watch().hear(incident(1, evidence=evidence(b"PERFILE2"))).press("enter")
    assert "cannot open it" in ui.prose and not ui.is_frozen


@pytest.mark.parametrize("before", [[], ["enter"]], ids=["listed", "frozen"])
def test_one_key_saves_an_incident_for_its_owner_alone(watch, before):
    ui = watch().hear(incident(1, evidence=evidence())).press(*before, "S").saved()
    (path,) = Path.cwd().iterdir()
    assert f"saved{path}" in "".join(ui.text.split()) and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_bytes() == ui.board.log.entries[0].evidence.path.read_bytes()
    assert "saved: pgbench" in ui.press("G").text


def test_with_no_incident_it_saves_the_last_seconds_and_not_an_earlier_freeze(watch, tmp_path):
    ui = watch(output=tmp_path / "a.data").hear(last_seconds(1))
    for number in (2, 3):
        ui.press("S").hear(last_seconds(number)).saved()
    assert ui.fired == 2 and not ui.is_frozen and [path.name for path in ui.saver.saved] == ["a.data", "a-2.data"]


def test_quitting_waits_for_the_evidence_that_is_to_be_saved(watch):
    ui = watch().press("S", "q")
    assert "it quits once that is saved" in ui.prose and ui.app.return_code is None
    ui.send_news(last_seconds()).wait_until(lambda: ui.saver.saved and ui.app.return_code == 0)


def test_it_stays_to_tell_why_there_is_nothing_to_save(watch):
    ui = watch().press("S", "q").hear(Found(9, None, lack="memory is short"))
    assert "memory is short" in ui.prose and ui.app.return_code is None


def test_a_second_q_does_not_wait(watch):
    ui = watch().press("S", "q").send("q")
    assert ui.wait_until(lambda: ui.app.return_code == 0).app.awaits_evidence_to_save


def test_suggested_commands_name_the_file_once_it_is_saved(watch, tmp_path):
    ui = watch(output=tmp_path / "a.data").hear(incident(1, evidence=evidence())).press("enter")
    assert ui.session.trace.command("info") == "lttui info SAVED.data"
    assert ui.press("S").saved().session.trace.command("info") == f"lttui info {tmp_path}/a.data"


def test_a_stall_that_was_saved_while_it_went_on_can_be_saved_whole(watch):
    ui = watch().hear(incident(1, is_going_on=True, evidence=evidence()))
    assert "save it again once it has ended" in ui.press("S").saved().prose
    assert len(ui.hear(incident(1, evidence=evidence())).press("S").saved().saver.saved) == 2


def test_where_it_cannot_write_it_asks_for_another_folder(watch, tmp_path):
    (gone := tmp_path / "gone").mkdir()
    ui = watch(output=gone).hear(incident(1, evidence=evidence()))
    gone.rmdir()
    ui.press("S").saved()
    assert "No such file or directory" in ui.prose and "save in:" in ui.text
    ui.send(*"no/a", "enter").settle().saved()
    assert "there is no folder no" in ui.prose
    ui.send(*str(tmp_path), "enter").settle().saved()
    assert [path.parent for path in ui.saver.saved] == [tmp_path] and not ui.saver.failure


def test_the_keys_of_a_freeze_are_in_its_help_and_are_text_at_a_prompt(watch):
    ui = watch().hear(incident(1, evidence=evidence())).press("enter")
    assert "Go on with the live view" in ui.press("?", "space").text
    assert ui.press("escape", "/", *"GSF").app.widgets.prompt.value == "GSF"
    assert ui.press("escape", ":").send(*"GS").settle().is_frozen and not ui.saver.saved

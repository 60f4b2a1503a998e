"""The first screen."""

import random
import re

import pytest

from analyses.base.times import GIGA
from analyses.record.live.news import Ended
from analyses.record.live.overview import CpuLoad, GroupLoad, ServiceLoad
from tests.live.driver import LOCKED, SERVICES, SETTING, incident, pulse
from tests.support.needs import ROOT
from tests.support.scene import MS
from tui.app.keys import live_actions
from tui.live.board import TREND_LOOKS

MANY_CPUS = [CpuLoad(cpu, 0.5, (cpu == 40) * 2.5, 0) for cpu in range(64)]
MANY_GROUPS = [GroupLoad(f"pod-{n}", f"/kubepods/pod-{n}", 0.1, (n == 250) * 0.9) for n in range(300)]


def test_at_80_columns_it_has_the_cost_an_incident_with_its_cause_and_all_three_tables(watch):
    ui = watch().hear(pulse(2), pulse(4), incident(1))
    assert ui.lines[1].split() == "costs 3% of a CPU and 90 MiB 5,000 events/s no loss".split()  # noqa: SIM905
    assert LOCKED in ui.prose
    assert "nginx :80 1,250 1.00 ms 4.00 ms 9.00 ms" in ui.prose
    assert "3 40% 6% 3.00 ms" in ui.prose and "search 20% 150% 65%" in ui.prose


def test_a_stall_shows_while_it_goes_on_and_its_holder_once_it_has_ended(watch):
    stuck = [SERVICES[0], ServiceLoad("postgres :5432", overdue=4, oldest_ns=5 * GIGA)]
    ui = watch().hear(
        incident(1, "pgbench waited at least 1 s", second=5, is_going_on=True), incident(2, "a", second=8)
    )
    ui.hear(pulse(10, stuck))
    assert "5.00 s  going on: pgbench waited at least 1 s" in ui.lines[3]
    unknown = incident(1, "no wake-up came before the trace ended", second=5, is_going_on=True)
    assert "going on: no wake-up has come yet" in ui.hear(unknown).text
    assert "unanswered for postgres :5432 0.0 - - - 4 5.00 s" in ui.prose
    assert LOCKED in ui.hear(incident(1, second=5)).prose and "going on" not in ui.text


def test_the_short_delays_after_a_stall_do_not_push_it_down_for_five_minutes(watch):
    ui = watch().hear(
        pulse(30), incident(1, length=12 * GIGA), *(incident(n, "short", 150 * MS) for n in range(14, 24))
    )
    assert LOCKED in ui.prose and "pgbench" in ui.line("▸")
    assert "pgbench" not in ui.hear(pulse(320)).text


def test_a_service_that_falls_silent_stays_for_a_while(watch):
    ui = watch().hear(pulse(2), pulse(4, SERVICES[:1]), pulse(6, SERVICES[:1]))
    assert ui.line("postgres").endswith("▆··")
    assert "postgres" not in ui.hear(*(pulse(8 + n, SERVICES[:1]) for n in range(TREND_LOOKS))).text


def test_a_large_screen_has_every_cpu_and_a_small_one_those_with_the_most_waiting(watch):
    ui = watch((200, 50)).hear(pulse(2, cpus=MANY_CPUS, groups=MANY_GROUPS))
    assert sorted(map(int, re.findall(r"(\d+) +50% ", ui.text))) == list(range(64))
    assert "300 in all" in ui.text and "pod-250" in ui.line("  0   50%")
    assert ui.resize(80, 24).line(" 40   50%     250%") == ui.line("pod-250") and "64 in all" in ui.text


def test_every_incident_of_many_can_be_reached_and_is_shown_whole(watch):
    ui = watch().hear(*(incident(n, f"{LOCKED} no. {n}.") for n in range(1, 13)))
    for number in range(12, 0, -1):
        assert f"{LOCKED} no. {number}." in ui.prose
        ui.press("down")


def test_the_choice_follows_the_newest_incident_until_the_user_moves_it(watch):
    ui = watch().hear(incident(1, "first"), incident(2, "second"))
    assert "third" in ui.hear(incident(3, "third")).line("▸")
    assert "second" in ui.press("down").hear(incident(4, "fourth")).line("▸")
    assert "fifth" in ui.press("home").hear(incident(5, "fifth")).line("▸")


def test_tables_sort_and_the_mouse_chooses(watch):
    ui = watch().hear(pulse(2), incident(1, "long", 9 * GIGA), incident(2, "short", 200 * MS))
    assert "long" in ui.press("o").lines[3] and "short" in ui.press("r").lines[3]
    assert ui.click(3, ui.lines.index(ui.line("postgres"))).app.view.chosen.row.name == "postgres :5432"
    assert ui.click(3, ui.lines.index(ui.line(" 30% "))).app.view.chosen.row.cpu == 2


def test_it_tells_of_losses_of_what_was_shed_and_of_figures_that_are_old(watch):
    ui = watch().hear(pulse(2), pulse(12, lost=1234, caution="syscalls are off", overview=None))
    assert "1,234 lost, last at" in ui.lines[1] and "syscalls are off" in ui.lines[2] and "until 10 s ago" in ui.text


def test_when_the_recording_ends_it_says_why_and_keeps_its_incidents(watch):
    ui = watch().hear(incident(1, is_going_on=True), Ended("memory ran out"))
    assert "the recording has ended: memory ran out" in ui.text and LOCKED in ui.prose and "going on" not in ui.text
    assert "the recording has ended, so" in ui.press("F").prose and not ui.fired


def test_warnings_are_counted_and_are_in_the_help(watch):
    ui = watch(setting=SETTING._replace(warnings=("this kernel lacks x",), has_requests=False)).hear(pulse(2, []))
    assert "1 warning (?)" in ui.lines[0] and "requests need --level full" in ui.text
    assert "this kernel lacks x" in ui.press("?").text and "Incidents  delays" in ui.press("escape").text


def test_text_from_the_machine_stays_text(watch):
    odd = "\x1b[2J[bold]\n名"
    ui = watch(setting=SETTING._replace(host=odd))
    ui.hear(pulse(2, [ServiceLoad(odd, 1)], groups=[GroupLoad(odd, odd)]), incident(1, odd))
    assert ui.text.count("\\x1b[2J[bold]\\n名") >= 4 and "\x1b" not in ui.text


def test_it_can_do_without_unicode(watch):
    assert watch(use_ascii=True).hear(pulse(2), incident(1)).text.isascii()


def test_the_manual_lists_every_key(watch):
    keys = {key for action in live_actions(watch().app.view) for key in action.keys.split()}
    assert keys - set(re.findall("`([^`]+)`", (ROOT / "docs/keys.md").read_text())) == set()


@pytest.mark.parametrize("size", [(1, 1), (20, 5), (60, 12), (300, 90)])
def test_any_keys_at_any_size_leave_it_running(watch, size):
    ui, chance = watch(size).hear(pulse(2, cpus=MANY_CPUS, groups=MANY_GROUPS), incident(1)), random.Random(size[0])
    keys = ["tab", "tab", "up", "down", "pagedown", "end", "o", "O", "r", "?", "y", "enter", "escape", "F", "G", "2"]
    for _ in range(8):
        ui.send(*chance.choices(keys, k=6)).settle()
    assert ui.app.return_code is None

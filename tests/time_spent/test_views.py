"""The views of where time went, and the shortest ways to an answer on a small screen."""

import pytest

from tests.support.needs import BUNDLED, trace_path
from tui.panes.base.tabs import WAYS


@pytest.mark.parametrize("name", ["tour", "switch-only"])
def test_every_view_can_be_reached_entered_and_left(explore, name):
    ui = explore(name)
    for pane, keys in WAYS.items():
        before = ui.press(*keys).text
        assert ui.position.pane == pane
        depth = len(ui.session.history)
        ui.press("enter")
        while len(ui.session.history) > depth or ui.session.question:
            ui.press("escape")
        assert ui.lines[:-3] == before.splitlines()[:-3]


def test_enter_leads_from_a_file_to_its_slowest_call_and_on_to_the_timeline(explore):
    ui = explore("slow-disk").press("7")
    assert "/dev/vdb" in ui.line("▸")
    assert "157 ms" in ui.press("enter").line("▸317.9")
    assert ui.press("enter").position.spotlight.title == "journal: pwrite64 on /dev/vdb, 157 ms"


def test_a_view_follows_the_range(explore):
    assert "/dev/vdb" not in explore("slow-disk", begin="0ms", end="50ms").press("7").text


def test_a_disk_has_a_row_that_names_its_request(explore):
    ui = explore("slow-disk", (200, 50)).press("enter")
    assert "write of 4 KiB by journal" in ui.line("disk vdb  ")


def test_the_compare_view_takes_a_baseline(explore):
    ui = explore("slow-disk", (120, 30), baseline=BUNDLED / "quiet").press("9")
    assert "journal" in ui.line("▸")


@pytest.mark.parametrize(
    ("path", "keys", "seen"),
    [
        ("stalls/fsync-behind/lttng", ["tab", "enter"], "by backup"),
        ("mutex-stacks", [], "rebuild_cache"),
        ("viz-apt", ["7"], "▸/var/lib/dpkg/updates/tmp.i"),
        ("viz-kernel-and-ust", ["v"], "network: eno1"),
    ],
)
def test_the_answer_is_a_few_visible_keys_away(explore, path, keys, seen):
    ui = explore(trace_path(path))
    for key in keys:
        assert f" {key} " in ui.text
        ui.press(key)
    assert seen in ui.text

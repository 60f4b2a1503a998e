"""The main screens as text, the help and the palette. LTTUI_UPDATE_SNAPSHOTS=1 rewrites the snapshots."""

import os
from pathlib import Path

import pytest
from textual import events
from textual.widgets import OptionList

from tui.app.keys import live_actions, view_actions
from tui.panes.base.tabs import TABS
from tui.panes.help import MAIN_KEYS

SCREENS = {
    "triage": ["down", "down"],
    "timeline": ["down", "enter"],
    "irqs": ["3", "down", "down"],
    "threads": ["4", "down", "down", "down"],
    "events": ["down", "enter", "enter"],
}


@pytest.mark.parametrize("name", SCREENS)
def test_the_screen_matches_its_snapshot(explore, name):
    path, text = (
        Path(__file__).with_name("snapshots") / f"{name}.txt",
        explore("tour").press(*SCREENS[name]).text + "\n",
    )
    if os.environ.get("LTTUI_UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")


def test_ascii_mode_draws_every_screen_without_losing_a_glyph(explore):
    keys = ["down", "enter", "space", "enter", "3", "4", "tab", "?", "i", "B", "8", "x", "1", "g"]
    ui = explore("tour")
    fancy = [ui.press(key).text for key in keys]
    ui = explore("tour", use_ascii=True)
    for key, screen in zip(keys, fancy, strict=True):
        assert ui.press(key).text.isascii() and ui.text.count("?") == screen.count("?")


def test_odd_names_stay_text_in_every_pane(explore):
    ui = explore("odd-names", (200, 50))
    for key in "123456":
        assert ui.press(key).text.replace("\n", "").isprintable()
    assert all(name in ui.press("4").text for name in ("a[/]b", "[bold red]x", "\\x1b"))
    assert "a[/]b (273)" in ui.press("2").answer("/", "a[/]b").text


def test_help_lists_the_legend_and_the_keys_of_the_pane_that_it_came_from(explore):
    ui = explore("tour", (200, 70)).press("2")
    actions = live_actions(ui.app.widgets.pane)
    ui.press("?")
    assert len(actions) > 30 and all(f"{action.keys} {action.description}" in ui.prose for action in actions)
    assert "events lost" in ui.text and "Sort by" not in ui.text
    assert "Sort by" in ui.press("escape", "3", "?").text


def test_help_opens_on_one_page_of_tabs_and_main_keys_and_the_legend_comes_next(explore):
    ui = explore("tour")
    keys = {key for action in live_actions(ui.app.widgets.pane) for key in action.keys.split()}
    ui.press("?")
    for digit, tab in TABS.items():
        assert f"{digit} {tab.title} {tab.question}" in ui.prose
        assert all(view in ui.line(tab.question) for view in list(tab.views.values())[1:])
    assert len(MAIN_KEYS) == 10
    assert all(f"{named} {what}" in ui.prose and set(named.split()) <= keys for named, what in MAIN_KEYS)
    assert "Legend" not in ui.text
    assert "Legend" in ui.press("space").text


def test_every_tab_fits_80_columns_and_a_wide_screen_names_every_view(explore):
    ui = explore("tour")
    assert all(f"{digit} {tab.title}" in ui.lines[1] for digit, tab in TABS.items())
    ui.resize(200, 50)
    assert ui.click(ui.lines[1].index("Periodic"), 1).position.pane == "periodic"


def options(ui):
    return [option for listed in ui.app.screen.query(OptionList) for option in listed.options]


def with_zoom_in_the_palette(ui):
    count = len(live_actions(ui.app.widgets.pane)) + len(view_actions())
    ui.press(":").wait_until(lambda: len(options(ui)) == count)
    return ui.press(*"zoom in").wait_until(
        lambda: (
            0 < len(options(ui)) < 5 and "Zoom in" in ui.app.screen.query_one(OptionList).highlighted_option.hit.text
        )
    )


def test_the_palette_has_every_action_and_runs_one(explore):
    ui = with_zoom_in_the_palette(explore("tour").press("2"))
    whole = ui.position.view
    ui.press("enter").wait_until(lambda: ui.position.view != whole)
    assert ui.position.view.length == whole.length // 2


@pytest.mark.parametrize("keys", ["enter enter enter", "enter escape enter", "escape escape escape", "escape enter"])
def test_keys_typed_ahead_close_the_palette_once_and_run_at_most_one_action(explore, keys):
    ui = with_zoom_in_the_palette(explore("tour").press("2"))
    ui.send(*keys.split()).wait_until(lambda: len(ui.app.screen_stack) == 1).press("1")
    assert (ui.app.return_code, ui.position.pane) == (None, "triage")
    assert ui.position.view.length >= ui.session.trace.whole.length // 2


def test_a_double_click_outside_the_palette_only_closes_it(explore):
    ui = with_zoom_in_the_palette(explore("tour").press("2"))
    palette, before = ui.app.screen, ui.position.copy()

    async def double_click():
        for chain in (1, 2):
            palette.post_message(events.Click(palette, 40, 2, 0, 0, 1, False, False, False, chain=chain))

    ui.run(double_click())
    ui.wait_until(lambda: not palette.is_running).settle()
    assert (ui.app.return_code, len(ui.app.screen_stack), ui.position) == (None, 1, before)


def test_the_palette_finds_a_view_by_its_name(explore):
    ui = explore("tour").press(":").wait_until(lambda: True).press(*"syscalls")
    ui.wait_until(lambda: len(options(ui)) == 1).press("enter").wait_until(lambda: ui.position.pane != "triage")
    assert ui.position.pane == "syscalls"

"""The manual's walk can be walked, and it lists every key."""

import re

import pytest

from tests.support.needs import ROOT
from tui.app.keys import live_actions


def quoted(text):
    return re.findall("`([^`]+)`", text)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_the_walk_shows_what_it_says(explore, size):
    ui = explore("tour", size)
    steps = (ROOT / "docs/tour.md").read_text().partition("|---|---|---|\n")[2].partition("\n\n")[0].splitlines()
    assert steps
    for step in steps:
        _, keys, seen = step.split("|", 2)
        for key in quoted(keys):
            ui.press(*(key.strip('"') if key.startswith('"') else [key]))
        assert [text for text in quoted(seen) if text not in ui.prose] == [], ui.text


@pytest.mark.parametrize("pane", [*"123456789B", "1v", "8x"])
def test_every_key_is_listed(explore, pane):
    keys = {
        key for action in live_actions(explore("tour").press(*pane).app.widgets.pane) for key in action.keys.split()
    }
    assert keys and keys - set(quoted((ROOT / "docs/keys.md").read_text())) == set()

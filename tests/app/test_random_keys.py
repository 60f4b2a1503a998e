"""No sequence of keys, clicks and sizes ends the app, or leaves it somewhere that cannot be."""

import os
import random

import pytest

from tui.panes.base.listing import Sorter
from tui.panes.base.table_pane import TablePane
from tui.panes.base.tabs import WAYS as TO_VIEWS
from tui.panes.catalog import PANES, pane_class

STEPS = int(os.environ.get("LTTUI_RANDOM_STEPS", 150))
KEYS = sorted(
    {
        key
        for pane in map(pane_class, PANES)
        for kind in pane.__mro__
        if kind.__module__.startswith("tui.")
        for binding in vars(kind).get("BINDINGS", [])
        for key in binding.key.split(",")[:1]
    }
    - {"q", "ctrl+z", "colon", "Y"}
)
ANSWERS = [
    "",
    " ",
    "a",
    "sched_*",
    "cpu:0",
    "cpu:999",
    "thread:1",
    ">1us <1s",
    "0",
    "1ms",
    "+1ns",
    "-9h",
    "[/]",
    '"',
    "é漢",
]
WAYS = {  # to each pane, from any other
    **TO_VIEWS,
    "breakdown": ["4", "v", "x"],
    "waterfall": ["8", "enter", "enter"],
    "help": ["?"],
    "info": ["i"],
    "bookmarks": ["B"],
}
SIZES = [(80, 24), (200, 50), (120, 30), (40, 12), (20, 6), (2, 2)]


@pytest.mark.fuzz
@pytest.mark.parametrize(
    "name",
    [
        "tour",
        "busy-workers",
        "lost-events",
        "odd-names",
        "switch-only",
        "ref-16-cores-rt",
        "perf-ctf",
        "tc-many-threads",
    ],
)
def test_random_use_breaks_nothing(explore, name):
    ui, chance = explore(name), random.Random(name + os.environ.get("LTTUI_RANDOM_SEED", ""))
    for _ in range(STEPS):
        roll = chance.random()
        if ui.session.question:
            ui.send(*chance.choice(ANSWERS), "enter", *(["escape"] if roll < 0.5 else []))
        elif roll < 0.03:
            ui.resize(*chance.choice(SIZES))
        elif roll < 0.08:
            ui.click(*(chance.randrange(side) for side in ui.app.size), times=chance.choice((1, 2)))
        elif roll < 0.2:
            ui.send(*chance.choice([*WAYS.values()]), *"w" * chance.choice((0, 0, 3, 30)))
        else:
            ui.send(*chance.choices(KEYS, k=chance.choice((1, 1, 3))))
        ui.settle()
        position, whole = ui.position, ui.session.trace.whole
        assert ui.app.return_code is None
        assert whole.begin <= position.view.begin < position.view.end <= whole.end
        assert position.view.begin <= position.cursor <= position.view.end
    ui.press("escape", "2")  # on a page, q only closes it
    ui.send("q", *chance.choices(KEYS, k=5), *WAYS[unseen(ui)]).wait_until(lambda: False)
    assert ui.app.return_code == 0


def unseen(ui):
    """A pane that is not yet mounted, if there is one."""
    return next((name for name in WAYS if name not in ui.app.widgets.panes), "help")


@pytest.mark.parametrize("keys", ["q 3", "3 q", "q :", "q / a", "q ?", "3 ctrl+c 4", ": ctrl+c"])
def test_keys_that_arrive_with_q_do_no_harm(explore, keys):
    assert explore("tour").send(*keys.split()).wait_until(lambda: False).app.return_code == 0


@pytest.mark.parametrize("name", ["tour", "slow-disk", "busy-workers"])
def test_every_column_of_every_view_sorts_both_ways(explore, monkeypatch, name):
    ui, wanted, done, sort = explore(name), set(), set(), Sorter.sorted

    def note(sorter, listing, rows, key, reverse):
        done.add((listing.name, key, reverse))
        return sort(sorter, listing, rows, key, reverse)

    monkeypatch.setattr(Sorter, "sorted", note)
    for view in PANES:
        pane = ui.press("2", *WAYS[view]).app.widgets.pane
        assert view == pane.NAME or (view, name) == ("waterfall", "slow-disk")  # which has no requests
        while isinstance(pane, TablePane):
            shown = pane.focused()
            wanted |= {(shown.listing.name, key, reverse) for key in shown.sort_keys for reverse in (False, True)}
            ui.send(*"orr" * len(shown.sort_keys), "tab").settle()
            assert ui.app.return_code is None
            if not pane.section:
                break
    assert len(wanted) > 300 and wanted <= done

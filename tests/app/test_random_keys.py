"""No sequence of keys, clicks and sizes ends the app, or leaves it somewhere that cannot be."""

import os
import random

import pytest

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
SIZES = [(80, 24), (200, 50), (120, 30), (40, 12), (20, 6), (2, 2)]


@pytest.mark.parametrize(
    "name", ["tour", "lost-events", "odd-names", "switch-only", "ref-16-cores-rt", "perf-ctf", "tc-many-threads"]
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
            ui.send(chance.choice("123456"), *"w" * chance.choice((0, 0, 3, 30)))
        else:
            ui.send(*chance.choices(KEYS, k=chance.choice((1, 1, 3))))
        ui.settle()
        position, whole = ui.position, ui.session.trace.whole
        assert ui.app.return_code is None
        assert whole.begin <= position.view.begin < position.view.end <= whole.end
        assert position.view.begin <= position.cursor <= position.view.end

"""Work that would make a frame late, and so waits until the user pauses."""

from tui.collector import collect_all
from tui.panes.catalog import PANES, pane_class

PAUSE_S = 0.7


def do_chores() -> None:
    for name in PANES:
        pane_class(name)
    collect_all(only_if_due=True)

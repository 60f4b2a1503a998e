"""Work that would make a frame late, and so waits until the user pauses."""

import gc

from tui.panes.catalog import PANES, pane_class

PAUSE_S = 0.7
_DUE, _OVERDUE = 10, 200  # collections of the young objects since the last full one, which can take 100 ms


def put_off_collections() -> None:
    """Call this once the modules are imported: those are never looked at again."""
    gc.freeze()
    gc.set_threshold(700, 10, _OVERDUE)
    gc.enable()


def do_chores() -> None:
    for name in PANES:
        pane_class(name)
    if gc.get_count()[2] >= _DUE:
        gc.collect()

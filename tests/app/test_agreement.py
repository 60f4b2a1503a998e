"""Lists that are written in two places, and must agree."""

from typing import get_args

from analyses.api import TableName
from analyses.export.tables import TABLES
from analyses.locating import Reader
from analyses.model.tables import CpuState, LineKind, Status
from analyses.queries.sched.cpus import IN_INTERRUPT, IN_THREAD
from analyses.queries.sched.irqs import _LISTING_ORDER
from analyses.queries.sched.threads import BLOCKED, WAITING
from tui.commands.group import cli
from tui.drawing.look import RAMP, Ink, _to_ascii
from tui.panes.base.tabs import WAYS
from tui.panes.catalog import PANES, pane_class
from tui.words import CPU_STATE_WORDS, STATUS_WORDS


def test_every_state_has_words():
    assert (set(CPU_STATE_WORDS), set(STATUS_WORDS)) == (set(CpuState), set(Status))


def test_every_state_is_in_one_group():
    assert sorted([CpuState.UNKNOWN, CpuState.IDLE, *IN_THREAD, *IN_INTERRUPT]) == sorted(CpuState)
    assert sorted([Status.UNKNOWN, Status.RUNNING, *WAITING, *BLOCKED, Status.STOPPED, Status.DEAD]) == sorted(Status)
    assert sorted(_LISTING_ORDER) == sorted(LineKind)


def test_every_ink_has_a_glyph_of_its_own_in_ascii_too():
    assert len({_to_ascii(ink.glyph) for ink in Ink}) == len(Ink)
    assert "?" not in _to_ascii(RAMP)


def test_every_view_has_a_pane():
    assert set(WAYS) <= set(PANES)
    assert [pane_class(name).NAME for name in PANES] == list(PANES)


def test_the_choices_that_are_offered_exist():
    (reader,) = (option for option in cli.commands["open"].params if option.name == "reader")
    assert set(reader.type.choices) == set(get_args(Reader))
    assert set(get_args(TableName)) == set(TABLES)

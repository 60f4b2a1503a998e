"""`@frozen` stands in for `@dataclass(frozen=True)`."""

from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from analyses.base.frozen import frozen


@pytest.mark.parametrize("decorate", [frozen, dataclass(frozen=True)])
def test_a_record_is_a_value_that_never_changes(decorate):
    @decorate
    class Stall:
        thread: int
        length: int = 5
        notes: list = field(default_factory=list, compare=False, repr=False)

    stall = Stall(7)
    assert stall == Stall(7, 5, ["seen"]) != Stall(7, 6) == replace(stall, length=6)
    assert stall != (7, 5)
    assert len({stall, Stall(7), Stall(8)}) == 2
    assert repr(stall).endswith("Stall(thread=7, length=5)")
    with pytest.raises(FrozenInstanceError):
        stall.length = 6

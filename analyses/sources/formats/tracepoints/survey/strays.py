"""Finds the events whose time is damaged: a CPU writes its buffer in order, so they disagree with their neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from analyses.native.arrays import Ints, Mask
from analyses.sources.formats.tracepoints.container import Container, Decoded, without_strays
from analyses.sources.formats.tracepoints.passes import steps_back, times_and_blocks
from analyses.sources.formats.tracepoints.survey.group_events import noting_groups

_SLACK_NS = 1_000_000  # before Linux 5.10, an interrupt could put a later event ahead of a page's first
_MOST_STEPS = 16  # backwards, in one piece; with more, none of its times is believed


@dataclass
class _Piece:
    decoded: Decoded
    strays: list[int] = field(default_factory=list)  # rows

    def release(self) -> Decoded:
        """All from its first stray to its last is left out, so that a seek point can say which."""
        if not self.strays:
            return self.decoded
        extent = self.decoded.extent._replace(first_stray=min(self.strays), end_stray=max(self.strays) + 1)
        return without_strays(self.decoded._replace(extent=extent))


class _Ordered(NamedTuple):
    """A piece's events of one sequence."""

    piece: _Piece | None  # None once it is released
    rows: Ints
    times: Ints
    blocks: Ints  # events of one block count their times from one base, and so are right or wrong together


def in_order(container: Container) -> Iterator[Decoded]:
    """The container's scan, without strays. Each piece waits for the next, which may outvote its last events."""
    latest: dict[tuple[int, int], _Ordered] = {}
    held, held_keys = None, list[tuple[int, int]]()
    for number, decoded in enumerate(noting_groups(container)):
        sequences = container.sequences(decoded) if len(decoded.events) else {}
        piece = _Piece(decoded)
        keys = [(decoded.extent.channel, sequence) for sequence in sequences]
        for key, rows in zip(keys, sequences.values(), strict=True):
            times, blocks = times_and_blocks(decoded.events, rows, container.block_bytes(decoded.extent), number << 32)
            latest[key] = _check(latest.get(key), _Ordered(piece, rows, times, blocks))
        if held:
            yield held.release()
            latest |= {key: latest[key]._replace(piece=None) for key in held_keys if latest[key].piece is held}
        held, held_keys = piece if sequences else None, keys
        if not held:
            yield decoded
    if held:
        yield held.release()


def _check(before: _Ordered | None, run: _Ordered) -> _Ordered:
    """Notes the strays in their pieces, and gives the run that the next must follow."""
    assert run.piece
    if not steps_back(before.times if before else run.times[:0], run.times, _SLACK_NS):
        return run
    runs = [before, run] if before else [run]
    times = np.concatenate([one.times for one in runs])
    is_stray = _strays(times, np.concatenate([one.blocks for one in runs]))
    earlier, own = np.split(is_stray, [len(times) - len(run.rows)])
    run.piece.strays += run.rows[own].tolist()
    if before and before.piece:
        before.piece.strays += before.rows[earlier].tolist()
    elif earlier.any():  # it is too late to leave them out, but not to show the damage
        run.piece.strays.append(int(run.rows[0]))
    if before and own.all() and not earlier.any():
        return before
    return _Ordered(run.piece, run.rows[~own], run.times[~own], run.blocks[~own])


def _strays(times: Ints, blocks: Ints) -> Mask:
    """Where time steps back, the side with fewer blocks in the overlap is wrong. If neither has fewer, both may be."""
    is_stray = np.zeros(len(times), np.bool_)
    for _ in range(_MOST_STEPS):
        kept, their_blocks = times[~is_stray], blocks[~is_stray]
        steps = np.flatnonzero(np.diff(kept) < -_SLACK_NS)
        if not len(steps):
            return is_stray
        after = int(steps[0]) + 1
        too_late = np.unique(their_blocks[:after][kept[:after] > kept[after]])
        too_early = np.unique(their_blocks[after:][np.logical_and.accumulate(kept[after:] < kept[after - 1])])
        for side, other in ((too_late, too_early), (too_early, too_late)):
            if len(side) <= len(other):
                is_stray |= np.isin(blocks, side)
    return np.ones(len(times), np.bool_)

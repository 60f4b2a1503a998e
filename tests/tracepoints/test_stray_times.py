"""A time that is damaged, and still plausible, shows against its neighbours."""

from dataclasses import replace
from functools import cache

import pytest

from analyses.model.losses import LossReason
from analyses.sources.formats.tracedat import container
from tests.reading.common import opened
from tests.support import tracedat_writer
from tests.support.tracepoints import MS, busy
from tests.tracepoints.common import WRITERS, answers, said, times_and_names

STORY = busy(400)
WHOLE = {(event.time, event.cpu, event.name) for event in STORY}


@cache
def true_pages(cpu, shape, pages=tracedat_writer.pages):
    return list(pages([event for event in STORY if event.cpu == cpu], shape))


def check(trace, most_lost):
    """What is left has its true time, and a loss covers the rest."""
    kept, start = set(times_and_names(trace)), trace.facts.start_clock_ns
    assert kept < WHOLE and len(WHOLE - kept) <= most_lost and "is damaged" in said(trace)
    assert {loss.reason for loss in trace.facts.losses} == {LossReason.DAMAGED}
    return [(time - start, cpu) for time, cpu, _ in WHOLE - kept]


@pytest.mark.parametrize("shape", ["dat-v6", "dat-v7-zstd"])
@pytest.mark.parametrize("shift", [-50_000 * MS, -100 * MS, -3 * MS, 100 * MS, 50_000 * MS])
@pytest.mark.parametrize("page", [15, 16, 17], ids=["last of a piece", "first of a piece", "inside one"])
def test_a_page_whose_time_is_wrong_is_left_out(tmp_path, monkeypatch, shape, shift, page):
    def pages(events, shape):
        for number, content in enumerate(true_pages(events[0].cpu, shape)):
            time = int.from_bytes(content[:8], "little") + shift * (number == page and events[0].cpu == 0)
            yield time.to_bytes(8, "little") + content[8:]

    monkeypatch.setattr(tracedat_writer, "pages", pages)
    monkeypatch.setattr(container, "_LARGEST_PIECE", 8 * 4096)
    trace = opened(WRITERS[shape](tmp_path / "t", STORY))
    assert all(trace.losses_in(time, time + 1, cpu) for time, cpu in check(trace, 200))
    assert trace.whole.length == STORY[-1].time - STORY[0].time and max(answers(trace)[-1], default=(0, 0))[1] == 0


@pytest.mark.parametrize("shape", ["perf-file", "perf-rounds", "perf-zstd", "perfetto"])
@pytest.mark.parametrize("shift", [-100 * MS, 100 * MS])
def test_a_wake_up_whose_time_is_wrong_is_left_out(tmp_path, monkeypatch, shape, shift):
    stray = [event for event in STORY if event.name == "sched_waking"][404]

    class Time(int):
        """It stays in its round or its bundle."""

        def __floordiv__(self, period):
            return stray.time // period

    story = [replace(event, time=Time(event.time + shift)) if event is stray else event for event in STORY]
    check(opened(WRITERS[shape](tmp_path / "t", story)), 1)

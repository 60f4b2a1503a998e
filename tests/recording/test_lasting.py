"""A flight recorder that is left on: its baselines, its memory and its folder."""

import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from analyses import open_trace
from analyses.base.times import GIGA
from analyses.detect.order.ranking import triage
from analyses.index import rolling
from analyses.model.delays.flight import Flight
from analyses.model.delays.waits import Evidence
from analyses.queries.criteria import Criteria
from analyses.record.flight import history, watcher
from analyses.record.flight.budget import Budget
from analyses.record.flight.feeding import Feeder
from analyses.record.flight.history import History
from analyses.record.flight.incidents import Incidents
from analyses.record.flight.trigger import Trigger
from analyses.record.perf_events.events import EventPlan
from analyses.record.progress import Progress
from analyses.sources.formats.bounded import zstd_packed
from analyses.sources.formats.perfdata.flight import read_baselines, read_flight
from tests.benchmarks import churn, server
from tests.benchmarks.recording import recording
from tests.recording.test_buffers import round_at
from tests.recording.test_flight import STALL
from tests.support.replay import Replay, Watched
from tests.support.tracepoints import MS, START

_NANOSLEEP, _FSYNC = 35, 74


def watch(folder, trigger, *sizes, **stalls):
    churn.generate(folder / "played", *sizes, **stalls)
    return Watched(Replay(folder / "played/perf.data"), trigger, folder)


def test_a_service_that_is_seldom_asked_is_judged_by_the_whole_run(tmp_path):
    """No look, and no file, has enough of its requests to tell what is usual."""
    watched = watch(tmp_path, Trigger(200 * MS, GIGA), 10, 50, stalls={8: 300 * MS})
    ((incident, headline),) = watched.saved
    assert headline.startswith("shop took 300 ms") and watched.changes[0].seen.evidence == Evidence.SLOW_REQUEST
    with open_trace(incident.path) as trace:
        assert len(list(trace.requests())) < 3 and trace.triage()[0].summary == headline
        assert trace.triage()[0].usual_ns == pytest.approx(5000, rel=0.03)


def test_the_file_opens_on_its_incident_and_fails_the_gate(tmp_path, lttui):
    ((incident, headline),) = watch(tmp_path, Trigger(200 * MS, GIGA), 10, 50, stalls={8: 300 * MS}).saved
    assert lttui("triage", incident.path, "--json").rows[0]["summary"] == headline
    assert [lttui("triage", incident.path, "--fail-over", limit).status for limit in ("200ms", "400ms")] == [1, 0]


def test_a_stall_that_ends_between_two_feeds_brings_the_next_look_forward(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_USUAL", watcher._Pace(1, 60 * GIGA, 60 * GIGA))
    churn.generate(tmp_path / "played", 400, 20, stalls={100: 30 * MS})
    flow, times = Replay(tmp_path / "played/perf.data"), []
    Watched(flow, Trigger(20 * MS, GIGA), tmp_path, lambda progress, _: times.append(progress.elapsed_ns))
    assert len(list(tmp_path.glob("*.data"))) == 1 and times[-1] < 9 * GIGA


def test_over_its_budget_a_few_looks_are_still_brought_forward(tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "has_to_spare", False)
    for name in ("_USUAL", "_OVER_BUDGET"):
        monkeypatch.setattr(watcher, name, watcher._Pace(1, 60 * GIGA, 60 * GIGA))
    monkeypatch.setattr(watcher, "_SPARED_LOOKS", 1)
    churn.generate(tmp_path / "played", 400, 20, stalls={100: 30 * MS, 250: 30 * MS})
    flow, times = Replay(tmp_path / "played/perf.data"), []
    trigger = Trigger(20 * MS, GIGA, count=2)
    Watched(flow, trigger, tmp_path, lambda now, _: times.append((now.elapsed_ns, len([*tmp_path.glob("*.data")]))))
    assert min(time for time, files in times if files) < 9 * GIGA and times[-1][0] >= flow.length_ns
    assert (times[-1][1], len([*tmp_path.glob("*.data")])) == (1, 2)


def test_threads_and_sockets_that_come_and_go_are_forgotten(tmp_path, monkeypatch):
    monkeypatch.setitem(rolling._MOST_NEW, "threads", 50)
    trigger = Trigger(200 * MS, GIGA, overview=count_threads_and_ends)
    churn.generate(tmp_path / "played", 600, 30, stalls={560: 300 * MS})
    counts = []
    watched = Watched(
        Replay(tmp_path / "played/perf.data"), trigger, tmp_path, lambda now, _: counts.append(now.overview)
    )
    assert max(map(max, filter(None, counts))) < 200 and not watched.progress.unchecked_ns
    assert [headline[:16] for _, headline in watched.saved] == ["shop took 300 ms"]


def test_trackers_wear_out_before_their_first_look_is_due(tmp_path, monkeypatch):
    monkeypatch.setitem(rolling._MOST_NEW, "threads", 50)
    monkeypatch.setattr(watcher, "_FOR_A_SCREEN", watcher._Pace(1, 60 * GIGA, 60 * GIGA))
    counts = []
    churn.generate(tmp_path / "played", 600, 30)
    trigger = Trigger(200 * MS, GIGA, overview=count_threads_and_ends)
    Watched(Replay(tmp_path / "played/perf.data"), trigger, tmp_path, lambda now, _: counts.append(now.overview))
    assert max(map(max, filter(None, counts))) < 200


def test_a_large_round_is_read_in_parts_and_gives_the_same_incident(tmp_path, monkeypatch):
    server.generate(tmp_path / "played", 1, cpus=4, threads=40)
    monkeypatch.setattr(history, "_PART_BYTES", 1 << 16)
    monkeypatch.setattr(watcher, "windows_of", lambda rounds: map(small, history.windows_of(rounds)))

    def small(window):
        assert window[1] < 1 << 18
        return window

    ((_, headline),) = Watched(Replay(tmp_path / "played/perf.data"), Trigger(100 * MS, GIGA), tmp_path).saved
    assert headline.startswith("web took 201 ms to answer a request to :443: cache was working for 200 ms")


def test_new_trackers_start_well_inside_a_history_that_is_full():
    """At its edge they would fall behind at once, and start again for ever."""
    held, starts = History(b"", 0, 10_000), []
    helper = SimpleNamespace(is_busy=False, ask=lambda _, __, start, *___: starts.append(start))
    flow, trigger = SimpleNamespace(plan=EventPlan([], {}, []), cpus=[0]), Trigger(GIGA)
    feeder = Feeder(helper, flow, held, trigger, Incidents(trigger, print), Progress())
    for number in range(1, 301):
        held.add(round_at(number * 10 * MS))
    feeder.feed(may_hurry=True)
    assert starts[0].since - held.since >= (held.until - held.since) // 3


def count_threads_and_ends(trace, _):
    return len(trace.threads), len(trace.channel_ends)


def write_slow_loop(folder, stalled):
    """Every 5 s a thread has a job of 2 ms, during which it sleeps in fsync. One of them takes 300 ms."""
    with recording(folder, churn.EVENTS, 1) as file:
        for number in range(12):
            time = START + number * 5 * GIGA
            for call, length in ((_NANOSLEEP, MS), (_FSYNC, 300 * MS if number == stalled else MS)):
                woken = [churn.wake(0, churn.SERVER), churn.switch(0, churn.SERVER, 0)]
                woken.append((churn.SERVER, "sys_exit", {"id": call, "ret": 0}))
                following = _FSYNC if call == _NANOSLEEP else _NANOSLEEP
                woken.append((churn.SERVER, "sys_enter", {"id": following, "args": [3] * 6}))
                time += length
                file.add(churn.samples([*woken, churn.switch(churn.SERVER, 0, 1)], time))


def test_a_slow_thread_keeps_its_habits_from_look_to_look_and_in_the_file(tmp_path):
    write_slow_loop(tmp_path / "played", stalled=10)
    ((incident, _),) = Watched(Replay(tmp_path / "played/perf.data"), Trigger(200 * MS, GIGA), tmp_path).saved
    with open_trace(incident.path) as trace:
        assert trace.triage()[0].usual_ns == pytest.approx(MS, rel=0.1)
        opened = trace._trace
        opened.flight = Flight()  # the baselines alone
        assert triage(opened, opened.whole, Criteria(), 1).findings[0].worst.wait.usual_ns == pytest.approx(MS, rel=0.1)


@pytest.mark.parametrize(
    "content", [b"junk", zstd_packed(b"[]"), zstd_packed(b'{"stalls": [{"tid": -1}], "spans": 1}')]
)
def test_damaged_notes_are_passed_over(content):
    assert read_flight(content) is None and read_baselines(content) is None


def test_each_incident_gets_a_line_of_json(lttui, kernel):
    result = lttui(
        "record", "--when", "150ms", "--keep", "1s", "--thread", "worker", "--forever", "--json", "--seconds", 7
    )
    first, again = map(json.loads, result.out.splitlines())
    (path,) = Path().glob("incident-*.data")
    assert first["summary"].startswith(STALL) and first["duration_ns"] == pytest.approx(194 * MS, rel=0.01)
    assert (first["file"], first["open"]) == (str(path.absolute()), f"lttui {path.absolute()}")
    assert (first["comm"], first["cause_name"], first["repeat"]) == ("worker", "refresher", False)
    assert (again["incident"], again["file"], again["repeat"]) == (2, None, True) and STALL in again["summary"]
    assert f"open it with: lttui {path}" in result.err


def test_a_long_stall_gets_one_at_once_and_one_when_it_ends(lttui, kernel):
    kernel.prolong_stall(30)
    lines = map(json.loads, lttui("record", "--when", "1s", "--json", "-o", "a.data").out.splitlines())
    told = [(line["incident"], line["going_on"], line["update"], line["cause_name"] == "refresher") for line in lines]
    assert told == [(1, True, False, False), (1, False, True, True)]


def test_a_file_that_the_user_has_replaced_meanwhile_is_left_alone(lttui, kernel):
    def replace():
        Path("mine").write_text("mine")
        Path("mine").replace("a.data")

    kernel.prolong_stall(30)
    kernel.happenings = [(7.5e9, replace)]
    assert lttui("record", "--when", "1s", "-o", "a.data").out.startswith("a-2.data: worker waited 5.8")
    assert Path("a.data").read_text() == "mine"


def test_the_folder_keeps_to_its_cap_by_losing_only_the_oldest_incidents(lttui, kernel):
    names = ["incident-20200101-000000.data", "incident-20200102-000000.data", "lttui-20190101-000000.data", "notes"]
    for age, name in enumerate(names):
        with Path(name).open("wb") as file:
            file.truncate(8 << 20)
        os.utime(name, (age, age))
    kernel.happenings = [(1e9, lambda: signal.raise_signal(signal.SIGUSR1))]
    result = lttui("record", "--keep", "1s", "--forever", "--max-size", 16, "--seconds", 2)
    assert {path.name for path in Path().iterdir()} == {*names[1:], result.out.partition(":")[0]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--forever"], "need --when or --keep"),
        (["--when", "1s", "--forever", "--count", 2], "not both"),
        (["--when", "1s", "--forever", "-o", "a.data"], "there is no folder a.data"),
    ],
)
def test_options_that_do_not_go_together_are_refused(lttui, kernel, options, words):
    assert words in lttui("record", *options).err

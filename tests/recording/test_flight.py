"""`lttui record --when`."""

import re
import select
import signal
from pathlib import Path

import pytest

from analyses.record.perf_events.tap import Tap
from analyses.record.progress import Progress, Seen
from tests.recording.kernel import LENGTH_NS
from tui.reports.record import StatusLines

pytestmark = pytest.mark.usefixtures("kernel")
STALL = "worker waited 194 ms in futex: refresher was working"


def test_it_saves_the_time_around_the_stall_and_nothing_before(lttui, kernel):
    before = []
    kernel.happenings = [(2_500_000_000, lambda: before.append(list(Path().iterdir())))]
    result = lttui("record", "--when", "50ms", "--keep", "2s", "-o", "a.data")
    assert result.status == 0 and result.out.startswith(f"a.data: {STALL}") and before == [[]]
    found = lttui("triage", "a.data", "--json").json
    assert found["rows"][0]["summary"].startswith(STALL) and 1.9e9 < found["trace"]["duration_ns"] < 2.6e9
    assert not kernel.open_events


@pytest.mark.parametrize("options", [["--when", "300ms"], ["--when", "50ms", "--thread", "refresher"]])
def test_a_shorter_delay_or_another_threads_fires_nothing(lttui, options):
    result = lttui("record", "--seconds", 3.15, *options)
    assert (result.status, result.out, list(Path().iterdir())) == (0, "", []) and "0 incidents saved" in result.err


def test_a_stretch_in_which_no_thread_ran_fires_nothing(lttui):
    result = lttui("record", "--seconds", 1e-7, "--when", "50ms")
    assert result.status == 0 and "0 incidents saved: 100 ns, 0 events" in result.err


def test_with_nothing_saved_it_tells_the_longest_delay(lttui):
    assert f"the longest delay: {STALL}" in lttui("record", "--seconds", 3.15, "--when", "1s").err


@pytest.mark.parametrize(("options", "times"), [([], 1), (["--json"], 0)])
def test_it_tells_a_person_at_once_that_it_has_caught_one(lttui, options, times):
    assert lttui("record", "--when", "50ms", *options).err.count("caught a delay of 194 ms; saving it") == times


def test_a_process_can_be_named_by_its_pid(lttui):
    assert STALL in lttui("record", "--when", "50ms", "--process", "245", "--seconds", 3.15).out


def test_it_goes_on_for_several_incidents_and_tells_each_once(lttui):
    lines = lttui("record", "--when", "150ms", "--keep", "1s", "--thread", "worker", "--count", 3, "-o", "a.data").out
    assert re.findall(f"(.*): {STALL}", lines) == ["a.data", "a-2.data", "a-3.data"]
    starts = [lttui("info", name, "--json").json["trace"]["start_clock_ns"] for name in ("a.data", "a-3.data")]
    assert starts[1] - starts[0] == pytest.approx(2 * LENGTH_NS, abs=300e6)


def test_a_stall_that_outlasts_a_check_is_saved_with_its_end_and_its_cause(lttui, kernel):
    kernel.prolong_stall(40)
    assert re.match(r"a.data: worker waited 7.7. s.*refresher", lttui("record", "--when", "1s", "-o", "a.data").out)


def test_one_that_is_longer_than_a_file_is_saved_while_it_goes_on(lttui, kernel):
    kernel.prolong_stall(40)
    early = []
    kernel.happenings = [(8 * 10**9, lambda: early.append(Path("a.data").read_bytes()))]
    result = lttui("record", "--when", "1s", "-o", "a.data")
    assert "lttui: a.data: worker waited at least" in result.err and result.out.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["a.data"] and "1 incident saved" in result.err
    Path("early.data").write_bytes(early[0])
    first, whole = (lttui("triage", name, "--json").rows[0] for name in ("early.data", "a.data"))
    assert (first["comm"], first["unfinished"], whole["unfinished"]) == ("worker", True, False)
    assert first["begin_ns"] == pytest.approx(whole["begin_ns"], abs=2e6) and first["begin_ns"] > 1e9


def test_where_its_middle_does_not_fit_the_file_has_its_beginning_and_its_end(lttui, kernel, monkeypatch):
    kernel.prolong_stall(60)
    monkeypatch.setattr("analyses.record.flight.keeping._MOST_WHOLE_BYTES", 0)
    assert re.match(r"a.data: worker waited 11.6 s.*refresher", lttui("record", "--when", "1s", "-o", "a.data").out)
    found = lttui("triage", "a.data", "--json").json
    assert re.match(r"worker waited 11.6 s.*refresher", found["rows"][0]["summary"])
    assert not found["rows"][0]["uncertain"]
    assert "left out by the recorder" in found["warnings"][0]
    assert lttui("triage", "a.data", "--fail-over", "11s").status == 1


@pytest.mark.parametrize("options", [[], ["--seconds", 7]], ids=["patience", "the end"])
def test_one_that_does_not_end_in_time_keeps_its_beginning(lttui, kernel, monkeypatch, options):
    kernel.prolong_stall(400)
    monkeypatch.setattr("analyses.record.flight.incidents._PATIENCE_NS", 6 * 10**9)
    out = lttui("record", "--when", "1s", "-o", "a.data", *options).out
    assert 3 <= float(re.fullmatch(r"a.data: worker waited at least ([\d.]+) s.*\n", out)[1]) < 6


def test_a_signal_fires_it(lttui, kernel):
    kernel.happenings = [(2_500_000_000, lambda: signal.raise_signal(signal.SIGUSR1))]
    result = lttui("record", "--keep", "2s", "-o", "a.data")
    assert result.out.startswith("a.data: ") and "1 incident saved" in result.err
    assert lttui("triage", "a.data", "--json").rows[0]["summary"].startswith(STALL)


def test_on_a_quiet_machine_it_wakes_once_a_second_but_a_signal_ends_the_wait(lttui, monkeypatch):
    waits, woken, take = [], [], Tap.take

    def watched_take(tap, wait_s=0, others=()):
        waits.append(wait_s)
        if len(waits) == 12:
            signal.raise_signal(signal.SIGUSR1)
        if others and select.select(others[:1], [], [], 0)[0]:
            woken.append(len(waits))
        return take(tap, wait_s, others)

    monkeypatch.setattr(Tap, "take", watched_take)
    assert "1 incident saved" in lttui("record", "--when", "1s", "-o", "a.data").err
    assert waits[8:12] == [1] * 4 and woken[0] == 12 and 13 not in woken


def test_ctrl_c_still_saves_a_stall_that_was_not_checked_yet(lttui, kernel):
    kernel.happenings = [(2_400_000_000, lambda: signal.raise_signal(signal.SIGINT))]
    assert STALL in lttui("record", "--when", "50ms").out


def test_the_size_limit_holds_for_all_files_together(lttui, kernel):
    kernel.happenings = [(n * 10**10, lambda: signal.raise_signal(signal.SIGUSR1)) for n in range(1, 9)]
    result = lttui("record", "--keep", "10s", "--count", 8, "--max-size", 16)
    sizes = [path.stat().st_size for path in Path().iterdir()]
    assert "it would pass --max-size" in result.err and len(sizes) > 1 and sum(sizes) <= 16 << 20


@pytest.mark.parametrize(("is_terminal", "shown"), [(True, "starting...\n\x1b[1F\x1b[J"), (False, "")])
def test_only_a_terminal_is_told_of_the_start_and_the_line_goes_again(capsys, monkeypatch, is_terminal, shown):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    lines = StatusLines([], is_watching=True, is_shown=True)
    lines.show_start()
    lines.clear()
    assert capsys.readouterr().err == shown


def test_a_terminal_gets_the_rate_the_losses_and_the_worst_delays_as_plain_text(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    lines = StatusLines([], is_watching=True, is_shown=True)
    lines.show(Progress())
    lines.show(Progress(0, 2 * 10**9, 5000, 7, 3 << 20, worst=[Seen(1, 1, 1, "a\x1b[2J waited")]))
    assert capsys.readouterr().err.partition("\x1b[1F\x1b[J")[2].splitlines() == [
        "00:00:02  2,500 events/s  7 lost  0% of a CPU  3 MiB in memory",
        "worst so far:",
        "  a\\x1b[2J waited",
    ]

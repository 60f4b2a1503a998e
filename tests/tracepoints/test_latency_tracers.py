"""The reports of timerlat, osnoise, wakeup_rt, irqsoff and hwlat, and the table of `perf sched timehist`."""

import re

import pytest

from analyses.base.errors import TraceError
from analyses.detect import gate
from analyses.detect.order.ranking import triage
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.sched.irqs import irq_stats
from tests.reading.common import opened
from tests.support import reports
from tests.support.reports import activation, gap, line, noise, osnoise, sample, thread_noise, timerlat
from tests.support.tracepoints import MS, START, US
from tests.tracepoints.common import raw_events, rows

TICK = "irq_noise: local_timer:236"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "trace").write_text(text)
        trace = opened(tmp_path / "trace")
        assert not health.anomaly_counts(trace)
        return trace

    return read


def ranked(trace):
    return triage(trace, trace.whole, Criteria(), 20)


def worst(trace):
    return rows(trace)[0].summary


def switch(time, prev, state, to):
    def side(which, tid):
        return f"{which}_comm={reports.NAMES[tid]} {which}_pid={tid} {which}_prio={4 if tid == 30 else 120}"

    return line(time, prev, f"sched_switch: {side('prev', prev)} prev_state={state} ==> {side('next', to)}")


def test_a_late_timer_interrupt_was_held_off_by_the_thread_that_it_found(read):
    trace = read(timerlat(activation(6 * MS, 16 * MS, 16 * MS + 10 * US)))
    assert worst(trace).startswith("timerlat/1 ran 16.0 ms late: interrupts were likely off on CPU 1, in cruncher")
    assert trace.facts.start_clock_ns + rows(trace)[0].begin_ns == START + 6 * MS
    assert gate.check(trace, trace.whole, Criteria(), 10 * MS).delay
    assert gate.check(trace, trace.whole, Criteria(), 20 * MS) == (None, None)


def test_only_the_tracers_own_lines_are_listed(read):
    assert [name for _, _, name, _ in raw_events(read(timerlat("")))] == ["timerlat"] * 10


def test_a_calm_timerlat_gives_its_worst_figure(read):
    result = ranked(read(timerlat("")))
    assert (result.headline, result.stands_out) == ("timerlat's thread ran 20.0 us late at worst, on CPU 1", False)


def test_with_the_schedulers_events_timerlat_adds_only_the_deadline(read):
    woken = line(22 * MS + US, 40, "sched_wakeup: comm=timerlat/1 pid=30 prio=4 target_cpu=001")
    late = activation(6 * MS, 16 * MS, 16 * MS + 9 * US, between=woken + switch(22 * MS + 5 * US, 40, "R+", 30))
    trace = read(switch(5 * MS, 30, "S", 40) + late)
    assert rows(trace)[0].duration_ns == 16 * MS + 5 * US and "in cruncher" in worst(trace)


def test_noise_events_say_who_kept_timerlats_thread_waiting(read):
    between = thread_noise(6 * MS + 5 * US, MS, 40) + noise(8 * MS, 2 * MS, 41, "irq_noise: eth0:30")
    between += thread_noise(7 * MS + 7 * US, 9 * MS, 41, inside=2 * MS)
    (row, *_) = rows(read(timerlat(activation(6 * MS, thread=12 * MS + 20 * US, between=between))))
    causes = [(cause.name, round(cause.duration_ns / MS)) for cause in row.causes[:3]]
    assert causes == [("kworker/1:2", 9), ("eth0", 2), ("cruncher", 1)] and "likely" not in row.summary


def test_without_them_the_interrupted_thread_is_only_likely_and_an_idle_cpu_is_not_blamed(read):
    assert "cruncher likely held CPU 1" in worst(read(timerlat(activation(6 * MS, thread=12 * MS))))
    assert "cannot be explained" in worst(read(timerlat(activation(6 * MS, thread=12 * MS, tid=0))))


def test_a_trace_that_rtla_stopped_at_the_interrupt_shows_the_wait_so_far(read):
    stop = line(22 * MS + 3 * US, 40, "timerlat_irq: stop tracing hit on cpu 1")
    assert re.match(r"timerlat/1 .*at least 16.0 ms", worst(read(timerlat(sample(6 * MS, 16 * MS, 40, "irq") + stop))))


def test_two_pasted_lines_tell_of_the_time_before_them(read):
    assert rows(read(activation(6 * MS, 16 * MS, 16 * MS + 10 * US)))[0].duration_ns == 16 * MS + 10 * US


def test_one_pasted_line_names_no_thread_and_still_gives_its_figure(read):
    result = ranked(read(sample(6 * MS, 16 * MS, 40, "irq")))
    assert result.headline.startswith("timerlat's interrupt came 16.0 ms late") and result.stands_out


def test_a_line_of_the_tracer_that_is_cut_keeps_the_gate_from_passing(read):
    trace = read(timerlat(activation(6 * MS, 16 * MS, 17 * MS).replace("000 ns", "")))
    assert gate.check(trace, trace.whole, Criteria(), 10 * MS).doubt


def test_osnoise_waits_while_other_threads_run_one_after_another(read):
    both = thread_noise(6 * MS, 9 * MS, 41) + thread_noise(15 * MS + 300 * US, 3 * MS, 40)
    trace = read(osnoise(both + gap(6 * MS - US, 12 * MS + 310 * US, 2)))
    assert worst(trace).startswith("osnoise/1 ran 12.3 ms late: kworker/1:2 held CPU 1 for 9.00 ms")


def test_it_runs_between_two_threads_that_are_far_apart(read):
    trace = read(osnoise(thread_noise(6 * MS, 9 * MS, 41) + thread_noise(20 * MS, 3 * MS, 40)))
    assert [round(row.duration_ns / MS) for row in rows(trace)[:2]] == [9, 3]


@pytest.mark.parametrize("clock_offset_s", [0, 7])
def test_noise_becomes_interrupts_on_whichever_clock(read, clock_offset_s):
    inner = noise(7 * MS, MS, 31, "irq_noise: eth0:30")
    text = osnoise(inner + noise(6 * MS, 4 * MS, 31, "softirq_noise:   NET_RX:3", inside=MS))
    trace = read(text.replace("start 100.", f"start {100 + clock_offset_s}."))
    found = {row.name: (row.count, round(row.total_ns / US, -1)) for row in irq_stats(trace, trace.whole, Criteria())}
    assert found == {"local_timer": (5, 20), "eth0": (1, 1000), "NET_RX": (1, 5000)}
    assert "softirq NET_RX held CPU 1 for 4.00 ms" in worst(trace)


def test_a_gap_with_no_interference_is_the_hardwares_and_one_with_no_events_is_unknown(read):
    assert "hardware noise held CPU 1 for 12.0 ms" in worst(read(osnoise(gap(6 * MS, 12 * MS, 0))))
    assert re.search("12.0 ms .* cannot be explained", worst(read(osnoise(gap(6 * MS, 12 * MS, 3)))))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (reports.irqsoff(), "cruncher (40) kept interrupts off on CPU 1 for 18.0 ms, from drain_pool to refill_pool"),
        (reports.irqsoff("preemptoff"), "cruncher (40) kept preemption off on CPU 1 for 18.0 ms"),
        (
            line(0, 31, "1000000      18190  98.18100   18000      0      0   1007      0      2"),
            "lost CPU 1 for 18.0 ms",
        ),
        (line(0, 40, "#3     inner/outer(us):   12/18000 ts:1700000000.000000001 count:2"), "took CPU 1 for 18.0 ms"),
    ],
)
def test_a_figure_with_no_victim_is_the_headline_and_never_passes_the_gate(read, text, told):
    trace = read(text)
    result = ranked(trace)
    assert told in result.headline and result.stands_out and result.measured.length == 18 * MS
    assert gate.check(trace, trace.whole, Criteria(), 50 * MS).doubt


def test_a_reports_header_alone_is_refused_with_what_it_says(read):
    with pytest.raises(TraceError, match=r"only the header.* 18\.0 ms, from drain_pool"):
        read(reports.irqsoff().rpartition("#\n")[0])


@pytest.mark.parametrize("waker", [(1, 40), (0, 41), (1, 0)])
def test_the_wakeup_tracer_blames_the_thread_that_gave_way_at_last(read, waker):
    assert worst(read(reports.wakeup(waker=waker))).startswith("valve ran 15.0 ms late: cruncher likely held CPU 1")


def test_its_functions_show_who_else_ran_and_the_time_between_two_threads_is_unknown(read):
    seen = [(2000, 1, 40, "a <-b"), (3000, 1, 41, "c <-d")]
    (row,) = rows(read(reports.wakeup(seen, last=41).replace("41:120", "41:  5")))
    causes = [(cause.name, round(cause.duration_ns / MS)) for cause in row.causes]
    assert causes == [("kworker/", 12), ("cruncher", 2), ("not recorded", 1)]


def test_a_report_that_was_trimmed_is_no_less_certain(read):
    (row,) = rows(read(reports.wakeup().replace("#2/2", "#19617/19617")))
    assert row.duration_ns == 15 * MS and not row.uncertain


def test_one_that_was_cut_before_its_switch_has_the_figure_of_its_header(read):
    result = ranked(read(reports.wakeup().rpartition("cruncher-40")[0]))
    assert result.headline == "valve (50) waited for CPU 1 for 15.0 ms, as wakeup_rt measured"


def test_a_wait_in_which_the_thread_is_seen_to_run_is_the_tracers_mistake(read):
    result = ranked(read(reports.wakeup([(50, 1, 50, "schedule <-do_nanosleep")], waker=(0, 41))))
    assert not result.findings and "missed that it ran in between" in result.blind_spot


@pytest.mark.parametrize("state", ["", "S"])
def test_timehist_gives_each_wait_after_a_wakeup(read, state):
    table = [(MS, 50, 0, 0, 0), (2 * MS, 0, 0, 0, 1), (26 * MS, 40, 0, 0.01, 24), (27 * MS, 50, 25, 23, 1)]
    woken = f"{100.028:15.6f} [0001]  swapper {'awakened: valve[50]':>60}\n"  # from -w
    trace = read(reports.timehist(table, state) + woken)
    assert not trace.facts.losses
    assert worst(trace).startswith("valve ran 23.0 ms late: cruncher likely held CPU 1")
    assert "perf.data" in gate.check(trace, trace.whole, Criteria(), 50 * MS).doubt

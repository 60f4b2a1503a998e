"""perf's own records of switches, in a perf.data and as `perf script --show-switch-events` prints them."""

from dataclasses import replace

import pytest

from analyses.queries.sched.threads import thread_stats
from tests.reading.common import opened
from tests.support.perfdata_writer import PerfShape, switch_record, write_perf
from tests.support.text_writer import perf_line_of, text_of
from tests.support.tracepoints import MS, START, US, Story, busy
from tests.tracepoints.common import answers, rows


def as_data(path, story, records, is_wide=False, in_namespace=False):
    notes = tuple(switch_record(START + time, *rest, is_wide) for time, *rest in records)
    return opened(write_perf(path, story, PerfShape(notes=notes, in_namespace=in_namespace)))


def as_text(path, story, records, is_wide=False, in_namespace=False):
    shift = 90 * in_namespace
    lines = [(event.time, perf_line_of(replace(event, tid=event.tid and event.tid - shift))) for event in story]
    for time, cpu, tid, way in records:
        name = "EXIT(1:1):(1:1)" if way == "EXIT" else f"SWITCH{'_CPU_WIDE' * is_wide} {way:11}"
        start = f"{'worker':>16} {tid - shift:5} [{cpu:03}] {(START + time) / 1e9:.6f}"
        lines.append((START + time, f"{start}: PERF_RECORD_{name}\n"))
    path.write_text("".join(line for _, line in sorted(lines)))
    return opened(path)


@pytest.fixture(params=[as_data, as_text])
def read(request, tmp_path):
    return lambda *told, **options: request.param(tmp_path / "trace", *told, **options)


def of_thread(trace, tid):
    (row,) = [row for row in thread_stats(trace, trace.whole) if row.tid == tid]
    return row


def leaving(time, to, state):
    """All that the tracepoint shows of a process that is recorded alone."""
    story = Story()
    story.running[1] = 200
    return story.switch(time, 1, to, state)


def test_a_thread_that_came_back_and_exited_does_not_wait_until_the_end(read):
    records = [(0, 1, 200, "IN"), (205 * US, 1, 200, "OUT"), (235 * US, 1, 200, "IN"), (700 * US, 1, 200, "EXIT")]
    trace = read(leaving(200 * US, 0, 2), [*records, (50 * MS, 0, 201, "IN"), (51 * MS, 0, 201, "EXIT")])
    thread = of_thread(trace, 200)
    assert (thread.switches, thread.running_ns, thread.blocked_ns) == (2, 665 * US, 35 * US)
    assert not rows(trace) and not trace.facts.losses


def test_a_thread_that_is_preempted_waits_until_its_record_brings_it_back(read):
    records = [(0, 1, 200, "IN"), (MS + 5 * US, 1, 200, "OUT preempt"), (21 * MS, 1, 200, "IN")]
    (row,) = rows(read(leaving(MS, 999, 0), [*records, (22 * MS, 1, 200, "EXIT")]))
    assert (row.tid, row.duration_ns, row.cause_name) == (200, 20 * MS, "worker 999")


def test_a_stranger_that_follows_a_sleep_is_not_taken_to_run_for_ever(read):
    records = [(0, 1, 200, "IN"), (MS + 5 * US, 1, 200, "OUT"), (90 * MS, 0, 200, "IN")]
    trace = read(leaving(MS, 999, 1), records)
    assert of_thread(trace, 999).running_ns == 5 * US and of_thread(trace, 200).blocked_ns == 89 * MS


def test_a_switch_between_two_followed_threads_counts_once(read):
    records = [(0, 1, 200, "IN"), (MS + 2 * US, 1, 200, "OUT"), (MS + 4 * US, 1, 201, "IN"), (2 * MS, 1, 201, "EXIT")]
    assert of_thread(read(leaving(MS, 201, 1), records), 201).switches == 1


@pytest.mark.parametrize("options", [{"is_wide": True}, {"in_namespace": True}])
def test_records_that_add_nothing_or_have_other_tids_are_only_listed(read, options):
    story = busy(5)
    switches = [event for event in story[:-1] if event.name == "sched_switch" and event.fields["next_pid"]]
    records = [(event.time - START + US, event.cpu, event.fields["next_pid"], "IN") for event in switches]
    clean, trace = read(story, []), read(story, records, **options)
    assert answers(trace)[1:] == answers(clean)[1:] and trace.event_count == clean.event_count + len(records)


def test_records_of_all_cpus_stand_in_for_sched_switch(read):
    story = Story().waking(MS, 1, 200, 1, event="sched_wakeup")
    records = [(0, 1, 999, "IN"), (21 * MS, 1, 999, "OUT"), (21 * MS + US, 1, 200, "IN"), (22 * MS, 1, 200, "OUT")]
    (row,) = rows(read(story, records, is_wide=True))
    assert (row.tid, row.duration_ns) == (200, 20 * MS + US) and "held CPU 1 for 20.0 ms" in row.summary


@pytest.mark.parametrize("dead", "xXZP")
def test_with_shifted_states_an_exit_is_no_stop_and_an_idle_worker_is_not_preempted(tmp_path, dead):
    story = Story()
    story.names[61] = "kworker/u8:1"
    story.switch(0, 0, 200).switch(MS, 0, 61, 2).switch(2 * MS, 0, 0, 0).switch(90 * MS, 0, 201).switch(91 * MS, 0, 0)
    text = text_of(story).replace("=D ", f"={dead} ").replace("=S ", "=D ")
    (tmp_path / "trace").write_text(
        text.replace("pid=0 prev_prio=120 prev_state=R", "pid=0 prev_prio=120 prev_state=S")
    )
    trace = opened(tmp_path / "trace")
    assert not of_thread(trace, 200).blocked_ns and not of_thread(trace, 61).waiting_ns and not rows(trace)

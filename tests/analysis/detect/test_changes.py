"""Which differences between two runs are told. Times are in milliseconds."""

import pytest

from analyses.detect.compare import DELAY, WALL, Run, compare, compare_times
from analyses.model.recording import Family
from analyses.model.records import Kind
from tests.support.scene import DEAD, MS, UNINTERRUPTIBLE, Scene


def run(play, without=()):
    scene = Scene(end=1000, unit=MS, without=without)
    play(scene.cpus[0])
    trace = scene.build()
    return Run(trace, trace.whole)


def held(*delays):
    """Each is a victim, a culprit and a length."""

    def play(cpu):
        for number, (victim, culprit, length) in enumerate(delays):
            time = 10 + 200 * number
            cpu.switch(time, victim).preempt(time, culprit).switch(time + length, victim).switch(time + length, None)

    return run(play)


def busy(name, length):
    return run(lambda cpu: cpu.switch(0, name).switch(length, None))


def changes(before, after):
    return [(row.subject, row.before_ns // MS, row.after_ns // MS) for row in compare(before, after).leading]


@pytest.mark.parametrize(("victim", "rows"), [("api", [("api", 1, 50)]), ("cron", [])])
def test_a_victim_that_the_other_run_lacks_is_held_against_its_longest_delay(victim, rows):
    before, after = held(("db", "gzip", 40), ("api", "gzip", 1)), held(("db", "gzip", 40), (victim, "gzip", 50))
    assert changes(before, after) == rows


def test_a_stall_that_went_away_is_told_too():
    assert changes(held(("api", "gzip", 50)), held(("api", "gzip", 1))) == [("api", 50, 1)]


def test_a_short_delay_that_doubles_is_not_told():
    assert changes(held(("api", "gzip", 2)), held(("api", "xz", 8))) == []


def test_a_delay_whose_cause_is_unknown_may_have_the_same_cause():
    unexplained = run(
        lambda cpu: cpu.switch(0, "api").switch(10, None, UNINTERRUPTIBLE).switch(60, "api").switch(61, None)
    )
    assert changes(held(("api", "gzip", 50)), unexplained) == []


def test_an_uncertain_delay_is_not_told():
    after = run(
        lambda cpu: cpu.switch(0, "api").preempt(10, "gzip").discards(20, 21).switch(60, "api").switch(61, None)
    )
    assert changes(held(("api", "gzip", 1)), after) == []


@pytest.mark.parametrize(
    ("name", "before", "is_told"), [("api", 400, True), ("api", 500, False), ("lttng-consumerd", 400, False)]
)
def test_a_total_must_double_and_not_be_the_tracer_s(name, before, is_told):
    assert changes(busy(name, before), busy(name, 900)) == [(name, before, 900)] * is_told


@pytest.mark.parametrize("step", [1, -1], ids=["before", "after"])
def test_what_only_one_run_recorded_is_no_change(step):
    def interrupts(cpu):
        for time in range(0, 1000, 10):
            cpu.irq(time, time + 5)

    recorded = run(interrupts)
    assert changes(*[run(lambda cpu: cpu.irq(1, 2)), recorded][::step])
    assert changes(*[run(lambda cpu: cpu.switch(0, None), [Family.HARD_IRQS]), recorded][::step]) == []


def summaries(found, measure):
    return [row.summary for row in found.rows if row.measure == measure]


@pytest.mark.parametrize(
    ("before", "after", "start", "end"),
    [
        ([("api", "gzip", 40)], [("api", "gzip", 50)], "After, api", "; before, at worst 40.0 ms"),
        ([("api", "gzip", 2)], [("api", "gzip", 3)], "After, api", "; before, at worst 2.00 ms"),
        ([("api", "gzip", 50)], [], "Before, api", "; after, no such delay"),
        ([], [("api-1", "gzip", 50), ("api-2", "gzip", 40)], "After, api-1", "; before, no such delay"),
    ],
)
def test_a_pool_s_delay_has_one_row_from_the_run_where_it_is_longer(before, after, start, end):
    (summary,) = summaries(compare(held(*before), held(*after)), DELAY)
    assert summary.startswith(start) and summary.endswith(end)


@pytest.mark.parametrize(
    ("before", "length", "rows"),
    [
        ([("api", "gzip", 40)], 50, [("api", 0, 50), ("api", 40, 0)]),
        ([("api", "gzip", 4)], 50, [("api", 4, 50)]),
        ([("api", "gzip", 5)], 8, []),
        ([("api", "gzip", 40), ("db", "xz", 45)], 50, [("api", 0, 50), ("db", 45, 1), ("api", 40, 0)]),
    ],
)
def test_a_notable_delay_is_new_if_the_victim_s_delays_of_that_length_had_another_cause(before, length, rows):
    assert changes(held(*before), held(("db", "xz", 1), ("api", "xz", length))) == rows


def test_a_crowd_may_be_the_same_cause_as_any_thread():
    def crowd(cpu):
        cpu.switch(0, "api").preempt(10, "cc").switch(25, "ld").switch(40, "as").switch(55, "api").switch(55, None)

    assert changes(held(("api", "gzip", 50)), run(crowd)) == []


def in_a_callback(address, length):
    return run(lambda cpu: cpu.switch(0, "api").expire(10, callback=address).expired(10 + length).switch(990, None))


def test_a_timer_s_callback_may_have_another_address_in_each_run():
    assert changes(in_a_callback(0xA00, 300), in_a_callback(0xB00, 300)) == []


def test_a_stall_leads_and_a_shift_in_load_follows_if_it_is_large():
    def stalled(cpu):
        cpu.switch(0, "api").preempt(10, "gzip").switch(60, "api").switch(900, None)

    found = compare(busy("api", 100), run(stalled))
    assert [row.measure for row in found.leading] == [DELAY]
    assert [(row.kind, row.name) for row in found.others] == [("running", "api")]


@pytest.mark.parametrize(
    ("play", "subject", "what"),
    [
        (lambda cpu: cpu.switch(0, "api").switch(500, None), "api", "api was running"),
        (lambda cpu: cpu.request(0, Kind.DISK_ISSUE).request(500, Kind.DISK_DONE), "disk", "disk 8:0 was busy"),
        (lambda cpu: cpu.softirq(0, 500), "interrupts", "softirq NET_RX was busy"),
    ],
)
def test_a_total_says_what_was_busy_and_in_which_run(play, subject, what):
    idle, loaded = run(lambda cpu: cpu.switch(0, None)), run(play)
    (came,), (went,) = compare(idle, loaded).leading, compare(loaded, idle).leading
    assert (came.subject, came.summary) == (subject, f"{what} for 500 ms of 1.00 s; before, not at all")
    assert went.summary == f"Only before, {what}: for 500 ms of 1.00 s"


def job(length, is_forked=True, has_exited=True):
    def play(cpu):
        if is_forked:
            cpu.switch(0, "shell").fork(900 - length, "job").wake(900 - length, "job").switch(900 - length, "job")
        else:
            cpu.switch(0, "job")
        if has_exited:
            end = 900 if is_forked else length
            cpu.exit(end).switch(end, None, DEAD)

    return run(play)


@pytest.mark.parametrize(
    ("life", "before", "after"), [({}, 200, 400), ({"is_forked": False}, 400, 400), ({"has_exited": False}, 500, 500)]
)
def test_a_job_s_times_are_scaled_only_if_it_outlasts_the_range(life, before, after):
    (row,) = compare_times(job(200, **life), job(400, **life), ["job"], []).rows
    assert row.summary.endswith(f"took {after} ms; before, {before} ms")


def test_a_cause_that_went_away_took_no_time():
    found = compare_times(held(("api", "gzip", 50)), busy("api", 900), ["api"], [])
    assert "api: gzip on the CPU took no time; before, 50.0 ms" in summaries(found, WALL)

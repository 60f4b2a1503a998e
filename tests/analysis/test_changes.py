"""Which differences between two runs are told. Times are in milliseconds."""

import pytest

from analyses.detect.compare import Run, compare
from analyses.model.recording import Family
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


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

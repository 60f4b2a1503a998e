"""Who is charged for a delay. Times are in milliseconds."""

import pytest

from analyses.describe.sentences import sentence
from analyses.detect.lookup import finding_at
from analyses.explain.finishing import finish
from analyses.explain.path import MAX_DEPTH
from analyses.model.recording import Family
from tests.analysis.stories import causes_of, diagnoses
from tests.support.scene import HARD, MS, RUNNABLE, UNINTERRUPTIBLE, Scene, thread


@pytest.fixture
def scene():
    return Scene(cpus=3, unit=MS)


def explained(scene, name, time):
    trace = scene.build()
    return finding_at(trace, thread(trace, name), int(time * MS)).worst


def causes(delay):
    return [(cause.kind, cause.name, cause.duration_ns / MS) for cause in causes_of(delay)]


def test_a_wait_is_shared_between_the_thread_on_the_cpu_and_its_interrupts(scene):
    scene.cpus[0].switch(0, "hog").wake(10, "victim").irq(12, 15).switch(30, "victim")
    delay = explained(scene, "victim", 20)
    assert causes(delay) == [("thread", "hog", 17), ("hard", "eth0", 3)]
    assert diagnoses(scene)[0] == ("victim", "thread", "hog", 20)


def test_the_thread_that_an_interrupt_lands_on_is_not_blamed(scene):
    scene.cpus[0].switch(0, "bystander").enter(10, HARD, 9).wake(11, "victim").leave(31, HARD, 9).preempt(31, "victim")
    assert causes(explained(scene, "victim", 20)) == [("hard", "eth0", 20)]
    assert causes(explained(scene, "bystander", 20))[0] == ("hard", "eth0", 21)


def test_a_wait_that_moves_is_charged_on_each_cpu_in_turn(scene):
    scene.cpus[0].switch(0, "first").wake(10, "victim").migrate(25, "victim", 0, 1).switch(90, None)
    scene.cpus[1].switch(0, "second").switch(30, "victim")
    assert causes(explained(scene, "victim", 20)) == [("thread", "first", 15), ("thread", "second", 5)]


@pytest.mark.parametrize("offset", [0, 1_700_000_000_000 * MS], ids=["monotonic", "wall clock"])
def test_a_late_timer_counts_from_its_deadline(scene, offset):
    cpu = scene.cpus[0].switch(0, "victim").arm(1, 10, offset=offset).switch(2, None).irq(8, 30)
    cpu.timer_wakes(30, "victim", offset=offset).switch(31, "victim")
    delay = explained(scene, "victim", 20)
    assert (delay.wait.begin, causes(delay)) == (10 * MS, [("hard", "eth0", 20), ("idle", "CPU 0", 1)])


def test_a_timer_overdue_on_a_busy_cpu_is_likely_interrupts_off(scene):
    scene.cpus[0].switch(0, "victim").arm(1, 10).switch(2, "driver").timer_wakes(30, "victim").preempt(30, "victim")
    delay = explained(scene, "victim", 20)
    assert causes(delay) == [("irqs-off", "driver", 20)] and "likely" in sentence(finish(delay))


def test_without_interrupt_events_a_late_timer_blames_nobody():
    scene = Scene(unit=MS, without=[Family.HARD_IRQS])
    scene.cpus[0].switch(0, "victim").arm(1, 10).switch(2, "driver").timer_wakes(30, "victim").preempt(30, "victim")
    assert causes(explained(scene, "victim", 20)) == [("unknown", "interrupts not recorded", 20)]


def test_a_runnable_thread_that_gives_way_to_idle_is_likely_throttled(scene):
    scene.cpus[0].switch(0, "victim").switch(10, None, RUNNABLE).switch(50, "victim")
    delay = explained(scene, "victim", 20)
    assert causes(delay) == [("throttled", "victim", 40)] and "likely" in sentence(finish(delay))


def test_a_blocked_wait_is_followed_through_its_wakers_to_the_work_and_the_disk(scene):
    scene.cpus[0].switch(0, "client").wake(9, "proxy", 1).switch(10, None).switch(61, "client")
    scene.cpus[1].switch(9, "proxy").wake(12, "store", 2).switch(12, None).switch(58, "proxy").wake(60, "client", 0)
    store = scene.cpus[2].switch(12, "store").switch(20, None, UNINTERRUPTIBLE)
    store.disk_wakes(50, "store").switch(50, "store").wake(57, "proxy", 1)
    delay = explained(scene, "client", 30)
    assert causes(delay)[:3] == [("disk", "8:0", 30), ("thread", "store", 15), ("thread", "proxy", 4)]
    assert causes_of(delay)[1].role == "worked"


@pytest.mark.parametrize(("spinner", "is_inversion"), [(60, True), (10, False)])
def test_inversion_needs_a_spinner_less_urgent_than_the_waiter(scene, spinner, is_inversion):
    scene.prios.update(waiter=30, spinner=spinner, holder=90)
    scene.cpus[0].switch(0, "waiter").switch(10, None).switch(53, "waiter")
    scene.cpus[1].switch(0, "holder").preempt(11, "spinner").switch(51, "holder").wake(52, "waiter", 0)
    delay = explained(scene, "waiter", 30)
    assert causes(delay)[0] == ("thread", "spinner", 40)
    assert delay.is_inversion == ("priority inversion" in sentence(finish(delay))) == is_inversion


def test_nothing_is_explained_through_lost_events(scene):
    scene.cpus[0].switch(0, "hog").wake(10, "victim").discards(14, 28).switch(30, "victim")
    delay = explained(scene, "victim", 20)
    assert delay.is_uncertain and causes(delay) == [("unknown", "lost events", 14), ("thread", "hog", 6)]


@pytest.mark.parametrize("length", [10, 5 * MAX_DEPTH])
def test_a_deep_chain_of_wakers_ends(length):
    scene = Scene(end=3 * length + 50, cpus=1, unit=MS)
    for number in range(length):
        scene.cpus[0].switch(number, f"link{number}")
    scene.cpus[0].switch(length, "root")
    for number in range(length):
        scene.cpus[0].wake(2 * length + number, f"link{number}").switch(2 * length + number, f"link{number}")
    delay = explained(scene, f"link{length - 1}", length + 1)
    assert sum(cause.duration_ns for cause in causes_of(delay)) == delay.wait.length
    assert causes_of(delay)[0].name == ("root" if length < MAX_DEPTH else "chain of wakers too long")


def test_threads_that_seem_to_wake_each_other_at_one_instant_end_the_walk(scene):
    scene.cpus[0].switch(0, "a").switch(10, None).switch(50, "a").wake(50, "b", 1)
    scene.cpus[1].switch(0, "b").switch(10, None).switch(50, "b").wake(50, "a", 0)
    for name in "ab":
        assert sum(length for *_, length in causes(explained(scene, name, 30))) == 40

"""Which stacks and samples belong to a delay's victim, and which to each cause. Times are in milliseconds."""

import pytest

from analyses.explain.delay import Delay
from analyses.explain.finishing import finish, with_all_stacks
from analyses.model.delays.waits import Wait
from analyses.model.records import Kind, Work
from tests.support.scene import MS, RUNNABLE, SLEEPING, SOFTIRQ, UNINTERRUPTIBLE, Scene, thread

WORKER = "kworker/0:1"


@pytest.fixture
def scene():
    return Scene(end=200, cpus=3, unit=MS)


@pytest.fixture
def cpu(scene):
    return scene.cpus[0].switch(0, "app").returns(0)


def explained(scene):
    """The time of `app` from 10 ms to 100 ms."""
    trace = scene.build()
    delay = Delay(trace, Wait(thread(trace, "app"), 10 * MS, 100 * MS, 0, 120))
    return with_all_stacks(delay, finish(delay))


def functions(scene):
    return [cause.location.function for cause in explained(scene).causes]


def test_a_victim_that_mostly_ran_is_where_its_samples_are(scene, cpu):
    cpu.samples(10, 90, "| parse").switch(90, None).under("schedule | rest").switch(100, "app")
    assert explained(scene).location.function == "parse"


@pytest.mark.parametrize(
    ("state", "until", "function"),
    [(UNINTERRUPTIBLE, 90, "pipe_read"), (SLEEPING, 90, None), (UNINTERRUPTIBLE, 30, None)],
)
def test_a_kernel_function_is_named_if_the_victim_was_stuck_in_it_for_most_of_the_time(
    scene, cpu, state, until, function
):
    cpu.sleeps(10, "read", state=state).under("schedule pipe_read").resumes(until, "app")
    assert explained(scene).location.function == function


def test_a_disk_has_the_stack_of_the_thread_that_waited_for_it(scene, cpu):
    cpu.sleeps(10, "read").under("schedule | ask").resumes(100.1, "app")
    other = scene.cpus[1].switch(0, "db").sleeps(10, "fsync", state=UNINTERRUPTIBLE).under("schedule | commit")
    other.disk_wakes(99, "db").resumes(99, "db").wake(100, "app", 0)
    assert functions(scene)[0] == "commit"


def test_a_throttled_thread_is_where_it_was_taken_off_the_cpu(scene, cpu):
    cpu.switch(10, None, RUNNABLE).under("schedule | render").switch(100, "app")
    assert functions(scene) == ["render"]


def test_each_holder_of_a_cpu_has_its_own_samples(scene, cpu):
    cpu.preempt(10, "gzip").samples(11, 70, "| deflate").switch(70, "cc").samples(71, 100, "| lex").switch(100, "app")
    assert functions(scene) == ["deflate", "lex"]


def test_samples_in_an_interrupt_are_not_the_thread_s(scene, cpu):
    cpu.preempt(10, "gzip").samples(11, 40, "| deflate").enter(40, SOFTIRQ, 3).samples(41, 100, "eth_poll")
    cpu.leave(100, SOFTIRQ, 3).switch(100, "app")
    assert functions(scene) == ["eth_poll", "deflate"]


def test_a_softirq_s_samples_on_another_cpu_do_not_count(scene, cpu):
    cpu.enter(10, SOFTIRQ, 3).samples(11, 50, "eth_poll").leave(100, SOFTIRQ, 3)
    scene.cpus[1].switch(0, None).enter(10, SOFTIRQ, 3).samples(11, 100, "wifi_poll").leave(100, SOFTIRQ, 3)
    assert functions(scene) == ["eth_poll"]


def test_an_idle_cpu_has_no_samples_of_its_interrupts(scene, cpu):
    cpu.switch(1, "other").wake(10, "app", 1)
    idle = scene.cpus[1].switch(0, None).enter(10, SOFTIRQ, 3).samples(11, 60, "eth_poll")
    idle.leave(60, SOFTIRQ, 3).switch(100, "app")
    assert functions(scene) == ["eth_poll", None]


def test_what_a_waker_does_after_the_wake_up_does_not_count(scene, cpu):
    cpu.sleeps(10, "read").resumes(40.1, "app")
    scene.cpus[1].switch(0, "db").samples(11, 40, "| query").wake(40, "app", 0).samples(41, 100, "| vacuum")
    assert functions(scene) == [None, "query", None]


@pytest.mark.parametrize(("returns", "found"), [(70, ["unmap_vmas", "parse"]), (40, ["parse", "unmap_vmas"])])
def test_a_long_call_and_the_rest_of_the_work_each_have_their_own_samples(scene, cpu, returns, found):
    cpu.call(10, "munmap").samples(11, returns, "unmap_vmas").returns(returns).samples(returns + 1, 100, "| parse")
    assert functions(scene) == found


@pytest.mark.parametrize(("ends", "function"), [(90, "wb_workfn"), (30, None)])
def test_a_kernel_worker_is_in_the_item_that_took_most_of_its_time(scene, cpu, ends, function):
    cpu.preempt(10, WORKER).work(10, "wb_workfn").work(ends).switch(100, "app")
    assert functions(scene) == [function]


def test_a_work_item_s_end_may_be_among_lost_events(scene, cpu):
    scene.cpus[1].switch(0, None).discards(20, 21)
    cpu.preempt(10, WORKER).work(10, "wb_workfn").switch(100, "app")
    assert functions(scene) == [None]


def test_a_work_item_s_name_tells_more_than_its_samples_which_give_the_stack(scene, cpu):
    cpu.preempt(10, WORKER).work(10, "wb_workfn").samples(11, 100, "crc32c wb_workfn").switch(100, "app")
    location = explained(scene).main.location
    assert (location.function, [frame.name for frame in location.stack]) == ("wb_workfn", ["crc32c", "wb_workfn"])


def test_a_work_item_with_only_an_address_gives_a_stack_and_no_function(scene, cpu):
    cpu.preempt(10, WORKER).add(Work, Kind.WORK_BEGIN, 10, number=0xBA0).switch(100, "app")
    location = explained(scene).main.location
    assert location.function is None and "ba0" in location.stack[0].name

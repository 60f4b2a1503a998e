"""Collectors' pauses, and Python's lock. Times are in milliseconds."""

import pytest

from tests.analysis import plots
from tests.analysis.stories import naps, row_at
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=5, unit=MS)


def stops(cpu):
    cpu.sleeps(10, "futex").resumes(210, "api")


def pause(scene, collect=None, until=209, stopper="VM Thread"):
    """From 10 ms to 210 ms. `collect` is what GC Thread#0 does up to `until`."""
    scene.process("java", "api", stopper, *["GC Thread#0"] * bool(collect))
    vm = scene.cpus[2].switch(0, stopper)
    if collect:
        worker = scene.cpus[3].switch(0, "GC Thread#0").sleeps(1, "futex")
        vm.call(10, "futex").wake(10, "GC Thread#0", 3).returns(10).sleeps(10, "futex").resumes(until, stopper)
        collect(worker.resumes(10, "GC Thread#0"))
        worker.call(until - 0.1, "futex").wake(until - 0.1, stopper, 2).returns(until - 0.1).sleeps(
            until - 0.1, "futex"
        )
    vm.call(209.9, "futex").wake(209.9, "api", 1)
    plots.asks_api(scene, stops)
    return row_at(scene, "client", 100)


def test_a_pause_that_is_the_collector_s_own_work_is_about_the_heap(scene):
    scene.group("/system.slice/shop.service", "java", "api", "VM Thread")
    row = pause(scene, lambda worker: None)
    assert "shop stopped for 200 ms (99%) for garbage collection, mostly the collector's own work" in row.summary
    assert (row.cause_kind, row.cause_name) == ("gc", "shop") and "heap" in row.advice


def test_a_login_s_group_does_not_name_a_program(scene):
    scene.group("/user.slice/session-3.scope", "java", "api", "VM Thread")
    assert pause(scene).cause_name == "java"


def test_a_pause_in_which_the_collector_waited_for_swap_is_about_memory(scene):
    def faults(worker):
        worker.switch(11, None, UNINTERRUPTIBLE).under("io_schedule do_swap_page")
        worker.disk_wakes(200, "GC Thread#0").switch(200, "GC Thread#0")

    row = pause(scene, faults)
    assert (row.cause_kind, row.causes[0].causes[0].kind) == ("gc", "swap")
    assert "swapped out" in row.summary and "memory.low" in row.advice and "heap" not in row.advice


def test_a_safepoint_that_the_collectors_only_tidy_up_for_is_no_collection(scene):
    assert pause(scene, lambda worker: None, until=12).cause_kind == "safepoint"


@pytest.mark.parametrize(("stack", "is_sure"), [("| VM_GenCollectFull::doit", True), ("| unknown", False)])
def test_with_no_collector_threads_only_samples_make_it_sure(scene, stack, is_sure):
    scene.process("java", "api", "VM Thread")
    scene.cpus[2].switch(0, "VM Thread").samples(10, 209, stack).call(209.9, "futex").wake(209.9, "api", 1)
    plots.asks_api(scene, stops)
    row = row_at(scene, "client", 100)
    assert row.cause_kind == "gc" and ("likely" not in row.summary) == is_sure


def test_or_rule_it_out(scene):
    scene.process("java", "api", "VM Thread")
    vm = scene.cpus[2].switch(0, "VM Thread").samples(10, 209, "| VM_ThreadDump::doit")
    vm.call(209.9, "futex").wake(209.9, "api", 1)
    plots.asks_api(scene, stops)
    assert row_at(scene, "client", 100).cause_kind == "safepoint"


def test_a_thread_that_is_slow_to_stop_is_named(scene):
    scene.process("java", "api", "VM Thread", "report")
    vm = scene.cpus[2].switch(0, "VM Thread")
    for time in range(10, 205):
        naps(vm, time, "VM Thread", time + 1)
    vm.call(209.9, "futex").wake(209.9, "api", 1)
    scene.cpus[3].switch(0, "report").sleeps(204.5, "futex")
    plots.asks_api(scene, stops)
    row = row_at(scene, "client", 100)
    assert row.cause_kind == "safepoint" and "report was likely slow to stop" in row.summary and "report" in row.advice


def test_dotnet_s_server_collector_stops_the_world_itself(scene):
    row = pause(scene, stopper=".NET Server GC")
    assert row.cause_kind == "gc" and "likely" not in row.summary and "dotnet-counters" in row.advice


@pytest.mark.parametrize(
    ("other", "barrier", "kind"),
    [
        (".NET Finalizer", 9.5, "gc"),
        (".NET Finalizer", 100, "thread"),
        (".NET Finalizer", None, "thread"),
        ("log", 9.5, "thread"),
    ],
)
def test_in_dotnet_any_thread_that_stops_the_others_with_a_barrier_likely_collects(scene, other, barrier, kind):
    scene.process("dotnet", "api", "loader", other).cpus[0].dump(0, ".NET Finalizer#2", 0)
    loader = scene.cpus[2].switch(0, "loader")
    if barrier:
        loader.call(barrier, "membarrier").returns(barrier)
    loader.call(209.9, "futex").wake(209.9, "api", 1)
    plots.asks_api(scene, stops)
    assert row_at(scene, "client", 100).cause_kind == kind


@pytest.mark.parametrize(
    ("stack", "kind", "advice"),
    [
        ("| runtime.scanobject runtime.gcAssistAlloc main.handle", "gc", "GOGC"),
        ("| runtime.mallocgc main.handle", "thread", "own work"),
        ("| v8::internal::MarkCompactCollector::ProcessMarkingWorklist", "gc", "--trace-gc"),
        ("| gc_collect_main", "gc", "gc.freeze"),
    ],
)
def test_samples_in_a_collector_are_its_time_and_not_the_program_s(scene, stack, kind, advice):
    plots.asks_api(scene, lambda cpu: cpu.samples(10, 210, stack))
    row = row_at(scene, "client", 100)
    assert (row.cause_kind, row.cause_name) == (kind, "api") and advice in row.advice


@pytest.mark.parametrize(
    ("program", "interval", "is_busy", "kind"),
    [
        ("python3", 5, True, "gil"),
        ("python3", 8, True, "sleep"),
        ("ruby", 5, True, "sleep"),
        ("python3", 5, False, "sleep"),
    ],
)
def test_a_python_thread_that_waits_5_ms_at_a_time_beside_a_busy_one_wants_the_gil(
    scene, program, interval, is_busy, kind
):
    def waits(cpu):
        for time in range(10, 210, interval):
            cpu.call(time, "futex").arm(time, time + interval).switch(time, None)
            cpu.timer_wakes(time + interval, "api").resumes(time + interval, "api")

    scene.process(program, "api", "report").cpus[2].switch(0, "report").sleeps(900 if is_busy else 1, "futex")
    plots.asks_api(scene, waits)
    row = row_at(scene, "client", 100)
    assert (row.cause_kind, row.cause_name) == (kind, "report" if kind == "gil" else "api")


def test_a_collector_that_spins_for_another_is_not_a_thread_that_is_slow_to_stop(scene):
    def yields(worker):
        for time in range(11, 208, 5):
            worker.call(time, "sched_yield").returns(time + 0.1)

    scene.process("java", "GC Thread#1").cpus[4].switch(0, "GC Thread#1").preempt(5, "hog").switch(208, "GC Thread#1")
    summary = pause(scene, yields).summary
    assert "likely waiting for GC Thread#1" in summary and "slow to stop" not in summary


def test_the_gil_s_holder_is_followed_and_not_the_thread_that_passes_it_on(scene):
    def waits(cpu):
        for time in range(10, 205, 5):
            cpu.call(time, "futex").arm(time, time + 5).switch(time, None)
            cpu.timer_wakes(time + 5, "api").resumes(time + 5, "api")
        cpu.sleeps(205, "futex").resumes(208.01, "api")

    scene.process("python3", "api", "api#holder", "api#next").cpus[2].switch(0, "api#holder").sleeps(207, "futex")
    scene.cpus[3].switch(0, "api#next").sleeps(1, "futex").resumes(207, "api#next").call(208, "futex").wake(
        208, "api", 1
    )
    plots.asks_api(scene, waits)
    row, holder = row_at(scene, "client", 100), scene.tids["api#holder"]
    assert (row.cause_kind, row.causes[0].causes[0].tid) == ("gil", holder) and f"another api ({holder})" in row.summary


@pytest.mark.parametrize(
    ("between", "collected"),
    [
        (lambda cpu: cpu.preempt(30, "hog").switch(190, "api"), 200),
        (lambda cpu: cpu.sleeps(30, "futex").softirq_wakes(190, "api").resumes(190, "api"), 40),
        (lambda cpu: cpu.samples(30, 34, "| handle").preempt(34, "hog").switch(190, "api"), 40),
    ],
    ids=["a wait for the CPU", "a sleep", "other work"],
)
def test_a_collection_takes_in_what_held_it_up_between_two_of_its_samples(scene, between, collected):
    stack = "| v8::internal::Heap::CollectGarbage"
    plots.asks_api(scene, lambda cpu: between(cpu.samples(10, 30, stack)).samples(190, 210, stack))
    row = row_at(scene, "client", 100)
    (collection,) = (cause for cause in row.causes if cause.kind == "gc")
    assert collection.duration_ns == pytest.approx(collected * MS, abs=5 * MS)
    assert ("The collector was held up" in row.advice) == (collected == 200)


@pytest.mark.parametrize(
    ("sleeper", "call", "is_sibling", "is_pause"),
    [
        ("api", "futex", True, True),
        ("api", "read", True, False),
        ("api", "futex", False, False),
        ("G1 Service", "futex", True, False),
    ],
    ids=["a thread of the program", "in another call", "of another process", "of the runtime"],
)
def test_only_the_program_s_own_threads_are_stopped(scene, sleeper, call, is_sibling, is_pause):
    scene.process("java", "VM Thread", *[sleeper] * is_sibling).process(*["other", sleeper][: 2 - is_sibling])
    scene.cpus[1].switch(0, sleeper).sleeps(10, call).resumes(210, sleeper)
    scene.cpus[2].switch(0, "VM Thread").call(209.9, "futex").wake(209.9, sleeper, 1)
    assert (row_at(scene, sleeper, 100).cause_kind == "gc") == is_pause


def test_another_jvm_s_collectors_say_nothing_of_this_one_s_pause(scene):
    scene.process("java#2", "GC Thread#7").cpus[4].switch(0, "GC Thread#7")
    assert pause(scene, lambda worker: None, until=12).cause_kind == "safepoint"


def test_a_barrier_stops_nobody_in_a_jvm(scene):
    scene.process("java", "api", "loader", "VM Periodic Tas")
    scene.cpus[2].switch(0, "loader").call(9.5, "membarrier").returns(9.5).call(209.9, "futex").wake(209.9, "api", 1)
    plots.asks_api(scene, stops)
    assert row_at(scene, "client", 100).cause_kind == "thread"


@pytest.mark.parametrize(
    ("call", "last_call", "begin", "length", "kind"),
    [
        ("futex", "futex", 15, 4, "gil"),
        ("poll", "poll", 15, 4, "thread"),
        ("poll", "futex", 15, 4, "thread"),
        ("futex", "futex", 25, 4, "thread"),
        ("futex", "futex", 15, 30, "thread"),
    ],
    ids=["at once", "both in another call", "after another call", "later", "for too long"],
)
def test_a_wait_that_is_woken_is_for_the_gil_if_it_follows_one_that_ran_out(
    scene, call, last_call, begin, length, kind
):
    scene.process("python3", "api", "report")
    cpu = scene.cpus[1].switch(0, "api").call(10, call).arm(10, 15).switch(10, None).timer_wakes(15, "api")
    cpu.resumes(15, "api").sleeps(begin + 0.1, last_call).resumes(begin + length + 0.01, "api")
    scene.cpus[2].switch(0, "report").call(begin + length, "futex").wake(begin + length, "api", 1)
    assert row_at(scene, "api", begin + 2).cause_kind == kind

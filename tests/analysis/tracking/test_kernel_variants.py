"""Other runtimes, architectures and kernels than the usual. Times are in milliseconds."""

import pytest

from analyses.model.recording import Family
from analyses.model.records import Kind
from analyses.queries.health import missing_families
from tests.analysis.stories import diagnoses, row_at, stalls
from tests.support.scene import HARD, MS, SOFTIRQ, Scene

IN_SOFTIRQ = 0x10  # in common_flags
TASKLET = 6


@pytest.fixture
def scene():
    return Scene(end=2000, cpus=2, unit=MS)


def is_woken_after_200_ms(scene):
    scene.cpus[0].switch(10, None).resumes(210, "handler")
    scene.cpus[1].switch(0, "holder").call(209, "futex").wake(209.9999, "handler", 0).returns(210)
    return [row for row in diagnoses(scene) if row[-1]]


def test_a_wait_for_rust_s_mutex_is_a_stall(scene):
    scene.cpus[0].switch(0, "handler").waits_on_bitset(10)
    assert is_woken_after_200_ms(scene) == [("handler", "thread", "holder", 200)]


def test_so_is_one_of_a_32_bit_program(scene):
    scene.cpus[0].switch(0, "handler").call(10, "futex_time64", second=128, third=2)
    assert is_woken_after_200_ms(scene) == [("handler", "thread", "holder", 200)]


@pytest.mark.parametrize("how", [{"value": 0}, {"op": 0x189}, {"timeout": 0x7F00}], ids=str)
def test_a_wait_on_a_condition_variable_is_none(scene, how):
    scene.cpus[0].switch(0, "handler").waits_on_bitset(10, **how)
    assert is_woken_after_200_ms(scene) == []


def test_nor_is_one_on_a_counter_that_has_reached_two(scene):
    scene.cpus[0].switch(0, "handler").waits_on_bitset(5, value=1).returns(5).waits_on_bitset(10)
    assert is_woken_after_200_ms(scene) == []


@pytest.mark.parametrize("call", ["epoll_wait", "io_uring_enter"])
def test_a_server_on_a_ring_is_at_rest_while_its_client_has_nothing_to_ask(scene, call):
    server, client = scene.cpus[0].switch(0, "server"), scene.cpus[1].switch(0, "client")
    time = 1
    for rest in [1] * 20 + [900] + [1] * 5:
        server.sends(time, "client", 1).sleeps(time, call).resumes(time + rest + 0.01, "server")
        client.sleeps(time - 0.1, "read").resumes(time + 0.01, "client").sends(time + rest, "server", 0)
        time += rest + 0.2
    server.sleeps(time, call)
    assert "server" not in [row.comm for row in stalls(scene) if row.duration_ns > MS]


@pytest.mark.parametrize("has_softirqs", [True, False])
def test_a_work_item_in_a_softirq_does_not_end_the_worker_s_own(has_softirqs):
    scene = Scene(end=300, unit=MS, without=[] if has_softirqs else [Family.SOFTIRQS])
    scene.prios["audio"] = 20
    cpu = scene.cpus[0].switch(0, "kworker/0:1").work(1, "flush_caches").wake(10, "audio")
    if has_softirqs:
        cpu.enter(11, SOFTIRQ, TASKLET).work(11, "usb_giveback").work(11.1).leave(11.1, SOFTIRQ, TASKLET)
    else:
        cpu.work(11, "usb_giveback", context=IN_SOFTIRQ).work(11.1, context=IN_SOFTIRQ)
    cpu.work(60).switch(60, "audio")
    assert stalls(scene)[0].causes[0].stack == ["flush_caches"]


@pytest.fixture
def arm():
    return Scene(end=300, unit=MS, without=[Family.VECTORS, Family.WAKERS], machine="aarch64")


@pytest.mark.parametrize(("name", "is_movable"), [("IPI", False), ("arch_timer", False), ("eth0", True)])
def test_an_interrupt_that_each_cpu_has_cannot_be_moved(arm, name, is_movable):
    arm.cpus[0].switch(0, "audio").irq(10, 50, 1, name)
    assert ("smp_affinity" in stalls(arm)[0].advice) == is_movable


def test_an_ipi_that_finishes_a_wake_up_is_no_device(arm):
    cpu = arm.cpus[0].switch(0, "app").sleeps(10, "read").enter(50, HARD, 1, "IPI")
    cpu.waking(50, "app", kind=Kind.WAKEUP).leave(50, HARD, 1).resumes(50, "app")
    assert row_at(arm, "app", 20).cause_kind == "unknown"


@pytest.mark.parametrize(("machine", "name", "lacks"), [("aarch64", "eth0", 0), (None, "IPI", 0), (None, "eth0", 1)])
def test_only_x86_is_told_to_record_its_vectors(machine, name, lacks):
    scene = Scene(without=[Family.VECTORS], machine=machine)
    scene.cpus[0].switch(0, "app").irq(10, 11, 1, name)
    assert missing_families(scene.build()) == [Family.VECTORS] * lacks

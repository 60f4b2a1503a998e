"""Which delays are listed, and in what order. Times are in milliseconds."""

import pytest

from analyses.triage import wording
from analyses.triage.ranking import Selection, triage
from analyses.triage.rows import finding_row
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


def ranked(scene):
    trace = scene.build()
    return triage(trace, Selection(trace.whole), 20)


def listed(scene):
    rows = map(finding_row, ranked(scene).findings)
    return [(row.comm, row.duration_ns / MS, row.count, *["background"] * row.background) for row in rows]


def keep_waiting(cpu, time, victim, length):
    cpu.wake(time, "hog").switch(time, "hog").wake(time, victim).switch(time + length, victim)
    cpu.switch(time + length + 1, None)


def ask(scene, time, length):
    """The client wakes the server, and sleeps until that has worked for `length`."""
    client, server = scene.cpus[:2]
    client.wake(time, "server", 1).switch(time, None).switch(time + length, "client")
    server.switch(time, "server").wake(time + length - 0.1, "client", 0).switch(time + length, None)


def test_repeats_of_one_victim_and_cause_are_one_row(scene):
    for time, length in (10, 5), (100, 30), (200, 8):
        keep_waiting(scene.cpus[0], time, "victim", length)
    assert listed(scene) == [("victim", 30, 3)]


def test_a_sleep_on_a_timer_is_harmless(scene):
    scene.cpus[0].switch(0, "napper").arm(1, 900).switch(1, None).timer_wakes(900, "napper").switch(900, "napper")
    assert listed(scene) == []


def test_a_listener_is_not_late_however_busy_its_waker_was(scene):
    scene.cpus[0].switch(0, "listener").switch(1, None).switch(900, "listener")
    scene.cpus[1].switch(0, "worker").wake(900, "listener", 0)
    assert listed(scene) == []


def test_a_request_that_took_far_longer_than_usual_heads_the_list(scene):
    scene.cpus[0].switch(0, "client")
    for number, length in enumerate([2, 2, 2, 40, 2, 2], 1):
        ask(scene, 100 * number, length)
    assert listed(scene)[0] == ("client", 40, 1)


def test_a_server_that_is_always_slow_is_listed_as_a_habit(scene):
    scene.cpus[0].switch(0, "client")
    for number in range(1, 7):
        ask(scene, 100 * number, 40)
    assert ("client", 40, 6, "background") in listed(scene) and not ranked(scene).stands_out


def test_one_wait_for_a_disk_needs_no_history(scene):
    scene.cpus[0].switch(0, "writer").switch(5, None, UNINTERRUPTIBLE).disk_wakes(80, "writer").switch(80, "writer")
    assert listed(scene) == [("writer", 75, 1)]


def test_kernel_and_tracer_threads_come_last_and_are_not_hidden(scene):
    for cpu, victim, length in zip(scene.cpus, ("kworker/0:1", "lttng-consumerd", "app"), (90, 50, 5), strict=True):
        cpu.switch(0, f"hog{cpu.number}").wake(10, victim).switch(10 + length, victim)
    assert listed(scene) == [
        ("app", 5, 1),
        ("kworker/0:1", 90, 1, "background"),
        ("lttng-consumerd", 50, 1, "background"),
    ]


def test_a_delay_that_overlaps_a_loss_ranks_below_certain_ones(scene):
    keep_waiting(scene.cpus[0], 10, "long", 90)
    keep_waiting(scene.cpus[0], 500, "short", 5)
    scene.cpus[1].switch(0, None).discards(20, 30)
    assert [row[0] for row in listed(scene)] == ["short", "long"]


def test_a_crowd_of_namesakes_does_not_bury_a_lone_victim(scene):
    for number in range(25):
        keep_waiting(scene.cpus[0], 30 * number, f"worker-{number}", 20)
    keep_waiting(scene.cpus[0], 900, "audio", 12)
    assert [row[0] for row in listed(scene)].index("audio") == 3


@pytest.mark.parametrize(("lengths", "stands_out"), [((3, 4), False), ((1, 6), True), ((11, 12), True)])
def test_a_delay_stands_out_if_it_is_long_or_unlike_the_others(scene, lengths, stands_out):
    for number, length in enumerate(lengths, 1):
        keep_waiting(scene.cpus[0], 100 * number, "victim", length)
    assert wording.headline(ranked(scene), is_sure=True).startswith("Nothing stands out") != stands_out

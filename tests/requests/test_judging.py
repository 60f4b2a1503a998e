"""Which requests are stalls, whose they are, and what they replace. Times are in milliseconds."""

import numpy as np
import pytest

from analyses.detect.guessed_requests import request_finding
from analyses.detect.judging import Verdict
from analyses.model.records import Kind
from analyses.native.arrays import stable_order
from tests.analysis.stories import diagnoses, long_in_background, naps, ranked, row_at, stalls
from tests.requests.test_clients import talk, warm_client
from tests.requests.test_servers import long_poll
from tests.requests.wire import FIN_WAIT1, STEP, End, gate, scene_with, serves, warm_server
from tests.support.scene import MS, UNINTERRUPTIBLE


@pytest.fixture
def scene():
    return scene_with(True)


def long_waits(scene, **filters):
    """Victim, and whether the wait is a request."""
    found = ranked(scene, **filters).findings
    return [
        (finding.explanation.victim.name, wait.request is not None)
        for finding in found
        for wait in finding.waits
        if wait.length > 50 * MS
    ]


@pytest.mark.parametrize(
    ("threads", "victims"), [([], ["shop"]), (["shop"], ["shop"]), (["db"], ["db"]), (["other"], [])]
)
def test_a_slow_request_is_listed_once_for_its_client_or_for_its_server_if_that_was_asked_for(scene, threads, victims):
    scene.cpus[0].sleeps(talk(scene, End(3), End(8), [1] * 20 + [400, 1]), "pause")
    scene.cpus[2].switch(0, "other")
    assert long_waits(scene, threads=threads) == [(victim, True) for victim in victims]


def test_a_service_that_is_always_slow_has_no_stall(scene):
    scene.cpus[0].sleeps(talk(scene, End(3), End(8), [100] * 8), "pause")
    assert long_waits(scene) == []
    assert request_finding(scene.build(), 3).background == Verdict.USUAL_REQUEST.value


def reads_one(scene, end, time):
    end.arrives(scene.cpus[-1], time, ("api", 0))
    return end.reads(scene.cpus[0].resumes(time + STEP, "api"), time + STEP)


@pytest.mark.parametrize(("ending", "outcome"), [("close", "passes"), ("answer", "cannot tell")])
def test_with_too_few_requests_to_judge_a_late_close_is_still_a_goodbye(scene, ending, outcome):
    end = End(8, 80, 40001)
    warm_server(scene, end, times=[10, 20, 30])
    server = naps(reads_one(scene, end, 200), 201, "api", 2000)
    if ending == "close":
        end.becomes(server.call(2000, "close", first=8), 2000, FIN_WAIT1).returns(2000)
    else:
        end.writes(server, 2000)
    server.sleeps(2001, "epoll_wait")
    assert gate(scene) == outcome


def test_a_slow_request_that_was_answered_is_finished(scene):
    end = End(8, 80, 40001)
    warm_server(scene, end)
    serves(scene, end, 500, 250)
    assert [(row.unfinished, row.cpu) for row in stalls(scene) if row.requests] == [(False, 0)]


def polls(scene, lengths):
    warm_server(scene, End(8, 80, 40001))
    time = 200
    for number, length in enumerate(lengths):
        long_poll(scene, End(9 + number, 80, 40002 + number), time, length)
        time += length + 10


@pytest.mark.parametrize(
    ("lengths", "is_stall"), [([400] * 5, False), ([400] * 4, True), ([100] * 5 + [400], True)], ids=str
)
def test_a_long_poll_is_known_by_several_others_of_about_its_length(scene, lengths, is_stall):
    polls(scene, lengths)
    assert (("api", "sleep", "api", 400) in diagnoses(scene)) == is_stall


def test_requests_that_wait_together_are_no_long_polls(scene):
    ends = [End(9 + number, 80, 40002 + number) for number in range(6)]
    warm_server(scene, End(8, 80, 40001))
    for number, end in enumerate(ends):
        server = reads_one(scene, end, 200 + number).sleeps(200.1 + number, "epoll_wait")
    server.timer_wakes(700, "api").resumes(700, "api")
    for end in ends:
        end.writes(server, 700)
    server.sleeps(700, "epoll_wait")
    assert gate(scene) == "fails"


def test_another_service_s_long_polls_excuse_nothing(scene):
    end = End(20, 443, 40100)
    polls(scene, [400] * 5)
    for time in range(2300, 2400, 10):
        serves(scene, end, time)
    long_poll(scene, end, 2400, 450)
    assert gate(scene) == "fails"


def test_requests_that_are_often_slow_are_stalls_if_the_server_worked_on_them(scene):
    end = End(8, 80, 40001)
    warm_server(scene, end)
    for time in range(200, 1700, 300):
        serves(scene, end, time, 250)
    assert gate(scene) == "fails"


def test_a_client_s_wait_for_a_disk_is_a_stall_though_it_lies_in_a_usual_request(scene):
    end, client = End(3, 40001, 5432), scene.cpus[0].switch(0, "shop")
    for time in range(10, 1600, 200):
        end.writes(client, time, 40)
        if time == 410:
            client.sleeps(411, "fsync", state=UNINTERRUPTIBLE).disk_wakes(471, "shop").resumes(471, "shop")
        client.sleeps(time + 70, "epoll_wait")
        end.arrives(scene.cpus[-1], time + 80, ("shop", 0))
        end.reads(client.resumes(time + 80 + STEP, "shop"), time + 80 + STEP, 200)
        naps(client, time + 81, "shop", time + 199)
    client.sleeps(1610, "pause")
    assert long_waits(scene) == [("shop", False)]


@pytest.mark.parametrize("time", [300, 900])
def test_a_server_s_rest_does_not_stand_for_a_slow_request_at_another_time(scene, time):
    end = End(8, 80, 40001)
    warm_server(scene, end)
    serves(scene, end, 500, 250)
    assert row_at(scene, "api", time).requests is None


def test_a_long_turn_is_a_stall_of_its_own_if_little_of_it_is_a_slow_request(scene):
    end = End(8, 80, 40001)
    warm_server(scene, end, times=range(10, 210, 10))
    end.writes(reads_one(scene, end, 210), 230).sleeps(310, "epoll_wait")
    assert long_waits(scene) == [("api", False)]


def test_a_long_turn_on_requests_that_overlap_is_still_a_stall(scene):
    end = End(8, 80, 40001)
    warm_server(scene, end, times=range(10, 210, 10))
    reads_one(scene, end, 210).sleeps(211, "epoll_wait")
    serves(scene, end, 220, 100)
    assert gate(scene, 50) == "fails"


def blocking_client(scene, lengths, shows_ports=True):
    """It asks another machine, and waits in its read."""
    end, client, time = End(3, 40001, 5432), scene.cpus[0].switch(0, "shop"), 10
    for length in lengths:
        end.writes(client, time, 40).call(time, "recvfrom", first=3).switch(time, None)
        end.arrives(scene.cpus[-1], time + length, ("shop", 0))
        time += length + STEP
        client.switch(time, "shop")
        if shows_ports:
            end.event(client, time, Kind.TCP_READ, **end.ports)
        end.event(client, time, Kind.SOCKET_READ, length=200, flags=0).returns(time, 200)
        naps(client, time, "shop", time + 9)
        time += 10
    client.sleeps(time, "pause")


@pytest.mark.parametrize(("lengths", "found"), [([1] * 10 + [400], [("shop", True)]), ([100] * 8, [])])
def test_a_client_s_sleep_is_not_listed_beside_its_request(scene, lengths, found):
    blocking_client(scene, lengths)
    assert long_waits(scene) == found and long_in_background(scene) == []


def test_a_client_that_rests_less_than_it_waits_is_not_taken_for_a_server_that_stopped_answering(scene):
    blocking_client(scene, [100] * 8, shows_ports=False)
    assert long_in_background(scene) == [("shop", Verdict.HABIT.value)]
    assert gate(scene) == "passes"


def test_nor_is_the_turn_of_a_client_that_spins_until_its_answer_comes(scene):
    end, client = End(3, 40001, 5432), scene.cpus[0].switch(0, "shop")
    for time in range(10, 220, 10):
        done = time + (100 if time == 210 else 1)
        end.arrives(scene.cpus[-1], done)
        naps(end.reads(end.writes(client, time + 0.1, 40), done + STEP, 200), done + 0.1, "shop", done + 9)
    client.sleeps(320, "pause")
    assert long_waits(scene) == [("shop", True)]


def test_a_request_that_its_client_gave_up_on_is_finished(scene):
    end = End(3, 40001, 5432)
    warm_client(scene, end)
    client = naps(end.writes(scene.cpus[0], 110, 40), 110, "shop", 600)
    end.becomes(client.call(600, "close", first=3), 600, FIN_WAIT1).returns(600).sleeps(601, "pause")
    assert [(row.duration_ns, row.unfinished) for row in stalls(scene) if row.requests] == [(490 * MS, False)]


def test_one_exchange_on_an_old_connection_is_not_known_to_be_a_request():
    scene = scene_with(False)
    scene.cpus[0].sleeps(talk(scene, End(3), End(8), [400]), "pause")
    assert long_waits(scene) == [] and gate(scene) == "passes"


@pytest.mark.parametrize("largest", [5, 1 << 62], ids=["small keys", "no room"])
def test_the_quick_order_is_the_stable_one(largest):
    keys = np.random.default_rng(1).choice([0, 3, largest], 1000)
    assert stable_order(keys).tolist() == keys.argsort(kind="stable").tolist()


@pytest.mark.parametrize(("at_once", "lengths"), [(1, [100]), (2, [])])
def test_a_client_with_several_requests_out_at_once_does_many_jobs_and_not_one_long_one(scene, at_once, lengths):
    ends, cpu = [End(3, 40000, 80), End(4, 40001, 80)], scene.cpus[0].switch(0, "load")

    for time in range(20, 400, 20):
        naps(cpu, time - 17, "load", time)
        ends[0].reads(ends[0].writes(cpu, time), time + 2.5)
    naps(cpu, 383, "load", 400)
    for time in range(400, 500, 4):
        for end in ends[:at_once]:
            end.writes(cpu, time)
        cpu.preempt(time + 0.2, "hog").switch(time + 2.4, "load")
        for end in ends[:at_once]:
            end.reads(cpu, time + 2.5)
    naps(cpu, 500, "load", 520)
    assert [round(row.duration_ns / MS) for row in stalls(scene) if row.duration_ns > 50 * MS] == lengths

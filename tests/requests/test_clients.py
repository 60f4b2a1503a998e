"""Clients on this machine, of servers here and elsewhere. Times are in milliseconds."""

import os

import pytest

from analyses import open_trace
from analyses.model.lists import Protocol
from tests.analysis.stories import diagnoses, naps, ranked, stalls
from tests.requests.test_servers import either
from tests.requests.wire import STEP, End, connects, gate, listed, scene_with
from tests.support.noted import CLOSE, WRITE, Noted
from tests.support.scene import DEAD, NET_RX, SLEEPING, SOFTIRQ

NET_TX = 2


def talk(scene, ours, theirs, lengths, pause=10, start=5):
    """A client that only ever sleeps in epoll_wait, as its server does."""
    client, server, time = scene.cpus[0], scene.cpus[1], start
    if client.current is None and server.current is None:
        client.switch(0, "shop")
        server.switch(0, "db").sleeps(1, "epoll_wait")
    for length in lengths:
        ours.writes(client, time, 40, theirs, ("db", 1)).sleeps(time, "epoll_wait")
        theirs.reads(server.resumes(time + STEP, "db"), time + STEP)
        theirs.writes(server, time + length, 200, ours, ("shop", 0)).sleeps(time + length, "epoll_wait")
        time += length + STEP
        ours.reads(client.resumes(time, "shop"), time, 200)
        if pause:
            client.sleeps(time, "epoll_wait").timer_wakes(time + pause, "shop").resumes(time + pause, "shop")
        time += pause + STEP
    return time


@either
@pytest.mark.parametrize("pause", [10, 0], ids=["paced", "in a closed loop"])
@pytest.mark.parametrize("protocol", [Protocol.TCP, 0], ids=["TCP", "Unix"])
def test_both_ends_of_an_old_connection_are_one_request(sockets, pause, protocol):
    scene = scene_with(sockets)
    end = talk(scene, End(3, protocol=protocol), End(8, protocol=protocol), [1] * 10 + [400, 1], pause)
    scene.cpus[0].sleeps(end, "pause")
    assert listed(scene) == [("shop", "db", 0, length) for length in [1] * 10 + [400, 1]]
    assert diagnoses(scene)[0] == ("shop", "thread", "db", 400) and gate(scene) == "fails"


def calls(scene, end, time, length):
    """To another machine."""
    client = scene.cpus[0]
    end.writes(client, time, 40).sleeps(time, "epoll_wait")
    end.arrives(scene.cpus[-1], time + length, ("shop", 0))
    return end.reads(client.resumes(time + length + STEP, "shop"), time + length + STEP, 200)


def warm_client(scene, end):
    scene.cpus[0].switch(0, "shop")
    for time in range(10, 110, 10):
        naps(calls(scene, end, time, 1), time + 2, "shop", time + 9)


@either
def test_a_call_elsewhere_ends_at_its_peer(sockets):
    scene, end = scene_with(sockets), End(3, 40001, 5432)
    warm_client(scene, end)
    calls(scene, end, 110, 600).sleeps(711, "pause")
    assert diagnoses(scene)[0] == ("shop", "network", "the peer on fd 3", 600)


def test_packets_that_this_machine_held_back_are_not_the_peer_s_fault():
    scene, end = scene_with(True), End(3, 40001, 5432)
    warm_client(scene, end)
    scene.cpus[2].expire(708, 5, callback="qdisc_watchdog").expired(708, 5)
    calls(scene, end, 110, 600).sleeps(711, "pause")
    assert diagnoses(scene)[0] == ("shop", "network", "queueing discipline", 600)


@either
def test_nor_are_they_the_fault_of_a_server_here(sockets):
    scene, ours, theirs = scene_with(sockets), End(3), End(8)
    time = talk(scene, ours, theirs, [1] * 10)
    client, server, shaper = scene.cpus[:3]
    ours.writes(client, time, 40).sleeps(time, "epoll_wait")
    time += 400
    shaper.expire(time, 5).raises(time, NET_TX).expired(time, 5).enter(time, SOFTIRQ, NET_TX).raises(time, NET_RX)
    shaper.leave(time, SOFTIRQ, NET_TX).softirq_wakes(time, "db", 1)
    theirs.reads(server.resumes(time + STEP, "db"), time + STEP)
    theirs.writes(server, time + 1, 200, ours, ("shop", 0)).sleeps(time + 1, "epoll_wait")
    ours.reads(client.resumes(time + 1.1, "shop"), time + 1.1, 200).sleeps(time + 2, "pause")
    assert diagnoses(scene)[0] == ("shop", "network", "queueing discipline", 401)
    assert "db" not in stalls(scene)[0].summary


@either
def test_a_query_that_is_sent_again_was_unanswered_and_needs_no_history(sockets):
    scene, end = scene_with(sockets), End(3, protocol=Protocol.UDP)
    client = scene.cpus[0].switch(0, "shop").call(9, "connect", first=3).returns(9)
    end.writes(client, 10, 40).sleeps(10, "poll").timer_wakes(2010, "shop").resumes(2010, "shop")
    calls(scene, end, 2010, 1).sleeps(2012, "pause")
    assert diagnoses(scene)[0][:3] == ("shop", "network", "timeout") and gate(scene) == "fails"


@either
def test_datagrams_that_expect_no_answer_are_no_requests(sockets):
    scene, end = scene_with(sockets), End(3, protocol=Protocol.UDP)
    client = scene.cpus[0].switch(0, "statsd").call(9, "connect", first=3).returns(9)
    for time in range(10, 2900, 500):
        naps(end.writes(client, time, 40), time, "statsd", time + 499)
    assert not ranked(scene).stands_out and gate(scene) == "passes"


@pytest.mark.parametrize(
    ("count", "call", "outcome"),
    [(1, "recvfrom", "cannot tell"), (1, "pause", "passes"), (1, "epoll_wait", "passes"), (20, "pause", "passes")],
)
def test_nor_is_one_burst_of_them_unless_the_sender_waits_for_an_answer(count, call, outcome):
    scene, end = scene_with(True), End(3, protocol=Protocol.UDP)
    client = scene.cpus[0].switch(0, "statsd").call(9, "connect", first=3).returns(9)
    for number in range(count):
        end.writes(client, 10 + number / 10, 40)
    client.sleeps(13, call)
    assert gate(scene) == outcome


@pytest.mark.parametrize(("is_local", "cause"), [(True, "listen queue"), (False, "retransmission")])
def test_a_syn_that_is_sent_again_is_a_stall_though_no_thread_was_blocked(is_local, cause):
    scene = scene_with(False)
    scene.cpus[0].switch(0, "shop")
    for number, established in enumerate((10, 1040)):
        ours, theirs = End(3 + number, 40001 + number, 11211), End(8 + number, 11211, 40001 + number)
        connects(scene, ours, theirs if is_local else None, 10, established)
    scene.cpus[0].sleeps(11, "epoll_wait")
    assert diagnoses(scene) == [("shop", "network", cause, 1030)] and gate(scene) == "fails"


def test_a_connection_that_waits_in_a_pool_is_no_part_of_its_first_request():
    scene, ours, theirs = scene_with(False), End(3, 40001, 5432), End(8, 5432, 40001)
    scene.cpus[0].switch(0, "shop")
    scene.cpus[1].switch(0, "db").sleeps(1, "epoll_wait")
    connects(scene, ours, theirs, 2, 2.1)
    scene.cpus[0].sleeps(talk(scene, ours, theirs, [1] * 6, start=900), "pause")
    assert listed(scene) == [("shop", "db", 0, 1)] * 6


def test_a_pool_s_connections_show_together_which_side_serves():
    scene, time = scene_with(False), 5
    for number in range(4):
        time = talk(scene, End(3 + number), End(8 + number), [1, 1, 400 if number == 3 else 1], start=time)
    scene.cpus[0].sleeps(time, "pause")
    assert diagnoses(scene)[0] == ("shop", "thread", "db", 400) and stalls(scene)[0].requests == 1


@pytest.mark.parametrize("ending", ["few messages", "an earlier notice", "exec", "exit"])
def test_a_last_message_may_need_no_answer(ending):
    scene, ours, theirs = scene_with(False), End(3), End(8)
    client, server = scene.cpus[:2]

    def notifies(time):
        ours.writes(client, time, 40, theirs, ("db", 1))
        theirs.reads(server.resumes(time + STEP, "db"), time + STEP).sleeps(time + 0.1, "epoll_wait")

    time = talk(scene, ours, theirs, [1] * (2 if ending == "few messages" else 10))
    if ending == "an earlier notice":
        notifies(time)
        time = talk(scene, ours, theirs, [1], start=time + 1)
    notifies(time)
    if ending == "exec":
        client.exec(time + 1, "/bin/cat")
    client.switch(time + 2, None, DEAD if ending == "exit" else SLEEPING)
    scene.cpus[2].switch(3000, "other")
    assert not ranked(scene).stands_out and gate(scene) == "passes"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the syscalls have x86-64's numbers")
def test_the_recorder_s_notes_name_a_connection_that_is_older_than_the_trace(tmp_path):
    story = Noted()
    for _ in range(3):
        story.calls(0, 8, ret=40)
        story.calls(WRITE, 8, ret=200)
    story.calls(CLOSE, 8)
    story.calls(0, 8, ret=40)
    story.note(8, protocol="tcp", local="10.0.0.1:40000", peer="10.0.3.7:40001", is_accepted=True)
    story.calls(WRITE, 8, ret=200)
    rows = open_trace(story.write(tmp_path / "a.data")).served()
    assert [(row.service.split()[-1], row.peer, row.likely) for row in rows] == [(":40000", "10.0.3.7:40001", False)]


def test_a_query_that_a_server_here_never_got_is_a_timeout_too():
    scene, end = scene_with(False), End(3, protocol=Protocol.UDP)
    client = scene.cpus[0].switch(0, "shop").call(9, "connect", first=3).returns(9)
    end.writes(client, 10, 40).sleeps(10, "poll").timer_wakes(1010, "shop").resumes(1010, "shop")
    end.writes(client, 1010, 40, End(4), ("dns", 1)).sleeps(1010, "poll")
    scene.cpus[1].switch(1010.1, "dns").sends(1011, "shop", 0).sleeps(1011, "poll")
    end.reads(client.resumes(1011.1, "shop"), 1011.1, 200).sleeps(1012, "pause")
    assert diagnoses(scene)[0] == ("shop", "network", "timeout", 1001)


def test_a_connection_to_a_busy_server_is_paired_by_the_order_of_accepts():
    scene = scene_with(False)
    client, server = scene.cpus[0].switch(0, "front"), scene.cpus[1].switch(0, "wiki")
    ours, theirs = End(3, protocol=0), End(8, protocol=0)
    ours.writes(client.call(10, "connect", first=3).returns(10), 10, 40).sleeps(10, "poll")
    theirs.reads(server.call(50, "accept", first=4).returns(50, 8), 50)
    theirs.writes(server, 51, 200).call(51, "close", first=8).returns(51)
    ours.reads(client.timer_wakes(52, "front").resumes(52, "front"), 52, 200)
    assert listed(scene) == [("front", "wiki", 40, 42)]

"""Servers of each shape, with only their own side in the trace. Times are in milliseconds."""

import pytest

from analyses.model.cgroups.readings import LISTEN_OVERFLOWS
from analyses.model.lists import Protocol
from analyses.model.records import Kind, SocketEvent
from analyses.queries.criteria import Criteria
from analyses.queries.requests.services import service_stats
from analyses.queries.requests.table import requests_of
from tests.analysis.stories import diagnoses, naps, ranked, stalls
from tests.requests.wire import (
    CLOSE_WAIT,
    ESTABLISHED,
    STEP,
    SYN_RECV,
    End,
    gate,
    listed,
    scene_with,
    serves,
    warm_server,
)
from tests.support.scene import MS, UNINTERRUPTIBLE

either = pytest.mark.parametrize("sockets", [True, False], ids=["socket events", "syscalls alone"])


def first(scene):
    return diagnoses(scene)[0]


@either
def test_a_lock_wait_in_epoll_that_a_timer_cuts_up_is_one_slow_request(sockets):
    scene, end = scene_with(sockets), End(8, 5432, 40001)
    warm_server(scene, end, "postgres")
    end.arrives(scene.cpus[-1], 200, ("postgres", 0))
    backend = end.reads(scene.cpus[0].resumes(200 + STEP, "postgres"), 200 + STEP).sleeps(201, "epoll_wait")
    backend.timer_wakes(401, "postgres").resumes(401, "postgres").sleeps(401.1, "epoll_wait")
    naps(scene.cpus[1].switch(0, "billing"), 150, "billing", 799).call(800, "kill").wake(800, "postgres", 0)
    end.writes(backend.resumes(800 + STEP, "postgres"), 801).sleeps(801, "epoll_wait")
    assert first(scene) == ("postgres", "sleep", "billing", 601) and gate(scene) == "fails"


def test_until_it_ends_the_timer_is_not_its_cause():
    scene, end = scene_with(True), End(8, 5432, 40001)
    warm_server(scene, end, "postgres")
    end.arrives(scene.cpus[-1], 200, ("postgres", 0))
    backend = end.reads(scene.cpus[0].resumes(200 + STEP, "postgres"), 200 + STEP).sleeps(201, "epoll_wait")
    backend.timer_wakes(2701, "postgres").resumes(2701, "postgres").sleeps(2701.1, "epoll_wait")
    scene.cpus[1].switch(3000, "other")
    assert first(scene) == ("postgres", "unknown", "never woken", 2800)


def test_a_request_that_lies_in_its_socket_is_charged_to_the_loop_s_other_work():
    scene, quick, login = scene_with(True), End(8, 3000, 40001), End(9, 3000, 40002)
    warm_server(scene, quick)
    login.arrives(scene.cpus[-1], 200, ("api", 0))
    quick.arrives(scene.cpus[-1], 210)
    loop = login.writes(login.reads(scene.cpus[0].resumes(200 + STEP, "api"), 200 + STEP), 700)
    quick.writes(quick.reads(loop, 700), 711).sleeps(711, "epoll_wait")
    assert listed(scene)[-2:] == [(None, "api", 0, 500), (None, "api", 490, 501)]
    assert first(scene) == ("api", "thread", "api", 501) and stalls(scene)[0].requests == 2


@either
def test_a_full_pool_is_explained_by_what_its_threads_wait_for(sockets):
    scene, end = scene_with(sockets), End(8, 8080, 40001, process=50)
    dispatcher, worker, other, network = scene.cpus
    dispatcher.switch(0, "dispatcher").sleeps(1, "epoll_wait")
    worker.switch(0, "worker").sleeps(1, "futex")
    for time in [*range(10, 110, 10), 200]:
        end.arrives(network, time, ("dispatcher", 0))
        end.reads(dispatcher.resumes(time + STEP, "dispatcher"), time + STEP)
        if time < 200:
            dispatcher.call(time + 0.1, "futex").wake(time + 0.1, "worker", 1).returns(time + 0.1)
            end.writes(worker.resumes(time + 0.2, "worker"), time + 1).sleeps(time + 1, "futex")
        dispatcher.sleeps(time + 0.2, "epoll_wait")
    other.switch(0, "reports").call(150, "futex").wake(150, "worker", 1).returns(150).sleeps(151, "pause")
    end.writes(naps(worker.resumes(150.1, "worker"), 151, "worker", 600), 601).sleeps(601, "futex")
    assert first(scene) == ("worker", "sleep", "worker", 401)


def test_a_server_on_io_uring_has_no_syscall_for_a_read():
    scene, end = scene_with(True), End(-1)
    ring = scene.cpus[0].switch(0, "ring").sleeps(1, "io_uring_enter")
    for time, length in [*((time, 1) for time in range(10, 110, 10)), (900, 300)]:
        end.arrives(scene.cpus[-1], time, ("ring", 0))
        end.event(ring.switch(time + STEP, "ring"), time + STEP, Kind.SOCKET_READ, length=40, flags=0).returns(
            time + STEP
        )
        ring.call(time + length, "io_uring_enter", first=3)
        end.event(ring, time + length, Kind.SOCKET_WRITE, length=200).switch(time + length, None)
    assert first(scene) == ("ring", "thread", "ring", 300) and len(listed(scene)) == 11


def test_a_datagram_server_answers_many_clients_on_one_socket():
    scene, end = scene_with(True), End(4, protocol=Protocol.UDP)
    warm_server(scene, end, "named")
    serves(scene, end, 500, 250, "named")
    assert first(scene) == ("named", "thread", "named", 250)


@either
def test_a_proxy_s_request_is_followed_to_its_upstream_and_not_to_its_other_work(sockets):
    scene, front, back, other = scene_with(sockets), End(8, 80, 40001), End(9, 40500, 5432), End(10, 80, 40002)
    proxy, network = scene.cpus[0].switch(0, "proxy").sleeps(1, "epoll_wait"), scene.cpus[-1]
    for time, length in [*((time, 1) for time in range(10, 110, 10)), (200, 600)]:
        front.arrives(network, time, ("proxy", 0))
        front.reads(proxy.resumes(time + STEP, "proxy"), time + STEP)
        back.writes(proxy, time + 0.1, 40).sleeps(time + 0.1, "epoll_wait")
        if length > 1:
            serves(scene, other, 300, 5, "proxy")
        back.arrives(network, time + length, ("proxy", 0))
        back.reads(proxy.resumes(time + length + STEP, "proxy"), time + length + STEP, 200)
        front.writes(proxy, time + length + 0.1).sleeps(time + length + 0.1, "epoll_wait")
    assert first(scene) == ("proxy", "network", "the peer on fd 9", 600)
    assert stalls(scene)[0].causes[0].duration_ns > 599_000_000


@either
def test_a_request_that_is_never_answered_is_a_stall(sockets):
    scene, end = scene_with(sockets), End(8, 5432, 40001)
    warm_server(scene, end)
    end.arrives(scene.cpus[-1], 1000, ("api", 0))
    end.reads(scene.cpus[0].resumes(1000 + STEP, "api"), 1000 + STEP).sleeps(1001, "epoll_wait")
    scene.cpus[1].switch(3000, "other")
    assert first(scene) == ("api", "unknown", "never woken", 2000) and gate(scene) == "fails"


def test_so_is_one_that_is_never_read():
    scene, end = scene_with(True), End(8, 5432, 40001)
    warm_server(scene, end)
    scene.cpus[0].timer_wakes(500, "api").resumes(500, "api")
    end.arrives(scene.cpus[-1], 1000).switch(3000, "other")
    assert any(row.requests and row.unfinished and row.begin_ns == 1_000_000_000 for row in stalls(scene))


@either
def test_a_quiet_client_on_a_kept_connection_is_no_stall(sockets):
    scene, end = scene_with(sockets), End(8, 80, 40001)
    warm_server(scene, end, times=[*range(10, 110, 10), 2500])
    assert not ranked(scene).stands_out and gate(scene) == "passes"


@either
def test_nor_is_a_goodbye(sockets):
    scene, end = scene_with(sockets), End(8, 80, 40001)
    warm_server(scene, end)
    end.arrives(scene.cpus[-1], 200, ("api", 0))
    end.reads(scene.cpus[0].resumes(200 + STEP, "api"), 200 + STEP, 5).call(201, "close", first=8).returns(201)
    scene.cpus[0].sleeps(201, "epoll_wait")
    assert not ranked(scene).stands_out and gate(scene) == "passes"


def test_nor_is_a_hang_up_that_nobody_reads():
    scene, end = scene_with(True), End(8, 80, 40001)
    warm_server(scene, end)
    end.arrives(end.becomes(scene.cpus[-1], 200, CLOSE_WAIT), 200)
    assert len(listed(scene)) == 10 and gate(scene) == "passes"


def long_poll(scene, end, time, length):
    end.arrives(scene.cpus[-1], time, ("api", 0))
    loop = end.reads(scene.cpus[0].resumes(time + STEP, "api"), time + STEP).sleeps(time + 0.1, "epoll_wait")
    end.writes(loop.timer_wakes(time + length, "api").resumes(time + length, "api"), time + length)
    loop.sleeps(time + length, "epoll_wait")


@pytest.mark.parametrize(("connections", "polls"), [(1, 2), (5, 5)], ids=["on its own connection", "time after time"])
def test_nor_is_a_long_poll_among_quick_requests(connections, polls):
    scene, ends = scene_with(True), [End(9 + number, 80, 40002 + number) for number in range(connections)]
    warm_server(scene, End(8, 80, 40001))
    for number in range(polls):
        long_poll(scene, ends[number % connections], 200 + 510 * number, 500)
    assert not ranked(scene).stands_out and gate(scene) == "passes"


@either
def test_a_stream_has_no_requests(sockets):
    scene, end = scene_with(sockets), End(8, 80, 40001)
    cpu = scene.cpus[0].switch(0, "ingest").sleeps(1, "epoll_wait")
    for number, time in enumerate([*range(10, 200, 10), 900, 1500, 1510]):
        end.arrives(scene.cpus[-1], time, ("ingest", 0))
        end.reads(cpu.resumes(time + STEP, "ingest"), time + STEP)
        if number % 3 == 0:
            end.writes(cpu, time + 0.1, 4)
        cpu.sleeps(time + 0.1, "epoll_wait")
    assert listed(scene) == [] and not ranked(scene).stands_out


@either
def test_requests_that_overlap_on_a_channel_are_not_judged_and_are_no_pass(sockets):
    scene, end = scene_with(sockets), End(8, 80, 40001)
    warm_server(scene, end)
    end.arrives(scene.cpus[-1], 200, ("api", 0))
    end.reads(scene.cpus[0].resumes(200 + STEP, "api"), 200 + STEP).sleeps(201, "epoll_wait")
    serves(scene, end, 900)
    assert not ranked(scene).stands_out and gate(scene) == "cannot tell"


@pytest.mark.parametrize(("limit", "outcome"), [(150, "cannot tell"), (600, "passes")])
def test_a_lone_slow_request_is_no_pass_either(limit, outcome):
    scene, end = scene_with(True), End(8, 80, 40001)
    scene.cpus[0].switch(0, "api").sleeps(1, "epoll_wait")
    long_poll(scene, end, 200, 500)
    assert gate(scene, limit) == outcome


@either
def test_a_peek_takes_nothing(sockets):
    scene, end = scene_with(sockets), End(8, 80, 40001)
    warm_server(scene, end)
    end.arrives(scene.cpus[-1], 200, ("api", 0))
    end.reads(scene.cpus[0].resumes(200 + STEP, "api"), 200 + STEP, fourth=2).sleeps(201, "epoll_wait")
    assert [length for *_, length in listed(scene)][:10] == [1] * 10
    assert sockets or len(listed(scene)) == 10


def test_a_file_or_a_counter_that_is_read_and_written_is_no_channel():
    scene, counter = scene_with(False), End(5)
    cpu = scene.cpus[0].switch(0, "loop").sleeps(1, "epoll_wait")
    for time in [*range(10, 110, 10), 2000]:
        counter.arrives(scene.cpus[-1], time, ("loop", 0))
        counter.reads(cpu.resumes(time + STEP, "loop"), time + STEP, 8, "read")
        counter.writes(cpu, time + 1, 8, call="write").sleeps(time + 1, "epoll_wait")
    assert listed(scene) == []


def test_a_long_poll_that_spans_each_edge_of_the_trace_is_usual():
    scene, end = scene_with(True), End(9, 80, 40002)
    warm_server(scene, End(8, 80, 40001))
    end.writes(scene.cpus[0].timer_wakes(1400, "api").resumes(1400, "api"), 1400).sleeps(1400, "epoll_wait")
    end.arrives(scene.cpus[-1], 1410, ("api", 0))
    end.reads(scene.cpus[0].resumes(1410 + STEP, "api"), 1410 + STEP).sleeps(1411, "epoll_wait")
    scene.cpus[1].switch(3000, "other")
    assert not ranked(scene).stands_out and gate(scene) == "passes"


def test_data_that_a_call_from_before_the_trace_has_read_lies_there_no_longer():
    scene, end = scene_with(False), End(8, 80, 40001)
    scene.cpus[-1].add(SocketEvent, Kind.SEGMENT, 0.5, socket=end.socket, length=40)
    scene.cpus[0].switch(0, "api").add(SocketEvent, Kind.TCP_READ, 0.6, socket=end.socket, **end.ports).returns(0.6, 40)
    scene.cpus[0].sleeps(1, "epoll_wait")
    for time in range(500, 600, 10):
        end.arrives(scene.cpus[-1], time, ("api", 0))
        cpu = scene.cpus[0].resumes(time + STEP, "api").call(time + STEP, "read", first=8)
        cpu.add(SocketEvent, Kind.TCP_READ, time + STEP, socket=end.socket, **end.ports).returns(time + STEP, 40)
        end.writes(cpu, time + 1).sleeps(time + 1, "epoll_wait")
    assert [length for *_, length in listed(scene)] == [1] * 10


def test_a_request_behind_a_lock_that_is_never_released_is_one_incident_with_its_server():
    scene, end = scene_with(True), End(8, 5432, 40001)
    warm_server(scene, end)
    end.arrives(scene.cpus[-1], 1000, ("api", 0))
    end.reads(scene.cpus[0].resumes(1000 + STEP, "api"), 1000 + STEP).locks(1001).switch(1001, None)
    scene.cpus[1].switch(3000, "other")
    assert first(scene) == ("api", "lock", "never released", 2000)


def test_a_talk_with_the_kernel_is_no_service():
    scene, netlink = scene_with(False), End(3)
    cpu = scene.cpus[0].switch(0, "nft")
    for time, length in [*((time, 1) for time in range(10, 110, 10)), (200, 300)]:
        netlink.writes(netlink.reads(cpu, time), time + length)
    assert listed(scene) == []


@pytest.mark.parametrize(("usual_parts", "length"), [(2, 500), (1, 1)])
def test_an_answer_ends_with_its_last_write_if_answers_always_have_that_many(usual_parts, length):
    scene, end = scene_with(True), End(8, 80, 40001)
    server = scene.cpus[0].switch(0, "api").sleeps(1, "epoll_wait")
    for time in [*range(10, 110, 10), 200]:
        end.arrives(scene.cpus[-1], time, ("api", 0))
        end.writes(end.reads(server.resumes(time + STEP, "api"), time + STEP), time + 1)
        if time == 200:
            end.writes(naps(server, 201, "api", 699), 700)
        elif usual_parts == 2:
            end.writes(server, time + 1.1)
        server.sleeps(701 if time == 200 else time + 2, "epoll_wait")
    assert listed(scene)[-1][-1] == length


def test_without_socket_events_a_ring_s_request_is_known_until_it_is_taken():
    scene = scene_with(False)
    server = scene.cpus[0].switch(0, "api").sleeps(1, "io_uring_enter")
    socket = {"socket": 0x1000, "port": 80, "peer_port": 40001}
    for time in [*range(10, 110, 10), 200]:
        scene.cpus[-1].add(SocketEvent, Kind.SEGMENT, time, length=40, **socket)
        if time == 200:
            naps(server.timer_wakes(150, "api").resumes(150, "api"), 150, "api", 699).call(699, "io_uring_enter")
        else:
            server.softirq_wakes(time, "api").switch(time, "api")
        taken = 700 if time == 200 else time + 1
        server.add(SocketEvent, Kind.TCP_READ, taken, **socket).returns(taken).sleeps(taken + 1, "io_uring_enter")
    assert first(scene) == ("api", "sleep", "api", 500) and "at least" in stalls(scene)[0].summary
    trace = scene.build()
    (service,) = service_stats(trace, requests_of(trace), trace.whole, Criteria())
    assert (service.count, service.max_ns, service.queued_ns) == (11, None, 510 * MS)


@pytest.mark.parametrize(
    ("dropped", "is_queued", "outcome"), [(7, True, "fails"), (7, False, "cannot tell"), (0, True, "passes")]
)
def test_a_counted_overflow_is_a_stall_of_the_server_whose_queue_was_full(dropped, is_queued, outcome):
    scene, end, queued = scene_with(True), End(8, 80, 40001), End(9, 80, 40002)
    warm_server(scene, end)
    scene.readings("net:1", LISTEN_OVERFLOWS, {0: 2, 200: 2, 300: 2 + dropped, 400: 2 + dropped})
    if is_queued:
        queued.becomes(queued.becomes(scene.cpus[-1], 250, SYN_RECV), 250, ESTABLISHED)
    assert gate(scene) == outcome
    rows = [(row.comm, row.cause_name, row.requests) for row in stalls(scene) if row.duration_ns > MS]
    assert rows == [("api", "listen queue", 7)] * (outcome == "fails")


@pytest.mark.parametrize(("sockets", "rows"), [(True, []), (False, [("api", "thread", "api", 300)])])
def test_what_a_server_does_between_requests_is_no_stall_if_their_arrivals_are_seen(sockets, rows):
    scene, end = scene_with(sockets), End(8, 80, 40001)
    warm_server(scene, end, times=range(10, 400, 10))
    scene.cpus[0].timer_wakes(400, "api").resumes(400, "api").sleeps(700, "epoll_wait")
    serves(scene, end, 710)
    assert [row for row in diagnoses(scene) if row[-1]] == rows


def two_containers(program):
    """Each has a server on port 80. The second's requests always take 30 times as long."""
    scene, quick, slow = scene_with(True), End(8, 80, 40001), End(8, 80, 40002)
    warm_server(scene, quick, f"{program}#1", times=range(10, 310, 10))
    scene.cpus[1].switch(0, f"{program}#2").sleeps(1, "epoll_wait")
    for time in (400, 500, 600):
        serves(scene, slow, time, 30, f"{program}#2", cpu=1)
    return scene.group("/kubepods/shop", f"{program}#1").group("/system.slice/reports@7.service", f"{program}#2")


@pytest.mark.parametrize(
    ("program", "labels"),
    [("nginx", ["nginx :80 in reports", "nginx :80 in shop"]), ("java", ["reports :80", "shop :80"])],
)
def test_namesakes_in_two_units_are_two_services(program, labels):
    requests = requests_of(two_containers(program).build())
    assert sorted(service.label for service in requests.services) == labels and not requests.is_slow.any()


def test_of_two_requests_that_one_disk_holds_up_side_by_side_the_longer_heads_the_incident():
    scene, one, other = scene_with(True), End(8, 80, 40001), End(9, 80, 40002)
    warm_server(scene, one, "api#1", times=range(10, 60, 10))
    warm_server(scene, other, "api#2", cpu=1, times=range(60, 110, 10))
    first, second = scene.cpus[:2]
    one.arrives(scene.cpus[-1], 200, ("api#1", 0))
    one.reads(first.resumes(200 + STEP, "api#1"), 200 + STEP).sleeps(201, "fsync", state=UNINTERRUPTIBLE)
    other.arrives(scene.cpus[-1], 400, ("api#2", 1))
    second.resumes(400 + STEP, "api#2").sleeps(401, "fsync", state=UNINTERRUPTIBLE)
    one.writes(first.disk_wakes(700, "api#1").resumes(700, "api#1"), 701).sleeps(701, "epoll_wait")
    other.writes(other.reads(second.disk_wakes(700, "api#2").resumes(700, "api#2"), 700), 701).sleeps(701, "epoll_wait")
    assert diagnoses(scene)[:2] == [("api", "disk", "8:0", 501), ("api", "disk", "8:0", 301)]


@pytest.mark.parametrize("is_local", [True, False])
def test_but_a_request_that_was_queued_behind_the_other_heads_it(is_local):
    scene, slow, quick = scene_with(True), End(8, 80, 40001), End(9, 80, 40002)
    reports, shop = End(3, 40001, 80), End(3, 40002, 80)
    warm_server(scene, quick)
    api, asker, other, network = scene.cpus
    reports.writes(asker.switch(0, "reports"), 200, 40, slow, ("api", 0)).sleeps(200, "poll")
    slow.reads(api.resumes(200 + STEP, "api"), 200 + STEP)
    if is_local:
        shop.writes(other.switch(0, "shop"), 400, 40, quick).sleeps(400, "poll")
    else:
        quick.arrives(network, 400)
    slow.writes(api, 700, 200, reports, ("reports", 1))
    reports.reads(asker.resumes(700 + STEP, "reports"), 700 + STEP, 200).sleeps(701, "pause")
    quick.writes(quick.reads(api, 700), 701, 200, *(shop, ("shop", 2)) * is_local).sleeps(701, "epoll_wait")
    if is_local:
        shop.reads(other.resumes(701 + STEP, "shop"), 701 + STEP, 200).sleeps(702, "pause")
    assert diagnoses(scene)[0] == ("shop" if is_local else "api", "thread", "api", 301)
